//! The `ignition` section: the config's version, and how Ignition fetches further configs.

use serde::{Deserialize, Serialize};

use super::list::List;
use super::resource::Resource;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) version: Option<String>,
    pub(crate) config: ConfigReferences,
    pub(crate) proxy: Proxy,
    pub(crate) security: Security,
    pub(crate) timeouts: Timeouts,
}

/// Other configs that Ignition merges into this one, or uses in its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ConfigReferences {
    pub(crate) merge: List<Resource>,
    pub(crate) replace: Resource,
}

impl ConfigReferences {
    /// Whether no field is set in any reference.
    pub(crate) fn is_blank(&self) -> bool {
        self.merge.iter().all(Resource::is_blank) && self.replace.is_blank()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Proxy {
    pub(crate) http_proxy: Option<String>,
    pub(crate) https_proxy: Option<String>,
    pub(crate) no_proxy: List<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Security {
    pub(crate) tls: Tls,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tls {
    pub(crate) certificate_authorities: List<Resource>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Timeouts {
    pub(crate) http_response_headers: Option<i64>,
    pub(crate) http_total: Option<i64>,
}
