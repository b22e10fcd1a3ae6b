//! Links that cannot be made, or that lead nowhere, whatever else the host has.

use crate::check::PATH_MAX;
use crate::host::{EntryKind, HostConfig};
use crate::item::{Item, ItemError};
use crate::paths::{is_at_or_below, link_destination};

pub(super) fn check(host: &HostConfig, faults: &mut Vec<ItemError>) {
    for (path, entry) in &host.entries {
        let EntryKind::Link { target, hard } = &entry.kind else {
            continue;
        };
        let destination = link_destination(path, target);

        let (problem, remedy) = if target.len() >= PATH_MAX {
            ("the target is too long for Linux", "shorten it")
        } else if is_at_or_below(&destination, path) {
            ("the link points to itself", "name another target")
        } else if *hard && !can_be_hard_link_target(host, &destination) {
            (
                "the target of a hard link must be a file, and this config makes it something else",
                "point it to the file itself, or remove hard",
            )
        } else {
            continue;
        };
        faults.push(ItemError::new(Item::Path(path.clone()), problem, remedy));
    }
}

/// Whether the config puts a file at `path`, or leaves it to the host to have one there.
fn can_be_hard_link_target(host: &HostConfig, path: &str) -> bool {
    if let Some(entry) = host.entries.get(path) {
        return matches!(entry.kind, EntryKind::File { .. });
    }
    host.entry_below(path).is_none() && host.non_directory_above(path).is_none()
}
