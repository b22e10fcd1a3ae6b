//! What the NodeConfigs of a config have installed on a host, beyond its paths. This is part of the
//! stored state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::items::ManagedItem;
use crate::packages::ManagedPackages;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::host) struct InstalledNodeConfig {
    pub(in crate::host) items: Vec<ManagedItem>,
    /// By path, the hash of each template's output in the content store.
    pub(in crate::host) outputs: BTreeMap<String, String>,
    /// By version, the hash of each secret's value in the content store.
    pub(in crate::host) secrets: BTreeMap<String, String>,
    pub(in crate::host) restlessness: Restlessness,
    #[serde(skip_serializing_if = "ManagedPackages::is_empty")]
    pub(in crate::host) packages: ManagedPackages,
}

impl InstalledNodeConfig {
    pub(in crate::host) fn secret_hashes(&self) -> BTreeSet<String> {
        self.secrets.values().cloned().collect()
    }
}

/// How often the output of the templates has changed just after it was written. A turn may itself
/// change what a template reads, and the node would then take turns for ever.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::host) struct Restlessness {
    /// The updates since the output was last seen to be what the host has.
    pub(in crate::host) unsettled_updates: u8,
    /// The refreshes since the output last stayed the same for a while.
    pub(in crate::host) quick_refreshes: u8,
    /// When the last of those refreshes ended.
    pub(in crate::host) last_refresh: Option<Timestamp>,
}
