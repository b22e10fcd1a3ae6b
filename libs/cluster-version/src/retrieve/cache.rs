//! Pulled releases on disk, each in a folder named by the SHA-256 of its pull spec.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use mco_release::{Contents, Digest};

/// Beside the files: their hash. A folder that a crash or a hand has damaged is pulled again.
const HASH: &str = "contents-hash";
const PARTIAL: &str = ".partial-";
const KEPT: usize = 5;

#[derive(Clone)]
pub(crate) struct Cache(PathBuf);

impl Cache {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let cache = Self(std::path::absolute(folder)?);
        cache.partial().map(|_| cache)
    }

    fn folder(&self, image: &str) -> PathBuf {
        self.0.join(Digest::of(image).hex())
    }

    /// Only its owner can read it, since a release may hold Secrets.
    fn partial(&self) -> io::Result<tempfile::TempDir> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        tempfile::Builder::new()
            .prefix(PARTIAL)
            .permissions(private)
            .tempdir_in(&self.0)
    }

    pub(super) fn read(&self, image: &str) -> anyhow::Result<Contents> {
        let (root, mut contents) = (self.folder(image), Contents::default());
        for folder in Contents::FOLDERS {
            for file in fs::read_dir(root.join(folder))? {
                let file = file?;
                contents.insert(
                    &format!("{folder}/{}", file.file_name().display()),
                    fs::read(file.path())?,
                )?;
            }
        }
        ensure!(
            fs::read_to_string(root.join(HASH))? == contents.hash(),
            "the cached release is damaged"
        );
        Ok(contents)
    }

    /// Adds a release, and drops the oldest, but never that of the image `spare`.
    pub(super) fn write(&self, image: &str, contents: &Contents, spare: &str) -> io::Result<()> {
        self.make_room(&self.folder(image), &self.folder(spare))?;
        let partial = self.partial()?;
        Contents::FOLDERS
            .iter()
            .try_for_each(|folder| fs::create_dir(partial.path().join(folder)))?;
        contents
            .iter()
            .try_for_each(|(path, bytes)| fs::write(partial.path().join(path), bytes))?;
        fs::write(partial.path().join(HASH), contents.hash())?;
        fs::rename(partial.path(), self.folder(image))
    }

    /// Whatever else is in the folder is not ours, and stays.
    fn make_room(&self, replaced: &Path, spare: &Path) -> io::Result<()> {
        let mut others = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            let (path, name) = (
                entry.path(),
                entry.file_name().to_string_lossy().into_owned(),
            );
            if path == replaced || name.starts_with(PARTIAL) {
                fs::remove_dir_all(path)?;
            } else if path != spare && name.len() == 64 && path.join(HASH).exists() {
                others.push((Reverse(entry.metadata()?.modified()?), path));
            }
        }
        others.sort();
        others
            .iter()
            .skip(KEPT - 2)
            .try_for_each(|(_, path)| fs::remove_dir_all(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_target_and_what_is_not_its_own_and_notices_damage() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("theirs")).unwrap();
        let cache = Cache::open(folder.path()).unwrap();
        let mut contents = Contents::default();
        contents.insert("manifests/a.yaml", b"a".into()).unwrap();
        for image in ["target", "1", "2", "3", "4", "5", "6", "6"] {
            cache.write(image, &contents, "target").unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), KEPT + 1);
        assert_eq!(
            [cache.read("target").unwrap(), cache.read("6").unwrap()],
            [contents.clone(), contents]
        );

        fs::write(cache.folder("6").join("manifests/a.yaml"), "").unwrap();
        assert!(cache.read("6").is_err());
    }
}
