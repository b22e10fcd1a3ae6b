//! Checks, before an update begins, that the host's file systems have room for it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use anyhow::ensure;
use rustix::fs::StatVfs;

use super::content_store::ContentStore;
use super::object::Tree;
use super::resolve::FinalLink;
use super::root::Root;

const BYTES_PER_STAT_BLOCK: u64 = 512;

/// Checks that each file system has space for its changes and for undoing them.
///
/// Each path of `after` is also in `before`. Returns the number of bytes that the undo needs.
pub(crate) fn check_free_space(
    store: &ContentStore,
    before: &Tree,
    after: &Tree,
) -> anyhow::Result<u64> {
    let root = store.root();
    let mut needed_by_device = BTreeMap::<u64, u64>::new();
    let mut needed_for_undo = 0;

    for (path, new) in after {
        if root.is_up_to_date(path, new.as_ref())? {
            continue;
        }

        let directory = root.open_nearest_ancestor(path)?;
        let file_system = rustix::fs::fstatvfs(&directory)?;

        let old = before.get(path).and_then(Option::as_ref);
        let old_size = store.size_on_disk(old)?;
        needed_for_undo += old_size;

        let device = directory.metadata()?.dev();
        let needed = needed_by_device.entry(device).or_default();
        *needed += old_size + store.size_on_disk(new.as_ref())?;
        ensure!(
            has_free_bytes(root, &file_system, *needed),
            "cannot write {path:?}: No space left on device; free some"
        );
    }
    Ok(needed_for_undo)
}

fn has_free_bytes(root: &Root, file_system: &StatVfs, needed: u64) -> bool {
    // Some file systems do not count their blocks at all.
    if file_system.f_blocks == 0 {
        return true;
    }

    // The superuser may also use the blocks that the file system reserves.
    let free_blocks = if root.is_privileged() {
        file_system.f_bfree
    } else {
        file_system.f_bavail
    };
    needed <= free_blocks.saturating_mul(file_system.f_frsize)
}

/// The space that a copy of each of these files needs. The paths need not be canonical.
pub(crate) fn size_of_copies(root: &Root, paths: &BTreeSet<String>) -> anyhow::Result<u64> {
    let mut bytes = 0;
    for path in paths {
        let found = root.metadata(&root.canonical(path, FinalLink::Follow)?)?;
        bytes += found.map_or(0, |found| found.blocks() * BYTES_PER_STAT_BLOCK);
    }
    Ok(bytes)
}
