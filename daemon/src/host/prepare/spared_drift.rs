//! Keeps an update away from the paths that have drifted.
//!
//! Somebody may have changed such a path for a reason, so only a repair or the force file overwrites
//! it. That must not keep the rest of a config from the host.

use std::collections::BTreeSet;

use mco_render::kubelet::KubeletDropins;
use mco_render::{HostConfig, Item};

use crate::host::drift::find_drifted_paths;
use crate::host::state::{InstalledConfig, Journal};
use crate::managed_paths::{ManagedPath, is_for_kubelet};
use crate::os_update::{self, OsChange};
use crate::rootfs::{FinalLink, Root};

/// The drifted paths that an update was going to change, or depends on.
#[derive(Default)]
pub(super) struct DriftInTheWay {
    /// The canonical paths that do not get their change.
    pub(super) withheld: BTreeSet<String>,
    /// Whether one sets up the kubelet or the kernel. Such a path is never spared, because its change
    /// is safe only together with its action, which a later repair would not take.
    pub(super) has_vital_path: bool,
}

impl DriftInTheWay {
    /// A unit is never withheld as a whole, since its change may also be to its links.
    pub(super) fn withholds(&self, root: &Root, item: &Item) -> bool {
        let Item::Path(path) = item else {
            return false;
        };
        let canonical = root.canonical(path, FinalLink::Keep);
        canonical.is_ok_and(|path| self.withheld.contains(&path))
    }
}

/// Takes the drifted paths out of an update. `configs` are its old and its new config.
pub(super) fn spare_drifted_paths(
    root: &Root,
    current: &InstalledConfig,
    configs: [&HostConfig; 2],
    journal: &mut Journal,
) -> DriftInTheWay {
    let dropins = configs.map(KubeletDropins::of);
    let [old_dropins, new_dropins] = &dropins;
    let kubelet_changes = old_dropins != new_dropins;
    let tree_after = journal.tree_after(current);

    let mut drift = DriftInTheWay::default();
    for path in find_drifted_paths(root, &current.paths).into_keys() {
        // Somebody may have made the same change by hand first.
        let after = &tree_after[path];
        if matches!(root.describe_mismatch(path, after.as_ref()), Ok(None)) {
            continue;
        }
        let is_changed = *after != current.paths[path].desired;
        let is_vital_for_os = is_changed && os_update::is_own_file(path);
        let is_vital_for_kubelet =
            (is_changed || kubelet_changes) && is_for_kubelet(path, &dropins);
        if is_vital_for_os || is_vital_for_kubelet {
            drift.has_vital_path = true;
            continue;
        }
        if is_changed {
            drift.withheld.insert(path.to_owned());
        }

        journal.tree_before.remove(path);
        journal.spared_paths.insert(path.to_owned());
        // A path that the new config drops stays managed, and so counts as drift until it is
        // repaired.
        let dropped = ManagedPath {
            desired: after.clone(),
            ..current.paths[path].clone()
        };
        let new_paths = &mut journal.new_config.paths;
        let managed = new_paths.entry(path.to_owned()).or_insert(dropped);
        // The file keeps its old contents, whatever the new config has for it.
        managed.is_secret |= current.paths[path].is_secret;
    }
    drift
}

/// Whether an update has anything left to do on the host.
pub(super) fn changes_anything(
    root: &Root,
    current: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<bool> {
    for (path, object) in journal.tree_after(current) {
        if !root.is_up_to_date(&path, object.as_ref())? {
            return Ok(true);
        }
    }
    Ok(!journal.steps.is_empty() || journal.os_change != OsChange::default())
}
