//! The versions that the controller has given the values of Secrets, and stand-ins for those that
//! it has yet to give.
//!
//! A version is random, and is a part of what names a rendered config. So the name of a config with
//! a stand-in is not the one that the controller will choose, and must not be shown.

use std::cell::RefCell;

use mco_crds::DataKeyReference;
use mco_crds::names::KEPT_SECRET_PREFIX;
use mco_manifests::Kind;
use mco_render::HostConfig;
use mco_render::node_config::{CARRIER_PATH, EncryptedValue, NodeItems};

use super::access::DataName;
use super::objects::Snapshot;

const STAND_IN_PREFIX: &str = "unknown-";

/// The key under which the controller keeps a value in a Secret of its own.
const KEPT_VALUE_KEY: &str = "value";

thread_local! {
    /// The values that have been given a stand-in. Its number is the position in this list, which
    /// says nothing about the bytes, and is the same on both sides of a comparison.
    static NEW_VALUES: RefCell<Vec<Option<Vec<u8>>>> = const { RefCell::new(Vec::new()) };
}

/// A stand-in for a value whose version is not known. `bytes` is `None` if they were not read.
pub(crate) fn new_secret_value(bytes: Option<&[u8]>) -> EncryptedValue {
    let number = NEW_VALUES.with_borrow_mut(|values| {
        let position = values.iter().position(|known| known.as_deref() == bytes);
        position.unwrap_or_else(|| {
            values.push(bytes.map(<[u8]>::to_vec));
            values.len() - 1
        })
    });
    // The real text is base64, and counts towards the limit on a config's size. The length is
    // rounded down to whole KiB, so that it does not give away the length of a password.
    let length = bytes.unwrap_or_default().len() / 1024 * 1024 * 4 / 3;
    EncryptedValue {
        version: format!("{STAND_IN_PREFIX}{number}"),
        ciphertext: "A".repeat(length),
    }
}

/// Whether a config has a stand-in for the version of a secret.
pub(crate) fn lacks_secret_versions(config: &HostConfig) -> bool {
    let versions = config.node_items().secret_versions();
    versions
        .iter()
        .any(|version| version.starts_with(STAND_IN_PREFIX))
}

/// What is shown in place of a rendered config's name that cannot be known.
pub(crate) fn unknown_name(pool_name: &str) -> String {
    format!("rendered-{pool_name}-<unknown>")
}

/// The Secret in which the controller keeps the bytes of a value.
pub(crate) fn kept_copy_of(value: &EncryptedValue) -> DataName {
    (
        Kind::Secret,
        format!("{KEPT_SECRET_PREFIX}{}", value.version),
    )
}

/// What the generated MachineConfigs have for one key of a Secret.
pub(crate) struct PresentValue {
    pub(crate) value: EncryptedValue,
    /// Whether the controller has accepted the NodeConfig, and so keeps the value up to date.
    pub(crate) is_up_to_date: bool,
}

impl Snapshot {
    pub(crate) fn present_secret_value(&self, from: &DataKeyReference) -> Option<PresentValue> {
        let mut values = Vec::new();
        for source in self.sources() {
            if let Some(node_config) = source.node_config()
                && let Some(value) = source.node_items().and_then(|items| value_in(items, from))
            {
                let is_up_to_date = self.refusal_of_node_config(node_config).is_none();
                values.push(PresentValue {
                    value,
                    is_up_to_date,
                });
            }
        }
        values
            .into_iter()
            .max_by_key(|present| present.is_up_to_date)
    }

    /// Every value that this key has in any config, including the rendered ones of the past.
    pub(crate) fn known_secret_values(&self, from: &DataKeyReference) -> Vec<EncryptedValue> {
        let all_files = self.secret_files.get_or_init(|| {
            let mut files = Vec::new();
            for config in self.configs_with_node_items() {
                for (_, file) in config.node_items().secrets() {
                    if !files.contains(file) {
                        files.push(file.clone());
                    }
                }
            }
            files
        });
        let files = all_files.iter().filter(|file| file.from == *from);
        files.map(|file| file.value.clone()).collect()
    }

    /// The bytes that the controller keeps for a value, if its Secret has been read.
    pub(crate) fn kept_bytes(&self, value: &EncryptedValue) -> Option<Vec<u8>> {
        let (kind, name) = kept_copy_of(value);
        let secret = self.data_object(kind, &name)?;
        secret.data_value(KEPT_VALUE_KEY).ok()?
    }

    /// The generated and the rendered configs in which a NodeConfig has a part.
    pub(super) fn configs_with_node_items(&self) -> impl Iterator<Item = HostConfig> {
        self.manifests.of(Kind::MachineConfig).filter_map(|config| {
            let files = config.value["spec"]["config"]["storage"]["files"].as_array()?;
            files.iter().find(|file| file["path"] == CARRIER_PATH)?;
            self.host_config(&config.name)
        })
    }
}

fn value_in(items: &NodeItems, from: &DataKeyReference) -> Option<EncryptedValue> {
    let (_, file) = items.secrets().find(|(_, file)| file.from == *from)?;
    Some(file.value.clone())
}
