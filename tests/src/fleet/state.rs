//! What the fleet knows about its nodes, and the history that it derives from their changes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::PartialObjectMeta;
use mco_crds::names::{annotation, label};

/// What has happened to the nodes since the history was last taken.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Every update, in the order in which they began.
    pub updates: Vec<Update>,
    /// The most control-plane nodes that were updating at once.
    pub most_masters_updating: usize,
    /// The most other nodes that were updating at once.
    pub most_workers_updating: usize,
}

/// One change of a node's desired config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// The name of the node.
    pub node: String,
    /// The name of the node's new desired config.
    pub config: String,
}

/// A node as the watch last showed it.
#[derive(Clone)]
pub(super) struct ObservedNode {
    pub(super) resource_version: Option<String>,
    pub(super) desired_config: String,
    is_control_plane: bool,
    is_updating: bool,
}

impl ObservedNode {
    fn new(node: &Node) -> Self {
        let desired_config = read_annotation(node, annotation::DESIRED_CONFIG);
        let current_config = read_annotation(node, annotation::CURRENT_CONFIG);
        let is_idle = matches!(read_annotation(node, annotation::STATE), "Done" | "");
        Self {
            resource_version: node.resource_version(),
            desired_config: desired_config.to_owned(),
            is_control_plane: node.labels().contains_key(label::CONTROL_PLANE),
            is_updating: desired_config != current_config || !is_idle,
        }
    }
}

fn read_annotation<'a>(node: &'a Node, key: &str) -> &'a str {
    node.annotations().get(key).map_or("", String::as_str)
}

/// The state that the fleet's handle, its watch and its daemons share.
#[derive(Default)]
pub(super) struct FleetState {
    pub(super) history: History,
    nodes: BTreeMap<String, ObservedNode>,
    /// A node whose name starts with one of these prefixes does not finish its update.
    held_prefixes: BTreeSet<String>,
    /// The nodes that have a daemon task running. No node gets a second task.
    busy_nodes: BTreeSet<String>,
}

impl FleetState {
    pub(super) fn hold(&mut self, prefix: &str) {
        self.held_prefixes.insert(prefix.to_owned());
    }

    pub(super) fn release(&mut self, prefix: &str) {
        self.held_prefixes.remove(prefix);
    }

    pub(super) fn is_held(&self, name: &str) -> bool {
        self.held_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix))
    }

    /// Whether the watch has shown exactly this version of the node.
    pub(super) fn has_seen(&self, node: &PartialObjectMeta<Node>) -> bool {
        match self.nodes.get(&node.name_any()) {
            Some(observed) => observed.resource_version == node.resource_version(),
            None => false,
        }
    }

    /// Whether the node has changed or disappeared since it was observed as `earlier`.
    pub(super) fn has_changed(&self, name: &str, earlier: &ObservedNode) -> bool {
        match self.nodes.get(name) {
            Some(observed) => observed.resource_version != earlier.resource_version,
            None => true,
        }
    }

    /// Records a new version of a node, and returns whether a daemon task must start for it.
    pub(super) fn observe(&mut self, node: &Node) -> bool {
        let name = node.name_any();
        let observed = ObservedNode::new(node);

        let has_new_desired_config = match self.nodes.get(&name) {
            Some(before) => before.desired_config != observed.desired_config,
            None => observed.is_updating,
        };
        if has_new_desired_config {
            self.history.updates.push(Update {
                node: name.clone(),
                config: observed.desired_config.clone(),
            });
        }
        self.nodes.insert(name.clone(), observed.clone());

        if !observed.is_updating {
            return false;
        }
        self.record_peak(&observed);
        self.busy_nodes.insert(name)
    }

    pub(super) fn forget(&mut self, node: &Node) {
        self.nodes.remove(&node.name_any());
    }

    /// Returns the node if it still needs an update. Otherwise records that its daemon task ends.
    ///
    /// The two happen under one lock, so that a new update cannot arrive in between and be missed.
    pub(super) fn next_update(&mut self, name: &str) -> Option<ObservedNode> {
        match self.nodes.get(name) {
            Some(node) if node.is_updating => Some(node.clone()),
            _ => {
                self.busy_nodes.remove(name);
                None
            }
        }
    }

    /// Counts the updating nodes that have the same role as `node`, and keeps the highest count.
    fn record_peak(&mut self, node: &ObservedNode) {
        let updating = self
            .nodes
            .values()
            .filter(|peer| peer.is_updating && peer.is_control_plane == node.is_control_plane)
            .count();
        let peak = if node.is_control_plane {
            &mut self.history.most_masters_updating
        } else {
            &mut self.history.most_workers_updating
        };
        *peak = updating.max(*peak);
    }
}
