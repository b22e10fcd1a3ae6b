//! The package manager of one host, as the rest of the daemon sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use mco_crds::{PackageVersions, PatchScope};

use super::apt::Apt;
use super::backend::{Backend, Direction, IfUnreachable};
use super::carry_out::carry_out;
use super::change::PackageChange;
use super::dnf::Dnf;
use super::future_settings::FutureFiles;
use super::installer;
use super::managed::ManagedPackages;
use super::resolve::{self, PackageRequest, ResolvedPackages};
use super::workspace::Workspace;
use crate::environment_file::read_os_release;
use crate::programs::is_installed;
use crate::rootfs::Root;

pub(crate) struct PackageManager<'a> {
    workspace: Workspace<'a>,
    backend: Box<dyn Backend + 'a>,
}

impl<'a> PackageManager<'a> {
    /// Returns `None` if the host has neither apt nor dnf, or boots from an image. Runs no program.
    /// `directory` is the canonical path of a place for lists and downloads, and `lists` guards those.
    pub(crate) fn find(root: &'a Root, directory: String, lists: &'a Mutex<()>) -> Option<Self> {
        if root.exists("/run/ostree-booted") {
            return None;
        }
        let workspace = Workspace::new(root, directory, lists);
        // Each family of distributions also offers the other's tool, for building images.
        let backend: Box<dyn Backend> = if is_like_debian(root) {
            is_installed(root, "apt-get").then(|| Box::new(Apt::new(workspace.clone())))?
        } else {
            is_installed(root, "dnf").then(|| Box::new(Dnf::new(workspace.clone())))?
        };
        Some(Self { workspace, backend })
    }

    /// Works out the change, and downloads all that it and its undo need. Changes no package.
    pub(crate) fn resolve(&self, request: &PackageRequest) -> anyhow::Result<ResolvedPackages> {
        resolve::resolve(&self.workspace, self.backend.as_ref(), request)
    }

    /// Has the next `resolve` ask the repositories again, even if the last one has only just failed.
    pub(crate) fn forget_resolution(&self) -> anyhow::Result<()> {
        resolve::forget(&self.workspace)
    }

    /// Makes the change, without the network. It can be repeated after a crash.
    pub(crate) fn apply(&self, change: &PackageChange) -> anyhow::Result<()> {
        self.forget_resolution()?;
        let backend = self.backend.as_ref();
        carry_out(&self.workspace, backend, change, Direction::Forward)
    }

    /// Takes back any part of the change, without the network. It can be repeated after a crash.
    pub(crate) fn undo(&self, change: &PackageChange) -> anyhow::Result<()> {
        let backend = self.backend.as_ref();
        carry_out(
            &self.workspace,
            backend,
            &change.reversed(),
            Direction::Back,
        )
    }

    /// Whether an install that a daemon has started is still running. It outlives that daemon.
    pub(crate) fn is_installing(&self) -> bool {
        installer::is_running(self.workspace.root)
    }

    /// Removes what `resolve` has downloaded. This is cheap if there is nothing.
    pub(crate) fn remove_downloads(&self) -> anyhow::Result<()> {
        self.workspace.remove_downloads()
    }

    /// Keeps the downloads for a person who has to finish an undo. Returns where they are.
    pub(crate) fn keep_downloads(&self) -> anyhow::Result<String> {
        self.workspace.keep_downloads()
    }

    /// Fetches the repositories' lists, and returns the names of the packages that a canary would patch.
    pub(crate) fn pending(
        &self,
        scope: &PatchScope,
        managed: &ManagedPackages,
    ) -> anyhow::Result<BTreeSet<String>> {
        self.backend.ensure_supported()?;
        let _lists = self.workspace.lock_lists();
        let repositories = self
            .backend
            .open_repositories(&FutureFiles::new(), IfUnreachable::Fail)?;
        let inventory = self.backend.inventory()?;
        let updates = resolve::updates_in_scope(repositories.as_ref(), &inventory, managed, scope)?;
        Ok(updates.into_keys().collect())
    }

    pub(crate) fn installed_versions(&self) -> anyhow::Result<PackageVersions> {
        let packages = self.backend.inventory()?.into_iter();
        let versions = packages.map(|(name, installed)| (name, installed.version));
        Ok(versions.collect())
    }

    /// Maps the name of each package that is not as its config wants it to a description.
    pub(crate) fn find_drift(
        &self,
        managed: &ManagedPackages,
    ) -> anyhow::Result<BTreeMap<String, String>> {
        Ok(managed.find_drift(&self.backend.inventory()?))
    }

    /// Files of which one changes whenever a package or a hold does.
    pub(crate) fn database_files(&self) -> Vec<String> {
        let files = self.backend.database_files().iter();
        files.map(|path| (*path).to_owned()).collect()
    }

    /// Why dnf says that the host needs a reboot, if it does. apt has a signal file instead.
    pub(crate) fn ask_whether_to_reboot(&self) -> anyhow::Result<Option<String>> {
        self.backend.ask_whether_to_reboot()
    }
}

fn is_like_debian(root: &Root) -> bool {
    let os_release = read_os_release(root);
    let values = ["ID", "ID_LIKE"].map(|key| os_release.get(key));
    let mut ids = values.into_iter().flatten().flat_map(|ids| ids.split(' '));
    ids.any(|id| id == "debian" || id == "ubuntu")
}
