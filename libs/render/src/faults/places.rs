//! Files, directories and links at paths where no host can take them.

use mco_crds::names::{FORCE_FILE, STATE_DIRECTORY, TEMPORARY_FILE_NAME, UNDO_UNIT_STEM};

use crate::host::{Entry, EntryKind, HostConfig};
use crate::item::{Item, ItemError};
use crate::paths::is_at_or_below;

/// The kernel provides what is below these, and nothing there can be replaced or lasts.
const KERNEL_DIRECTORIES: [&str; 2] = ["/proc", "/sys"];

/// The directories that hold something on every host, or that the daemon itself writes to.
const ESSENTIAL_DIRECTORIES: [&str; 13] = [
    "/boot",
    "/dev",
    "/etc",
    "/etc/systemd",
    "/etc/systemd/system",
    "/etc/systemd/system/sysinit.target.wants",
    "/run",
    "/run/systemd",
    "/run/systemd/system",
    "/usr",
    "/usr/lib",
    "/var",
    "/var/lib",
];

const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;

pub(super) fn check(host: &HostConfig, faults: &mut Vec<ItemError>) {
    for (path, entry) in &host.entries {
        if let Some((problem, remedy)) = fault_of(path, entry) {
            faults.push(ItemError::new(Item::Path(path.clone()), problem, remedy));
        }
    }
    for name in host.units.keys() {
        if name.starts_with(UNDO_UNIT_STEM) {
            let problem = "the daemon's undo timer has this name";
            let item = Item::Unit(name.clone());
            faults.push(ItemError::new(item, problem, "choose another"));
        }
    }
}

/// The problem with an entry, and its remedy.
fn fault_of(path: &str, entry: &Entry) -> Option<(&'static str, &'static str)> {
    let EntryKind::Directory { mode } = entry.kind else {
        return fault_of_file_at(path);
    };
    let needs_sticky_bit = entry.is_sticky() && mode & WRITABLE_BY_GROUP_OR_OTHERS != 0;
    let lacks_sticky_bit = needs_sticky_bit.then_some((
        "Ignition 3.5 cannot hold the sticky bit, without which users could delete each \
         other's files",
        "create this directory with a file in /etc/tmpfiles.d",
    ));
    fault_of_anything_at(path).or(lacks_sticky_bit)
}

/// The problem with a file or a link at `path`, and its remedy.
pub(crate) fn fault_of_file_at(path: &str) -> Option<(&'static str, &'static str)> {
    let replaces_directory = ESSENTIAL_DIRECTORIES.contains(&path).then_some((
        "every host needs this path as a directory",
        "name a path below it",
    ));
    fault_of_anything_at(path).or(replaces_directory)
}

fn fault_of_anything_at(path: &str) -> Option<(&'static str, &'static str)> {
    if is_the_daemons(path) {
        return Some(("this path is the daemon's own", "choose another"));
    }
    let is_the_kernels = KERNEL_DIRECTORIES
        .iter()
        .any(|directory| is_at_or_below(path, directory));
    is_the_kernels.then_some((
        "the kernel provides this path, so nothing can be put there",
        "set the value with a file in /etc/sysctl.d or /etc/tmpfiles.d",
    ))
}

fn is_the_daemons(path: &str) -> bool {
    let has_reserved_name = path
        .split('/')
        .any(|name| name == TEMPORARY_FILE_NAME || name.starts_with(UNDO_UNIT_STEM));
    has_reserved_name || is_at_or_below(path, STATE_DIRECTORY) || is_at_or_below(path, FORCE_FILE)
}
