//! Keeps the pools' metrics in step with their status.

use std::collections::BTreeSet;

use mco_crds::names::annotation::OS_IMAGE_OVERRIDDEN;
use mco_rollout::{Decision, Fleet, PoolRelation};

use super::desired::DesiredStatuses;
use super::maintenance::maintenance_sample;
use crate::metrics::{Metrics, PoolSample};
use crate::observe::{CachedPool, ClusterSnapshot};

pub(super) struct PoolGauges {
    metrics: Metrics,
    /// The pools that may have series, which must be removed when a pool is deleted.
    known_pools: BTreeSet<String>,
}

impl PoolGauges {
    pub(super) fn new(metrics: Metrics) -> Self {
        Self {
            metrics,
            known_pools: BTreeSet::new(),
        }
    }

    pub(super) fn update(
        &mut self,
        snapshot: &ClusterSnapshot,
        fleet: &Fleet,
        decision: &Decision,
        desired: &DesiredStatuses,
    ) {
        self.keep_only(snapshot.pools.keys().cloned().collect());

        for entry in &desired.pools {
            let name = entry.pool.name();
            let sample = PoolSample {
                status: &entry.status,
                is_waiting_for_time: is_waiting_for_time(name, decision),
                is_os_image_overridden: is_os_image_overridden(&entry.pool, snapshot),
                maintenance: maintenance_sample(fleet, name),
            };
            self.metrics.set_pool(name, &sample);
        }

        self.update_control_plane_nodes_in_custom_pools(fleet);
    }

    fn keep_only(&mut self, pools: BTreeSet<String>) {
        for deleted in self.known_pools.difference(&pools) {
            self.metrics.remove_pool(deleted);
        }
        self.known_pools = pools;
    }

    fn update_control_plane_nodes_in_custom_pools(&self, fleet: &Fleet) {
        self.metrics.clear_control_plane_nodes_in_custom_pools();
        for (state, nodes) in fleet.all_groups() {
            if state.relation != PoolRelation::InMaster {
                continue;
            }
            for node in nodes {
                self.metrics
                    .add_control_plane_node_in_custom_pool(node.name());
            }
        }
    }
}

/// A controller that has lost the Lease must not go on serving metrics from its time as leader.
impl Drop for PoolGauges {
    fn drop(&mut self) {
        self.keep_only(BTreeSet::new());
        self.metrics.render_blocked.set(0);
        self.metrics.clear_control_plane_nodes_in_custom_pools();
    }
}

fn is_waiting_for_time(pool: &str, decision: &Decision) -> bool {
    match decision.pools.get(pool) {
        Some(pool_decision) => pool_decision.status.until.is_some(),
        None => false,
    }
}

fn is_os_image_overridden(pool: &CachedPool, snapshot: &ClusterSnapshot) -> bool {
    match snapshot.configs.get(&pool.spec.target.name) {
        Some(target) => target.annotation(OS_IMAGE_OVERRIDDEN).is_some(),
        None => false,
    }
}
