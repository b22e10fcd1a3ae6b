//! The host's access to its package manager, and the drift of its config's packages.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use anyhow::{Context, anyhow};
use mco_render::{EntryKind, HostConfig};

use super::checks::{add_private_files, add_private_texts, quote_end_without};
use super::handle::Host;
use super::state::{InstalledConfig, Journal, State};
use crate::packages::{FutureFiles, ManagedPackages, PackageManager, PackageRequest, ToolFailure};
use crate::redact::Redactor;
use crate::rootfs::READABLE_BY_OTHERS;

/// What says which texts are private, and must not be quoted from a package manager's output.
pub(super) enum Privacy<'a> {
    /// The update that is under way.
    Update(&'a Journal),
    /// The host's config, and the one that an update is being prepared for.
    Configs(&'a InstalledConfig, Option<&'a HostConfig>),
}

impl Host {
    pub(super) fn has_package_manager(&self) -> bool {
        self.package_manager().is_some()
    }

    /// Runs an operation once no other thread of this process uses the package manager.
    pub(super) fn with_packages<T>(
        &self,
        operation: impl FnOnce(&PackageManager) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let manager = self.package_manager().context(
            "packages need apt or dnf, and this host has neither or boots from an image; put such \
             hosts in a pool that has no packages",
        )?;
        let _lock = self
            .package_lock
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        operation(&manager)
    }

    /// Adds the end of the package manager's output to an error of [`Self::with_packages`].
    pub(super) fn quote_package_manager(
        &self,
        error: anyhow::Error,
        privacy: &Privacy,
    ) -> anyhow::Error {
        let Some(failure) = error.downcast_ref::<ToolFailure>() else {
            return error;
        };
        match quote_end_without(&failure.output, |redactor| {
            self.add_private(redactor, privacy)
        }) {
            Ok(excerpt) if excerpt.is_empty() => error,
            Ok(excerpt) => anyhow!("{error:#}: {excerpt}"),
            Err(problem) => anyhow!("{error:#}. The output is withheld: {problem:#}"),
        }
    }

    fn add_private(&self, redactor: &mut Redactor, privacy: &Privacy) -> anyhow::Result<()> {
        let (current, new) = match privacy {
            Privacy::Update(journal) => return add_private_texts(redactor, self, journal, &[]),
            Privacy::Configs(current, new) => (current, new),
        };
        let objects = current.paths.iter();
        let objects = objects.map(|(path, managed)| (path, &managed.desired));
        add_private_files(redactor, self, objects)?;
        for (_, entry) in new.iter().flat_map(|config| config.entries()) {
            if let EntryKind::File { mode, contents } = &entry.kind
                && mode & READABLE_BY_OTHERS == 0
                && let Some(bytes) = contents.bytes()
            {
                redactor.add_private(&bytes);
            }
        }
        Ok(())
    }

    pub(super) fn package_database_files(&self) -> Vec<String> {
        let manager = self.package_manager();
        manager.map_or_else(Vec::new, |manager| manager.database_files())
    }

    pub(super) fn is_installing_packages(&self) -> bool {
        let manager = self.package_manager();
        manager.is_some_and(|manager| manager.is_installing())
    }

    /// A look for updates can take minutes, so this leaves the downloads to a later call during one.
    pub(super) fn remove_package_downloads(&self) -> anyhow::Result<()> {
        match (self.package_manager(), self.package_lock.try_lock()) {
            (Some(manager), Ok(_lock)) => manager.remove_downloads(),
            _ => Ok(()),
        }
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
    pub(super) fn set_packages(
        &self,
        current: &InstalledConfig,
        wanted: &HostConfig,
    ) -> anyhow::Result<ManagedPackages> {
        let result = self.with_packages(|packages| {
            let resolved = packages.resolve(&PackageRequest {
                wanted: wanted.node_items(),
                managed: &current.packages(),
                patch: None,
                future_files: &FutureFiles::new(),
            })?;
            packages.apply(&resolved.change)?;
            Ok(resolved.managed)
        });
        result.map_err(|error| self.quote_package_manager(error, &Privacy::Configs(current, None)))
    }

    fn package_manager(&self) -> Option<PackageManager<'_>> {
        PackageManager::find(&self.root, self.state_path("packages"))
    }
}
