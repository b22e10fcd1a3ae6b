//! The loop that writes the status of pools and of their policies, and records a rollback.

pub(crate) mod pool;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Reconciler, Stored, Wake};
use mco_crds::names::annotation::{OS_IMAGE_OVERRIDDEN, ROLLBACK};
use mco_crds::{RolloutPolicy, RolloutPolicyStatus};
use serde_json::json;
use tokio::sync::watch;

use self::pool::Facts;
use crate::configs::Verdicts;
use crate::drain::Blocks;
use crate::metrics::Metrics;
use crate::observe::{Caches, Seat};
use crate::policy::Rules;

/// A change after a quiet spell is written at once. Those that follow it within this time become one write.
const COALESCE: Duration = Duration::from_millis(250);
const POOLS_AT_ONCE: usize = 8;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    verdicts: watch::Receiver<Verdicts>,
    blocks: watch::Receiver<Blocks>,
    metrics: Metrics,
) {
    let wake = Wake::default()
        .on(caches.fleet.subscribe())
        .on(caches.pools.changes())
        .on(verdicts.clone())
        .on(blocks.clone())
        .on(caches.policies.changes())
        .on(caches.readings.subscribe())
        .on(caches.configs.changes());
    context.reconcile(
        Status {
            caches: caches.clone(),
            verdicts,
            blocks,
            metrics,
            measured: BTreeSet::new(),
        },
        wake,
    );
}

struct Status {
    caches: Caches,
    verdicts: watch::Receiver<Verdicts>,
    blocks: watch::Receiver<Blocks>,
    metrics: Metrics,
    /// The pools that have metrics.
    measured: BTreeSet<String>,
}

impl Reconciler for Status {
    const NAME: &'static str = "status";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let (mut next, now) = (Next::default(), Timestamp::now());
        let verdicts = self.verdicts.borrow().clone();
        let blocks = self.blocks.borrow().clone();
        let decided = self.caches.with_fleet(|pools, fleet| {
            let rulings = self.caches.rulings(pools, fleet, now)?;
            let shared = fleet
                .rosters()
                .flat_map(|(_, roster)| roster)
                .filter(|(node, _)| node.seat == Seat::Shared);
            self.metrics
                .set_shared(shared.flat_map(|(_, nodes)| nodes).map(|node| node.name()));
            let decide = |(name, pool): (&String, &Arc<Stored<_>>)| {
                let ruling = rulings.get(name).map(|(_, ruling)| ruling);
                (
                    Arc::clone(pool),
                    Facts {
                        name,
                        pool,
                        fleet,
                        verdicts: &verdicts,
                        blocks: &blocks,
                        ruling,
                        now,
                    }
                    .status(),
                )
            };
            Some((pools.iter().map(decide).collect::<Vec<_>>(), rulings))
        });
        let Some((statuses, rulings)) = decided.flatten() else {
            return Ok(next);
        };

        self.measure(
            statuses
                .iter()
                .map(|(pool, _)| pool.name().to_owned())
                .collect(),
        );
        let (configs, mut writes) = (
            self.caches.configs.snapshot().unwrap_or_default(),
            Vec::new(),
        );
        for (pool, status) in &statuses {
            let ruled = rulings.get(pool.name());
            let annotations = configs
                .get(&pool.spec.target.name)
                .and_then(|target| target.metadata.annotations.as_ref());
            let overrides_os = annotations.is_some_and(|all| all.contains_key(OS_IMAGE_OVERRIDDEN));
            self.metrics.set(
                pool.name(),
                status,
                ruled.is_some_and(|(_, ruling)| ruling.status.until.is_some()),
                overrides_os,
            );
            writes.extend(match ruled.and_then(|(_, ruling)| ruling.rollback.as_ref()) {
                Some(rollback) => {
                    let patch = json!({"metadata": {"annotations": {ROLLBACK: json!(rollback).to_string()}}});
                    Some(self.caches.pools.patch(pool, patch).boxed())
                }
                None => (pool.status != *status).then(|| self.caches.pools.patch_status(pool, status).boxed()),
            });
        }
        for rules in self
            .caches
            .policies
            .snapshot()
            .iter()
            .flat_map(|all| all.values())
        {
            let (rules, status) = match rulings.get(rules.name()) {
                Some((rules, ruling)) => (rules.clone(), ruling.status.clone()),
                None if self.measured.contains(rules.name()) => continue,
                None => (rules.clone(), poolless(rules)),
            };
            if rules.status != status {
                let policy = RolloutPolicy {
                    status: Some(status),
                    ..RolloutPolicy::new(rules.name(), Default::default())
                };
                let policies = &self.caches.policies;
                writes.push(async move { policies.replace_status(&rules, policy).await }.boxed());
            }
        }

        let graces = statuses
            .iter()
            .filter_map(|(_, status)| pool::blocked_grace_left(&status.conditions, now));
        let expiries = rulings
            .values()
            .filter_map(|(_, ruling)| now.duration_until(ruling.expires?).try_into().ok());
        // A window may close while nothing else happens.
        next.at_latest = graces
            .chain(expiries)
            .chain((!rulings.is_empty()).then_some(Duration::from_secs(30)))
            .min();
        if !writes.is_empty() {
            next.not_before = COALESCE;
        }
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(POOLS_AT_ONCE)
            .collect()
            .await;
        outcomes
            .into_iter()
            .collect::<Result<(), _>>()
            .map(|()| next)
    }
}

fn poolless(rules: &Stored<Rules>) -> RolloutPolicyStatus {
    let mut status = RolloutPolicyStatus::default();
    status.observed_generation = rules.metadata.generation.unwrap_or_default();
    status.state = "NoPool".into();
    status.message = format!(
        "There is no MachineConfigPool {}; a policy has the name of its pool",
        rules.name()
    );
    status
}

impl Status {
    fn measure(&mut self, pools: BTreeSet<String>) {
        self.measured
            .difference(&pools)
            .for_each(|gone| self.metrics.forget(gone));
        self.measured = pools;
    }
}

/// A standby must not go on serving the counts from when it led.
impl Drop for Status {
    fn drop(&mut self) {
        self.measure(BTreeSet::new());
        self.metrics.render_blocked.set(0);
        self.metrics.set_shared(std::iter::empty());
    }
}
