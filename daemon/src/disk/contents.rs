//! Files' bytes by their SHA-256: the backups, and what configs say. With them, an update needs no API server.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::Context;
use sha2::{Digest, Sha256};

use super::{Kind, Object, Root, path};

#[derive(Clone)]
pub(crate) struct Contents<'a> {
    pub(crate) root: &'a Root,
    /// Canonical.
    pub(crate) directory: String,
}

/// Copies, and returns the hash of what was copied.
pub(crate) fn sha256(mut from: impl Read, mut to: impl Write) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 32 << 10]);
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

fn copy_checked(from: impl Read, to: &mut File, expected: &str) -> io::Result<()> {
    match sha256(from, to)? == expected {
        true => Ok(()),
        false => Err(io::Error::other(
            "its source changed while it was copied, or is damaged",
        )),
    }
}

impl Contents<'_> {
    /// Stores bytes, and returns their hash.
    pub(crate) fn add(&self, bytes: &[u8]) -> anyhow::Result<String> {
        let hash = sha256(bytes, io::sink())?;
        self.store(&hash, || Ok(bytes)).map(|()| hash)
    }

    /// What is at a canonical path, with its bytes stored if it is a file.
    pub(crate) fn capture(&self, path: &str) -> anyhow::Result<Option<Object>> {
        let found = self.root.inspect(path)?;
        if let Some(hash) = found.as_ref().and_then(Object::sha256) {
            self.store(hash, || self.open_path(path))
                .with_context(|| format!("cannot back up {path:?}"))?;
        }
        Ok(found)
    }

    pub(crate) fn read(&self, hash: &str) -> anyhow::Result<Vec<u8>> {
        let (path, mut bytes) = (self.path_of(hash), Vec::new());
        self.open_path(&path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {path:?}"))?;
        Ok(bytes)
    }

    /// Makes a canonical path into `object`.
    pub(crate) fn put(&self, path: &str, object: &Object) -> anyhow::Result<()> {
        let hash = object.sha256().unwrap_or_default();
        self.root.put(path, object, |file| {
            copy_checked(self.open_path(&self.path_of(hash))?, file, hash)
        })
    }

    /// The room that `object` takes on a disk.
    pub(crate) fn size(&self, object: Option<&Object>) -> io::Result<u64> {
        const BLOCK: u64 = 4096;
        let stored = object
            .and_then(Object::sha256)
            .map(|hash| self.root.metadata(&self.path_of(hash)))
            .transpose()?;
        Ok(stored
            .flatten()
            .map_or(BLOCK, |file| file.len().next_multiple_of(BLOCK)))
    }

    pub(crate) fn keep_only(&self, hashes: &BTreeSet<&str>) -> anyhow::Result<()> {
        let stored = self.root.children(&self.directory)?;
        stored
            .iter()
            .filter(|path| !hashes.contains(path::split(path).1))
            .try_for_each(|path| self.root.remove(path))
    }

    fn store<R: Read>(
        &self,
        hash: &str,
        source: impl FnOnce() -> io::Result<R>,
    ) -> anyhow::Result<()> {
        let (path, file) = (
            self.path_of(hash),
            Object::new(Kind::File {
                mode: 0o600,
                sha256: hash.into(),
            }),
        );
        match self.root.holds(&path, Some(&file))? {
            true => Ok(()),
            false => self
                .root
                .put(&path, &file, |file| copy_checked(source()?, file, hash)),
        }
    }

    fn path_of(&self, hash: &str) -> String {
        path::join(&self.directory, hash)
    }

    fn open_path(&self, path: &str) -> io::Result<File> {
        self.root
            .place(path)?
            .ok_or(io::ErrorKind::NotFound)?
            .open()
    }
}
