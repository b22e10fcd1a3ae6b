//! Brings many paths to their desired state.
//!
//! Converging starts from whatever is on the disk, so it can be repeated after a crash. An undo
//! needs no code of its own, because it is a convergence on the tree from before the update.

use std::collections::BTreeSet;

use anyhow::Context;

use super::content_store::ContentStore;
use super::object::{FsObject, Tree};
use super::path;
use super::root::Root;

pub(crate) fn converge(store: &ContentStore, desired: &Tree) -> anyhow::Result<()> {
    remove_temporary_files(store.root(), desired)?;
    remove_unwanted(store.root(), desired)?;
    write_outdated(store, desired)
}

fn remove_temporary_files(root: &Root, desired: &Tree) -> anyhow::Result<()> {
    let mut directories = BTreeSet::new();
    for path in desired.keys() {
        directories.insert(path::parent(path));
    }
    for directory in directories {
        root.remove_temporary_file(directory)?;
    }
    Ok(())
}

/// Removes the paths that should be absent, and those that change to or from a directory.
///
/// Any other path is replaced by a rename, so there is no moment at which it is missing.
fn remove_unwanted(root: &Root, desired: &Tree) -> anyhow::Result<()> {
    // In reverse order, a directory comes after the paths inside it.
    for (path, object) in desired.iter().rev() {
        let found = root
            .metadata(path)
            .with_context(|| format!("cannot read {path:?}"))?;
        let Some(found) = found else {
            continue;
        };

        let is_unwanted = match object {
            Some(object) => object.is_directory() != found.is_dir(),
            None => true,
        };
        if is_unwanted {
            root.remove(path)?;
        }
    }
    Ok(())
}

fn write_outdated(store: &ContentStore, desired: &Tree) -> anyhow::Result<()> {
    for (path, object) in desired {
        if let Some(object) = object
            && !object.is_hard_link()
        {
            write_if_outdated(store, path, object)?;
        }
    }

    // Hard links come last, because writing a file gives it a new inode.
    for (path, object) in desired {
        if let Some(object) = object
            && object.is_hard_link()
        {
            write_if_outdated(store, path, object)?;
        }
    }
    Ok(())
}

fn write_if_outdated(store: &ContentStore, path: &str, object: &FsObject) -> anyhow::Result<()> {
    if store.root().is_up_to_date(path, Some(object))? {
        return Ok(());
    }
    store.install(path, object)
}
