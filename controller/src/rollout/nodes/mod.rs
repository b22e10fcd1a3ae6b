//! Limits the writes to each pool's nodes, and reports those that have succeeded.

mod waves;
mod workloads;
mod write;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mco_common::{ApiError, Backoff, Context};
use mco_rollout::{Fleet, NodeAction, NodeWrite, TurnCauses, WRITES_PER_POOL};
use tokio::sync::mpsc;

use self::waves::{StartedNode, Wave};
use self::write::NodeSender;
pub(super) use self::write::PreparedNodeWrite;
use crate::observe::Caches;

/// Keeps count of the node writes in flight. Call [`Self::finish`] for each write that
/// [`Self::begin`] returns.
pub(super) struct NodeWriter {
    sender: NodeSender,
    pools: BTreeMap<String, PoolWrites>,
    started_nodes: mpsc::UnboundedSender<StartedNode>,
}

/// The state of the writes to one pool's nodes.
struct PoolWrites {
    in_flight: usize,
    backoff: Backoff,
    /// The retry delay for the next writes. It grows with each of the pool's writes that fails, and
    /// starts over with each that succeeds.
    retry_delay: Duration,
}

impl Default for PoolWrites {
    fn default() -> Self {
        let mut backoff = Backoff::default();
        Self {
            in_flight: 0,
            retry_delay: backoff.fail(),
            backoff,
        }
    }
}

impl NodeWriter {
    /// Creates the writer, and starts the task that publishes its events.
    pub(super) fn start(context: &mut Context, caches: &Caches) -> Self {
        let cluster = context.cluster().clone();
        Self {
            sender: NodeSender::new(cluster, caches.fleet.clone(), context.stop()),
            pools: BTreeMap::new(),
            started_nodes: waves::start(context, caches.pools.clone()),
        }
    }

    /// A handle with which a task can send a prepared write.
    pub(super) fn sender(&self) -> NodeSender {
        self.sender.clone()
    }

    /// Prepares as many of a pool's writes as there is room for, and marks them as pending in the
    /// fleet. The others are dropped, and a later decision asks for them again if they still apply.
    pub(super) fn begin(
        &mut self,
        pool: &str,
        writes: Vec<NodeWrite>,
        fleet: &mut Fleet,
        send_by: Instant,
        now: Timestamp,
    ) -> Vec<PreparedNodeWrite> {
        let mut begun = Vec::new();
        if writes.is_empty() {
            return begun;
        }

        let pool_writes = self.pools.entry(pool.to_owned()).or_default();
        for write in writes {
            if pool_writes.in_flight == WRITES_PER_POOL {
                break;
            }
            let retry_delay = pool_writes.retry_delay;
            if let Some(prepared) =
                PreparedNodeWrite::begin(fleet, write, send_by, retry_delay, now)
            {
                pool_writes.in_flight += 1;
                begun.push(prepared);
            }
        }
        begun
    }

    /// Makes room for the pool's next write.
    pub(super) fn finish(
        &mut self,
        pool: String,
        write: PreparedNodeWrite,
        outcome: &Result<(), ApiError>,
    ) {
        let pool_writes = self.pools.entry(pool.clone()).or_default();
        pool_writes.in_flight = pool_writes.in_flight.saturating_sub(1);
        if outcome.is_ok() {
            pool_writes.backoff = Backoff::default();
        }
        // A write carries the delay for its own failure, so the delay is drawn in advance.
        pool_writes.retry_delay = pool_writes.backoff.fail();

        if outcome.is_ok() {
            self.report_success(pool, write);
        }
    }

    fn report_success(&self, pool: String, write: PreparedNodeWrite) {
        match write.action {
            NodeAction::Start { target, .. } | NodeAction::Configure { config: target } => {
                self.announce(pool, Some(target), write.causes, write.node);
            }
            NodeAction::StartInRound { .. } | NodeAction::ExtendTurn => {
                tracing::info!(node = write.node, causes = %write.causes, "started");
                self.announce(pool, None, write.causes, write.node);
            }
            NodeAction::WithdrawTasks => tracing::info!(node = write.node, "tasks withdrawn"),
            NodeAction::AdmitDrain { .. } => tracing::info!(node = write.node, "cordoned"),
            NodeAction::FinishJoining(_) => tracing::info!(node = write.node, "joined"),
            _ => {}
        }
    }

    fn announce(&self, pool: String, target: Option<String>, causes: TurnCauses, node: String) {
        let wave = Wave {
            pool,
            target,
            causes,
        };
        // The receiver is gone only when the controller is stopping.
        let _ = self.started_nodes.send(StartedNode { wave, node });
    }
}
