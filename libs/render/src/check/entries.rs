//! Checks each file, directory and link on its own.

use mco_crds::diagnostic::FieldPath;
use mco_crds::names::FORCE_FILE;

use super::fields::{check_absolute_path, check_account_name, check_resource};
use super::mode::check_mode;
use crate::ignition::contents::CONFIG_LIMIT;
use crate::ignition::{Entry, EntryType, File, Link, Located, Owner, Storage, Version, text};
use crate::paths::is_at_or_below;
use crate::report::Report;

pub(super) const TOO_LARGE_PROBLEM: &str = "with this file the contents come to more than 256 MiB";
pub(super) const TOO_LARGE_REMEDY: &str = "ship large files in the OS image or a container image";
pub(super) const ID_AND_NAME_PROBLEM: &str = "the owner has both an id and a name";

/// The largest id of a user or a group. To `chown`, the next number means "leave it as it is".
const MAX_OWNER_ID: i64 = u32::MAX as i64 - 1;

/// The size of a file's contents, once they are decoded and inflated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FileSize {
    pub(crate) path: Box<str>,
    pub(crate) bytes: u64,
}

/// Returns the size of each file that has a source.
pub(super) fn check(storage: &Storage, version: Version, report: &mut Report) -> Vec<FileSize> {
    let mut file_sizes = Vec::new();
    let mut total_bytes = 0;
    for entry in storage.located_entries() {
        check_path(&entry, report);
        check_mode(&entry, version, report);
        if let Some(user) = entry.user() {
            check_owner(user, &entry.field("user"), report);
        }
        if let Some(group) = entry.group() {
            check_owner(group, &entry.field("group"), report);
        }

        match entry.item {
            // Once the config is over the limit, no further file is inflated.
            Entry::File(_) if total_bytes > CONFIG_LIMIT => {}
            Entry::File(file) => {
                let bytes = check_file(file, &entry.location, report);
                if file.contents.source.is_some() {
                    let path = entry.path().into();
                    file_sizes.push(FileSize { path, bytes });
                }
                total_bytes += bytes;
                if total_bytes > CONFIG_LIMIT {
                    report.error(&entry.location, TOO_LARGE_PROBLEM, TOO_LARGE_REMEDY);
                }
            }
            Entry::Link(link) => check_link(link, &entry.location, report),
            Entry::Directory(_) => {}
        }
    }
    file_sizes
}

fn check_path(entry: &Located<Entry>, report: &mut Report) {
    let path = entry.path();
    let location = entry.field("path");
    check_absolute_path(path, &location, report);

    if path == "/" && entry.entry_type() != EntryType::Directory {
        let problem = "this would replace the root";
        report.error(&location, problem, "name a path below it");
    }
    if path == FORCE_FILE {
        let problem = "the daemon's force file cannot come from a config";
        report.error(&location, problem, "create it by hand");
    } else if is_at_or_below(path, "/run") || is_at_or_below(path, "/dev") {
        report.warn(
            &location,
            "a reboot empties this directory, so nodes refuse any update that reboots them",
            "create it with a file in /etc/tmpfiles.d",
        );
    }
}

fn check_owner(owner: &Owner, location: &FieldPath, report: &mut Report) {
    if owner.has_id_and_name() {
        report.error(location, ID_AND_NAME_PROBLEM, "keep one of the two");
    }
    if let Some(id) = owner.id
        && !(0..=MAX_OWNER_ID).contains(&id)
    {
        let remedy = format!("write one from 0 to {MAX_OWNER_ID}");
        report.error(&location.key("id"), "the id is out of range", remedy);
    }

    let name = text(&owner.name);
    if !name.is_empty() {
        check_account_name(name, &location.key("name"), report);
    }
}

/// Returns the size of the file's contents.
fn check_file(file: &File, location: &FieldPath, report: &mut Report) -> u64 {
    if !file.append.is_empty() {
        report.error(
            &location.key("append"),
            "a running node cannot append, as it could never undo it",
            "write the whole file under contents, or use a drop-in directory",
        );
    } else if file.common.overwrite == Some(true) && file.contents.source.is_none() {
        report.error(
            &location.key("overwrite"),
            "overwrite is true but there is no source",
            "add contents.source, or remove overwrite to change only the mode or the owner",
        );
    } else if file.common.overwrite == Some(false) {
        report.warn(
            &location.key("overwrite"),
            "running nodes ignore this, and replace a file that they already have",
            "remove it",
        );
    }

    check_resource(&file.contents, &location.key("contents"), report)
}

fn check_link(link: &Link, location: &FieldPath, report: &mut Report) {
    let target = text(&link.target);
    if target.is_empty() || target.contains('\0') {
        report.error(
            &location.key("target"),
            "the link has no usable target",
            "write the path that it points to",
        );
    }

    let has_owner = link.common.user.is_some() || link.common.group.is_some();
    if link.is_hard() && has_owner {
        let problem = "a hard link has no owner of its own";
        report.warn(location, problem, "set the owner on its target");
    }
}
