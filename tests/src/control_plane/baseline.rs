//! Puts a control plane that a test has used back into the state that it had before.
//!
//! Objects are deleted directly in etcd, so no finalizer or admission policy can keep one. The API
//! server sees the deletions on its watches, like any other change.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::etcd::{Etcd, Revision};
use super::servers::Servers;

/// The API server writes these objects by itself, so a change in one is not the work of a test.
const HOUSEKEEPING_PREFIXES: [&str; 4] = [
    "/registry/apiregistration.k8s.io/",
    "/registry/flowschemas/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/ranges/",
];

/// These objects change how the API server behaves, and it is slow to notice that one is gone.
const SERVER_CONFIGURATION_PREFIXES: [&str; 3] = [
    "/registry/apiextensions.k8s.io/",
    "/registry/mutating",
    "/registry/validating",
];

/// How often to look for added objects and delete them. Once is not enough, because a request of
/// the earlier test may still be under way and add another object.
const DELETION_ROUNDS: usize = 5;

/// What a control plane held before any test used it.
pub(super) struct Baseline {
    keys: BTreeMap<String, Revision>,
    files: BTreeSet<PathBuf>,
}

impl Baseline {
    pub(super) fn record(servers: &Servers) -> anyhow::Result<Self> {
        Ok(Self {
            keys: keys_of_interest(&Etcd::new(&servers.etcd_url))?,
            files: entries_of(servers.folder())?,
        })
    }

    /// Removes the objects and files that were added since the baseline was recorded.
    ///
    /// Fails if a test has changed or deleted an object of the baseline, or has left an object that
    /// configures the API server.
    pub(super) fn restore(&self, servers: &Servers) -> anyhow::Result<()> {
        self.delete_added_keys(&Etcd::new(&servers.etcd_url))?;

        for path in entries_of(servers.folder())?.difference(&self.files) {
            if path.is_dir() {
                fs::remove_dir_all(path)?;
            } else {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn delete_added_keys(&self, etcd: &Etcd) -> anyhow::Result<()> {
        for _ in 0..DELETION_ROUNDS {
            let added_keys = self.added_keys(etcd)?;
            if added_keys.is_empty() {
                return Ok(());
            }
            for key in added_keys {
                etcd.delete(&key)?;
            }
        }
        bail!("new objects still appear after {DELETION_ROUNDS} rounds of deleting them")
    }

    fn added_keys(&self, etcd: &Etcd) -> anyhow::Result<Vec<String>> {
        let mut current = keys_of_interest(etcd)?;
        for (key, revision) in &self.keys {
            let is_unchanged = current.remove(key).as_ref() == Some(revision);
            ensure!(is_unchanged, "{key} was changed or deleted");
        }
        for key in current.keys() {
            let configures_server = has_any_prefix(key, &SERVER_CONFIGURATION_PREFIXES);
            ensure!(!configures_server, "{key} was added");
        }
        Ok(current.into_keys().collect())
    }
}

fn keys_of_interest(etcd: &Etcd) -> anyhow::Result<BTreeMap<String, Revision>> {
    let mut keys = etcd.keys()?;
    keys.retain(|key, _| !has_any_prefix(key, &HOUSEKEEPING_PREFIXES));
    Ok(keys)
}

fn has_any_prefix(key: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

fn entries_of(folder: &Path) -> anyhow::Result<BTreeSet<PathBuf>> {
    let mut entries = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        entries.insert(entry?.path());
    }
    Ok(entries)
}
