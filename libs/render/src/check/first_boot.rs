//! The sections that only Ignition acts on, when a machine first boots: disks, filesystems, RAID, LUKS, and its
//! own settings.

use std::collections::HashSet;

use super::{absolute_path, one_of, resource};
use crate::report::Report;
use crate::tree::{At, is_blank};

pub(super) fn check(config: &At, report: &mut Report) {
    let storage = config.get("storage");
    settings(&config.get("ignition"), report);
    storage.items("disks").for_each(|item| disk(&item, report));
    storage
        .items("filesystems")
        .for_each(|item| filesystem(&item, report));
    storage.items("raid").for_each(|item| raid(&item, report));
    storage.items("luks").for_each(|item| luks(&item, report));
}

fn settings(ignition: &At, report: &mut Report) {
    let references = ignition.get("config");
    if !is_blank(references.value) {
        report.warn(
            &references.path,
            "running nodes do not follow merge or replace",
            "make each a MachineConfig of its own",
        );
    }
    resource(&references.get("replace"), report);
    for reference in references.items("merge").chain(
        ignition
            .get("security")
            .get("tls")
            .items("certificateAuthorities"),
    ) {
        required(&reference.get("source"), report);
        resource(&reference, report);
    }
    for key in ["httpProxy", "httpsProxy"] {
        let proxy = ignition.get("proxy").get(key);
        if proxy.is_set() {
            web_address(&proxy, report);
        }
    }
}

fn disk(disk: &At, report: &mut Report) {
    absolute_path(&disk.get("device"), report);
    let mut labels = HashSet::new();
    let mut spans = Vec::new();
    for item in disk.items("partitions") {
        partition(&item, report);
        if item.get("label").is_set()
            && !labels.insert(item.get("label").text())
            && item.get("number").is_set()
        {
            report.error(
                &item.get("label").path,
                "another partition has this label",
                "give each its own",
            );
        }
        // A start of 0 means "wherever there is room", and a size of 0 "as much as there is".
        if let (Some(start @ 1..), Some(size)) = (
            item.value["startMiB"].as_i64(),
            item.value["sizeMiB"].as_i64(),
        ) {
            spans.push((start, start.saturating_add(size.max(1)), item));
        }
    }
    spans.sort_by_key(|(start, ..)| *start);
    for [(_, end, _), (start, _, item)] in spans.array_windows() {
        if start < end {
            report.error(
                &item.get("startMiB").path,
                "it overlaps another partition",
                format!("start at {end} or later"),
            );
        }
    }
}

fn partition(partition: &At, report: &mut Report) {
    let label = partition.get("label");
    if !label.is_set() && partition.value["number"].as_i64().unwrap_or(0) == 0 {
        report.error(
            &partition.path,
            "the partition has neither a label nor a number",
            "give it one",
        );
    }
    if label.text().contains(':') {
        report.error(&label.path, "the label has a colon", "remove it");
    }
    at_most(&label, 36, report);
    let described = ["label", "guid", "typeGuid", "startMiB", "sizeMiB"]
        .into_iter()
        .any(|key| partition.get(key).is_set());
    if partition.value["shouldExist"] == false && described {
        report.error(
            &partition.path,
            "a partition that should not exist is also described",
            "keep only its number",
        );
    }
    for guid in [partition.get("guid"), partition.get("typeGuid")]
        .iter()
        .filter(|guid| !guid.text().is_empty())
    {
        let groups = guid.text().split('-').map(|group| {
            group
                .bytes()
                .all(|c| c.is_ascii_hexdigit())
                .then_some(group.len())
        });
        if !groups.eq([8, 4, 4, 4, 12].map(Some)) {
            report.error(
                &guid.path,
                "this is not a GUID",
                "write one like 01234567-89ab-cdef-0123-456789abcdef",
            );
        }
    }
}

