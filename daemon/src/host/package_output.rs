//! Quotes the output of a package manager that has failed, without anything private.

use anyhow::anyhow;
use itertools::Itertools;
use mco_render::{EntryKind, HostConfig};

use super::checks::{add_private_files, add_private_texts, quote_end_without};
use super::handle::Host;
use super::state::{InstalledConfig, Journal};
use crate::packages::ToolFailure;
use crate::redact::Redactor;
use crate::rootfs::READABLE_BY_OTHERS;

/// Where to find the private texts, which must not be quoted from a package manager's output.
pub(super) enum Privacy<'a> {
    /// The update that is under way.
    Update(&'a Journal),
    /// The host's config, and the one that an update is being prepared for.
    Configs(&'a InstalledConfig, Option<&'a HostConfig>),
}

impl Host {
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
}

/// Cuts each address down to its host, because some repositories have a token in their address.
fn cut_addresses(text: &str) -> String {
    let cut_line = |line: &str| line.split(' ').map(cut_address).join(" ");
    text.lines().map(cut_line).join("\n")
}

/// A word that is no address, or that is the address of a local file, stays as it is.
fn cut_address(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.to_owned();
    };
    if scheme.ends_with("file") {
        return word.to_owned();
    }
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{}", host.trim_end())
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
