//! Drift: ways in which the host has come to differ from its current config.
//!
//! This file has the paths, and [`items`] all the rest. [`report`] has the details for people, and
//! [`review`] finds the settings that never took effect.

mod items;
mod report;
mod review;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use mco_common::listing;

use super::handle::Host;
use super::packages::Occasion;
use super::state::{InstalledConfig, State};
use crate::managed_paths::ManagedPaths;
use crate::rootfs::{FinalLink, Root, Tree, converge};

/// What a repair has achieved.
#[derive(Default)]
pub(crate) struct Repair {
    /// The drifted paths that are right now.
    pub(crate) repaired: Vec<String>,
    /// The names of the other drifted items that are right now.
    pub(crate) repaired_items: Vec<String>,
    /// Why others are not.
    pub(crate) errors: Vec<String>,
}

/// What can drift.
pub(crate) struct ThingsToWatch {
    /// The canonical paths at which a change should wake the daemon.
    pub(crate) paths: BTreeSet<String>,
    /// Whether the config has items that no file holds.
    pub(crate) has_live_items: bool,
}

impl Host {
    /// Describes how the host differs from its current config, if it does.
    pub(crate) fn describe_drift(&self) -> anyhow::Result<Option<String>> {
        let state = self.lock_state()?;
        let config = &state.current;

        let os_drift = self.describe_os_drift(config)?;
        let mut found = Vec::from_iter(find_drifted_paths(&self.root, &config.paths).into_values());
        found.extend(items::find_drifted(&self.root, config.desired_items()).into_values());
        found.extend(self.find_drifted_packages(&state).into_values());
        let listed = (!found.is_empty()).then(|| listing(&found, found.len(), "; "));
        let Some(drift) = listed.or(os_drift) else {
            return Ok(None);
        };
        Ok(Some(format!(
            "unexpected on-disk state validating against {}: {drift}",
            config.name
        )))
    }

    /// Puts drifted paths, packages and items right, as far as it can. Takes no post-update action.
    pub(crate) fn repair_drift(&self) -> anyhow::Result<Repair> {
        let mut state = self.lock_state()?;
        if state.journal.is_some() {
            return Ok(Repair::default());
        }
        let mut repair = self.repair_paths(&state.current.paths);
        // The paths may name the packages' repositories, and the items may need their units.
        let drifted_packages = self.find_drifted_packages(&state);
        if !drifted_packages.is_empty() {
            match self.repair_packages(&mut state) {
                Ok(()) => repair.repaired_items.extend(drifted_packages.into_keys()),
                Err(error) => repair.errors.push(format!("{error:#}")),
            }
        }
        items::repair(&self.root, &state.current, &mut repair);
        Ok(repair)
    }

    fn repair_packages(&self, state: &mut State) -> anyhow::Result<()> {
        let config = self.read_stored_spec(&state.current)?;
        let packages =
            self.change_packages_without_undo(&state.current, &config, Occasion::Repair)?;
        state.current.set_packages(packages);
        self.save_state(state)
    }

    fn repair_paths(&self, paths: &ManagedPaths) -> Repair {
        let drifted = find_drifted_paths(&self.root, paths);
        let mut repair = Repair::default();
        if drifted.is_empty() {
            return repair;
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
        repair
    }

    pub(crate) fn things_to_watch(&self) -> anyhow::Result<ThingsToWatch> {
        let state = self.lock_state()?;
        let mut things = ThingsToWatch {
            paths: state.current.paths.keys().cloned().collect(),
            has_live_items: false,
        };
        things.paths.insert(self.force_file_path()?);
        for item in state.current.desired_items() {
            let files = item.files();
            things.has_live_items |= files.is_empty();
            for file in files {
                things.paths.insert(
                    self.root
                        .canonical(&file, FinalLink::Follow)
                        .unwrap_or(file),
                );
            }
        }
        Ok(things)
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
