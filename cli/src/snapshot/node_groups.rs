//! Groups the nodes that one plan holds for, since a large pool has only a few kinds of node.

use std::collections::BTreeMap;

use mco_crds::HostFacts;
use mco_crds::parsed::NodeSummary;
use serde_json::json;

use super::objects::Snapshot;

/// Nodes that have the same desired config, on hosts that run the same.
pub(crate) struct NodeGroup<'a> {
    pub(crate) config: &'a str,
    /// `None` if the nodes' daemons plan without facts, as OpenShift's and earlier releases' do.
    pub(crate) facts: Option<HostFacts>,
    pub(crate) node_names: Vec<&'a str>,
}

impl Snapshot {
    pub(crate) fn group_alike<'a>(&self, nodes: &[&'a NodeSummary]) -> Vec<NodeGroup<'a>> {
        // The facts are parsed once for each text that the nodes have. Two texts can mean the same.
        let mut parsed = BTreeMap::new();
        for node in nodes {
            parsed.entry(node.host_facts_text()).or_insert_with(|| {
                let facts = node.host_facts().filter(|_| !self.is_openshift());
                (json!(facts).to_string(), facts)
            });
        }

        let mut groups = BTreeMap::new();
        for node in nodes {
            let config: &str = &node.desired;
            let (meaning, facts) = &parsed[node.host_facts_text()];
            let new_group = || NodeGroup {
                config,
                facts: facts.clone(),
                node_names: Vec::new(),
            };
            let group = groups.entry((config, meaning)).or_insert_with(new_group);
            group.node_names.push(node.name());
        }
        groups.into_values().collect()
    }
}
