//! Checks that no list of a config has two items with the same key.
//!
//! Lists that the merge concatenates, such as a filesystem's `options`, may have repeats.

use std::borrow::Cow;
use std::collections::HashMap;

use mco_crds::diagnostic::FieldPath;

use crate::ignition::{
    Config, List, ListItem, Located, Metadata, Passwd, Resource, Storage, Systemd, section_location,
};
use crate::report::Report;

pub(super) fn check(config: &Config, report: &mut Report) {
    check_metadata(&config.ignition, report);
    check_entries(&config.storage, report);
    check_devices(&config.storage, report);
    check_systemd(&config.systemd, report);
    check_passwd(&config.passwd, report);
    check_kernel_arguments(config, report);
}

/// The keys that were seen so far, each with the name of the list that last had it.
#[derive(Default)]
struct SeenKeys<'a>(HashMap<Cow<'a, str>, &'static str>);

impl<'a> SeenKeys<'a> {
    /// Records the key of an item, and reports the item if the key was seen before.
    fn add(&mut self, located: &Located<&'a impl ListItem>, report: &mut Report) {
        let key = located.item.key();
        // Where a missing key is a mistake, another check reports it.
        if key.is_empty() {
            return;
        }
        if let Some(earlier_list) = self.0.insert(key, located.list_name) {
            let problem = format!("it is already listed under {earlier_list}");
            report.error(&located.location, problem, "keep one of the two");
        }
    }

    /// Adds all items of a list whose items hold no further lists.
    fn add_all(&mut self, items: Vec<Located<&'a impl ListItem>>, report: &mut Report) {
        for item in items {
            self.add(&item, report);
        }
    }
}

/// Checks the list `name` of `parent`, whose items hold no further lists.
fn check_list(
    list: &List<impl ListItem>,
    parent: &FieldPath,
    name: &'static str,
    report: &mut Report,
) {
    SeenKeys::default().add_all(list.located(parent, name), report);
}

fn check_resource(resource: &Resource, location: &FieldPath, report: &mut Report) {
    check_list(&resource.http_headers, location, "httpHeaders", report);
}

fn check_resources(resources: Vec<Located<&Resource>>, report: &mut Report) {
    let mut sources = SeenKeys::default();
    for resource in resources {
        sources.add(&resource, report);
        check_resource(resource.item, &resource.location, report);
    }
}

fn check_metadata(metadata: &Metadata, report: &mut Report) {
    let location = section_location("ignition");

    let references = location.key("config");
    check_resources(metadata.config.merge.located(&references, "merge"), report);
    check_resource(&metadata.config.replace, &references.key("replace"), report);

    let proxy = location.key("proxy");
    check_list(&metadata.proxy.no_proxy, &proxy, "noProxy", report);

    let tls = location.key("security").key("tls");
    let authorities = &metadata.security.tls.certificate_authorities;
    check_resources(authorities.located(&tls, "certificateAuthorities"), report);
}

/// A path may be in only one of the three lists of entries.
fn check_entries(storage: &Storage, report: &mut Report) {
    let location = section_location("storage");
    let mut paths = SeenKeys::default();

    for file in storage.files.located(&location, "files") {
        paths.add(&file, report);
        check_resource(&file.contents, &file.field("contents"), report);
        for appended in file.append.located(&file.location, "append") {
            check_resource(appended.item, &appended.location, report);
        }
    }
    paths.add_all(
        storage.directories.located(&location, "directories"),
        report,
    );
    paths.add_all(storage.links.located(&location, "links"), report);
}

fn check_devices(storage: &Storage, report: &mut Report) {
    let location = section_location("storage");

    let mut disk_devices = SeenKeys::default();
    for disk in storage.disks.located(&location, "disks") {
        disk_devices.add(&disk, report);
        check_list(&disk.partitions, &disk.location, "partitions", report);
    }

    check_list(&storage.filesystems, &location, "filesystems", report);

    let mut luks_names = SeenKeys::default();
    for luks in storage.luks.located(&location, "luks") {
        luks_names.add(&luks, report);
        check_resource(&luks.key_file, &luks.field("keyFile"), report);
        check_list(&luks.clevis.tang, &luks.field("clevis"), "tang", report);
        check_list(&luks.open_options, &luks.location, "openOptions", report);
    }

    let mut raid_names = SeenKeys::default();
    for raid in storage.raid.located(&location, "raid") {
        raid_names.add(&raid, report);
        check_list(&raid.devices, &raid.location, "devices", report);
    }
}

fn check_systemd(systemd: &Systemd, report: &mut Report) {
    let mut names = SeenKeys::default();
    for unit in systemd.located_units() {
        names.add(&unit, report);
        check_list(&unit.dropins, &unit.location, "dropins", report);
    }
}

fn check_passwd(passwd: &Passwd, report: &mut Report) {
    let mut user_names = SeenKeys::default();
    for user in passwd.located_users() {
        user_names.add(&user, report);
        let ssh_keys = &user.ssh_authorized_keys;
        check_list(ssh_keys, &user.location, "sshAuthorizedKeys", report);
        check_list(&user.first_boot.groups, &user.location, "groups", report);
    }

    SeenKeys::default().add_all(passwd.located_groups(), report);
}

/// An argument may be in only one of the two lists.
fn check_kernel_arguments(config: &Config, report: &mut Report) {
    let location = section_location("kernelArguments");
    let present = &config.kernel_arguments.should_exist;
    let absent = &config.kernel_arguments.should_not_exist;

    let mut arguments = SeenKeys::default();
    arguments.add_all(present.located(&location, "shouldExist"), report);
    arguments.add_all(absent.located(&location, "shouldNotExist"), report);
}
