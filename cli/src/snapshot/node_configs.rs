//! What the NodeConfigs of a snapshot have generated, and which ConfigMaps and Secrets they use.

use std::collections::BTreeSet;

use mco_crds::DataKeyReference;
use mco_crds::names::condition::ACCEPTED;
use mco_manifests::{Kind, Object};
use mco_render::Item;
use mco_render::node_config::config_name;
use serde::Deserialize;

use super::access::DataName;
use super::generated::role_of;
use super::objects::Snapshot;

/// One place in which a NodeConfig takes a value from a ConfigMap or a Secret.
pub(crate) struct Reference {
    pub(crate) kind: Kind,
    pub(crate) from: DataKeyReference,
    /// The item that gets the value.
    pub(crate) item: Item,
}

impl Reference {
    pub(crate) fn data_name(&self) -> DataName {
        (self.kind, self.from.name.clone())
    }

    pub(crate) fn is_to(&self, object: &Object) -> bool {
        self.kind == object.kind && self.from.name == object.name
    }
}

/// The references of a NodeConfig, even if the rest of its spec is faulty.
pub(crate) fn references_of(node_config: &Object) -> Vec<Reference> {
    let spec = &node_config.value["spec"];
    let mut entries = Vec::new();
    for file in spec["files"].as_array().into_iter().flatten() {
        let path = file["path"].as_str().unwrap_or_default();
        entries.push((Item::Path(path.to_owned()), file));
    }
    for ca in spec["trustedCAs"].as_array().into_iter().flatten() {
        let name = ca["name"].as_str().unwrap_or_default();
        entries.push((Item::TrustedCa(name.to_owned()), ca));
    }

    let mut references = Vec::new();
    for (item, entry) in entries {
        for (kind, key) in [
            (Kind::ConfigMap, "configMapKeyRef"),
            (Kind::Secret, "secretKeyRef"),
        ] {
            if let Ok(from) = DataKeyReference::deserialize(&entry[key]) {
                let item = item.clone();
                references.push(Reference { kind, from, item });
            }
        }
    }
    references
}

impl Snapshot {
    /// The ConfigMap or the Secret of this name in the controller's namespace.
    pub(crate) fn data_object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.manifests.get_in(kind, &self.namespace, name)
    }

    /// Whether the cluster's ConfigMap or Secret has been read, or is known not to exist.
    pub(crate) fn knows_data(&self, data_name: &DataName) -> bool {
        let (kind, name) = data_name;
        self.data_object(*kind, name).is_some() || self.absent_data.contains(data_name)
    }

    /// The bytes under a key of a ConfigMap or a Secret, if the snapshot has them.
    pub(crate) fn data_bytes(&self, kind: Kind, from: &DataKeyReference) -> Option<Vec<u8>> {
        let object = self.data_object(kind, &from.name)?;
        object.data_value(&from.key).ok()?
    }

    /// The MachineConfigs that were generated from the NodeConfig of this name.
    pub(crate) fn configs_of_node_config(&self, name: &str) -> Vec<&Object> {
        let sources = self
            .sources()
            .filter(|source| source.node_config() == Some(name));
        let configs = sources.filter_map(|source| self.machine_config(source.name()));
        // The controller leaves alone a copy that someone has made under another name.
        configs
            .filter(|config| config.name == config_name(role_of(config), name))
            .collect()
    }

    /// The NodeConfig behind a MachineConfig if the snapshot has one, and otherwise the config.
    pub(crate) fn written_object(&self, config_name: &str) -> Option<&Object> {
        let node_config = self
            .source(config_name)
            .and_then(|source| source.node_config());
        node_config
            .and_then(|name| self.manifests.get(Kind::NodeConfig, name))
            .or_else(|| self.machine_config(config_name))
    }

    /// The NodeConfigs that the snapshot knows only by their MachineConfigs.
    pub(crate) fn unread_node_configs(&self) -> BTreeSet<&str> {
        let names = self.sources().filter_map(|source| source.node_config());
        names
            .filter(|name| self.manifests.get(Kind::NodeConfig, name).is_none())
            .collect()
    }

    /// Why the controller has refused a NodeConfig, if it has. The MachineConfigs of such a one
    /// may be older than its spec, its ConfigMaps and its Secrets.
    pub(crate) fn refusal_of_node_config(&self, name: &str) -> Option<&str> {
        let node_config = self.manifests.get(Kind::NodeConfig, name)?;
        let conditions = node_config.value["status"]["conditions"].as_array()?;
        let accepted = conditions
            .iter()
            .find(|condition| condition["type"] == ACCEPTED)?;
        let message = accepted["message"].as_str().unwrap_or_default();
        (accepted["status"] == "False").then_some(message)
    }

    /// Whether a NodeConfig uses this ConfigMap or Secret, or the Secret that is made of it.
    pub(crate) fn refers_to(&self, object: &Object) -> bool {
        if !object.may_be_in(&self.namespace) {
            return false;
        }
        let mut data_name = (object.kind, object.name.clone());
        if object.kind.stands_for_secret() {
            let target = object.value["spec"]["target"]["name"].as_str();
            data_name = (Kind::Secret, target.unwrap_or(&object.name).to_owned());
        }

        let mut references = self.manifests.of(Kind::NodeConfig).flat_map(references_of);
        references.any(|reference| reference.data_name() == data_name)
            || self.may_have_unread_reference_to(&data_name)
    }

    /// A generated MachineConfig names its Secrets, but does not show which of its files came from
    /// ConfigMaps.
    pub(crate) fn may_have_unread_reference_to(&self, (kind, name): &DataName) -> bool {
        let unread = self.unread_node_configs();
        if *kind == Kind::ConfigMap {
            return !unread.is_empty();
        }
        for source in self.sources() {
            if source
                .node_config()
                .is_some_and(|name| unread.contains(name))
                && let Some(items) = source.node_items()
                && items.secrets().any(|(_, file)| file.from.name == *name)
            {
                return true;
            }
        }
        false
    }
}
