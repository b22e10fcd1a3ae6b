//! Tells whether the published render still stands for what the caches hold.
//!
//! The configs loop falls behind the caches while it waits for a slow write, and when a watch
//! catches up after a break. Its last render may then be of a config that was deleted long ago.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Snapshot;

use super::config::CachedConfig;
use super::generator::CachedGenerator;
use super::node_config::{CachedNodeConfig, NodeConfigSnapshot};
use super::pool::CachedPool;

/// The objects that decide which settings each pool should have, at one moment. The
/// ControllerConfig is one of them too, but the render results name its revision themselves.
#[derive(Clone)]
pub(crate) struct RenderInputs {
    pub(super) configs: Snapshot<CachedConfig>,
    pub(super) kubelet_configs: Snapshot<CachedGenerator>,
    pub(super) runtime_configs: Snapshot<CachedGenerator>,
    pub(crate) node_configs: NodeConfigSnapshot,
    pub(super) pools: Snapshot<CachedPool>,
}

impl RenderInputs {
    /// Whether a render from these inputs is also one from `other`.
    ///
    /// Statuses and annotations are not compared. A status can change at every reconcile, if it
    /// quotes an error whose text varies, and would then keep the nodes of every pool waiting.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        all_same(&self.configs, &other.configs, is_same_config)
            && all_same(
                &self.kubelet_configs,
                &other.kubelet_configs,
                is_same_generator,
            )
            && all_same(
                &self.runtime_configs,
                &other.runtime_configs,
                is_same_generator,
            )
            && are_same_node_configs(&self.node_configs, &other.node_configs)
            && all_same(&self.pools, &other.pools, is_same_pool)
    }
}

/// Whether both snapshots have the same names, and the two objects of each name are the same.
fn all_same<V>(old: &Snapshot<V>, new: &Snapshot<V>, is_same: fn(&V, &V) -> bool) -> bool {
    // While we hold a store's snapshot, any change to the store gives it a new `Arc`.
    if Arc::ptr_eq(old, new) {
        return true;
    }
    let mut pairs = old.values().zip(new.values());
    old.keys().eq(new.keys()) && pairs.all(|(old, new)| is_same(old, new))
}

fn is_same_config(old: &CachedConfig, new: &CachedConfig) -> bool {
    has_same_spec(&old.metadata, &new.metadata) && old.metadata.labels == new.metadata.labels
}

fn is_same_generator(old: &CachedGenerator, new: &CachedGenerator) -> bool {
    has_same_spec(&old.metadata, &new.metadata)
}

fn are_same_node_configs(old: &NodeConfigSnapshot, new: &NodeConfigSnapshot) -> bool {
    let is_same = |old: &CachedNodeConfig, new: &CachedNodeConfig| {
        has_same_spec(&old.metadata, &new.metadata)
    };
    all_same(&old.node_configs, &new.node_configs, is_same)
        && old.referenced_versions() == new.referenced_versions()
}

/// A pool's spec changes with each new target, but only its selector and labels choose its configs.
fn is_same_pool(old: &CachedPool, new: &CachedPool) -> bool {
    old.spec.configs == new.spec.configs && old.metadata.labels == new.metadata.labels
}

/// The API server raises the generation when the spec changes, and when a deletion begins.
fn has_same_spec(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    old.uid == new.uid && old.generation == new.generation
}
