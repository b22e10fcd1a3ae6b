//! Drift: ways in which the host has come to differ from its current config.
//!
//! [`report`] has the details for people, and [`review`] finds the settings that never took effect.

mod report;
mod review;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use mco_common::listing;

use super::handle::Host;
use super::state::InstalledConfig;
use crate::managed_paths::ManagedPaths;
use crate::rootfs::{Root, Tree, converge};

/// What a repair has achieved.
#[derive(Default)]
pub(crate) struct Repair {
    /// The drifted paths that are right now.
    pub(crate) repaired: Vec<String>,
    /// Why others are not.
    pub(crate) errors: Vec<String>,
}

impl Host {
    /// Describes how the host differs from its current config, if it does.
    pub(crate) fn describe_drift(&self) -> anyhow::Result<Option<String>> {
        let state = self.lock_state()?;
        let config = &state.current;

        let os_drift = self.describe_os_drift(config)?;
        let path_drift = describe_path_drift(&self.root, &config.paths, &BTreeSet::new());
        let Some(drift) = path_drift.or(os_drift) else {
            return Ok(None);
        };
        Ok(Some(format!(
            "unexpected on-disk state validating against {}: {drift}",
            config.name
        )))
    }

    /// Writes drifted paths again, as far as it can. Restarts nothing.
    pub(crate) fn repair_drift(&self) -> anyhow::Result<Repair> {
        let state = self.lock_state()?;
        let paths = &state.current.paths;
        let drifted = find_drifted_paths(&self.root, paths);
        let mut repair = Repair::default();
        if drifted.is_empty() || state.journal.is_some() {
            return Ok(repair);
        }

        let mut desired = Tree::new();
        for (path, managed) in paths {
            // An implied parent is created again if it is missing, and otherwise left as it is.
            if !managed.is_implied_parent || !self.root.exists(path) {
                desired.insert(path.clone(), managed.desired.clone());
            }
        }
        // One path that cannot be written must not keep the others from their repair.
        let store = self.content_store();
        if converge(&store, &desired).is_err() {
            for entry in desired {
                if let Err(error) = converge(&store, &Tree::from([entry])) {
                    repair.errors.push(format!("{error:#}"));
                }
            }
        }

        for path in drifted.into_keys() {
            let desired = paths[path].desired.as_ref();
            if self.root.is_up_to_date(path, desired).unwrap_or(false) {
                repair.repaired.push(path.to_owned());
            }
        }
        Ok(repair)
    }

    /// The canonical paths at which a change should wake the daemon.
    pub(crate) fn paths_to_watch(&self) -> anyhow::Result<BTreeSet<String>> {
        let state = self.lock_state()?;
        let mut paths: BTreeSet<String> = state.current.paths.keys().cloned().collect();
        paths.insert(self.force_file_path()?);
        Ok(paths)
    }

    pub(super) fn describe_os_drift(
        &self,
        config: &InstalledConfig,
    ) -> anyhow::Result<Option<String>> {
        // What the host has booted changes only with a reboot, and a reboot ends this process. So
        // a successful check need not be repeated.
        let verified_for = self.os_verified_for.lock();
        let mut verified_for = verified_for.unwrap_or_else(PoisonError::into_inner);
        if verified_for.as_ref() == Some(&config.name) {
            return Ok(None);
        }

        let drift = config.expected_os.describe_mismatch(&self.root)?;
        if drift.is_none() && !config.expected_os.is_empty() {
            *verified_for = Some(config.name.clone());
        }
        Ok(drift)
    }
}

/// Describes the managed paths that differ from what their config wants, if any do but those that
/// are `ignored`.
pub(super) fn describe_path_drift(
    root: &Root,
    paths: &ManagedPaths,
    ignored: &BTreeSet<String>,
) -> Option<String> {
    let mut drifted = find_drifted_paths(root, paths);
    drifted.retain(|path, _| !ignored.contains(*path));
    if drifted.is_empty() {
        return None;
    }
    Some(listing(drifted.values(), drifted.len(), "; "))
}

/// Maps each drifted path to a description of its drift. A path that cannot be read has drifted.
pub(super) fn find_drifted_paths<'a>(
    root: &Root,
    paths: &'a ManagedPaths,
) -> BTreeMap<&'a str, String> {
    let mut drifted = BTreeMap::new();
    for (path, managed) in paths {
        if managed.is_implied_parent {
            continue;
        }
        let description = match root.describe_mismatch(path, managed.desired.as_ref()) {
            Ok(None) => continue,
            Ok(Some(mismatch)) => mismatch,
            Err(error) => format!("{error:#}"),
        };
        drifted.insert(path.as_str(), description);
    }
    drifted
}
