//! The copy of a cluster in which a forecast plays the parts of the controller and the daemons.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::TurnMark;
use mco_crds::parsed::{CordonOwner, NodeSummary, UpdateProgress};

use super::projected_pool::{PoolForecast, ProjectedPool};
use super::projected_tasks::{change_tasks, finish_tasks};
use crate::decide::{Decision, decide_for_forecast};
use crate::fleet::{Fleet, PatchStage, PoolDuties, PoolRelation};
use crate::input::{Cluster, Pool, SettleState};
use crate::time::add_duration;
use crate::writes::{
    NodeAction, NodeWrite, is_waiting_for_controller, mark_of_turn, mark_of_turn_in_round,
};

/// A cluster as it will be after the decisions so far.
pub(super) struct ProjectedCluster<'a> {
    original: &'a Cluster<'a>,
    fleet: Fleet,
    pools: Vec<ProjectedPool<'a>>,
    now: Timestamp,
    /// Counts the changes to nodes, to give each change a resource version of its own.
    node_changes: u64,
}

impl<'a> ProjectedCluster<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>) -> Self {
        Self {
            original: cluster,
            fleet: cluster.fleet.clone(),
            pools: cluster.pools.iter().map(ProjectedPool::new).collect(),
            now: cluster.now,
            node_changes: 0,
        }
    }

    pub(super) fn decide(&mut self) -> Decision {
        let pools: Vec<_> = self.pools.iter().map(ProjectedPool::input).collect();
        self.fleet.set_duties(PoolDuties::of_pools(&pools));
        let cluster = Cluster {
            pools: &pools,
            fleet: &self.fleet,
            poolless_settle: SettleState::Settled,
            now: self.now,
            ..*self.original
        };
        decide_for_forecast(&cluster, self.original.now)
    }

    /// Does what the controller would do with a decision. Returns whether that changed anything.
    pub(super) fn apply(&mut self, decision: &Decision) -> bool {
        let mut has_changed = false;
        for projected in &mut self.pools {
            if let Some(pool_decision) = decision.pools.get(projected.pool.name) {
                has_changed |= projected.store(pool_decision, self.now);
                projected.extend_forecast(pool_decision, self.now);
            }
        }
        for pool_decision in decision.pools.values() {
            has_changed |= self.apply_writes(&pool_decision.writes);
        }
        has_changed |= self.apply_writes(&decision.poolless_writes);
        has_changed
    }

    /// Lets every update under way succeed. Returns whether there was one.
    pub(super) fn finish_wave(&mut self) -> bool {
        let finishing = self.nodes_that_will_finish();
        for name in &finishing {
            if let Some(mut node) = self.fleet.node(name).cloned() {
                finish_tasks(&mut node, self.now);
                finish_update(&mut node);
                self.store_node(node);
            }
        }
        for projected in &mut self.pools {
            projected.finish_wave();
        }
        !finishing.is_empty()
    }

    /// Whether some node has yet to take a turn, or a round of patching waits to begin.
    pub(super) fn has_work_left(&self, decision: &Decision) -> bool {
        let mut schedules = decision.pools.values().filter_map(|pool| pool.patching);
        self.has_nodes_left() || schedules.any(|schedule| schedule.next_due <= self.now)
    }

    fn has_nodes_left(&self) -> bool {
        for projected in &self.pools {
            let target = &projected.pool.loaded.record.target;
            for (state, _) in self.fleet.groups(projected.pool.name) {
                let needs_turn = !state.desires(target)
                    || state.asks_for_turn
                    || state.duties.patch == PatchStage::DueAfterFailure;
                if state.is_managed() && needs_turn {
                    return true;
                }
            }
        }
        false
    }

    pub(super) fn skip_to(&mut self, time: Timestamp) {
        self.now = time;
    }

    pub(super) fn into_forecasts(self) -> BTreeMap<String, PoolForecast> {
        let mut forecasts = BTreeMap::new();
        for projected in self.pools {
            if let Some(forecast) = projected.forecast {
                forecasts.insert(projected.pool.name.to_owned(), forecast);
            }
        }
        forecasts
    }

    /// Returns whether any node has changed.
    fn apply_writes(&mut self, writes: &[NodeWrite]) -> bool {
        let mut has_changed = false;
        for write in writes {
            if let Some(mut node) = self.fleet.node(&write.node).cloned()
                && apply_action(&mut node, &write.action, self.now)
            {
                change_tasks(&mut node, &write.tasks, self.now);
                self.store_node(node);
                has_changed = true;
            }
        }
        has_changed
    }

    fn store_node(&mut self, mut node: NodeSummary) {
        self.node_changes += 1;
        node.resource_version = format!("forecast-{}", self.node_changes).into();
        self.fleet.observe(node, self.now);
    }

    fn nodes_that_will_finish(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (state, sort_keys) in self.fleet.all_groups() {
            let is_updating = state.relation == PoolRelation::Member
                && state.progress == UpdateProgress::Updating
                && !state.awaits_admission();
            if !is_updating {
                continue;
            }
            for sort_key in sort_keys {
                if !self.is_lost(sort_key.name()) {
                    names.push(sort_key.name().to_owned());
                }
            }
        }
        names
    }

    /// Whether a node has been updating or unhealthy for so long that it is not expected back.
    fn is_lost(&self, name: &str) -> bool {
        let Some(pool) = self.pool_of(name) else {
            return false;
        };
        let Some(node) = self.fleet.node(name) else {
            return false;
        };
        let is_overdue = self.has_timed_out(pool, node.started) && !is_waiting_for_controller(node);
        is_overdue || self.has_timed_out(pool, node.unhealthy_since)
    }

    fn has_timed_out(&self, pool: &Pool, since: Option<Timestamp>) -> bool {
        match since {
            Some(since) => add_duration(since, pool.node_timeout()) <= self.now,
            None => false,
        }
    }

    fn pool_of(&self, node: &str) -> Option<&Pool<'a>> {
        let name = self.fleet.pool_of(node)?;
        let mut pools = self.pools.iter();
        let projected = pools.find(|projected| projected.pool.name == name)?;
        Some(&projected.pool)
    }
}

