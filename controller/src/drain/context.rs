//! What the tasks of the drain loop share.

use mco_common::{Cluster, Store};
use mco_rollout::Fleet;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Semaphore, watch};

use super::pods::ControllerPods;
use super::report::DrainReporter;
use crate::observe::CachedPolicy;

pub(super) struct DrainContext {
    pub(super) cluster: Cluster,
    pub(super) fleet: watch::Receiver<Fleet>,
    pub(super) policies: Store<CachedPolicy>,
    pub(super) controller_pods: ControllerPods,
    /// Each eviction and each write to a node holds one of these permits.
    pub(super) request_permits: Semaphore,
    pub(super) reporter: DrainReporter,
    pub(super) error_count: Counter,
}
