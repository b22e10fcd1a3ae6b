//! What a cluster will do, found by running the real decision forward.
//!
//! It assumes that every update succeeds and takes equally long, that gates are open, and that nothing
//! else changes. Only a node that has been away for `nodeTimeout` is not expected back.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::TurnMark;
use mco_crds::parsed::{Node, Progress};

use crate::cluster::after;
use crate::decide::decide_up_to;
use crate::progress::failure::is_waiting_for_us;
use crate::{
    Action, Cluster, Decision, Fleet, GateReading, Loaded, NodeWrite, Pool, PoolDecision, Role,
    Settle, Status,
};

/// Far more than a decision needs between two waves. It only keeps a fault from becoming a hang.
const MOST_IDLE_ROUNDS: usize = 100;

/// What will happen in one pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolForecast {
    /// The config that its nodes will be sent to.
    pub target: String,
    /// The most nodes that may be down at once.
    pub at_once: usize,
    /// The nodes that will get a turn, by name.
    pub nodes: BTreeMap<String, NodeForecast>,
    /// How it will come to rest. This says why any other node stays behind.
    pub ends: Status,
}

/// One node's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeForecast {
    /// Counted from 1. The nodes of one wave update together.
    pub wave: usize,
    /// Whether the rest wait for it.
    pub is_canary: bool,
}

/// Runs a cluster forward until nothing more happens, and returns what happened in each pool.
pub fn forecast(cluster: &Cluster) -> BTreeMap<String, PoolForecast> {
    let mut future = Future::new(cluster);
    let mut idle_rounds = 0;
    while idle_rounds < MOST_IDLE_ROUNDS {
        let decision = future.decide();
        idle_rounds += 1;
        if future.carry_out(&decision) {
            continue;
        }
        if future.finish_updates() {
            idle_rounds = 0;
            continue;
        }
        match decision.expires.filter(|_| future.has_nodes_left()) {
            Some(time) => future.now = time,
            None => break,
        }
    }
    future
        .pools
        .into_iter()
        .filter_map(PoolFuture::into_forecast)
        .collect()
}

struct Future<'a> {
    cluster: &'a Cluster<'a>,
    fleet: Fleet,
    pools: Vec<PoolFuture<'a>>,
    now: Timestamp,
    /// Counts the changes to nodes, to give each a resource version of its own.
    changes: u64,
}

struct PoolFuture<'a> {
    pool: Pool<'a>,
    gate_reading: Option<GateReading>,
    forecast: Option<PoolForecast>,
    waves: usize,
    /// Whether a node has started since updates last finished.
    is_in_wave: bool,
}

impl<'a> Future<'a> {
    fn new(cluster: &'a Cluster<'a>) -> Self {
        let mut pools = Vec::new();
        for pool in cluster.pools {
            let pool = Pool {
                settle: Settle::Settled,
                gate_reading: None,
                ..pool.clone()
            };
            pools.push(PoolFuture {
                pool,
                gate_reading: None,
                forecast: None,
                waves: 0,
                is_in_wave: false,
            });
        }
        Self {
            cluster,
            fleet: cluster.fleet.clone(),
            pools,
            now: cluster.now,
            changes: 0,
        }
    }

    fn decide(&self) -> Decision {
        let mut pools = Vec::new();
        for future in &self.pools {
            pools.push(Pool {
                gate_reading: future.gate_reading.as_ref(),
                ..future.pool.clone()
            });
        }
        let cluster = Cluster {
            pools: &pools,
            fleet: &self.fleet,
            poolless_settle: Settle::Settled,
            now: self.now,
            ..*self.cluster
        };
        decide_up_to(&cluster, usize::MAX)
    }

    /// Does what the controller would. Returns whether that changed anything.
    fn carry_out(&mut self, decision: &Decision) -> bool {
        let mut has_changed = false;
        for future in &mut self.pools {
            if let Some(decided) = decision.pools.get(future.pool.name) {
                has_changed |= future.take_in(decided, self.now);
            }
        }
        let of_pools = decision.pools.values().flat_map(|decided| &decided.writes);
        for write in of_pools.chain(&decision.poolless_writes) {
            self.write(write);
            has_changed = true;
        }
        has_changed
    }

