//! Checks that all of a config's paths can exist together on one host. This runs on each
//! MachineConfig, and again on their merge.

use std::collections::HashMap;

use mco_crds::diagnostic::{FieldPath, abridged};

use super::fields::PATH_MAX;
use crate::ignition::{Config, Entry, EntryType, Link, Located, Unit, text};
use crate::paths::link_destination;
use crate::systemd::UNIT_DIRECTORY;

/// An entry that cannot exist together with another entry, or with a unit.
pub(super) struct Conflict {
    pub(super) path: String,
    /// The location of the entry's `path` field.
    pub(super) location: FieldPath,
    pub(super) problem: String,
    pub(super) remedy: &'static str,
}

impl Conflict {
    fn new(entry: &Located<Entry>, problem: String, remedy: &'static str) -> Self {
        Self {
            path: entry.path().into(),
            location: entry.field("path"),
            problem,
            remedy,
        }
    }
}

pub(super) fn conflicts(config: &Config) -> Vec<Conflict> {
    let entries = config.storage.located_entries();
    let layout = Layout::new(&entries);

    let mut conflicts = Vec::new();
    for entry in &entries {
        if let Some(conflict) = layout.conflict_of_entry(entry) {
            conflicts.push(conflict);
        }
    }
    for unit in config.systemd.units.iter() {
        let unit_name = text(&unit.name);
        for suffix in written_path_suffixes(unit) {
            let path = format!("{UNIT_DIRECTORY}/{unit_name}{suffix}");
            if let Some(entry) = layout.entry_in_the_way_of_unit(&path) {
                let name = abridged(unit_name);
                let problem = format!("unit {name} is written to {}", abridged(&path));
                let remedy = "keep it under systemd.units only";
                conflicts.push(Conflict::new(entry, problem, remedy));
            }
        }
    }
    conflicts
}

/// What follows a unit's name in the path of each of its files: `.d/<name>` for a drop-in, and
/// nothing for the unit file itself. A conflict with an empty drop-in is left to `faults`, because
/// earlier versions have rendered it.
fn written_path_suffixes(unit: &Unit) -> Vec<String> {
    let mut suffixes = Vec::new();
    for dropin in unit.dropins.iter() {
        if !text(&dropin.contents).is_empty() {
            suffixes.push(format!(".d/{}", text(&dropin.name)));
        }
    }
    if !text(&unit.contents).is_empty() {
        suffixes.push(String::new());
    }
    suffixes
}

/// A config's entries, by path.
struct Layout<'a>(HashMap<&'a str, &'a Located<Entry<'a>>>);

impl<'a> Layout<'a> {
    fn new(entries: &'a [Located<Entry<'a>>]) -> Self {
        Self(entries.iter().map(|entry| (entry.path(), entry)).collect())
    }

    fn conflict_of_entry(&self, entry: &Located<Entry>) -> Option<Conflict> {
        if let Some(ancestor) = self.non_directory_above(entry.path()) {
            let problem = format!(
                "it lies below {}, which is a {}",
                abridged(ancestor.path()),
                ancestor.entry_type()
            );
            let remedy = "use the real directory's path, or move one of the two";
            return Some(Conflict::new(entry, problem, remedy));
        }

        if let Entry::Link(link) = entry.item
            && link.is_hard()
            && let Some(target) = self.0.get(absolute_target(link).as_str())
            && target.entry_type() == EntryType::Directory
        {
            let problem = "a hard link cannot point to a directory".into();
            return Some(Conflict::new(entry, problem, "remove hard"));
        }
        None
    }

    /// The entry that keeps a unit or a drop-in from being written to `path`.
    fn entry_in_the_way_of_unit(&self, path: &str) -> Option<&'a Located<Entry<'a>>> {
        if let Some(entry) = self.0.get(path) {
            return Some(entry);
        }
        // A link above a unit is allowed, because /etc/systemd/system itself may be one.
        let ancestor = self.non_directory_above(path)?;
        match ancestor.entry_type() {
            EntryType::File => Some(ancestor),
            EntryType::Directory | EntryType::Link => None,
        }
    }

    /// The outermost file or link that stands where `path` needs a directory.
    fn non_directory_above(&self, path: &str) -> Option<&'a Located<Entry<'a>>> {
        for (slash_index, _) in path.match_indices('/') {
            // A longer path is refused anyway, and looking up all its ancestors could take long.
            if slash_index >= PATH_MAX {
                break;
            }
            let ancestor_path = &path[..slash_index];
            if !ancestor_path.is_empty()
                && let Some(ancestor) = self.0.get(ancestor_path)
                && ancestor.entry_type() != EntryType::Directory
            {
                return Some(ancestor);
            }
        }
        None
    }
}

fn absolute_target(link: &Link) -> String {
    link_destination(text(&link.common.path), text(&link.target))
}
