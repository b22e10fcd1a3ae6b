//! The loop that writes to nodes.
//!
//! It keeps a few writes in flight and decides again as each returns, so a pause or a failure takes effect after
//! those few, and a slow write holds up no other.

pub(crate) mod decide;
#[cfg(test)]
pub(crate) mod tests;
mod waves;
pub(crate) mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_common::{ApiError, Backoff, Context, Snapshot, Stored, Wake};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use self::decide::{Action, Orders, Permit, decide};
use self::waves::Started;
use self::write::{Sender, Write};
use crate::configs::{Verdict, Verdicts, current_revision};
use crate::observe::{Caches, Config, Pool};

const WRITES_AT_ONCE: usize = 16;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    verdicts: watch::Receiver<Verdicts>,
    settle: Duration,
) {
    let wake = Wake::default()
        .on(caches.fleet.subscribe())
        .on(caches.pools.changes())
        .on(caches.configs.changes())
        .on(caches.controller_configs.changes())
        .on(caches.policies.changes())
        .on(caches.readings.subscribe())
        .on(verdicts.clone());
    let mut backoff = Backoff::default();
    let rollout = Rollout {
        caches: caches.clone(),
        verdicts,
        settle,
        gained: BTreeMap::new(),
        sender: Sender {
            cluster: context.cluster().clone(),
            fleet: caches.fleet.clone(),
            stop: context.stop(),
        },
        writes: JoinSet::new(),
        retry_delay: backoff.fail(),
        backoff,
        started: waves::start(context, caches.pools.clone()),
        errors: context.errors_of("rollout"),
    };
    context.spawn(rollout.run(wake));
}

struct Rollout {
    caches: Caches,
    verdicts: watch::Receiver<Verdicts>,
    settle: Duration,
    /// When each pool last gained a node from another. That must settle too, or replacing a custom pool, or
    /// relabelling a node in two steps, would send the node to `worker` in between.
    gained: BTreeMap<Arc<str>, Instant>,
    sender: Sender,
    writes: JoinSet<(Write, Result<(), ApiError>)>,
    backoff: Backoff,
    retry_delay: Duration,
    started: mpsc::UnboundedSender<Started>,
    errors: Counter,
}

impl Rollout {
    async fn run(mut self, mut wake: Wake) {
        let stop = self.sender.stop.clone();
        while !stop.is_cancelled() {
            let until_settled = self.dispatch().unwrap_or(Duration::MAX);
            tokio::select! {
                Some(done) = self.writes.join_next() => self.finish(done),
                () = wake.changed() => {}
                () = tokio::time::sleep(until_settled) => {}
                () = stop.cancelled() => {}
            }
        }
        while let Some(done) = self.writes.join_next().await {
            self.finish(done);
        }
    }

    /// Fills the free slots with writes. Returns how long until the next pool has settled, or a ruling expires.
    fn dispatch(&mut self) -> Option<Duration> {
        let room = Some(WRITES_AT_ONCE - self.writes.len()).filter(|room| *room > 0)?;
        let (configs, verdicts) = (self.caches.configs.snapshot()?, self.verdicts.borrow());
        if current_revision(&self.caches)? != verdicts.revision {
            return None;
        }
        let (writes, until_settled) = self.caches.with_fleet(|pools, fleet| {
            let now = Instant::now();
            self.gained
                .retain(|_, at| now.duration_since(*at) < self.settle);
            self.gained
                .extend(fleet.take_gained().into_iter().map(|pool| (pool, now)));
            let time = jiff::Timestamp::now();
            let rulings = self.caches.rulings(pools, fleet, time)?;
            let expiries = rulings
                .values()
                .filter_map(|(_, ruling)| time.duration_until(ruling.expires?).try_into().ok());
            let (mut ready, mut waits) = (BTreeMap::new(), Vec::from_iter(expiries));
            for (name, pool) in pools.iter() {
                let Some(verdict) = verdicts.pools.get(name) else {
                    continue;
                };
                let permit = rulings.get(name).map(|(_, ruling)| &ruling.permit);
                let Some(orders) = orders(pool, verdict, &configs, permit) else {
                    continue;
                };
                let changed = self
                    .gained
                    .get(name.as_str())
                    .map_or(verdict.changed, |at| verdict.changed.max(*at));
                match (changed + self.settle).saturating_duration_since(now) {
                    Duration::ZERO => drop(ready.insert(name.as_str(), orders)),
                    wait => waits.push(wait),
                }
            }
            let actions = decide(fleet, &ready, room).into_iter();
            Some((
                actions
                    .filter_map(|(node, action)| Write::begin(fleet, node, action))
                    .collect::<Vec<_>>(),
                waits.into_iter().min(),
            ))
        })??;
        for write in writes {
            let (sender, delay) = (self.sender.clone(), self.retry_delay);
            self.writes.spawn(async move {
                let outcome = sender.send(&write, delay).await;
                (write, outcome)
            });
        }
        until_settled
    }

    fn finish(&mut self, done: Result<(Write, Result<(), ApiError>), tokio::task::JoinError>) {
        // Going on would leave the node pending for ever; a new process starts from a clean list.
        let (Write { node, action, .. }, outcome) =
            done.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)));
        match outcome {
            Ok(()) => {
                self.backoff = Backoff::default();
                if let Action::Start { pool, target, .. } = action {
                    let _ = self.started.send(Started { pool, target, node });
                }
            }
            Err(error) if error.is_routine() => {}
            Err(_) => drop(self.errors.inc()),
        }
        self.retry_delay = self.backoff.fail();
    }
}

/// Nodes move only to a target that the render loop vouches for, that exists, and that is their own pool's.
pub(crate) fn orders<'a>(
    pool: &'a Stored<Pool>,
    verdict: &Verdict,
    configs: &Snapshot<Config>,
    permit: Option<&'a Permit>,
) -> Option<Orders<'a>> {
    let target = pool.spec.target.name.as_str();
    let exists = configs.get(target).is_some_and(|config| {
        config
            .target()
            .is_some_and(|target| target.is_for(pool.name()))
    });
    let budget = pool.spec.rollout_budget().ok()?;
    let rejected = pool
        .rollback
        .as_ref()
        .map(|rollback| rollback.from.as_str());
    let is_wanted = verdict.aim.as_deref() == Some(target) && rejected != Some(target);
    (exists && !pool.spec.paused && is_wanted).then_some(Orders {
        target,
        budget,
        rejected,
        permit,
    })
}