    fn write(&mut self, write: &NodeWrite) {
        let now = self.now;
        self.change(&write.node, |node| match &write.action {
            Action::Start { target, rollout } => {
                node.desired = target.as_str().into();
                node.progress = Progress::Updating;
                node.mark = TurnMark::new(*rollout, !node.ready);
                node.started = Some(now);
                node.retry_requested = false;
                node.tainted = false;
            }
            // With no request left to answer, the node goes on with its update.
            Action::Admit => {
                node.handshake = None;
                node.started = Some(now);
            }
            Action::MarkWell => node.mark.was_unwell = false,
            Action::Taint => node.tainted = true,
            Action::Untaint => node.tainted = false,
        });
    }

    /// Ends one wave in every pool. Returns whether any node was updating.
    fn finish_updates(&mut self) -> bool {
        let mut finishing = Vec::new();
        for (state, places) in self.fleet.all_groups() {
            if state.role == Role::Member
                && state.progress == Progress::Updating
                && !state.awaits_admission()
            {
                let names = places.iter().map(|place| place.name());
                finishing.extend(names.filter(|name| !self.is_lost(name)).map(str::to_owned));
            }
        }
        for name in &finishing {
            self.change(name, finish_update);
        }
        for future in &mut self.pools {
            future.is_in_wave = false;
        }
        !finishing.is_empty()
    }

    /// Whether a node has been unwell, or in its update, for so long that it is not expected back.
    fn is_lost(&self, name: &str) -> bool {
        let own = self
            .pools
            .iter()
            .find(|future| Some(future.pool.name) == self.fleet.pool_of(name));
        let (Some(own), Some(node)) = (own, self.fleet.node(name)) else {
            return false;
        };
        let is_long_ago = |time: Timestamp| after(time, own.pool.node_timeout()) <= self.now;
        let is_overdue = node.started.is_some_and(is_long_ago) && !is_waiting_for_us(node);
        is_overdue || node.unwell_since.is_some_and(is_long_ago)
    }

    fn has_nodes_left(&self) -> bool {
        self.pools.iter().any(|future| {
            let target = &future.pool.loaded.record.target;
            self.fleet.count(future.pool.name, |node| {
                node.is_managed() && *node.desired != **target
            }) > 0
        })
    }

    fn change(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let Some(mut node) = self.fleet.node(name).cloned() else {
            return;
        };
        edit(&mut node);
        self.changes += 1;
        node.resource_version = format!("forecast-{}", self.changes).into();
        self.fleet.observe(node, self.now);
    }
}

/// The node is back in service with its desired config. Only a cordon of somebody else's stays.
fn finish_update(node: &mut Node) {
    let cordon = node.handshake.take().and_then(|handshake| handshake.cordon);
    if cordon == Some(mco_crds::parsed::Cordon::Ours) {
        node.cordoned = false;
    }
    node.current = node.desired.clone();
    node.progress = Progress::Done;
    node.arrived = true;
    node.drain_requested = false;
    node.ready = true;
    node.unwell_since = None;
}

impl PoolFuture<'_> {
    /// Stores the record, reads the gates and notes the starts. Returns whether the first two changed anything.
    fn take_in(&mut self, decided: &PoolDecision, now: Timestamp) -> bool {
        let loaded = Loaded::new(decided.record.clone());
        let gate_reading = decided.gate_query.clone().map(|query| GateReading {
            query,
            at: now,
            closed: BTreeMap::new(),
        });
        let has_changed = loaded != self.pool.loaded || gate_reading != self.gate_reading;
        self.pool.loaded = loaded;
        self.gate_reading = gate_reading;

        let forecast = self.forecast.get_or_insert_with(|| PoolForecast {
            target: decided.record.target.clone(),
            at_once: decided.at_once,
            nodes: BTreeMap::new(),
            ends: decided.status.clone(),
        });
        forecast.ends = decided.status.clone();
        for write in &decided.writes {
            if !matches!(&write.action, Action::Start { target, .. } if *target == forecast.target)
            {
                continue;
            }
            if !self.is_in_wave {
                self.is_in_wave = true;
                self.waves += 1;
            }
            let rollout = decided.record.rollout.as_ref();
            let is_canary = rollout
                .is_some_and(|rollout| rollout.phase.is_trial() && rollout.is_canary(&write.node));
            forecast.nodes.insert(
                write.node.clone(),
                NodeForecast {
                    wave: self.waves,
                    is_canary,
                },
            );
        }
        has_changed
    }

    fn into_forecast(self) -> Option<(String, PoolForecast)> {
        Some((self.pool.name.to_owned(), self.forecast?))
    }
}
