//! The loop that reads a rollout policy's health gates, for as long as a node waits for them.
//!
//! The loop writes nothing to the cluster. It publishes its readings in the caches, where the
//! rollout core finds them. Each pool's reading is a task of its own, so a health gate that hangs
//! delays no other pool.
//!
//! `evaluate` checks a pool's health gates, by way of `pods`, `object` and `prometheus`. The last
//! gets its token and its authorities from `prometheus_access`.

mod evaluate;
mod object;
mod pods;
mod prometheus;
mod prometheus_access;
mod state;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mco_common::{ApiError, Context, Reconciler, Requeue, Stored};
use mco_rollout::{HealthGateQuery, HealthGateReading};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::evaluate::{Evaluation, Evaluator, evaluate_all};
use crate::observe::{CachedPolicy, Caches, HealthGateReadings};

/// How often a pool's health gates are read while a node waits for them.
const READ_INTERVAL: SignedDuration = SignedDuration::from_secs(3);

/// While any policy has health gates, the loop runs at least this often. No watch reports that a
/// reading has become old, or that a maintenance window has opened.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The least time between two reconciles, however many nodes change.
const MIN_RECONCILE_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) fn start(context: &mut Context, caches: &Caches, namespace: &str) {
    let reconciler = HealthGateReconciler {
        evaluator: Evaluator {
            cluster: context.cluster().clone(),
            namespace: namespace.to_owned(),
        },
        caches: caches.clone(),
        tasks: BTreeMap::new(),
    };
    context.reconcile(reconciler, caches.decision_triggers());
}

struct HealthGateReconciler {
    evaluator: Evaluator,
    caches: Caches,
    /// For each pool, the task of its latest reading. Removing a task aborts it.
    tasks: BTreeMap<String, AbortOnDropHandle<()>>,
}

/// The rollout core's request to read one pool's health gates.
struct ReadRequest {
    policy: Arc<Stored<CachedPolicy>>,
    /// Goes back with the reading, so that the rollout core can tell which request it answers.
    query: HealthGateQuery,
}

impl Reconciler for HealthGateReconciler {
    const NAME: &'static str = "gates";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let now = Timestamp::now();
        let mut requeue = Requeue::default();
        requeue.not_before = MIN_RECONCILE_INTERVAL;

        // A cluster without health gates does not pay for a decision here.
        let mut requests = BTreeMap::new();
        if self.any_policy_has_health_gates() {
            requests = self.read_requests(now);
            requeue.at_latest = Some(POLL_INTERVAL);
        }

        self.drop_what_is_not_requested(&requests);
        self.begin_readings(requests, now);
        Ok(requeue)
    }
}

impl HealthGateReconciler {
    fn any_policy_has_health_gates(&self) -> bool {
        let policies = self.caches.policies.snapshot().unwrap_or_default();
        for policy in policies.values() {
            if let Ok(spec) = &policy.spec
                && !spec.gates.is_empty()
            {
                return true;
            }
        }
        false
    }

    /// The requests by pool name. There are none while a watch is behind.
    fn read_requests(&self, now: Timestamp) -> BTreeMap<String, ReadRequest> {
        let mut requests = BTreeMap::new();
        self.caches.with_decision(now, |snapshot, _, decision| {
            for (pool, pool_decision) in decision.pools {
                if let Some(policy) = snapshot.policies.get(&pool)
                    && let Some(query) = pool_decision.gate_query
                {
                    let policy = policy.clone();
                    requests.insert(pool, ReadRequest { policy, query });
                }
            }
        });
        requests
    }

    /// Drops the tasks and readings of pools that no longer wait, and the tasks that have ended.
    fn drop_what_is_not_requested(&mut self, requests: &BTreeMap<String, ReadRequest>) {
        self.tasks
            .retain(|pool, task| requests.contains_key(pool) && !task.is_finished());

        self.caches
            .health_gate_readings
            .send_if_modified(|readings| {
                let count_before = readings.len();
                readings.retain(|pool, _| requests.contains_key(pool));
                readings.len() < count_before
            });
    }

    fn begin_readings(&mut self, requests: BTreeMap<String, ReadRequest>, now: Timestamp) {
        for (pool, request) in requests {
            let is_being_read = self.tasks.contains_key(&pool);
            if is_being_read || self.has_recent_reading(&pool, &request.query, now) {
                continue;
            }

            let readings = self.caches.health_gate_readings.clone();
            let read = read_and_publish(self.evaluator.clone(), request, readings);
            let task = tokio::spawn(read.in_current_span());
            self.tasks.insert(pool, AbortOnDropHandle::new(task));
        }
    }

    fn has_recent_reading(&self, pool: &str, query: &HealthGateQuery, now: Timestamp) -> bool {
        let readings = self.caches.health_gate_readings.borrow();
        let Some(reading) = readings.get(pool) else {
            return false;
        };
        // The age is negative if the clock has been set back.
        let age = now.duration_since(reading.read_at);
        reading.query == *query && age.abs() < READ_INTERVAL
    }
}

/// Evaluates all of one pool's health gates, and publishes them as one reading.
async fn read_and_publish(
    evaluator: Evaluator,
    request: ReadRequest,
    readings: watch::Sender<HealthGateReadings>,
) {
    let mut gates = Vec::new();
    if let Ok(spec) = &request.policy.spec {
        gates.extend(spec.health_gates());
    }
    let Evaluation { read_at, closed } = evaluate_all(&evaluator, gates).await;

    let reading = HealthGateReading {
        query: request.query,
        read_at,
        closed,
    };
    readings.send_modify(|readings| {
        readings.insert(request.policy.name().to_owned(), reading);
    });
}
