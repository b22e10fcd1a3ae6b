//! The loop that writes the status of pools and of rollout policies, and sets the pools' metrics.
//!
//! `desired` decides every status in a pure function, by way of `pool` and `policy`. `gauges`
//! copies the result into the metrics, along with the totals from `maintenance`.

mod desired;
mod gauges;
mod maintenance;
mod policy;
mod pool;

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use mco_common::{ApiError, Context, Reconciler, Requeue};
use mco_crds::{RolloutPolicy, RolloutPolicySpec};
use tokio::sync::watch;

use self::desired::{DesiredStatuses, StatusInput, desired_statuses};
use self::gauges::PoolGauges;
#[cfg(feature = "model")]
pub(crate) use self::pool::{PoolStatusInput, pool_status};
use crate::drain::DrainReports;
use crate::metrics::Metrics;
use crate::observe::Caches;
use crate::rollout::RecordErrors;

/// The pause after a reconcile that has written something. The first change after a quiet period is
/// therefore written at once, and the changes that follow it within this time become one write.
const PAUSE_AFTER_WRITES: Duration = Duration::from_millis(250);

const MAX_CONCURRENT_WRITES: usize = 8;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    record_errors: watch::Receiver<RecordErrors>,
    drain_reports: watch::Receiver<DrainReports>,
    metrics: &Metrics,
) {
    let triggers = caches
        .decision_triggers()
        .on(record_errors.clone())
        .on(drain_reports.clone());
    let reconciler = StatusReconciler {
        caches: caches.clone(),
        record_errors,
        drain_reports,
        gauges: PoolGauges::new(metrics.clone()),
    };
    context.reconcile(reconciler, triggers);
}

struct StatusReconciler {
    caches: Caches,
    record_errors: watch::Receiver<RecordErrors>,
    drain_reports: watch::Receiver<DrainReports>,
    gauges: PoolGauges,
}

/// A write that has not been sent yet.
type StatusWrite<'a> = BoxFuture<'a, Result<(), ApiError>>;

impl Reconciler for StatusReconciler {
    const NAME: &'static str = "status";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let mut requeue = Requeue::default();
        let Some(desired) = self.decide_and_set_gauges(Timestamp::now()) else {
            return Ok(requeue);
        };
        requeue.at_latest = desired.valid_for();

        let writes = self.writes_for_what_differs(&desired);
        if !writes.is_empty() {
            requeue.not_before = PAUSE_AFTER_WRITES;
        }
        send_all(writes).await?;
        Ok(requeue)
    }
}

impl StatusReconciler {
    /// Returns `None` while a watch is behind.
    fn decide_and_set_gauges(&mut self, now: Timestamp) -> Option<DesiredStatuses> {
        self.caches.with_decision(now, |snapshot, fleet, decision| {
            let render_results = self.caches.render_results.borrow().clone();
            let desired = desired_statuses(&StatusInput {
                snapshot: &snapshot,
                fleet,
                decision: &decision,
                render_results: &render_results,
                record_errors: &self.record_errors.borrow(),
                drain_reports: &self.drain_reports.borrow(),
                now,
            });

            self.gauges.update(&snapshot, fleet, &decision, &desired);
            desired
        })
    }

    fn writes_for_what_differs<'a>(&'a self, desired: &'a DesiredStatuses) -> Vec<StatusWrite<'a>> {
        let mut writes = Vec::new();
        for entry in &desired.pools {
            if entry.pool.status != entry.status {
                let write = self.caches.pools.patch_status(&entry.pool, &entry.status);
                writes.push(write.boxed());
            }
        }

        for entry in &desired.policies {
            if entry.policy.status != entry.status {
                // The API server ignores the spec in a write to the status.
                let mut object =
                    RolloutPolicy::new(entry.policy.name(), RolloutPolicySpec::default());
                object.status = Some(entry.status.clone());
                let write = self.caches.policies.replace_status(&entry.policy, object);
                writes.push(write.boxed());
            }
        }
        writes
    }
}

/// Tries every write, even if some fail, and returns the first error.
async fn send_all(writes: Vec<StatusWrite<'_>>) -> Result<(), ApiError> {
    let outcomes: Vec<_> = futures::stream::iter(writes)
        .buffer_unordered(MAX_CONCURRENT_WRITES)
        .collect()
        .await;
    outcomes.into_iter().collect()
}
