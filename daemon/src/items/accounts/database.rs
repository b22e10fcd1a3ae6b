//! The files that hold a host's accounts. Each has one line for an entry, with colons between its
//! fields and a name in the first.
//!
//! Other programs change these files too, so a change reads the file again under their lock.

use std::fs::File;

use anyhow::Context;
use rustix::fs::FlockOperation;

use crate::rootfs::{FinalLink, FsObject, Root};

/// The file that `passwd` and `usermod` lock while they edit any of the others.
const LOCK_FILE: &str = "/etc/.pwd.lock";

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Database {
    Passwd,
    Shadow,
    Group,
    Gshadow,
}

/// The fields of one line.
#[derive(Clone, PartialEq)]
pub(super) struct Entry(Vec<String>);

impl Entry {
    pub(super) fn parse(line: &str) -> Self {
        Self(line.split(':').map(str::to_owned).collect())
    }

    /// A field that the line lacks reads as empty.
    pub(super) fn field(&self, index: usize) -> &str {
        self.0.get(index).map_or("", String::as_str)
    }

    pub(super) fn number(&self, index: usize) -> anyhow::Result<u32> {
        let number = self.field(index).parse().ok();
        number.with_context(|| {
            format!(
                "the host's entry for {:?} is damaged; mend it",
                self.field(0)
            )
        })
    }

    pub(super) fn set(&mut self, index: usize, value: &str) {
        if self.0.len() <= index {
            self.0.resize(index + 1, String::new());
        }
        self.0[index] = value.to_owned();
    }
}

/// Keeps other programs from changing any of the files until it is dropped.
pub(super) struct Editor<'a> {
    root: &'a Root,
    _lock: File,
}

impl Database {
    pub(super) fn path(self) -> String {
        format!("/etc/{self}")
    }

    /// The entries in `/etc`, and then those that an image-based host has in `/usr/lib`.
    pub(super) fn entries(self, root: &Root) -> anyhow::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for path in [self.path(), format!("/usr/lib/{self}")] {
            let text = root.read_lossy(&path)?.unwrap_or_default();
            entries.extend(text.lines().map(Entry::parse));
        }
        Ok(entries)
    }

    pub(super) fn find(self, root: &Root, name: &str) -> anyhow::Result<Option<Entry>> {
        let mut entries = self.entries(root)?.into_iter();
        Ok(entries.find(|entry| entry.field(0) == name))
    }

    fn mode_when_created(self) -> u32 {
        match self {
            Self::Passwd | Self::Group => 0o644,
            Self::Shadow | Self::Gshadow => 0o600,
        }
    }
}

impl<'a> Editor<'a> {
    pub(super) fn lock(root: &'a Root) -> anyhow::Result<Self> {
        let lock = root.open_lock_file(&root.canonical(LOCK_FILE, FinalLink::Keep)?)?;
        rustix::fs::fcntl_lock(&lock, FlockOperation::LockExclusive)
            .with_context(|| format!("cannot lock {LOCK_FILE}"))?;
        Ok(Self { root, _lock: lock })
    }

    /// Changes the entry of this name. Returns whether there is one.
    pub(super) fn change(
        &self,
        database: Database,
        name: &str,
        change: impl FnOnce(&mut Entry),
    ) -> anyhow::Result<bool> {
        let Some(old) = database.find(self.root, name)? else {
            return Ok(false);
        };
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            self.put(database, &new)?;
        }
        Ok(true)
    }

    /// Adds an entry, unless there is one of its name.
    pub(super) fn add(&self, database: Database, line: &str) -> anyhow::Result<()> {
        let entry = Entry::parse(line);
        // A host need not have gshadow, and its tools would begin to use one that appears.
        let is_unused = database == Database::Gshadow && !self.root.exists(&database.path());
        if is_unused || database.find(self.root, entry.field(0))?.is_some() {
            return Ok(());
        }
        self.put(database, &entry)
    }

    pub(super) fn remove(&self, database: Database, name: &str) -> anyhow::Result<()> {
        if database.find(self.root, name)?.is_none() {
            // A crash may have left a copy of the file that has the entry.
            return self.root.remove_temporary_file("/etc");
        }
        self.replace_line(database, name, None)
    }

    fn put(&self, database: Database, entry: &Entry) -> anyhow::Result<()> {
        self.replace_line(database, entry.field(0), Some(&entry.0.join(":")))
    }

    /// Replaces or removes the first line of a name, or else appends one. The other lines keep their
    /// bytes, which need not be UTF-8.
    fn replace_line(
        &self,
        database: Database,
        name: &str,
        new_line: Option<&str>,
    ) -> anyhow::Result<()> {
        let path = self.root.canonical(&database.path(), FinalLink::Follow)?;
        let old = self.root.read_for_editing(&path)?.unwrap_or_default();
        let mut lines = Vec::from_iter(old.split(|byte| *byte == b'\n'));
        lines.pop_if(|last| last.is_empty());

        let start_of_line = format!("{name}:");
        let found = lines
            .iter()
            .position(|line| line.starts_with(start_of_line.as_bytes()));
        let range = found.map_or(lines.len()..lines.len(), |index| index..index + 1);
        lines.splice(range, new_line.map(str::as_bytes));
        lines.push(b"");

        let if_missing = FsObject::file(database.mode_when_created(), String::new());
        self.root.edit(&path, &lines.join(&b'\n'), &if_missing)
    }
}
