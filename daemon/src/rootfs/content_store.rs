//! The content store: a directory on the host that holds bytes, each file named by its SHA-256.
//!
//! The store holds the backups, the configs and the contents of their files. An update that has
//! begun can therefore be finished or undone without the API server.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};

use anyhow::Context;

use super::hash::{copy_verified, sha256};
use super::object::FsObject;
use super::path;
use super::root::Root;

/// The size of a disk block, as assumed when estimating space.
const BLOCK_SIZE: u64 = 4096;

pub(crate) struct ContentStore<'a> {
    root: &'a Root,
    directory: String,
}

impl<'a> ContentStore<'a> {
    /// A store in `directory`, which is a canonical path and is created by the first write.
    pub(crate) fn new(root: &'a Root, directory: String) -> Self {
        Self { root, directory }
    }

    pub(crate) fn root(&self) -> &'a Root {
        self.root
    }

    /// Stores bytes, and returns their hash.
    pub(crate) fn add(&self, bytes: &[u8]) -> anyhow::Result<String> {
        let hash = sha256(bytes)?;
        self.add_unless_stored(&hash, || Ok(bytes))?;
        Ok(hash)
    }

    /// Returns what is at a canonical path, after storing its bytes if it is a file.
    pub(crate) fn back_up(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        let Some(object) = self.root.inspect(path)? else {
            return Ok(None);
        };
        if let Some(hash) = object.sha256() {
            self.add_unless_stored(hash, || self.open(path))
                .with_context(|| format!("cannot back up {path:?}"))?;
        }
        Ok(Some(object))
    }

    pub(crate) fn read(&self, hash: &str) -> anyhow::Result<Vec<u8>> {
        let path = self.path_of(hash);
        let mut bytes = Vec::new();
        self.open(&path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path::quoted(&path)))?;
        Ok(bytes)
    }

    /// Makes a canonical path into `object`. If that is a file, its bytes must be in the store.
    pub(super) fn install(&self, path: &str, object: &FsObject) -> anyhow::Result<()> {
        let Some(hash) = object.sha256() else {
            return self.root.write_without_contents(path, object);
        };
        self.root.write_with(path, object, |file| {
            copy_verified(self.open(&self.path_of(hash))?, file, hash)
        })
    }

    /// The space that an object takes on a disk. Anything but a stored file counts as one block.
    pub(super) fn size_on_disk(&self, object: Option<&FsObject>) -> io::Result<u64> {
        if let Some(hash) = object.and_then(FsObject::sha256)
            && let Some(stored) = self.root.metadata(&self.path_of(hash))?
        {
            return Ok(stored.len().next_multiple_of(BLOCK_SIZE));
        }
        Ok(BLOCK_SIZE)
    }

    /// Removes everything from the store but the files with these hashes.
    pub(crate) fn retain(&self, hashes: &BTreeSet<&str>) -> anyhow::Result<()> {
        for stored in self.root.children(&self.directory)? {
            if !hashes.contains(path::file_name(&stored)) {
                self.root.remove(&stored)?;
            }
        }
        Ok(())
    }

    fn add_unless_stored<R: Read>(
        &self,
        hash: &str,
        open_source: impl FnOnce() -> io::Result<R>,
    ) -> anyhow::Result<()> {
        let path = self.path_of(hash);
        let object = FsObject::file(0o600, hash.to_owned());
        if self.root.is_up_to_date(&path, Some(&object))? {
            return Ok(());
        }
        self.root.write_with(&path, &object, |file| {
            copy_verified(open_source()?, file, hash)
        })
    }

    fn path_of(&self, hash: &str) -> String {
        path::join(&self.directory, hash)
    }

    fn open(&self, path: &str) -> io::Result<File> {
        let pinned = self.root.pin(path)?.ok_or(io::ErrorKind::NotFound)?;
        pinned.open()
    }
}
