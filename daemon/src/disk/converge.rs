//! Makes many paths into what they should be. It starts from whatever is there, so it can be repeated after a crash,
//! and it is its own undo.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, ensure};
use rustix::fs::StatVfsMountFlags;

use super::{Contents, Kind, Object, path};

/// What should be at each canonical path; `None` for nothing. A directory sorts before what is in it.
pub(crate) type Tree = BTreeMap<String, Option<Object>>;

pub(crate) fn converge(contents: &Contents, tree: &Tree) -> anyhow::Result<()> {
    let root = contents.root;
    for directory in tree
        .keys()
        .map(|path| path::split(path).0)
        .collect::<BTreeSet<_>>()
    {
        root.remove_temporary(directory)?;
    }
    for (path, wanted) in tree.iter().rev() {
        // Anything else is replaced by a rename, with no moment at which the path is missing.
        let is_in_the_way = |is_directory| {
            wanted
                .as_ref()
                .is_none_or(|wanted| wanted.is_directory() != is_directory)
        };
        if root
            .metadata(path)
            .with_context(|| format!("cannot read {path:?}"))?
            .is_some_and(|found| is_in_the_way(found.is_dir()))
        {
            root.remove(path)?;
        }
    }
    let objects = tree
        .iter()
        .filter_map(|(path, wanted)| Some((path, wanted.as_ref()?)));
    let (hard_links, others): (Vec<_>, Vec<_>) =
        objects.partition(|(_, object)| matches!(object.kind, Kind::HardLink { .. }));
    for (path, object) in others.into_iter().chain(hard_links) {
        if !root.holds(path, Some(object))? {
            contents.put(path, object)?;
        }
    }
    Ok(())
}

/// Checks that each file system can take its changes, and their undoing too. Returns the room that undoing needs.
pub(crate) fn check_room(contents: &Contents, before: &Tree, after: &Tree) -> anyhow::Result<u64> {
    let root = contents.root;
    let (mut needs, mut to_undo) = (BTreeMap::<_, u64>::new(), 0);
    for ((path, old), new) in before.iter().zip(after.values()) {
        if root.holds(path, new.as_ref())? {
            continue;
        }
        let mut upwards = std::iter::once(&**path).chain(path::ancestors(path).rev());
        let place = upwards
            .find_map(|path| root.place(path).transpose())
            .context("the root is gone")??;
        let disk = rustix::fs::fstatvfs(&place.directory)?;
        let is_read_only = disk.f_flag.contains(StatVfsMountFlags::RDONLY);
        ensure!(
            !is_read_only,
            "{path:?} is on a read-only file system; choose a path below /etc or /var"
        );

        let old_size = contents.size(old.as_ref())?;
        to_undo += old_size;
        let need = needs.entry(place.directory.metadata()?.dev()).or_default();
        *need += old_size + contents.size(new.as_ref())?;
        let free = if root.is_privileged() {
            disk.f_bfree
        } else {
            disk.f_bavail
        };
        // Some file systems count no blocks at all.
        let fits = disk.f_blocks == 0 || *need <= free.saturating_mul(disk.f_frsize);
        ensure!(
            fits,
            "cannot write {path:?}: No space left on device; free some"
        );
    }
    Ok(to_undo)
}
