//! Reads keyrings and signature stores from ConfigMaps in upstream's format.

use std::collections::BTreeMap;

use anyhow::ensure;
use k8s_openapi::api::core::v1::ConfigMap;

const KEYRING_PREFIX: &str = "verifier-public-key-";
const STORE_PREFIX: &str = "store-";

/// The entries of a ConfigMap, as text.
///
/// `binaryData` is included so that a key in binary form is refused as unreadable. If such a key
/// were overlooked, unsigned releases could be accepted.
pub(crate) fn config_map_entries(config_map: ConfigMap) -> BTreeMap<String, String> {
    let mut entries = config_map.data.unwrap_or_default();
    for (name, bytes) in config_map.binary_data.unwrap_or_default() {
        entries.insert(name, String::from_utf8_lossy(&bytes.0).into_owned());
    }
    entries
}

/// Who must have signed a release, and where to look for signatures.
#[derive(Default)]
pub(super) struct VerificationConfig {
    pub(super) keyrings: Vec<ConfiguredKeyring>,
    /// The URLs of the signature stores.
    pub(super) stores: Vec<String>,
}

/// A keyring that has not been parsed yet.
pub(super) struct ConfiguredKeyring {
    /// Names the entry and its ConfigMap, for messages.
    pub(super) name: String,
    /// Public keys in ASCII armor.
    pub(super) armored: String,
}

impl VerificationConfig {
    /// Adds the keyrings and the stores of one ConfigMap, which must have a keyring.
    pub(super) fn add(
        &mut self,
        config_map: &str,
        entries: &BTreeMap<String, String>,
    ) -> anyhow::Result<()> {
        ensure!(
            entries.keys().any(|name| name.starts_with(KEYRING_PREFIX)),
            "ConfigMap {config_map} has no entry {KEYRING_PREFIX}<name>; put a public key there"
        );
        for (name, value) in entries {
            if name.starts_with(KEYRING_PREFIX) {
                self.keyrings.push(ConfiguredKeyring {
                    name: format!("{name} of ConfigMap {config_map}"),
                    armored: value.clone(),
                });
            } else if name.starts_with(STORE_PREFIX) {
                self.stores.push(value.clone());
            }
        }
        Ok(())
    }
}
