//! Changing a file that others own, and that keeps its mode, its owner and its attributes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use anyhow::{Context, ensure};
use rustix::fs::{FallocateFlags, OFlags};

use super::object::{FsObject, ObjectKind, Ownership};
use super::obstacles::is_mount_point;
use super::path;
use super::root::Root;
use crate::checkpoint::checkpoint;

/// Such a file is held in memory, and a user may be the one who owns it.
const MAX_BYTES: u64 = 16 << 20;

impl Root {
    /// The bytes of the file at a canonical path, or `None` if there is nothing.
    pub(crate) fn read_for_editing(&self, path: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let cannot_read = || format!("cannot read {path:?}");
        let Some(pinned) = self.pin(path).with_context(cannot_read)? else {
            return Ok(None);
        };
        let Some(metadata) = pinned.metadata().with_context(cannot_read)? else {
            return Ok(None);
        };
        ensure!(
            metadata.is_file(),
            "{path:?} is not a regular file; make it one"
        );

        let mut bytes = Vec::new();
        let read = pinned
            .open()
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        let length = read.with_context(cannot_read)?;
        ensure!(
            length as u64 <= MAX_BYTES,
            "{path:?} is larger than 16 MiB; make it smaller"
        );
        Ok(Some(bytes))
    }

    /// Gives the file at a canonical path these bytes, unless it has them. If there is no file, it gets
    /// the mode and the owner of `if_missing`.
    pub(crate) fn edit(
        &self,
        path: &str,
        bytes: &[u8],
        if_missing: &FsObject,
    ) -> anyhow::Result<()> {
        self.remove_temporary_file(path::parent(path))?;
        if self.read_for_editing(path)?.as_deref() == Some(bytes) {
            return Ok(());
        }
        if is_mount_point(self, path)? {
            self.overwrite(path, bytes)
                .with_context(|| format!("cannot write {path:?}"))?;
            checkpoint(format_args!("wrote {path:?}"));
            return Ok(());
        }
        let found = self.inspect(path)?;
        let file = found.filter(|found| found.sha256().is_some());
        self.write_with(path, file.as_ref().unwrap_or(if_missing), |file| {
            file.write_all(bytes)
        })
    }

    /// Makes a canonical path a directory with this mode and this owner.
    pub(crate) fn create_directory(
        &self,
        path: &str,
        mode: u32,
        owner: Ownership,
    ) -> anyhow::Result<()> {
        self.write_without_contents(path, &FsObject::new(ObjectKind::Directory { mode }, owner))
    }

    /// Nothing can be renamed onto a mount point, which `/etc/hosts` is on a host that is a container.
    /// The space is taken first and the file is never emptied, so a full disk damages nothing.
    fn overwrite(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let pinned = self.pin(path)?.ok_or(io::ErrorKind::NotFound)?;
        let no_follow = OFlags::NOFOLLOW.bits() as i32;
        let file = File::options()
            .write(true)
            .custom_flags(no_follow)
            .open(pinned.path())?;

        let length = bytes.len() as u64;
        match rustix::fs::fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length.max(1)) {
            Ok(()) | Err(rustix::io::Errno::NOTSUP) => {}
            Err(error) => return Err(error.into()),
        }
        file.write_all_at(bytes, 0)?;
        file.set_len(length)?;
        file.sync_all()
    }
}
