//! The files of an image that make it a release, held in memory within a limit on their size.

use std::collections::BTreeMap;

use anyhow::ensure;
use base64::prelude::{BASE64_URL_SAFE, Engine};
use sha2::{Digest, Sha256};

/// The limit on all the files of a release together.
pub(crate) const MAX_CONTENTS_BYTES: u64 = 256 << 20;
/// Each file counts for this much more than its size, which limits the number of empty files too.
const OVERHEAD_PER_FILE: u64 = 1024;

/// The folder whose manifests are templates.
pub(crate) const TEMPLATE_FOLDER: &str = "manifests";
/// The folder of plain manifests, and of the release's metadata.
pub(crate) const PLAIN_MANIFEST_FOLDER: &str = "release-manifests";

/// The files of a release, by paths such as `release-manifests/a.yaml`.
///
/// Every file lies directly in one of [`Self::FOLDERS`]. No other path can be inserted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    files: BTreeMap<String, Vec<u8>>,
    /// How much of the limit the files use.
    used_bytes: u64,
}

impl Contents {
    /// The folder of templates, and the folder of plain manifests.
    pub const FOLDERS: [&str; 2] = [TEMPLATE_FOLDER, PLAIN_MANIFEST_FOLDER];

    /// Adds or replaces a file.
    pub fn insert(&mut self, path: &str, bytes: Vec<u8>) -> anyhow::Result<()> {
        ensure!(
            Self::is_release_file(path),
            "{path:?} is not a file of a release"
        );
        self.ensure_room_for(bytes.len() as u64)?;

        self.used_bytes += counted_size(&bytes);
        if let Some(replaced) = self.files.insert(path.to_owned(), bytes) {
            self.used_bytes -= counted_size(&replaced);
        }
        Ok(())
    }

    /// The path and the bytes of each file, in the order of the paths.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files
            .iter()
            .map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// A hash of all paths and bytes.
    ///
    /// Clusters store it as `status.versionHash`, so the way it is computed must not change.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for (path, bytes) in self.iter() {
            for part in [path.as_bytes(), bytes] {
                hasher.update((part.len() as u64).to_be_bytes());
                hasher.update(part);
            }
        }
        BASE64_URL_SAFE.encode(hasher.finalize())
    }

    /// Whether `path` names a file directly in one of [`Self::FOLDERS`].
    pub(crate) fn is_release_file(path: &str) -> bool {
        let Some((folder, name)) = path.split_once('/') else {
            return false;
        };
        let is_file_name = !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']);
        is_file_name && Self::FOLDERS.contains(&folder)
    }

    /// Fails if one more file of this size would exceed the limit.
    pub(crate) fn ensure_room_for(&self, file_size: u64) -> anyhow::Result<()> {
        let needed = file_size.saturating_add(OVERHEAD_PER_FILE);
        ensure!(
            self.used_bytes.saturating_add(needed) <= MAX_CONTENTS_BYTES,
            "its manifests are larger than the limit of {} MiB; make the release smaller",
            MAX_CONTENTS_BYTES >> 20
        );
        Ok(())
    }

    pub(crate) fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(Vec::as_slice)
    }

    /// Removes each file whose path `keep` rejects.
    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.files.retain(|path, _| keep(path));
        self.used_bytes = self.files.values().map(|bytes| counted_size(bytes)).sum();
    }
}

fn counted_size(bytes: &[u8]) -> u64 {
    bytes.len() as u64 + OVERHEAD_PER_FILE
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
