//! Tells whether the published render still stands for what the caches hold.
//!
//! The configs loop falls behind the caches while it waits for a slow write, and when a watch
//! catches up after a break. Its last render may then be of a config that was deleted long ago.

use std::sync::Arc;

use mco_common::Snapshot;

use super::config::CachedConfig;
use super::generator::CachedGenerator;
use super::pool::CachedPool;

/// The objects that decide what the pools render to, at one moment. The ControllerConfig is left
/// out, because the render results name its revision.
#[derive(Clone)]
pub(crate) struct RenderInputs {
    pub(super) configs: Snapshot<CachedConfig>,
    pub(super) kubelet_configs: Snapshot<CachedGenerator>,
    pub(super) runtime_configs: Snapshot<CachedGenerator>,
    pub(super) pools: Snapshot<CachedPool>,
}

impl RenderInputs {
    /// Whether a render from these inputs is also one from `other`.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        // While we hold a store's snapshot, any change to the store gives it a new `Arc`.
        Arc::ptr_eq(&self.configs, &other.configs)
            && Arc::ptr_eq(&self.kubelet_configs, &other.kubelet_configs)
            && Arc::ptr_eq(&self.runtime_configs, &other.runtime_configs)
            && self.pools_select_the_same(other)
    }

    /// Pools change throughout a rollout, but only their selectors and labels choose their configs.
    /// A pool that has come or gone needs no check, because without a render no node starts.
    fn pools_select_the_same(&self, other: &Self) -> bool {
        for (name, pool) in self.pools.iter() {
            let Some(other_pool) = other.pools.get(name) else {
                continue;
            };
            if pool.spec.configs != other_pool.spec.configs
                || pool.metadata.labels != other_pool.metadata.labels
            {
                return false;
            }
        }
        true
    }
}
