//! Finds, before an update begins, what would make the kernel refuse one of its writes.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use anyhow::ensure;
use rustix::fs::{AtFlags, FsWord, OFlags, StatVfsMountFlags, StatxAttributes, StatxFlags};

use super::object::{FsObject, ObjectKind, Tree};
use super::root::Root;

/// The type by which `statfs` reports a file system that lives in memory.
const TMPFS_MAGIC: FsWord = 0x0102_1994;

/// The attributes that `chattr +i` and `chattr +a` set. Not even root can replace such a file.
const PROTECTED: StatxAttributes = StatxAttributes::IMMUTABLE.union(StatxAttributes::APPEND);

/// Checks that each path which differs from `desired` can be changed.
pub(crate) fn check_no_obstacles(root: &Root, desired: &Tree) -> anyhow::Result<()> {
    for (path, object) in desired {
        if !root.is_up_to_date(path, object.as_ref())? {
            if !is_changed_in_place(root, path, object.as_ref())? {
                check_directory_above(root, path, object.as_ref())?;
            }
            check_existing(root, path)?;
        }
    }
    Ok(())
}

/// Checks that [`Root::edit`] can change or create the file at a canonical path.
pub(crate) fn check_can_edit(root: &Root, path: &str) -> anyhow::Result<()> {
    if is_mount_point(root, path)? {
        return check_writable(root.open_following_links(path, OFlags::PATH)?, path);
    }
    check_directory_above(root, path, None)?;
    check_existing(root, path)
}

/// Whether something is mounted on a canonical path.
pub(super) fn is_mount_point(root: &Root, path: &str) -> anyhow::Result<bool> {
    let Some(pinned) = root.pin(path)? else {
        return Ok(false);
    };
    if pinned.metadata()?.is_none() {
        return Ok(false);
    }
    let attributes = attributes_of(&pinned.directory, &pinned.name)?;
    Ok(attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Whether a canonical path is on a file system that a reboot empties.
pub(crate) fn is_in_memory(root: &Root, path: &str) -> anyhow::Result<bool> {
    let directory = root.open_nearest_ancestor(path)?;
    Ok(rustix::fs::fstatfs(&directory)?.f_type == TMPFS_MAGIC)
}

/// Whether a directory only gets another mode or owner. That needs no write to its parent.
fn is_changed_in_place(root: &Root, path: &str, object: Option<&FsObject>) -> anyhow::Result<bool> {
    let is_directory = root.metadata(path)?.is_some_and(|found| found.is_dir());
    Ok(is_directory && object.is_some_and(FsObject::is_directory))
}

fn check_directory_above(root: &Root, path: &str, object: Option<&FsObject>) -> anyhow::Result<()> {
    let directory = root.open_nearest_ancestor(path)?;
    check_writable(&directory, path)?;
    ensure!(
        !attributes_of(&directory, ".")?.intersects(PROTECTED),
        "{path:?} is in a directory that chattr protects; run chattr -ia on that directory"
    );

    if let Some(ObjectKind::HardLink { target }) = object.map(|object| &object.kind) {
        let target_directory = root.open_nearest_ancestor(target)?;
        ensure!(
            target_directory.metadata()?.dev() == directory.metadata()?.dev(),
            "the hard link {path:?} is on another file system than {target:?}; remove hard"
        );
    }
    Ok(())
}

fn check_existing(root: &Root, path: &str) -> anyhow::Result<()> {
    let Some(pinned) = root.pin(path)? else {
        return Ok(());
    };
    let Some(metadata) = pinned.metadata()? else {
        return Ok(());
    };

    if metadata.is_dir() {
        let directory = root.open_following_links(path, OFlags::PATH)?;
        check_writable(&directory, path)?;
    }
    let attributes = attributes_of(&pinned.directory, &pinned.name)?;
    ensure!(
        !attributes.intersects(PROTECTED),
        "chattr protects {path:?}; run chattr -ia on it, or choose another path"
    );
    // A directory is changed in place, so it may be a mount point.
    ensure!(
        metadata.is_dir() || !attributes.contains(StatxAttributes::MOUNT_ROOT),
        "another file is mounted on {path:?}; unmount it, or choose another path"
    );
    Ok(())
}

fn check_writable(directory: impl AsFd, path: &str) -> anyhow::Result<()> {
    let mount_flags = rustix::fs::fstatvfs(directory)?.f_flag;
    ensure!(
        !mount_flags.contains(StatVfsMountFlags::RDONLY),
        "{path:?} is on a read-only file system; choose a path below /etc or /var"
    );
    Ok(())
}

fn attributes_of(directory: impl AsFd, name: &str) -> rustix::io::Result<StatxAttributes> {
    let flags = AtFlags::SYMLINK_NOFOLLOW;
    let status = rustix::fs::statx(directory, name, flags, StatxFlags::empty())?;
    Ok(status.stx_attributes)
}
