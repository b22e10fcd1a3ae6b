//! Checks disks, filesystems, RAID arrays and LUKS volumes, which Ignition sets up on first boot.

use std::collections::HashSet;

use mco_crds::diagnostic::FieldPath;
use serde::de::IgnoredAny;

use super::fields::{
    Choices, check_absolute_path, check_http_url, check_length, check_required, check_resource,
};
use crate::ignition::{
    Clevis, Disk, Filesystem, Located, Luks, Partition, Raid, Storage, section_location, text,
};
use crate::report::Report;

const MAX_PARTITION_LABEL_BYTES: usize = 36;
const MAX_LUKS_LABEL_BYTES: usize = 47;

const FILESYSTEM_FORMATS: Choices = Choices {
    noun: "format",
    allowed: &["ext4", "btrfs", "xfs", "swap", "vfat", "none"],
};

const RAID_LEVELS: Choices = Choices {
    noun: "level",
    allowed: &[
        "linear", "raid0", "0", "stripe", "raid1", "1", "mirror", "raid4", "4", "raid5", "5",
        "raid6", "6", "raid10", "10",
    ],
};

const RAID_LEVELS_WITHOUT_REDUNDANCY: [&str; 4] = ["linear", "raid0", "0", "stripe"];

const CLEVIS_PINS: Choices = Choices {
    noun: "pin",
    allowed: &["tpm2", "tang", "sss"],
};

pub(super) fn check(storage: &Storage, report: &mut Report) {
    let location = section_location("storage");
    for disk in storage.disks.located(&location, "disks") {
        check_disk(&disk, report);
    }
    for filesystem in storage.filesystems.located(&location, "filesystems") {
        check_filesystem(&filesystem, report);
    }
    for raid in storage.raid.located(&location, "raid") {
        check_raid(&raid, report);
    }
    for luks in storage.luks.located(&location, "luks") {
        check_luks(&luks, report);
    }
}

fn check_disk(disk: &Located<&Disk>, report: &mut Report) {
    check_absolute_path(text(&disk.device), &disk.field("device"), report);

    let partitions = disk.partitions.located(&disk.location, "partitions");
    let mut labels = HashSet::new();
    for partition in &partitions {
        check_partition(partition, report);

        let Some(label) = &partition.label else {
            continue;
        };
        let is_repeated = !labels.insert(label);
        // The label is the key of a partition that has no number. If two such partitions share a
        // label, `duplicates::check` reports it.
        if is_repeated && partition.number.is_some() {
            let problem = "another partition has this label";
            report.error(&partition.field("label"), problem, "give each its own");
        }
    }

    check_overlaps(&partitions, report);
}

fn check_partition(partition: &Located<&Partition>, report: &mut Report) {
    if partition.label.is_none() && partition.number.unwrap_or(0) == 0 {
        let problem = "the partition has neither a label nor a number";
        report.error(&partition.location, problem, "give it one");
    }

    let label = text(&partition.label);
    let label_location = partition.field("label");
    if label.contains(':') {
        report.error(&label_location, "the label has a colon", "remove it");
    }
    check_length(label, MAX_PARTITION_LABEL_BYTES, &label_location, report);

    let is_described = partition.label.is_some()
        || partition.guid.is_some()
        || partition.type_guid.is_some()
        || partition.start_mib.is_some()
        || partition.size_mib.is_some();
    if partition.should_exist == Some(false) && is_described {
        let problem = "a partition that should not exist is also described";
        report.error(&partition.location, problem, "keep only its number");
    }

    check_guid(text(&partition.guid), &partition.field("guid"), report);
    check_guid(
        text(&partition.type_guid),
        &partition.field("typeGuid"),
        report,
    );
}

fn check_guid(guid: &str, location: &FieldPath, report: &mut Report) {
    if !guid.is_empty() && !is_guid(guid) {
        let remedy = "write one like 01234567-89ab-cdef-0123-456789abcdef";
        report.error(location, "this is not a GUID", remedy);
    }
}

