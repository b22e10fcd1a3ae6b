//! NodeConfigs as the controller caches them, with the ConfigMaps and Secrets that they may refer to.
//!
//! All three are watched only while the cluster has the CRD of NodeConfig, so a cluster without it
//! need not let the controller read Secrets.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Api, Resource};
use mco_common::{Context, Raw, Snapshot, Store, Triggers};
use mco_crds::{DataKeyReference, NodeConfig, NodeConfigSpec, NodeConfigStatus};
use serde::Deserialize;
use serde_json::Value;

use super::kept_value::KeptValue;
use super::pool::spec_as_json;

pub(crate) struct CachedNodeConfig {
    /// The object's metadata, without its annotations.
    pub(crate) metadata: ObjectMeta,
    /// The reference that makes this object the controlling owner of a MachineConfig.
    pub(crate) owner_reference: Option<OwnerReference>,
    pub(crate) spec: Value,
    pub(crate) status: NodeConfigStatus,
    pub(crate) secret_references: BTreeSet<DataKeyReference>,
    config_map_names: BTreeSet<String>,
}

impl CachedNodeConfig {
    fn new(raw: Raw<NodeConfig>) -> Self {
        let spec = spec_as_json(&raw);
        // A spec that cannot be read refers to nothing. The renderer says what is wrong with it.
        let typed = NodeConfigSpec::deserialize(&spec).unwrap_or_default();
        let mut secret_references = BTreeSet::new();
        let mut config_map_references = Vec::new();
        for file in typed.files {
            secret_references.extend(file.secret_key_ref);
            config_map_references.extend(file.config_map_key_ref);
        }
        for ca in typed.trusted_cas {
            config_map_references.extend(ca.config_map_key_ref);
        }

        Self {
            spec,
            secret_references,
            config_map_names: config_map_references
                .into_iter()
                .map(|key| key.name)
                .collect(),
            owner_reference: raw.controller_owner_ref(&()),
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}

/// The values of a ConfigMap or a Secret, by key.
pub(crate) type Data = BTreeMap<String, Vec<u8>>;

/// A Secret in the controller's namespace. It has no `Debug`, so that it cannot be logged.
pub(crate) enum CachedSecret {
    OfUser(Data),
    Kept(Box<KeptValue>),
}

impl CachedSecret {
    fn new(secret: Secret) -> Self {
        if let Some(kept) = KeptValue::from_secret(&secret) {
            return Self::Kept(Box::new(kept));
        }
        let data = secret.data.unwrap_or_default().into_iter();
        Self::OfUser(data.map(|(key, value)| (key, value.0)).collect())
    }
}

fn data_of(config_map: ConfigMap) -> Data {
    let mut data = Data::new();
    for (key, text) in config_map.data.unwrap_or_default() {
        data.insert(key, text.into_bytes());
    }
    for (key, bytes) in config_map.binary_data.unwrap_or_default() {
        data.insert(key, bytes.0);
    }
    data
}

#[derive(Clone)]
pub(crate) struct NodeConfigStores {
    pub(crate) node_configs: Store<CachedNodeConfig>,
    pub(crate) secrets: Store<CachedSecret>,
    config_maps: Store<Data>,
}

impl NodeConfigStores {
    pub(super) fn open(context: &mut Context, namespace: &str) -> Self {
        let client = context.cluster().client();
        let secrets = Api::namespaced(client.clone(), namespace);
        let config_maps = Api::namespaced(client, namespace);
        Self {
            node_configs: context.optional_store(CachedNodeConfig::new),
            secrets: context.store_while_served::<NodeConfig, _, _>(secrets, CachedSecret::new),
            config_maps: context.store_while_served::<NodeConfig, _, _>(config_maps, data_of),
        }
    }

    pub(crate) fn add_to(&self, triggers: Triggers) -> Triggers {
        triggers
            .on(self.node_configs.changes())
            .on(self.secrets.changes())
            .on(self.config_maps.changes())
    }

    /// Returns `None` while a watch is behind.
    pub(super) fn snapshot(&self) -> Option<NodeConfigSnapshot> {
        Some(NodeConfigSnapshot {
            node_configs: self.node_configs.snapshot()?,
            secrets: self.secrets.snapshot()?,
            config_maps: self.config_maps.snapshot()?,
        })
    }
}

#[derive(Clone)]
pub(crate) struct NodeConfigSnapshot {
    pub(crate) node_configs: Snapshot<CachedNodeConfig>,
    pub(crate) secrets: Snapshot<CachedSecret>,
    pub(crate) config_maps: Snapshot<Data>,
}

impl NodeConfigSnapshot {
    /// The resource version of each object that a NodeConfig refers to, or `None` if it is missing.
    pub(super) fn referenced_versions(&self) -> Vec<Option<&str>> {
        let mut versions = Vec::new();
        for node_config in self.node_configs.values() {
            for reference in &node_config.secret_references {
                versions.push(
                    self.secrets
                        .get(&reference.name)
                        .map(|found| found.version()),
                );
            }
            for name in &node_config.config_map_names {
                versions.push(self.config_maps.get(name).map(|found| found.version()));
            }
        }
        versions
    }
}
