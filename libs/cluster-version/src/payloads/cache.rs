//! Keeps pulled releases on disk, each in a folder that is named by the SHA-256 of its pull spec.

use std::cmp::Reverse;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::ensure;
use mco_release::{Contents, Digest};
use tempfile::TempDir;

/// The file in a release's folder that holds the hash of the release's files. A folder that a crash
/// or a person has damaged does not match its hash, and the release is pulled again.
const HASH_FILE: &str = "contents-hash";
/// A release is written to a folder with this prefix, which is renamed once it is complete.
const STAGING_PREFIX: &str = ".partial-";
const MAX_RELEASES: usize = 5;
const SHA256_HEX_LENGTH: usize = 64;

/// The folder that `--payload-cache` names.
#[derive(Clone)]
pub(crate) struct Cache {
    root: PathBuf,
}

/// A cached release that may be removed. The newest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Evictable {
    modified: Reverse<SystemTime>,
    folder: PathBuf,
}

impl Cache {
    /// Creates the folder if it is missing, and checks that it can be written.
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let cache = Self {
            root: std::path::absolute(root)?,
        };
        // This is only the check. Dropping the staging folder removes it again.
        drop(cache.create_staging_folder()?);
        Ok(cache)
    }

    pub(super) fn read(&self, image: &str) -> anyhow::Result<Contents> {
        let release_folder = self.folder_of(image);
        let mut contents = Contents::default();
        for folder in Contents::FOLDERS {
            for file in fs::read_dir(release_folder.join(folder))? {
                let file = file?;
                let path = format!("{folder}/{}", file.file_name().display());
                contents.insert(&path, fs::read(file.path())?)?;
            }
        }

        let stored_hash = fs::read_to_string(release_folder.join(HASH_FILE))?;
        ensure!(
            stored_hash == contents.hash(),
            "the cached release is damaged"
        );
        Ok(contents)
    }

    /// Adds a release. The oldest releases make room for it, but never that of `target_image`.
    pub(super) fn write(
        &self,
        image: &str,
        contents: &Contents,
        target_image: &str,
    ) -> io::Result<()> {
        let release_folder = self.folder_of(image);
        self.make_room(&release_folder, &self.folder_of(target_image))?;

        let staging = self.create_staging_folder()?;
        for folder in Contents::FOLDERS {
            fs::create_dir(staging.path().join(folder))?;
        }
        for (path, bytes) in contents.iter() {
            fs::write(staging.path().join(path), bytes)?;
        }
        fs::write(staging.path().join(HASH_FILE), contents.hash())?;
        fs::rename(staging.path(), release_folder)
    }

    fn folder_of(&self, image: &str) -> PathBuf {
        self.root.join(Digest::of(image).hex())
    }

    /// Only the folder's owner may read it, since a release may hold Secrets.
    fn create_staging_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&self.root)
    }

    /// Removes the folder that is about to be `replaced`, staging folders that were left behind,
    /// and the oldest releases. Anything that the cache did not write stays.
    fn make_room(&self, replaced: &Path, target: &Path) -> io::Result<()> {
        let mut evictable = Vec::new();
        for entry in fs::read_dir(&self.root)? {
            let entry = entry?;
            let folder = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();

            if folder == replaced || name.starts_with(STAGING_PREFIX) {
                fs::remove_dir_all(folder)?;
                continue;
            }
            let is_release = name.len() == SHA256_HEX_LENGTH && folder.join(HASH_FILE).exists();
            if is_release && folder != target {
                let modified = Reverse(entry.metadata()?.modified()?);
                evictable.push(Evictable { modified, folder });
            }
        }

        // The target and the new release take two of the places.
        evictable.sort();
        for release in evictable.iter().skip(MAX_RELEASES - 2) {
            fs::remove_dir_all(&release.folder)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents() -> Contents {
        let mut contents = Contents::default();
        contents.insert("manifests/a.yaml", b"a".into()).unwrap();
        contents
    }

    #[test]
    fn eviction_spares_the_target_and_folders_that_are_not_releases() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("theirs")).unwrap();
        let cache = Cache::open(root.path()).unwrap();

        for image in ["target", "1", "2", "3", "4", "5", "6", "6"] {
            cache.write(image, &contents(), "target").unwrap();
        }

        assert_eq!(fs::read_dir(root.path()).unwrap().count(), MAX_RELEASES + 1);
        assert!(root.path().join("theirs").exists());
        assert_eq!(cache.read("target").unwrap(), contents());
        assert_eq!(cache.read("6").unwrap(), contents());
    }

    #[test]
    fn a_damaged_release_cannot_be_read() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path()).unwrap();
        cache.write("image", &contents(), "target").unwrap();

        fs::write(cache.folder_of("image").join("manifests/a.yaml"), "").unwrap();

        assert!(cache.read("image").is_err());
    }
}
