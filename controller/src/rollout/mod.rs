//! The loop that carries out the rollout core's decisions. It stores each pool's record and target,
//! starts nodes, and admits their drains.
//!
//! This loop is not a `Reconciler`, because it does not wait for its writes. Each write is a task,
//! only a few are in flight for each pool, and the loop decides again whenever one ends. A pause or
//! a failure therefore takes effect after those few writes, and a slow write holds up no other.
//!
//! Writes to records and writes to nodes need no order between them. The rollout core starts a node
//! only on the strength of a record that is already stored.

mod nodes;
mod not_stored;
mod records;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use mco_common::{ApiError, Context, Triggers, reconcile_span};
use mco_rollout::{Decision, Fleet};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::nodes::{NodeWriter, PreparedNodeWrite};
#[cfg(feature = "model")]
pub(crate) use self::records::record_patch;
use self::records::{NextWrite, RecordWrite, RecordWriter};
pub(crate) use self::records::{RecordErrors, are_essentials_stored};
use crate::observe::{Caches, ClusterSnapshot};

/// The loop's name in logs and metrics.
const NAME: &str = "rollout";

/// The nodes that are in no pool share one limit on writes, under this pool name.
const NO_POOL: &str = "";

/// Starts the loop, and returns the channel on which it says why records cannot be stored.
pub(crate) fn start(context: &mut Context, caches: &Caches) -> watch::Receiver<RecordErrors> {
    let (error_sender, record_errors) = watch::channel(RecordErrors::new());
    let rollout = RolloutLoop {
        caches: caches.clone(),
        records: RecordWriter::new(caches.clone(), context.cluster().clone(), error_sender),
        nodes: NodeWriter::start(context, caches),
        writes_in_flight: JoinSet::new(),
        error_count: context.errors_of(NAME),
        stop: context.stop(),
    };

    let triggers = caches
        .decision_triggers()
        .on(caches.last_render_inputs.subscribe());
    let run = rollout.run(triggers);
    context.spawn(run.instrument(reconcile_span(NAME)));
    record_errors
}

struct RolloutLoop {
    caches: Caches,
    records: RecordWriter,
    nodes: NodeWriter,
    writes_in_flight: JoinSet<FinishedWrite>,
    error_count: Counter,
    stop: CancellationToken,
}

struct FinishedWrite {
    pool: String,
    kind: WriteKind,
    outcome: Result<(), ApiError>,
}

enum WriteKind {
    Record,
    Node(Box<PreparedNodeWrite>),
}

impl RolloutLoop {
    async fn run(mut self, mut triggers: Triggers) {
        while !self.stop.is_cancelled() {
            while let Some(finished) = self.writes_in_flight.try_join_next() {
                self.finish_write(finished);
            }

            let requeue_after = self.reconcile().unwrap_or(Duration::MAX);

            tokio::select! {
                Some(finished) = self.writes_in_flight.join_next() => self.finish_write(finished),
                () = triggers.changed() => {}
                () = tokio::time::sleep(requeue_after) => {}
                () = self.stop.cancelled() => {}
            }
        }

        while let Some(finished) = self.writes_in_flight.join_next().await {
            self.finish_write(finished);
        }
    }

    /// Decides, and begins the writes that there is room for. Returns how soon to reconcile again
    /// even if nothing changes.
    ///
    /// The fleet stays locked from the decision until its writes are marked as pending. Each write
    /// therefore names the resource version that it was decided from, and every later decision
    /// counts it against the budget.
    fn reconcile(&mut self) -> Option<Duration> {
        let now = Timestamp::now();
        let caches = self.caches.clone();
        let send_by = caches.deadline_for_node_writes();
        let deadlines = caches.with_decision(now, |snapshot, fleet, decision| {
            let mut deadlines = self.begin_record_writes(&snapshot, &decision);
            if let Some(expires) = decision.expires
                && let Ok(time_left) = Duration::try_from(now.duration_until(expires))
            {
                deadlines.push(time_left);
            }

            if let Some(send_by) = send_by {
                self.begin_node_writes(decision, fleet, send_by, now);
            }
            deadlines
        })?;
        deadlines.into_iter().min()
    }

    /// Returns the time left until each write that has been put off is due.
    fn begin_record_writes(
        &mut self,
        snapshot: &ClusterSnapshot,
        decision: &Decision,
    ) -> Vec<Duration> {
        let render_results = self.caches.render_results.borrow().clone();
        self.records.forget_deleted_pools(&snapshot.pools);

        let mut delays = Vec::new();
        for (name, pool) in snapshot.pools.iter() {
            let Some(pool_decision) = decision.pools.get(name) else {
                continue;
            };
            let render_result = render_results.for_pool(name);
            match self.records.begin(pool, pool_decision, render_result) {
                NextWrite::Nothing => {}
                NextWrite::After(delay) => delays.push(delay),
                NextWrite::Now(write) => self.spawn_record_write(name.clone(), write),
            }
        }
        delays
    }

    fn spawn_record_write(&mut self, pool: String, write: Box<RecordWrite>) {
        let stop = self.stop.clone();
        let task = async move {
            let outcome = stop.run_until_cancelled(write.send()).await;
            FinishedWrite {
                pool,
                kind: WriteKind::Record,
                outcome: outcome.unwrap_or(Err(ApiError::Stopped)),
            }
        };
        self.writes_in_flight.spawn(task.in_current_span());
    }

    fn begin_node_writes(
        &mut self,
        decision: Decision,
        fleet: &mut Fleet,
        send_by: Instant,
        now: Timestamp,
    ) {
        let mut writes_by_pool = vec![(NO_POOL.to_owned(), decision.poolless_writes)];
        for (pool, pool_decision) in decision.pools {
            writes_by_pool.push((pool, pool_decision.writes));
        }

        for (pool, writes) in writes_by_pool {
            for write in self.nodes.begin(&pool, writes, fleet, send_by, now) {
                self.spawn_node_write(pool.clone(), write);
            }
        }
    }

    fn spawn_node_write(&mut self, pool: String, write: PreparedNodeWrite) {
        let sender = self.nodes.sender();
        let task = async move {
            let outcome = sender.send(&write).await;
            FinishedWrite {
                pool,
                kind: WriteKind::Node(Box::new(write)),
                outcome,
            }
        };
        self.writes_in_flight.spawn(task.in_current_span());
    }

    fn finish_write(&mut self, joined: Result<FinishedWrite, JoinError>) {
        let finished = match joined {
            Ok(finished) => finished,
            // If the loop went on after a task's panic, the task's node would stay pending forever.
            // A new process lists the nodes afresh.
            Err(error) => std::panic::resume_unwind(Box::new(error)),
        };

        if let Err(error) = &finished.outcome
            && !error.is_routine()
        {
            self.error_count.inc();
        }

        match finished.kind {
            WriteKind::Record => self.records.finish(&finished.pool, &finished.outcome),
            WriteKind::Node(write) => self.nodes.finish(finished.pool, *write, &finished.outcome),
        }
    }
}
