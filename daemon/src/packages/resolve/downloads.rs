//! Downloads the files for a change and for its undo.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use mco_crds::PackageVersions;

use crate::packages::backend::{Backend, IfUnreachable, Repositories};
use crate::packages::change::{Move, PackageFile, find_file};
use crate::packages::future_settings::FutureFiles;
use crate::packages::inventory::Inventory;
use crate::packages::workspace::Workspace;

pub(super) struct Fetcher<'a> {
    pub(super) workspace: &'a Workspace<'a>,
    pub(super) backend: &'a dyn Backend,
    pub(super) repositories: &'a dyn Repositories,
    pub(super) inventory: &'a Inventory,
}

impl Fetcher<'_> {
    /// Fetches both versions of each move. It also fetches as many as it can of the installed packages
    /// that are `candidates` for removal.
    pub(super) fn fetch(
        &self,
        moves: &[Move],
        candidates: &BTreeSet<String>,
    ) -> anyhow::Result<Vec<PackageFile>> {
        let mut new = PackageVersions::new();
        let mut old = PackageVersions::new();
        for Move { name, from, to } in moves {
            new.extend(to.clone().map(|version| (name.clone(), version)));
            old.extend(from.clone().map(|version| (name.clone(), version)));
        }
        for (name, installed) in self.inventory {
            if candidates.contains(name) {
                old.insert(name.clone(), installed.version.clone());
            }
        }

        if !new.is_empty() {
            self.repositories.download(&new)?;
        }
        let files = self.fetch_installed(old)?;
        check_has_files(moves, &files)?;
        Ok(files)
    }

    /// Returns all files that have been downloaded.
    fn fetch_installed(&self, mut versions: PackageVersions) -> anyhow::Result<Vec<PackageFile>> {
        if !versions.is_empty() {
            self.repositories
                .download_installed(&versions, self.inventory)?;
        }
        let files = self.read_downloads()?;
        versions.retain(|name, version| find_file(&files, name, version).is_none());
        if versions.is_empty() {
            return Ok(files);
        }

        // The update may drop the very repository that a package has come from.
        let present = self
            .backend
            .open_repositories(&FutureFiles::new(), IfUnreachable::Skip)?;
        present.download_installed(&versions, self.inventory)?;
        self.read_downloads()
    }

    fn read_downloads(&self) -> anyhow::Result<Vec<PackageFile>> {
        let paths = self.workspace.downloaded_packages()?;
        self.backend.read_files(&paths)
    }
}

fn check_has_files(moves: &[Move], files: &[PackageFile]) -> anyhow::Result<()> {
    for Move { name, from, to } in moves {
        if let Some(version) = to {
            let is_there = find_file(files, name, version).is_some();
            ensure!(is_there, "the download of {name} {version} left no file");
        }
        if let Some(version) = from
            && find_file(files, name, version).is_none()
        {
            bail!(
                "no repository has the installed {name} {version}, which an undo would need; add a \
                 repository that keeps old versions, or leave the package alone, as \
                 patching.exclude does"
            );
        }
    }
    Ok(())
}
