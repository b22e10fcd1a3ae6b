//! The files of an image that make it a release.

use std::collections::BTreeMap;

use anyhow::ensure;
use base64::prelude::{BASE64_URL_SAFE, Engine};
use sha2::{Digest, Sha256};

pub(crate) const LIMIT: u64 = 256 << 20;
/// What an empty file counts for, so that their number has a limit too.
const OVERHEAD: u64 = 1024;

/// The files directly in [`Self::FOLDERS`], by paths such as `release-manifests/a.yaml`. No other path can be held.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    files: BTreeMap<String, Vec<u8>>,
    size: u64,
}

impl Contents {
    /// The folder of templates, and that of plain manifests.
    pub const FOLDERS: [&str; 2] = ["manifests", "release-manifests"];

    pub(crate) fn has_place_for(path: &str) -> bool {
        path.split_once('/').is_some_and(|(folder, name)| {
            Self::FOLDERS.contains(&folder)
                && !matches!(name, "" | "." | "..")
                && !name.contains(['/', '\0'])
        })
    }

    pub(crate) fn check_room(&self, size: u64) -> anyhow::Result<()> {
        ensure!(
            self.size.saturating_add(size).saturating_add(OVERHEAD) <= LIMIT,
            "its manifests are larger than the limit of {} MiB; make the release smaller",
            LIMIT >> 20
        );
        Ok(())
    }

    /// Adds or replaces a file.
    pub fn insert(&mut self, path: &str, bytes: Vec<u8>) -> anyhow::Result<()> {
        ensure!(
            Self::has_place_for(path),
            "{path:?} is not a file of a release"
        );
        self.check_room(bytes.len() as u64)?;
        self.size += bytes.len() as u64 + OVERHEAD;
        if let Some(old) = self.files.insert(path.into(), bytes) {
            self.size -= old.len() as u64 + OVERHEAD;
        }
        Ok(())
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.files.retain(|path, _| keep(path));
        self.size = self
            .files
            .values()
            .map(|bytes| bytes.len() as u64 + OVERHEAD)
            .sum();
    }

    pub(crate) fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(Vec::as_slice)
    }

    /// The files, by path.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files
            .iter()
            .map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// A hash of all paths and contents. Clusters store it as `status.versionHash`, so its method must not change.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for part in self
            .iter()
            .flat_map(|(path, bytes)| [path.as_bytes(), bytes])
        {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        BASE64_URL_SAFE.encode(hasher.finalize())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_a_stored_format() {
        let mut contents = Contents::default();
        contents.insert("manifests/a", b"b".into()).unwrap();
        assert_eq!(
            contents.hash(),
            "7QYbComxGugXGOBo5FGrtUJBS894XU5hkaDnLVNsYAY="
        );
    }
}
