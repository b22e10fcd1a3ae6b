//! Works out the text of a template for one node.
//!
//! A node's values are only ever data. They are not read as a template themselves, and no path or
//! command is a template, so a value can end up nowhere but in the contents of its file.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_crds::HostFacts;
use mco_crds::diagnostic::printable;
use mco_crds::names::is_written_by_us;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::jinja::{evaluate, evaluate_each};
use crate::host::HostConfig;

/// How many nodes share one start of the template engine. Their contexts are in memory at once.
const NODES_PER_BATCH: usize = 250;

/// What templates see of a Node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeValues {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    addresses: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    #[serde(rename = "type")]
    address_type: String,
    address: String,
}

impl NodeValues {
    /// `addresses` is the Node's `status.addresses`.
    ///
    /// The labels and annotations that an update itself changes are left out. A template that used
    /// one would give its node a new turn after each turn.
    pub fn new(
        name: &str,
        mut labels: BTreeMap<String, String>,
        mut annotations: BTreeMap<String, String>,
        addresses: &serde_json::Value,
    ) -> Self {
        labels.retain(|key, _| !is_written_by_us(key));
        annotations.retain(|key, _| !is_written_by_us(key));
        Self {
            name: name.to_owned(),
            labels,
            annotations,
            addresses: Vec::deserialize(addresses).unwrap_or_default(),
        }
    }

    fn to_context(&self, host: Value) -> Value {
        let node = context! {
            name => self.name.as_str(),
            labels => Value::from(Serde(&self.labels)),
            annotations => Value::from(Serde(&self.annotations)),
            addresses => Value::from_object(Addresses(self.addresses.clone())),
        };
        context! {node => node, host => host}
    }

    fn failure(&self, path: &str, cause: String) -> TemplateError {
        TemplateError {
            node: self.name.clone(),
            path: path.to_owned(),
            cause,
        }
    }
}

/// A fact that is not known is left out, so that a template fails instead of printing nothing.
fn host_values(host: &HostFacts) -> Value {
    let mut values = json!({"os": {}, "distribution": host.distribution});
    for (name, fact) in [
        ("id", &host.os_id),
        ("version", &host.os_version),
        ("name", &host.os),
    ] {
        if !fact.is_empty() {
            values["os"][name] = json!(fact);
        }
    }
    if !host.architecture.is_empty() {
        values["architecture"] = json!(host.architecture);
    }
    if let Some(runtime) = host.runtime {
        values["runtime"] = json!(runtime);
    }
    Value::from(Serde(values))
}

/// The Node's list of addresses. It also has the first address of each type as an attribute, as in
/// `node.addresses.InternalIP`.
#[derive(Debug)]
struct Addresses(Vec<Address>);

impl Object for Addresses {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Some(wanted) = key.as_str() {
            let entry = self.0.iter().find(|entry| entry.address_type == wanted)?;
            return Some(Value::from(entry.address.as_str()));
        }
        Some(Value::from(Serde(self.0.get(key.as_usize()?)?)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

/// A template gives no text for one node.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the template for {path:?} fails on node {}: {cause}", printable(.node))]
#[non_exhaustive]
pub struct TemplateError {
    /// The name of the node.
    pub node: String,
    /// The path of the template's file.
    pub path: String,
    /// What is wrong, and the remedy. It is the same on all nodes that lack the same value.
    pub cause: String,
}

impl HostConfig {
    /// The output of each of the config's templates on one node, by path.
    pub fn template_outputs(
        &self,
        node: &NodeValues,
        host: &HostFacts,
    ) -> Result<BTreeMap<String, Vec<u8>>, TemplateError> {
        let mut outputs = BTreeMap::new();
        let context = node.to_context(host_values(host));
        for (path, template) in self.node_items().templates() {
            let output = evaluate(template, &context).map_err(|cause| node.failure(path, cause))?;
            outputs.insert(path.to_owned(), output);
        }
        Ok(outputs)
    }

    /// What [`Self::template_outputs`] gives for each of these nodes, whose hosts have the same facts.
    /// This is much quicker than a call for each node.
    pub fn template_outputs_on_each(
        &self,
        nodes: &[&NodeValues],
        host: &HostFacts,
    ) -> Vec<Result<BTreeMap<String, Vec<u8>>, TemplateError>> {
        let host = host_values(host);
        let mut results = Vec::new();
        for batch in nodes.chunks(NODES_PER_BATCH) {
            results.extend(self.template_outputs_on_batch(batch, &host));
        }
        results
    }

    fn template_outputs_on_batch(
        &self,
        nodes: &[&NodeValues],
        host: &Value,
    ) -> Vec<Result<BTreeMap<String, Vec<u8>>, TemplateError>> {
        let to_context = |node: &&NodeValues| node.to_context(host.clone());
        let contexts: Vec<Value> = nodes.iter().map(to_context).collect();

        let mut results = vec![Ok(BTreeMap::new()); nodes.len()];
        for (path, template) in self.node_items().templates() {
            for (index, output) in evaluate_each(template, &contexts).into_iter().enumerate() {
                // A node's first failure is the one that is reported.
                let Ok(outputs) = &mut results[index] else {
                    continue;
                };
                match output {
                    Ok(output) => {
                        outputs.insert(path.to_owned(), output);
                    }
                    Err(cause) => results[index] = Err(nodes[index].failure(path, cause)),
                }
            }
        }
        results
    }

    /// The config as one node gets it, with the output of each template as its file's contents.
    pub fn for_node(&self, node: &NodeValues, host: &HostFacts) -> Result<Self, TemplateError> {
        let mut config = self.clone();
        for (path, output) in self.template_outputs(node, host)? {
            config.fill(&path, &output);
        }
        Ok(config)
    }
}
