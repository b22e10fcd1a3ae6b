//! The host's access to its package manager, and the drift of its config's packages.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail};
use itertools::Itertools;
use mco_crds::names::FORCE_FILE;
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

    /// Adds the end of the package manager's output to an error of [`Self::with_packages`].
    pub(super) fn quote_package_manager(
        &self,
        error: anyhow::Error,
        privacy: &Privacy,
    ) -> anyhow::Error {
        let Some(failure) = error.downcast_ref::<ToolFailure>() else {
            return error;
        };
        let output = cut_addresses(&failure.output);
        match quote_end_without(&output, |redactor| self.add_private(redactor, privacy)) {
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
        let Some(new) = new else {
            return Ok(());
        };
        for (path, entry) in new.entries() {
            let EntryKind::File { mode, contents } = &entry.kind else {
                continue;
            };
            let bytes = contents.bytes().unwrap_or_default();
            if new.node_items().secrets().any(|(secret, _)| secret == path) {
                redactor.add_secret(&bytes);
            } else if mode & READABLE_BY_OTHERS == 0 || !self.root.can_everyone_reach(path) {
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

/// Cuts each address down to its host. Some repositories take a token as a part of theirs.
fn cut_addresses(text: &str) -> String {
    let cut = |word: &str| {
        let Some((scheme, rest)) = word
            .split_once("://")
            .filter(|(scheme, _)| !scheme.ends_with("file"))
        else {
            return word.to_owned();
        };
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        format!("{scheme}://{}", host.trim_end())
    };
    let cut_line = |line: &str| line.split(' ').map(cut).join(" ");
    text.lines().map(cut_line).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login_its_path_and_its_query() {
        let text = "403 for https://me:pw@example.com:8443/token/repomd.xml (IP: 1)\n\
                    'http://example.com?key=1' and file:///srv/repository";

        let expected = "403 for https://example.com:8443 (IP: 1)\n\
                        'http://example.com and file:///srv/repository";
        assert_eq!(cut_addresses(text), expected);
    }
}