/// Changes a node as the action's patch and the daemon's first reaction to it would. Returns false
/// for an action that makes no difference to a forecast, which has no autoscaler.
fn apply_action(node: &mut NodeSummary, action: &NodeAction, now: Timestamp) -> bool {
    match action {
        NodeAction::Start {
            target,
            rollout,
            as_canary,
        } => {
            start_update(node, target, mark_of_turn(*rollout, *as_canary, node), now);
        }
        NodeAction::StartInRound { round, as_canary } => {
            let config = node.desired.clone();
            let mark = mark_of_turn_in_round(*round, *as_canary, node);
            start_update(node, &config, mark, now);
        }
        NodeAction::ExtendTurn => node.progress = UpdateProgress::Updating,
        NodeAction::Configure { config } => {
            start_update(node, config, TurnMark::of_new_node(), now);
        }
        // The drain ends at once. With no request left to answer, the node goes on with its update.
        NodeAction::AdmitDrain { .. } | NodeAction::WaiveDrain => {
            node.handshake = None;
            node.started = Some(now);
        }
        NodeAction::MarkRecovered => node.mark.was_unhealthy = false,
        NodeAction::Taint => node.tainted = true,
        NodeAction::Untaint => node.tainted = false,
        NodeAction::WithdrawWaiver => node.drain_requested = false,
        NodeAction::WithdrawConfig => {
            node.desired = node.current.clone();
            node.arrived = true;
            node.progress = UpdateProgress::Done;
            node.mark = TurnMark::default();
            node.drain_requested = false;
            node.handshake = None;
        }
        NodeAction::NoteJoined => node.joined = true,
        NodeAction::FinishJoining(startup_taints) => {
            node.joined = true;
            node.other_taints = startup_taints.others_on(node).into();
        }
        NodeAction::WithdrawTasks => {
            node.tasks = None;
            if node.arrived {
                node.progress = UpdateProgress::Updating;
            }
        }
        NodeAction::Protect(_) | NodeAction::SetPatchScope(_) => return false,
    }
    true
}

fn start_update(node: &mut NodeSummary, config: &str, mark: TurnMark, now: Timestamp) {
    node.desired = config.into();
    node.progress = UpdateProgress::Updating;
    node.mark = mark;
    node.started = Some(now);
    node.retry_requested = false;
    node.tainted = false;
}

/// Puts a node back in service with its desired config. Only somebody else's cordon stays.
fn finish_update(node: &mut NodeSummary) {
    if let Some(handshake) = node.handshake.take()
        && handshake.cordon == Some(CordonOwner::Ours)
    {
        node.cordoned = false;
    }
    node.current = node.desired.clone();
    node.progress = UpdateProgress::Done;
    node.arrived = true;
    node.refresh = None;
    node.drain_requested = false;
    node.ready = true;
    node.unhealthy_since = None;
}
