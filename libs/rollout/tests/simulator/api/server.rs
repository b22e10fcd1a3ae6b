//! The true state of the simulated cluster, of which the controller's caches are copies.

use std::collections::BTreeMap;

use super::config::{ConfigEffect, RenderedConfig};
use super::maintenance::Release;
use super::node::NodeObject;
use super::pool::{PoolName, PoolObject, PoolObjects};

#[derive(Clone, Default)]
pub(crate) struct Api {
    pub(crate) now: i64,
    pub(crate) nodes: BTreeMap<String, NodeObject>,
    pub(crate) pools: BTreeMap<PoolName, PoolObjects>,
    /// Every config that has ever been rendered, by name.
    pub(crate) configs: BTreeMap<String, RenderedConfig>,
    /// The releases in the hosts' repositories, by number.
    pub(crate) releases: Vec<Release>,
    /// The controller's `--max-unavailable`.
    pub(crate) cluster_budget: Option<usize>,
}

impl Api {
    /// The MachineConfigPool of this name, which must exist.
    pub(crate) fn pool(&self, name: PoolName) -> &PoolObject {
        self.pools[&name].pool.as_ref().unwrap()
    }

    /// The pool that a node is in. While `infra` is deleted, its nodes are in `worker`.
    pub(crate) fn pool_of(&self, node: &NodeObject) -> Option<PoolName> {
        if self.has_pool(node.role) {
            return Some(node.role);
        }
        if node.role == PoolName::Infra && self.has_pool(PoolName::Worker) {
            return Some(PoolName::Worker);
        }
        None
    }

    fn has_pool(&self, name: PoolName) -> bool {
        self.pools[&name].pool.is_some()
    }

    pub(crate) fn members(&self, pool: PoolName) -> impl Iterator<Item = &NodeObject> {
        self.nodes
            .values()
            .filter(move |node| self.pool_of(node) == Some(pool))
    }

    /// The members that are not new, which are those that rollouts and budgets are about.
    pub(crate) fn joined_members(&self, pool: PoolName) -> impl Iterator<Item = &NodeObject> {
        self.members(pool).filter(|node| !node.is_new)
    }

    pub(crate) fn node_names(&self) -> Vec<String> {
        self.nodes.keys().cloned().collect()
    }

    /// Whether the node is still there at the version that the controller has seen.
    pub(crate) fn has_node_version(&self, name: &str, version: &str) -> bool {
        match self.nodes.get(name) {
            Some(node) => node.resource_version.to_string() == version,
            None => false,
        }
    }

    /// Whether a node has been unhealthy for the pool's `nodeTimeout`.
    pub(crate) fn is_long_unhealthy(&self, node: &NodeObject, pool: PoolName) -> bool {
        match node.unhealthy_since() {
            Some(since) => self.now - since >= self.pools[&pool].node_timeout(),
            None => false,
        }
    }

    pub(crate) fn has_config(&self, name: &str) -> bool {
        self.configs.get(name).is_some_and(|config| config.exists)
    }

    pub(crate) fn effect_of(&self, config: &str) -> ConfigEffect {
        match self.configs.get(config) {
            Some(config) => config.effect,
            None => ConfigEffect::Good,
        }
    }

    pub(crate) fn is_health_gate_closed(&self, pool: PoolName) -> bool {
        self.members(pool)
            .any(|node| self.effect_of(node.current_config()) == ConfigEffect::ClosesHealthGate)
    }
}
