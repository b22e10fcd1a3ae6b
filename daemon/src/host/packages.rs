//! The host's access to its package manager, and the drift of its config's packages.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use mco_crds::names::FORCE_FILE;
use mco_render::HostConfig;

use super::handle::Host;
use super::package_output::Privacy;
use super::state::{InstalledConfig, State};
use crate::packages::{FutureFiles, ManagedPackages, PackageManager, PackageRequest};

/// Why packages are changed outside an update.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// Every node may do this at the same time, with its pods running.
    Repair,
    Release,
}

impl Host {
    pub(super) fn has_package_manager(&self) -> bool {
        self.package_manager().is_some()
    }

    /// Runs an operation that needs a package manager.
    pub(super) fn with_packages<T>(
        &self,
        operation: impl FnOnce(&PackageManager) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let manager = self.package_manager().context(
            "packages need apt or dnf, and this host has neither or boots from an image; put such \
             hosts in a pool that has no packages",
        )?;
        operation(&manager)
    }

    pub(super) fn package_database_files(&self) -> Vec<String> {
        let manager = self.package_manager();
        manager.map_or_else(Vec::new, |manager| manager.database_files())
    }

    pub(super) fn is_installing_packages(&self) -> bool {
        let manager = self.package_manager();
        manager.is_some_and(|manager| manager.is_installing())
    }

    pub(super) fn remove_package_downloads(&self) -> anyhow::Result<()> {
        let manager = self.package_manager();
        manager.map_or(Ok(()), |manager| manager.remove_downloads())
    }

    pub(super) fn forget_package_resolution(&self) -> anyhow::Result<()> {
        let manager = self.package_manager();
        manager.map_or(Ok(()), |manager| manager.forget_resolution())
    }

    /// Maps the name of each package that is not as the current config wants it to a description.
    pub(super) fn find_drifted_packages(&self, state: &State) -> BTreeMap<String, String> {
        let managed = state.current.packages();
        // An update that is under way may have changed the packages already.
        if managed.is_empty() || state.journal.is_some() {
            return BTreeMap::new();
        }
        let Some(manager) = self.package_manager() else {
            let description = "the config has packages, and apt or dnf has gone";
            return BTreeMap::from([("packages".to_owned(), description.to_owned())]);
        };
        manager
            .find_drift(&managed)
            .unwrap_or_else(|error| BTreeMap::from([("packages".to_owned(), format!("{error:#}"))]))
    }

    /// Gives the host the packages of `wanted`, outside any update and so with no undo.
    pub(super) fn change_packages_without_undo(
        &self,
        current: &InstalledConfig,
        wanted: &HostConfig,
        occasion: Occasion,
    ) -> anyhow::Result<ManagedPackages> {
        let result = self.with_packages(|packages| {
            let resolved = packages.resolve(&PackageRequest {
                wanted: wanted.node_items(),
                managed: &current.packages(),
                patch: None,
                future_files: &FutureFiles::new(),
            })?;
            if occasion == Occasion::Repair
                && let Some(disturbing) = resolved.change.find_disturbing_move()
            {
                bail!(
                    "a repair would {disturbing}, which may disturb the node's pods; the next change \
                     of config does that, and so does creating {FORCE_FILE} on the host"
                );
            }
            packages.apply(&resolved.change)?;
            Ok(resolved.managed)
        });
        result.map_err(|error| self.quote_package_manager(error, &Privacy::Configs(current, None)))
    }

    fn package_manager(&self) -> Option<PackageManager<'_>> {
        PackageManager::find(&self.root, self.state_path("packages"), &self.package_lists)
    }
}