fn is_guid(text: &str) -> bool {
    let group_lengths: Vec<usize> = text.split('-').map(str::len).collect();
    group_lengths == [8, 4, 4, 4, 12]
        && text
            .bytes()
            .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// The part of a disk that a partition is known to take.
struct Extent {
    start_mib: i64,
    end_mib: i64,
    location: FieldPath,
}

fn check_overlaps(partitions: &[Located<&Partition>], report: &mut Report) {
    let mut extents = Vec::new();
    for partition in partitions {
        // A start of 0 means "wherever there is room", so such a partition overlaps nothing. A size
        // of 0 means "as much as there is", which is at least 1 MiB.
        if let Some(start_mib @ 1..) = partition.start_mib
            && let Some(size_mib) = partition.size_mib
        {
            extents.push(Extent {
                start_mib,
                end_mib: start_mib.saturating_add(size_mib.max(1)),
                location: partition.field("startMiB"),
            });
        }
    }

    extents.sort_by_key(|extent| extent.start_mib);
    for [earlier, later] in extents.array_windows() {
        if later.start_mib < earlier.end_mib {
            let remedy = format!("start at {} or later", earlier.end_mib);
            report.error(&later.location, "it overlaps another partition", remedy);
        }
    }
}

fn check_filesystem(filesystem: &Located<&Filesystem>, report: &mut Report) {
    let device = text(&filesystem.device);
    check_absolute_path(device, &filesystem.field("device"), report);

    let path = text(&filesystem.path);
    if !path.is_empty() {
        check_absolute_path(path, &filesystem.field("path"), report);
    }

    let format = text(&filesystem.format);
    if sets_more_than_device(filesystem.item) {
        FILESYSTEM_FORMATS.check(format, &filesystem.field("format"), report);
    }
    if let Some(max_bytes) = max_label_bytes(format) {
        let label = text(&filesystem.label);
        check_length(label, max_bytes, &filesystem.field("label"), report);
    }
}

fn sets_more_than_device(filesystem: &Filesystem) -> bool {
    !text(&filesystem.format).is_empty()
        || !text(&filesystem.path).is_empty()
        || !text(&filesystem.label).is_empty()
        || !text(&filesystem.uuid).is_empty()
        || filesystem.wipe_filesystem == Some(true)
        || !filesystem.options.is_empty()
        || !filesystem.mount_options.is_empty()
}

fn max_label_bytes(format: &str) -> Option<usize> {
    match format {
        "ext4" => Some(16),
        "btrfs" => Some(256),
        "xfs" => Some(12),
        "swap" => Some(15),
        "vfat" => Some(11),
        _ => None,
    }
}

fn check_raid(raid: &Located<&Raid>, report: &mut Report) {
    check_required(text(&raid.name), &raid.field("name"), report);

    let level = text(&raid.level);
    RAID_LEVELS.check(level, &raid.field("level"), report);
    if RAID_LEVELS_WITHOUT_REDUNDANCY.contains(&level) && raid.spares.unwrap_or(0) != 0 {
        let problem = "this level has no use for spares";
        report.error(&raid.field("spares"), problem, "remove them");
    }

    for device in raid.devices.located(&raid.location, "devices") {
        check_absolute_path(device.item, &device.location, report);
    }
    if raid.devices.is_empty() {
        let problem = "the array has no devices";
        report.error(&raid.field("devices"), problem, "list them");
    }
}

fn check_luks(luks: &Located<&Luks>, report: &mut Report) {
    let name = text(&luks.name);
    check_required(name, &luks.field("name"), report);
    if name.contains('/') {
        let remedy = "write the name that goes below /dev/mapper";
        report.error(&luks.field("name"), "the name has a slash", remedy);
    }

    check_absolute_path(text(&luks.device), &luks.field("device"), report);
    let label = text(&luks.label);
    check_length(label, MAX_LUKS_LABEL_BYTES, &luks.field("label"), report);
    check_resource(&luks.key_file, &luks.field("keyFile"), report);
    check_clevis(&luks.clevis, &luks.field("clevis"), report);

    let has_clevis = luks.clevis.has_standard_binding() || luks.clevis.has_custom_binding();
    let has_key_file = !text(&luks.key_file.source).is_empty();
    if luks.cex.enabled == Some(true) && (has_clevis || has_key_file) {
        let problem = "cex cannot be combined with clevis or a key file";
        report.error(&luks.field("cex"), problem, "keep one of them");
    }
}

fn check_clevis(clevis: &Clevis, location: &FieldPath, report: &mut Report) {
    for tang in clevis.tang.located(location, "tang") {
        check_http_url(text(&tang.url), &tang.field("url"), report);
        check_required(text(&tang.thumbprint), &tang.field("thumbprint"), report);

        let advertisement = text(&tang.advertisement);
        if !advertisement.is_empty() && serde_json::from_str::<IgnoredAny>(advertisement).is_err() {
            report.error(
                &tang.field("advertisement"),
                "the advertisement is not JSON",
                "write what the server gives at /adv",
            );
        }
    }

    if clevis.has_custom_binding() {
        let custom = location.key("custom");
        CLEVIS_PINS.check(text(&clevis.custom.pin), &custom.key("pin"), report);
        check_required(text(&clevis.custom.config), &custom.key("config"), report);
        if clevis.has_standard_binding() {
            let problem = "custom cannot be combined with tang, tpm2 or threshold";
            report.error(&custom, problem, "keep one of them");
        }
    }
}
