//! The host's packages, through apt or dnf.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use mco_crds::{PackageVersions, PatchOrder, PatchScope};
use mco_render::node_config::NodeItems;
use serde::{Deserialize, Serialize};

use crate::rootfs::Root;

/// The package manager of one host.
pub(crate) struct PackageManager<'a> {
    root: &'a Root,
    /// The canonical path of a directory for lists and downloads, which need not exist yet.
    directory: String,
}

/// What an update wants of the packages.
pub(crate) struct PackageRequest<'a> {
    /// The items of the new config, of which the packages count.
    pub(crate) wanted: &'a NodeItems,
    /// What the old config has on this host.
    pub(crate) managed: &'a ManagedPackages,
    pub(crate) patch: Option<&'a PatchOrder>,
    /// The files that the update will write or remove, by canonical path. They may add a repository.
    pub(crate) future_files: &'a BTreeMap<String, Option<Vec<u8>>>,
}

/// The answer to a [`PackageRequest`], with everything downloaded.
#[derive(Default)]
pub(crate) struct ResolvedPackages {
    /// What the new config will have on this host.
    pub(crate) managed: ManagedPackages,
    pub(crate) change: PackageChange,
    pub(crate) warnings: Vec<String>,
}

/// The packages of a config, and how the host had them before. Its JSON is part of the stored state.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManagedPackages {}

/// What an update does to the packages, and how that is undone. Its JSON is part of the stored state.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PackageChange {}

impl ManagedPackages {
    pub(crate) fn is_empty(&self) -> bool {
        true
    }
}

impl PackageChange {
    pub(crate) fn is_empty(&self) -> bool {
        true
    }

    /// How many packages the patch installs or upgrades, beyond what the config calls for.
    pub(crate) fn patched_count(&self) -> usize {
        0
    }

    /// One phrase for each package, such as `install a 1.0` or `upgrade b from 1.0 to 1.1`.
    pub(crate) fn describe(&self) -> Vec<String> {
        Vec::new()
    }
}

impl<'a> PackageManager<'a> {
    /// Returns `None` if the host has neither apt nor dnf, or is image-based. Runs no program.
    pub(crate) fn find(root: &'a Root, directory: String) -> Option<Self> {
        let _ = Self { root, directory };
        None
    }

    /// Works out the change, and downloads all that it and its undo need. Changes no package.
    pub(crate) fn resolve(&self, _request: &PackageRequest) -> anyhow::Result<ResolvedPackages> {
        bail!("this daemon cannot change packages")
    }

    /// Makes the change, without the network. It can be repeated after a crash.
    pub(crate) fn apply(&self, _change: &PackageChange) -> anyhow::Result<()> {
        bail!("this daemon cannot change packages")
    }

    /// Takes back any part of the change, without the network. It can be repeated after a crash.
    pub(crate) fn undo(&self, _change: &PackageChange) -> anyhow::Result<()> {
        bail!("this daemon cannot change packages")
    }

    /// Whether an install that a daemon has started is still running. It outlives that daemon.
    pub(crate) fn is_installing(&self) -> bool {
        false
    }

    /// Removes what `resolve` has downloaded. This is cheap if there is nothing.
    pub(crate) fn remove_downloads(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Fetches the repositories' lists, and returns the names of the packages that a canary would patch.
    pub(crate) fn pending(
        &self,
        _scope: &PatchScope,
        _managed: &ManagedPackages,
    ) -> anyhow::Result<BTreeSet<String>> {
        bail!("this daemon cannot change packages")
    }

    /// Every installed package, in the form that [`PatchOrder::versions`] has.
    pub(crate) fn installed_versions(&self) -> anyhow::Result<PackageVersions> {
        bail!("this daemon cannot change packages")
    }

    /// Maps the name of each package that is not as its config wants it to a description.
    pub(crate) fn find_drift(
        &self,
        _managed: &ManagedPackages,
    ) -> anyhow::Result<BTreeMap<String, String>> {
        bail!("this daemon cannot change packages")
    }

    /// The files that change whenever a package does.
    pub(crate) fn database_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// Why dnf says that the host needs a reboot, if it does. apt has a signal file instead.
    pub(crate) fn ask_whether_to_reboot(&self) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}
