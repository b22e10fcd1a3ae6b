//! The files, directories and links of a config's `storage` section.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use mco_render::{Entry, EntryKind};

use super::accounts::Accounts;
use super::overlay::Overlay;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, path};

pub(super) fn add(
    overlay: &mut Overlay,
    accounts: &Accounts,
    entries: &BTreeMap<String, Entry>,
) -> anyhow::Result<()> {
    for (path, entry) in entries {
        if !is_hard_link(entry) {
            add_entry(overlay, accounts, path, entry)?;
        }
    }

    // Hard links come last, because the same config may provide their targets.
    for (path, entry) in entries {
        if is_hard_link(entry) {
            add_entry(overlay, accounts, path, entry)?;
        }
    }
    Ok(())
}

fn is_hard_link(entry: &Entry) -> bool {
    matches!(entry.kind, EntryKind::Link { hard: true, .. })
}

fn add_entry(
    overlay: &mut Overlay,
    accounts: &Accounts,
    path: &str,
    entry: &Entry,
) -> anyhow::Result<()> {
    // On many hosts /home and /opt are links. A config that lists one of them as a directory means
    // the directory that the link leads to.
    let final_link = match entry.kind {
        EntryKind::Directory { .. } => FinalLink::Follow,
        _ => FinalLink::Keep,
    };
    let canonical = overlay.canonical(path, final_link)?;
    ensure!(
        !overlay.is_set_explicitly(&canonical),
        "{path:?} is {canonical:?} on this host, and the config sets both; keep one"
    );

    let kind = match &entry.kind {
        EntryKind::File { mode, contents } => {
            let bytes = contents
                .bytes()
                .with_context(|| format!("the contents of {path:?} cannot be decoded"))?;
            ObjectKind::File {
                mode: *mode,
                sha256: overlay.store_contents(path, &bytes)?,
            }
        }
        EntryKind::Directory { mode } => ObjectKind::Directory { mode: *mode },
        EntryKind::Link { target, hard: true } => ObjectKind::HardLink {
            target: find_hard_link_target(overlay, path, &canonical, target)?,
        },
        EntryKind::Link { target, .. } => ObjectKind::Symlink {
            target: target.clone(),
        },
    };

    let owner = accounts
        .owner_of(entry)
        .with_context(|| format!("cannot set the owner of {path:?}"))?;
    overlay.add(&canonical, FsObject::new(kind, owner))
}

/// Returns the canonical path of the file whose inode a hard link will share.
fn find_hard_link_target(
    overlay: &Overlay,
    link: &str,
    canonical_link: &str,
    target: &str,
) -> anyhow::Result<String> {
    let absolute_target = if target.starts_with('/') {
        target.to_owned()
    } else {
        path::join(path::parent(link), target)
    };
    let canonical_target = overlay.canonical(&absolute_target, FinalLink::Follow)?;

    match overlay.get(&canonical_target)?.map(|object| object.kind) {
        Some(ObjectKind::File { .. }) if canonical_target != canonical_link => Ok(canonical_target),
        Some(ObjectKind::HardLink { target: file }) => Ok(file),
        _ => bail!(
            "the hard link {link:?} needs another file at {target:?}; add one, or remove hard"
        ),
    }
}
