//! Gives the templates and the secrets of a config the contents that they have on this node.

use std::collections::BTreeMap;

use anyhow::Context;
use mco_crds::HostFacts;
use mco_render::HostConfig;

use super::request::UpdateRequest;
use crate::host::state::{InstalledConfig, Journal};
use crate::rootfs::ContentStore;

/// The hashes under which the content store has a config's contents.
#[derive(Default)]
pub(super) struct StoredContents {
    /// The outputs of the templates, by path.
    outputs: BTreeMap<String, String>,
    /// The values of the secrets, by version.
    secrets: BTreeMap<String, String>,
}

impl StoredContents {
    pub(super) fn add_to(self, journal: &mut Journal, current: &InstalledConfig) {
        if let Some(installed) = &mut journal.new_config.node_config {
            installed.outputs = self.outputs;
            installed.secrets = self.secrets;
        }
        journal.checks.secret_hashes =
            &current.secret_hashes() | &journal.new_config.secret_hashes();
    }
}

/// Whether `config` has a secret whose value the host lacks, and whose key the request lacks.
pub(super) fn lacks_keys(
    current: &InstalledConfig,
    config: &HostConfig,
    request: &UpdateRequest,
) -> bool {
    let mut versions = config.node_items().secret_versions().into_iter();
    versions.any(|version| {
        current.secret_hash(&version).is_none() && !request.data_keys.contains_key(&version)
    })
}

/// Fills `config`, and puts the contents into the store.
pub(super) fn fill(
    config: &mut HostConfig,
    store: &ContentStore,
    current: &InstalledConfig,
    request: &UpdateRequest,
    facts: &HostFacts,
) -> anyhow::Result<StoredContents> {
    let mut stored = StoredContents::default();
    let mut contents = config.template_outputs(&request.node_values, facts)?;
    for (path, output) in &contents {
        stored.outputs.insert(path.clone(), store.add(output)?);
    }

    for (path, secret) in config.node_items().secrets() {
        let version = &secret.value.version;
        let value = match current.secret_hash(version) {
            Some(hash) => store.read(hash)?,
            None => {
                let key = request.data_keys.get(version);
                let key =
                    key.with_context(|| format!("the controller gave no key for {path:?}"))?;
                key.decrypt(&secret.value.ciphertext)
                    .with_context(|| format!("cannot decrypt the secret for {path:?}"))?
            }
        };
        stored.secrets.insert(version.clone(), store.add(&value)?);
        contents.insert(path.to_owned(), value);
    }

    for (path, bytes) in contents {
        config.fill(&path, &bytes);
    }
    Ok(stored)
}