fn filesystem(filesystem: &At, report: &mut Report) {
    absolute_path(&filesystem.get("device"), report);
    if !filesystem.get("path").text().is_empty() {
        absolute_path(&filesystem.get("path"), report);
    }
    let format = filesystem.get("format");
    let says = |key| {
        !is_blank(&filesystem.value[key])
            && filesystem.value[key] != ""
            && filesystem.value[key] != false
    };
    if [
        "format",
        "path",
        "label",
        "uuid",
        "wipeFilesystem",
        "options",
        "mountOptions",
    ]
    .into_iter()
    .any(says)
    {
        one_of(
            &format,
            "format",
            &["ext4", "btrfs", "xfs", "swap", "vfat", "none"],
            report,
        );
    }
    let longest_labels = [
        ("ext4", 16),
        ("btrfs", 256),
        ("xfs", 12),
        ("swap", 15),
        ("vfat", 11),
    ];
    if let Some((_, longest)) = longest_labels
        .into_iter()
        .find(|(name, _)| *name == format.text())
    {
        at_most(&filesystem.get("label"), longest, report);
    }
}

fn raid(raid: &At, report: &mut Report) {
    const STRIPED: [&str; 4] = ["linear", "raid0", "0", "stripe"];
    const REDUNDANT: [&str; 11] = [
        "raid1", "1", "mirror", "raid4", "4", "raid5", "5", "raid6", "6", "raid10", "10",
    ];
    required(&raid.get("name"), report);
    one_of(
        &raid.get("level"),
        "level",
        &[&STRIPED[..], &REDUNDANT[..]].concat(),
        report,
    );
    if STRIPED.contains(&raid.get("level").text())
        && raid.value["spares"].as_i64().unwrap_or(0) != 0
    {
        report.error(
            &raid.get("spares").path,
            "this level has no use for spares",
            "remove them",
        );
    }
    if raid
        .items("devices")
        .inspect(|device| absolute_path(device, report))
        .count()
        == 0
    {
        report.error(
            &raid.get("devices").path,
            "the array has no devices",
            "list them",
        );
    }
}

fn luks(luks: &At, report: &mut Report) {
    required(&luks.get("name"), report);
    if luks.get("name").text().contains('/') {
        report.error(
            &luks.get("name").path,
            "the name has a slash",
            "write the name that goes below /dev/mapper",
        );
    }
    absolute_path(&luks.get("device"), report);
    at_most(&luks.get("label"), 47, report);
    resource(&luks.get("keyFile"), report);
    let bound = clevis(&luks.get("clevis"), report);
    if luks.get("cex").get("enabled").is_true()
        && (bound || !luks.get("keyFile").get("source").text().is_empty())
    {
        report.error(
            &luks.get("cex").path,
            "cex cannot be combined with clevis or a key file",
            "keep one of them",
        );
    }
}

/// Returns whether the volume is bound to anything.
fn clevis(clevis: &At, report: &mut Report) -> bool {
    for tang in clevis.items("tang") {
        web_address(&tang.get("url"), report);
        required(&tang.get("thumbprint"), report);
        let advertisement = tang.get("advertisement");
        if !advertisement.text().is_empty()
            && serde_json::from_str::<serde::de::IgnoredAny>(advertisement.text()).is_err()
        {
            report.error(
                &advertisement.path,
                "the advertisement is not JSON",
                "write what the server gives at /adv",
            );
        }
    }
    let threshold = clevis.value["threshold"].as_i64().unwrap_or(0);
    let standard =
        clevis.items("tang").next().is_some() || clevis.get("tpm2").is_true() || threshold != 0;
    let custom = clevis.get("custom");
    let customised = custom.get("needsNetwork").is_true()
        || ["pin", "config"]
            .iter()
            .any(|key| !custom.get(key).text().is_empty());
    if customised {
        one_of(&custom.get("pin"), "pin", &["tpm2", "tang", "sss"], report);
        required(&custom.get("config"), report);
        if standard {
            report.error(
                &custom.path,
                "custom cannot be combined with tang, tpm2 or threshold",
                "keep one of them",
            );
        }
    }
    standard || customised
}

fn required(at: &At, report: &mut Report) {
    if at.text().is_empty() {
        report.error(&at.path, "this is required", "add it");
    }
}

fn at_most(at: &At, bytes: usize, report: &mut Report) {
    if at.text().len() > bytes {
        report.error(
            &at.path,
            "this is too long",
            format!("shorten it to {bytes} bytes"),
        );
    }
}

fn web_address(at: &At, report: &mut Report) {
    let scheme = at
        .text()
        .split_once("://")
        .map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        report.error(
            &at.path,
            "this is not a web address",
            "begin it with http:// or https://",
        );
    }
}
