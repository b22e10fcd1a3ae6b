//! An update in which a file goes from having a part of ours, such as a block, to being written whole,
//! or the other way. In both cases the host's own file must come back once no config wants either.

use crate::items::{ManagedItem, PlannedItems};
use crate::managed_paths::ManagedPaths;
use crate::rootfs::{ContentStore, FinalLink, FsObject, ObjectKind};

/// The part is taken out of the original that is kept for later, and not out of the new file.
pub(super) fn hand_over_to_whole_files(
    store: &ContentStore,
    old_items: &[ManagedItem],
    items: &mut PlannedItems,
    new_paths: &mut ManagedPaths,
) -> anyhow::Result<()> {
    for old in old_items {
        let Some(removal) = old.original.as_part_of_file() else {
            continue;
        };
        let Some(whole) = new_paths.get_mut(&canonical(store, removal.path())) else {
            continue;
        };
        items
            .steps
            .retain(|step| step.after.name() != old.desired.name());

        if let Some(ObjectKind::File { sha256, .. }) =
            whole.original.as_mut().map(|file| &mut file.kind)
        {
            match removal.applied_to(Some(&store.read(sha256)?))? {
                Some(bytes) => *sha256 = store.add(&bytes)?,
                None => whole.original = None,
            }
        }
    }
    Ok(())
}

/// The part goes into the original, so its removal is planned from that, and not from the old file.
pub(super) fn take_over_from_whole_files(
    store: &ContentStore,
    old_paths: &ManagedPaths,
    items: &mut PlannedItems,
) -> anyhow::Result<()> {
    for item in &mut items.managed {
        let Some(part) = item.desired.as_part_of_file() else {
            continue;
        };
        let Some(whole) = old_paths.get(&canonical(store, part.path())) else {
            continue;
        };
        let hash = whole.original.as_ref().and_then(FsObject::sha256);
        let original = hash.map(|hash| store.read(hash)).transpose()?;
        item.original = part.plan_removal_from(original.as_deref())?;
    }
    Ok(())
}

/// The path of a key file cannot be resolved if its user has replaced `~/.ssh` with a link or a file.
/// That must not fail the update.
fn canonical(store: &ContentStore, path: &str) -> String {
    let resolved = store.root().canonical(path, FinalLink::Keep);
    resolved.unwrap_or_else(|_| path.to_owned())
}
