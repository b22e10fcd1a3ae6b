//! A Node's summary, together with the fields that templates can use.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::node::NodeSummary;
use super::node_wire::WireNode;

/// A summary and what it leaves out for templates. It deserializes from a Node object in one pass.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WireNode<Value>")]
#[non_exhaustive]
pub struct NodeDetails {
    /// What a rollout needs to know about the node.
    pub summary: NodeSummary,
    /// All of the node's labels.
    pub labels: BTreeMap<String, String>,
    /// All of the node's annotations.
    pub annotations: BTreeMap<String, String>,
    /// The Node's `status.addresses`, or null.
    pub addresses: Value,
}

impl From<WireNode<Value>> for NodeDetails {
    fn from(mut node: WireNode<Value>) -> Self {
        Self {
            summary: NodeSummary::take_from(&mut node),
            labels: node.metadata.labels,
            annotations: node.metadata.annotations,
            addresses: node.status.addresses,
        }
    }
}
