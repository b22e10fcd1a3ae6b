//! The file in which [`NodeItems`] travel inside a MachineConfig. **Its JSON is a stored format.**

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::items::NodeItems;
use crate::ignition::contents::{self, Compression};
use crate::ignition::{Config, File, data_url, text};

/// The path of the carrier, to which nothing is ever written.
///
/// It is in the daemon's own directory, because every daemon that knows no NodeConfig refuses such a
/// path. Its error quotes the path, which therefore names the remedy.
pub const CARRIER_PATH: &str =
    "/var/lib/machine-config-daemon/this-config-needs-a-daemon-that-knows-NodeConfig.json";

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Carrier {
    format: u32,
    /// The NodeConfig that the MachineConfig was generated from. A rendered config names none, so
    /// that moving an item to another NodeConfig gives it no new name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) node_config: Option<String>,
    pub(crate) items: NodeItems,
}

/// The carrier is damaged, or a later version wrote it.
pub(crate) struct UnreadableCarrier;

impl UnreadableCarrier {
    pub(crate) const PROBLEM: &str = "it has NodeConfig items that this version cannot read";
    pub(crate) const REMEDY: &str =
        "upgrade the daemon and kubectl mco to the controller's version";
}

impl Carrier {
    pub(crate) fn new(node_config: Option<&str>, items: NodeItems) -> Self {
        Self {
            format: FORMAT,
            node_config: node_config.map(str::to_owned),
            items,
        }
    }

    /// The carrier of an Ignition config, if it has one.
    pub(crate) fn of(config: &Config) -> Result<Option<Self>, UnreadableCarrier> {
        let Some(file) = config.storage.files.iter().find(|file| is_carrier(file)) else {
            return Ok(None);
        };
        let mut json = Vec::new();
        contents::copy(text(&file.contents.source), Compression::None, &mut json)
            .map_err(|_| UnreadableCarrier)?;
        match serde_json::from_slice::<Self>(&json) {
            Ok(carrier) if carrier.format == FORMAT => Ok(Some(carrier)),
            _ => Err(UnreadableCarrier),
        }
    }

    pub(crate) fn to_data_url(&self) -> String {
        // `json!` would sort the maps, and so lose the order of the NodeConfig's lists.
        let json = serde_json::to_vec(self).unwrap_or_default();
        data_url::encode_as_base64(&json)
    }

    /// The carrier as an entry of Ignition's `storage.files`.
    pub(crate) fn to_file(&self) -> serde_json::Value {
        json!({"path": CARRIER_PATH, "mode": 0o600, "contents": {"source": self.to_data_url()}})
    }
}

pub(crate) fn is_carrier(file: &File) -> bool {
    text(&file.common.path) == CARRIER_PATH
}
