//! Which nodes the controller has told to update.
//!
//! The fleet watches every node, real or simulated, and records an *update* each time that a
//! node's desired config changes. A step whose name begins with `take_` clears that record, so
//! the next look shows only what has happened since.

use mco_tests::{History, Update};

use super::cluster::Cluster;

/// An empty list of node names, to compare with.
pub(crate) const NO_NODES: [&str; 0] = [];

impl Cluster {
    /// The updates so far, and the most nodes that were updating at once.
    pub(crate) async fn fleet_history(&self) -> History {
        self.fleet.history().await.unwrap()
    }

    pub(crate) async fn take_fleet_history(&self) -> History {
        self.fleet.take_history().await.unwrap()
    }

    pub(crate) async fn forget_updates(&self) {
        self.take_fleet_history().await;
    }

    /// The node of each update so far, in the order in which the updates began.
    pub(crate) async fn update_order(&self) -> Vec<String> {
        node_names(self.fleet_history().await)
    }

    /// As [`Cluster::update_order`], for the updates to this config alone.
    pub(crate) async fn nodes_sent_to(&self, config: &str) -> Vec<String> {
        let mut history = self.fleet_history().await;
        history.updates.retain(|update| update.config == config);
        node_names(history)
    }

    /// The node of each update so far, sorted by name. A node that updated twice appears twice.
    pub(crate) async fn take_updated_nodes(&self) -> Vec<String> {
        let mut nodes = node_names(self.take_fleet_history().await);
        nodes.sort();
        nodes
    }

    /// As [`Cluster::take_updated_nodes`], without the control plane.
    pub(crate) async fn take_updated_workers(&self) -> Vec<String> {
        let mut nodes = self.take_updated_nodes().await;
        nodes.retain(|node| !node.starts_with("master"));
        nodes
    }
}

/// An entry of [`History::updates`], to compare with.
pub(crate) fn update(node: &str, config: &str) -> Update {
    Update {
        node: node.to_owned(),
        config: config.to_owned(),
    }
}

fn node_names(history: History) -> Vec<String> {
    let updates = history.updates.into_iter();
    updates.map(|update| update.node).collect()
}
