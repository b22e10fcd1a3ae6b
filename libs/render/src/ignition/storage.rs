//! The `storage` section.

use serde::{Deserialize, Serialize};

use super::disks::{Disk, Filesystem, Luks, Raid};
use super::entries::{Directory, Entry, File, Link};
use super::list::{List, Located, section_location};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Storage {
    pub(crate) files: List<File>,
    pub(crate) directories: List<Directory>,
    pub(crate) links: List<Link>,
    pub(crate) disks: List<Disk>,
    pub(crate) filesystems: List<Filesystem>,
    pub(crate) luks: List<Luks>,
    pub(crate) raid: List<Raid>,
}

impl Storage {
    /// The files, then the directories, then the links.
    pub(crate) fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        entries.extend(self.files.iter().map(Entry::File));
        entries.extend(self.directories.iter().map(Entry::Directory));
        entries.extend(self.links.iter().map(Entry::Link));
        entries
    }

    /// The same as [`Self::entries`], with the location of each.
    pub(crate) fn located_entries(&self) -> Vec<Located<Entry<'_>>> {
        let location = section_location("storage");
        let mut entries = Vec::new();
        for file in self.files.located(&location, "files") {
            entries.push(file.map(Entry::File));
        }
        for directory in self.directories.located(&location, "directories") {
            entries.push(directory.map(Entry::Directory));
        }
        for link in self.links.located(&location, "links") {
            entries.push(link.map(Entry::Link));
        }
        entries
    }
}
