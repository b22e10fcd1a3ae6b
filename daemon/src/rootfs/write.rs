//! Writing below the root.
//!
//! Each write is atomic, and is on the disk when it returns. A file or link is created under a
//! temporary name and renamed into place, and then its directory is synced. One temporary name is
//! enough, because only one write runs at a time.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;
use mco_crds::names::TEMPORARY_FILE_NAME;
use rustix::fs::{OFlags, XattrFlags};
use rustix::io::Errno;

use super::object::{FsObject, ObjectKind};
use super::path;
use super::pinned::{PinnedPath, none_if_absent};
use super::root::Root;
use crate::checkpoint::checkpoint;

/// The mode of a missing parent directory.
const PARENT_MODE: u32 = 0o755;

impl Root {
    /// Makes a canonical path into `object`. If that is a file, `fill` writes its bytes.
    pub(crate) fn write_with(
        &self,
        path: &str,
        object: &FsObject,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        self.write_and_sync(path, object, fill)
            .with_context(|| format!("cannot write {}", path::quoted(path)))?;
        checkpoint(format_args!("wrote {}", path::quoted(path)));
        Ok(())
    }

    /// Makes a canonical path into an object that has no bytes: a directory or a link.
    pub(crate) fn write_without_contents(
        &self,
        path: &str,
        object: &FsObject,
    ) -> anyhow::Result<()> {
        self.write_with(path, object, |_| Ok(()))
    }

    /// Writes one of the daemon's own files, which root owns, to a canonical path.
    pub(crate) fn write_file(&self, path: &str, mode: u32, bytes: &[u8]) -> anyhow::Result<()> {
        // Writing does not look at the hash.
        let object = FsObject::file(mode, String::new());
        self.write_with(path, &object, |file| file.write_all(bytes))
    }

    /// Removes what is at a canonical path. A directory stays if it is not empty or is mounted on.
    pub(crate) fn remove(&self, path: &str) -> anyhow::Result<()> {
        self.remove_and_sync(path)
            .with_context(|| format!("cannot remove {}", path::quoted(path)))
    }

    /// Removes the temporary file that a crash during a write may have left in a directory.
    pub(crate) fn remove_temporary_file(&self, directory: &str) -> anyhow::Result<()> {
        self.remove(&path::join(directory, TEMPORARY_FILE_NAME))
    }

    /// Opens a file that exists only to be locked, and creates it if need be.
    pub(crate) fn open_lock_file(&self, path: &str) -> anyhow::Result<File> {
        let mut options = File::options();
        options
            .write(true)
            .create(true)
            .mode(0o600)
            .custom_flags(OFlags::NOFOLLOW.bits() as i32);
        self.pin_creating_parents(path)
            .and_then(|pinned| options.open(pinned.path()))
            .with_context(|| format!("cannot open {path:?}"))
    }

    fn write_and_sync(
        &self,
        path: &str,
        object: &FsObject,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let pinned = self.pin_creating_parents(path)?;
        match object.kind {
            ObjectKind::Directory { mode } => self.write_directory(&pinned, mode, object)?,
            _ => self.replace_atomically(&pinned, path, object, fill)?,
        }
        pinned.directory.sync_all()
    }

    /// A directory is changed in place, so that it keeps what it holds.
    fn write_directory(&self, pinned: &PinnedPath, mode: u32, object: &FsObject) -> io::Result<()> {
        if pinned.metadata()?.is_none() {
            fs::DirBuilder::new().mode(0o700).create(pinned.path())?;
        }
        self.set_metadata_and_sync(&pinned.open()?, mode, object)
    }

    fn replace_atomically(
        &self,
        pinned: &PinnedPath,
        path: &str,
        object: &FsObject,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let temporary = pinned.sibling(TEMPORARY_FILE_NAME);
        none_if_absent(fs::remove_file(&temporary))?;

        let mut result = self.create(&temporary, object, fill);
        if result.is_ok() {
            checkpoint(format_args!("staged {}", path::quoted(path)));
            result = fs::rename(&temporary, pinned.path());
        }

        // The temporary name is left behind by a failure, and also by a successful rename between
        // two hard links to one inode.
        none_if_absent(fs::remove_file(&temporary))?;
        result
    }

    /// Creates a file or a link at a path where there is nothing.
    fn create(
        &self,
        destination: &Path,
        object: &FsObject,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        match &object.kind {
            ObjectKind::File { mode, .. } => {
                let mut file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(destination)?;
                fill(&mut file)?;
                self.set_metadata_and_sync(&file, *mode, object)
            }
            ObjectKind::Symlink { target } => {
                std::os::unix::fs::symlink(target, destination)?;
                if self.is_privileged() {
                    std::os::unix::fs::lchown(destination, Some(object.uid), Some(object.gid))?;
                }
                set_attributes(object, |name, value| {
                    rustix::fs::lsetxattr(destination, name, value, XattrFlags::empty())
                })
            }
            ObjectKind::HardLink { target } => {
                let target = self.pin(target)?.ok_or(ErrorKind::NotFound)?;
                fs::hard_link(target.path(), destination)
            }
            ObjectKind::Directory { .. } | ObjectKind::Special => {
                Err(ErrorKind::Unsupported.into())
            }
        }
    }

    fn set_metadata_and_sync(&self, file: &File, mode: u32, object: &FsObject) -> io::Result<()> {
        // The owner comes first, because changing it clears the setuid bit and capabilities.
        if self.is_privileged() {
            std::os::unix::fs::fchown(file, Some(object.uid), Some(object.gid))?;
        }
        set_attributes(object, |name, value| {
            rustix::fs::fsetxattr(file, name, value, XattrFlags::empty())
        })?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()
    }

    fn pin_creating_parents(&self, path: &str) -> io::Result<PinnedPath> {
        if let Some(pinned) = self.pin(path)? {
            return Ok(pinned);
        }

        let parent = self.pin_creating_parents(path::parent(path))?;
        if parent.metadata()?.is_none() {
            fs::create_dir(parent.path())?;
            let directory = FsObject::directory(PARENT_MODE);
            self.set_metadata_and_sync(&parent.open()?, PARENT_MODE, &directory)?;
            parent.directory.sync_all()?;
        }
        Ok(self.pin(path)?.ok_or(ErrorKind::NotADirectory)?)
    }

    fn remove_and_sync(&self, path: &str) -> io::Result<()> {
        let Some(pinned) = self.pin(path)? else {
            return Ok(());
        };
        let Some(metadata) = pinned.metadata()? else {
            return Ok(());
        };

        if !metadata.is_dir() {
            fs::remove_file(pinned.path())?;
        } else if let Err(error) = fs::remove_dir(pinned.path()) {
            return match error.kind() {
                ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy => Ok(()),
                _ => Err(error),
            };
        }

        pinned.directory.sync_all()?;
        checkpoint(format_args!("removed {}", path::quoted(path)));
        Ok(())
    }
}

/// Sets each of an object's extended attributes, except those that the file system cannot store.
fn set_attributes(
    object: &FsObject,
    set_attribute: impl Fn(&str, &[u8]) -> rustix::io::Result<()>,
) -> io::Result<()> {
    for (name, hex_value) in &object.attributes {
        let value = hex::decode(hex_value).map_err(io::Error::other)?;
        match set_attribute(name, &value) {
            Ok(()) | Err(Errno::NOTSUP) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
