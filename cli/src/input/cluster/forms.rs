//! The forms in which listed objects are parsed and kept. Each leaves out what no command uses.

use std::fmt::Debug;

use kube::api::PartialObjectMeta;
use mco_crds::parsed::{NodeDetails, NodeSummary};
use mco_manifests::{Kind, Object};
use mco_render::node_config::NodeValues;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::mirror::Mirrored;

/// An item of a list. Its spec and status are parsed separately, so that one unreadable object does
/// not hide the others.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct RawObject {
    metadata: UsedMetadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// The fields of an object's metadata that any command uses.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct UsedMetadata {
    name: String,
    /// Only a watch needs this.
    #[serde(skip_serializing)]
    resource_version: String,
    uid: Value,
    generation: Value,
    labels: Value,
    annotations: Value,
    owner_references: Value,
    deletion_timestamp: Value,
}

impl RawObject {
    pub(super) fn parse(self, kind: Kind) -> Object {
        let mut value = json!({"metadata": self.metadata});
        value["spec"] = parse_section(self.spec.as_deref());
        value["status"] = parse_section(self.status.as_deref());
        Object::new(kind, value)
    }
}

/// A section that does not parse becomes a string, which later checks report as the wrong type.
fn parse_section(section: Option<&RawValue>) -> Value {
    let Some(section) = section else {
        return Value::Null;
    };
    match serde_json::from_str(section.get()) {
        Ok(value) => value,
        Err(_) => Value::from("unreadable"),
    }
}

/// A Node's summary, and what templates see of that Node.
#[derive(Deserialize)]
#[serde(from = "NodeDetails")]
pub(super) struct NodeWithValues {
    pub(super) summary: NodeSummary,
    pub(super) values: NodeValues,
}

impl From<NodeDetails> for NodeWithValues {
    fn from(node: NodeDetails) -> Self {
        let name = node.summary.name();
        Self {
            values: NodeValues::new(name, node.labels, node.annotations, &node.addresses),
            summary: node.summary,
        }
    }
}

impl Mirrored for RawObject {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Mirrored for NodeSummary {
    fn name(&self) -> &str {
        NodeSummary::name(self)
    }

    fn resource_version(&self) -> &str {
        &self.resource_version
    }

    /// Most changes of a Node are its kubelet's heartbeats, which alter only the summary's version.
    fn is_news_after(&self, earlier: &Self) -> bool {
        let mut earlier = earlier.clone();
        earlier.resource_version.clone_from(&self.resource_version);
        *self != earlier
    }
}

impl<K: Clone + Debug + Send + 'static> Mirrored for PartialObjectMeta<K> {
    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        let version = self.metadata.resource_version.as_deref();
        version.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(version: &str, ready: &str, heartbeat: &str) -> NodeSummary {
        let condition = json!({"type": "Ready", "status": ready, "lastHeartbeatTime": heartbeat});
        let node = json!({
            "metadata": {"name": "a", "resourceVersion": version},
            "status": {"conditions": [condition]},
        });
        serde_json::from_value(node).unwrap()
    }

    #[test]
    fn a_heartbeat_is_no_news_unless_it_changes_the_nodes_health() {
        let earlier = node("1", "True", "2026-01-01T00:00:00Z");

        assert!(!node("2", "True", "2026-01-01T00:05:00Z").is_news_after(&earlier));
        assert!(node("2", "False", "2026-01-01T00:05:00Z").is_news_after(&earlier));
    }
}
