//! What the tasks of the drain loop share.

use std::sync::Arc;

use mco_common::{Cluster, Freshness, Store};
use mco_crds::parsed::ValidatedRolloutPolicy;
use mco_rollout::Fleet;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Semaphore, watch};

use super::report::DrainReporter;
use super::staying::ControllerPods;
use crate::observe::CachedPolicy;

pub(super) struct DrainContext {
    pub(super) cluster: Cluster,
    pub(super) fleet: watch::Receiver<Fleet>,
    pub(super) fleet_freshness: Freshness,
    pub(super) policies: Store<CachedPolicy>,
    pub(super) controller_pods: ControllerPods,
    /// Each list in `cached_pods` holds one of these, because it needs a connection of its own.
    pub(super) list_permits: Semaphore,
    /// Each eviction holds one of these permits.
    pub(super) eviction_permits: Semaphore,
    /// Each write to a node holds one of these, so that it never waits behind slow evictions.
    pub(super) node_write_permits: Arc<Semaphore>,
    pub(super) reporter: DrainReporter,
    pub(super) error_count: Counter,
}

impl DrainContext {
    /// Whether the nodes' requests are known to be current. While they are not, each drain pauses,
    /// so that no pod is evicted on the strength of a request that has been withdrawn.
    pub(super) fn is_fleet_current(&self) -> bool {
        self.fleet_freshness.is_fresh() && self.fleet.borrow().is_synced()
    }

    /// The rollout policy of a node's pool, if that has a valid one.
    pub(super) fn policy_of(&self, node: &str) -> Option<ValidatedRolloutPolicy> {
        let policies = self.policies.snapshot()?;
        let policy = policies.get(self.fleet.borrow().pool_of(node)?)?;
        policy.spec.clone().ok()
    }
}
