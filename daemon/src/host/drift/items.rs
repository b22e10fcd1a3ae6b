//! Drift of the items that are not paths, such as blocks and sysctls.

use std::collections::BTreeMap;

use super::Repair;
use crate::host::handle::Host;
use crate::host::state::InstalledConfig;
use crate::items::{Item, Moment};
use crate::rootfs::Root;

impl Host {
    /// The names of the drifted items that no file holds.
    pub(crate) fn find_live_drift(&self) -> anyhow::Result<Vec<String>> {
        let state = self.lock_state()?;
        let live_items = state
            .current
            .desired_items()
            .filter(|item| item.files().is_empty());
        Ok(find_drifted(&self.root, live_items).into_keys().collect())
    }
}

/// Maps the name of each drifted item to a description of its drift.
pub(super) fn find_drifted<'a>(
    root: &Root,
    items: impl Iterator<Item = &'a Item>,
) -> BTreeMap<String, String> {
    let mut drifted = BTreeMap::new();
    for item in items {
        let description = match item.check(root) {
            Ok(None) => continue,
            Ok(Some(mismatch)) => mismatch,
            Err(error) => format!("{error:#}"),
        };
        drifted.insert(item.name(), description);
    }
    drifted
}

/// Applies each drifted item again, and adds the results to `repair`.
pub(super) fn repair(root: &Root, config: &InstalledConfig, repair: &mut Repair) {
    let mut drifted = find_drifted(root, config.desired_items());
    for moment in Moment::ALL {
        for item in config.desired_items().filter(|item| item.is_due(moment)) {
            if drifted.remove(&item.name()).is_none() {
                continue;
            }
            match item.apply(root).and_then(|()| item.check(root)) {
                Ok(None) => repair.repaired_items.push(item.name()),
                Ok(Some(mismatch)) => repair.errors.push(mismatch),
                Err(error) => repair.errors.push(format!("{error:#}")),
            }
        }
    }
}
