//! The loop that carries out the rollout core's decisions: it stores each pool's record and target, starts
//! nodes, and admits their drains.
//!
//! It keeps a few writes in flight for each pool, and decides again as each returns. So a pause or a
//! failure takes effect after those few, and a slow write holds up no other.

mod node;
pub(crate) mod record;
mod waves;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mco_common::{ApiError, Backoff, Context, Wake};
use mco_rollout::{Decision, Fleet, NodeAction, NodeWrite, WRITES_PER_POOL};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use self::node::{Sender, Write};
use self::record::{Due, RecordFaults, RecordWriter};
use self::waves::Started;
use crate::observe::{Caches, ClusterSnapshot};

/// The name under which writes to nodes in no pool are counted.
const NO_POOL: &str = "";

pub(crate) fn start(context: &mut Context, caches: &Caches) -> watch::Receiver<RecordFaults> {
    let (faults, receiver) = watch::channel(RecordFaults::new());
    let cluster = context.cluster().clone();
    let rollout = Rollout {
        caches: caches.clone(),
        records: RecordWriter::new(caches.clone(), cluster.clone(), faults),
        sender: Sender::new(cluster, caches.fleet.clone(), context.stop()),
        tasks: JoinSet::new(),
        node_writes: BTreeMap::new(),
        started: waves::start(context, caches.pools.clone()),
        errors: context.errors_of("rollout"),
        stop: context.stop(),
    };
    context.spawn(rollout.run(caches.decision_triggers()));
    receiver
}

struct Rollout {
    caches: Caches,
    records: RecordWriter,
    sender: Sender,
    tasks: JoinSet<Finished>,
    /// By pool.
    node_writes: BTreeMap<String, NodeWrites>,
    started: mpsc::UnboundedSender<Started>,
    errors: Counter,
    stop: CancellationToken,
}

struct NodeWrites {
    in_flight: usize,
    backoff: Backoff,
    /// How long a node is left alone if its write fails.
    retry_delay: Duration,
}

impl Default for NodeWrites {
    fn default() -> Self {
        let mut backoff = Backoff::default();
        Self {
            in_flight: 0,
            retry_delay: backoff.fail(),
            backoff,
        }
    }
}

struct Finished {
    pool: String,
    /// `None` for a write of the pool's record.
    node_write: Option<Write>,
    outcome: Result<(), ApiError>,
}

impl Rollout {
    async fn run(mut self, mut wake: Wake) {
        while !self.stop.is_cancelled() {
            while let Some(finished) = self.tasks.try_join_next() {
                self.finish(finished);
            }
            let next_look = self.dispatch().unwrap_or(Duration::MAX);
            tokio::select! {
                Some(finished) = self.tasks.join_next() => self.finish(finished),
                () = wake.changed() => {}
                () = tokio::time::sleep(next_look) => {}
                () = self.stop.cancelled() => {}
            }
        }
        while let Some(finished) = self.tasks.join_next().await {
            self.finish(finished);
        }
    }

    /// Decides, and begins the writes that there is room for. Returns when to look again if nothing changes.
    fn dispatch(&mut self) -> Option<Duration> {
        let now = Timestamp::now();
        let caches = self.caches.clone();
        caches.with_decision(now, |view, fleet, decision| {
            let next_record = self.store_records(&view, &decision);
            let expiry = decision
                .expires
                .and_then(|time| now.duration_until(time).try_into().ok());
            self.write_to_nodes(NO_POOL, decision.poolless_writes, fleet, now);
            for (pool, decided) in decision.pools {
                self.write_to_nodes(&pool, decided.writes, fleet, now);
            }
            next_record.into_iter().chain(expiry).min()
        })?
    }

    /// Returns how long until a write that was put off is due.
    fn store_records(&mut self, view: &ClusterSnapshot, decision: &Decision) -> Option<Duration> {
        let verdicts = self.caches.render_results.borrow().clone();
        self.records.keep_only(|pool| view.pools.contains_key(pool));
        let mut delays = Vec::new();
        for (name, pool) in view.pools.iter() {
            let Some(decided) = decision.pools.get(name) else {
                continue;
            };
            match self.records.due(pool, decided, verdicts.for_pool(name)) {
                Due::Nothing => {}
                Due::After(delay) => delays.push(delay),
                Due::Now(write) => {
                    let pool = name.clone();
                    let sent = self.stop.clone().run_until_cancelled_owned(write.send());
                    self.tasks.spawn(async move {
                        let outcome = sent.await.unwrap_or(Err(ApiError::Stopped));
                        Finished {
                            pool,
                            node_write: None,
                            outcome,
                        }
                    });
                }
            }
        }
        delays.into_iter().min()
    }

    fn write_to_nodes(
        &mut self,
        pool: &str,
        writes: Vec<NodeWrite>,
        fleet: &mut Fleet,
        now: Timestamp,
    ) {
        for write in writes {
            let of_pool = self.node_writes.entry(pool.to_owned()).or_default();
            if of_pool.in_flight == WRITES_PER_POOL {
                return;
            }
            let Some(write) = Write::begin(fleet, write, now) else {
                continue;
            };
            of_pool.in_flight += 1;
            let retry_delay = of_pool.retry_delay;
            let sender = self.sender.clone();
            let pool = pool.to_owned();
            self.tasks.spawn(async move {
                let outcome = sender.send(&write, retry_delay).await;
                Finished {
                    pool,
                    node_write: Some(write),
                    outcome,
                }
            });
        }
    }

    fn finish(&mut self, finished: Result<Finished, JoinError>) {
        // Going on would leave the node pending for ever; a new process starts from a clean list.
        let Finished {
            pool,
            node_write,
            outcome,
        } = finished.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)));
        if outcome.as_ref().is_err_and(|error| !error.is_routine()) {
            self.errors.inc();
        }
        let Some(write) = node_write else {
            return self.records.finish(&pool, outcome.is_ok());
        };

        let of_pool = self.node_writes.entry(pool.clone()).or_default();
        of_pool.in_flight = of_pool.in_flight.saturating_sub(1);
        if outcome.is_ok() {
            of_pool.backoff = Backoff::default();
            match write.action {
                NodeAction::Start { target, .. } => drop(self.started.send(Started {
                    pool,
                    target,
                    node: write.node,
                })),
                NodeAction::AdmitDrain => tracing::info!(node = write.node, "cordoned"),
                _ => {}
            }
        }
        of_pool.retry_delay = of_pool.backoff.fail();
    }
}

/// For a write that left its object's resource version as it was.
fn not_stored(action: String) -> ApiError {
    let message =
        "the change was accepted but not stored; look for an admission webhook that undoes it"
            .into();
    ApiError::Refused {
        action,
        code: 200,
        message,
    }
}
