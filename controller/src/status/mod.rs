//! The loop that writes the status of pools and of their policies.

pub(crate) mod policy;
pub(crate) mod pool;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Reconciler, Stored};
use mco_crds::names::annotation::OS_IMAGE_OVERRIDDEN;
use mco_crds::{MachineConfigPoolStatus, RolloutPolicy, RolloutPolicyStatus};
use mco_rollout::{Decision, Fleet, PoolRelation};
use tokio::sync::watch;

use self::pool::PoolReport;
use crate::drain::Blocks;
use crate::metrics::Metrics;
use crate::observe::{CachedPolicy, CachedPool, Caches, ClusterSnapshot};
use crate::rollout::record::{RecordFaults, are_essentials_stored};

/// A change after a quiet spell is written at once. Those that follow it within this time become one write.
const COALESCE: Duration = Duration::from_millis(250);
/// A window may close while nothing else happens.
const WINDOW_PERIOD: Duration = Duration::from_secs(30);
const POOLS_AT_ONCE: usize = 8;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    record_faults: watch::Receiver<RecordFaults>,
    blocks: watch::Receiver<Blocks>,
    metrics: &Metrics,
) {
    let wake = caches
        .decision_triggers()
        .on(record_faults.clone())
        .on(blocks.clone());
    let status = Status {
        caches: caches.clone(),
        record_faults,
        blocks,
        metrics: metrics.clone(),
        measured: BTreeSet::new(),
    };
    context.reconcile(status, wake);
}

struct Status {
    caches: Caches,
    record_faults: watch::Receiver<RecordFaults>,
    blocks: watch::Receiver<Blocks>,
    metrics: Metrics,
    /// The pools that have metrics.
    measured: BTreeSet<String>,
}

/// What each object's status should be.
#[derive(Default)]
struct Statuses {
    pools: Vec<(Arc<Stored<CachedPool>>, MachineConfigPoolStatus)>,
    policies: Vec<(Arc<Stored<CachedPolicy>>, RolloutPolicyStatus)>,
    /// Times from now after which one of them may differ.
    lifetimes: Vec<Duration>,
}

impl Reconciler for Status {
    const NAME: &'static str = "status";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let now = Timestamp::now();
        let caches = self.caches.clone();
        let decided = caches.with_decision(now, |view, fleet, decision| {
            let statuses = self.statuses(&view, fleet, &decision, now);
            self.measure(&view, fleet, &decision, &statuses);
            statuses
        });
        let Some(statuses) = decided else {
            return Ok(Next::default());
        };

        let writes = self.writes(&statuses);
        let mut next = Next::default();
        next.at_latest = statuses.lifetimes.iter().copied().min();
        if !writes.is_empty() {
            next.not_before = COALESCE;
        }
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(POOLS_AT_ONCE)
            .collect()
            .await;
        outcomes.into_iter().collect::<Result<(), _>>()?;
        Ok(next)
    }
}

impl Status {
    fn statuses(
        &self,
        view: &ClusterSnapshot,
        fleet: &Fleet,
        decision: &Decision,
        now: Timestamp,
    ) -> Statuses {
        let verdicts = self.caches.render_results.borrow().clone();
        let record_faults = self.record_faults.borrow();
        let blocks = self.blocks.borrow();
        let mut statuses = Statuses::default();
        for (name, pool) in view.pools.iter() {
            let Some(decided) = decision.pools.get(name) else {
                continue;
            };
            let record_fault = record_faults.get(name).map(String::as_str);
            // The record is about to be stored. Whoever acts on a status must find the record behind it.
            if !are_essentials_stored(pool, &decided.record)
                && record_fault.is_none()
                && !pool.is_being_deleted()
            {
                continue;
            }
            let policy = view.policies.get(name);
            let report = PoolReport {
                name,
                pool,
                fleet,
                verdicts: &verdicts,
                blocks: &blocks,
                decided,
                has_policy: policy.is_some(),
                record_fault,
                now,
            };
            let status = report.status();
            statuses
                .lifetimes
                .extend(pool::blocked_grace_left(&status.conditions, now));
            statuses.pools.push((pool.clone(), status));
            if let Some(policy) = policy {
                statuses
                    .policies
                    .push((policy.clone(), policy::status(policy, decided)));
                statuses.lifetimes.push(WINDOW_PERIOD);
            }
        }
        for (name, policy) in view.policies.iter() {
            if !view.pools.contains_key(name) {
                statuses
                    .policies
                    .push((policy.clone(), policy::status_without_pool(policy)));
            }
        }
        statuses.lifetimes.extend(
            decision
                .expires
                .and_then(|time| Duration::try_from(now.duration_until(time)).ok()),
        );
        statuses
    }

    fn writes<'a>(&'a self, statuses: &'a Statuses) -> Vec<BoxFuture<'a, Result<(), ApiError>>> {
        let mut writes = Vec::new();
        for (pool, status) in &statuses.pools {
            if pool.status != *status {
                writes.push(self.caches.pools.patch_status(pool, status).boxed());
            }
        }
        for (policy, status) in &statuses.policies {
            if policy.status != *status {
                let mut object = RolloutPolicy::new(policy.name(), Default::default());
                object.status = Some(status.clone());
                writes.push(self.caches.policies.replace_status(policy, object).boxed());
            }
        }
        writes
    }

    fn measure(
        &mut self,
        view: &ClusterSnapshot,
        fleet: &Fleet,
        decision: &Decision,
        statuses: &Statuses,
    ) {
        self.keep_metrics_of(view.pools.keys().cloned().collect());
        for (pool, status) in &statuses.pools {
            let waits_for_time = decision
                .pools
                .get(pool.name())
                .is_some_and(|decided| decided.status.until.is_some());
            let target = view.configs.get(&pool.spec.target.name);
            let overrides_os =
                target.is_some_and(|target| target.annotation(OS_IMAGE_OVERRIDDEN).is_some());
            self.metrics
                .set(pool.name(), status, waits_for_time, overrides_os);
        }
        let in_master = fleet
            .all_groups()
            .filter(|(node, _)| node.relation == PoolRelation::InMaster);
        self.metrics.set_shared(
            in_master
                .flat_map(|(_, nodes)| nodes)
                .map(|node| node.name()),
        );
    }

    fn keep_metrics_of(&mut self, pools: BTreeSet<String>) {
        for gone in self.measured.difference(&pools) {
            self.metrics.forget(gone);
        }
        self.measured = pools;
    }
}

/// A standby must not go on serving the counts from when it led.
impl Drop for Status {
    fn drop(&mut self) {
        self.keep_metrics_of(BTreeSet::new());
        self.metrics.render_blocked.set(0);
        self.metrics.set_shared(std::iter::empty());
    }
}
