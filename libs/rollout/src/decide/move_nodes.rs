//! The second half of a decision: choosing the writes to one pool's nodes, and the pool's status.

use mco_crds::parsed::DrainWaits;

use super::decision::PoolDecision;
use super::update_record::UpdatedPool;
use crate::fleet::NodeState;
use crate::input::{Cluster, UpdateTaint};
use crate::pool::{JoinRules, PatchSchedule, PoolContext, PoolNodes};
use crate::record::Record;
use crate::schedule::{
    Candidate, ControlPlaneBudget, Scheduled, Scheduler, SharedBudgets, StartRules, StopReason,
};
use crate::status::{Findings, select_status};
use crate::time::Deadlines;
use crate::writes::{NodeAction, NodeWrite};

/// The budget of the nodes that are in no pool, or in a pool with an invalid `maxUnavailable`.
const MINIMUM_BUDGET: usize = 1;

pub(super) fn decide_pool(
    cluster: &Cluster,
    updated: &UpdatedPool,
    candidates: &[Candidate],
    shared: &mut SharedBudgets,
    max_writes: usize,
    deadlines: &mut Deadlines,
) -> PoolDecision {
    let pool = updated.context.pool;
    let nodes = &updated.context.nodes;
    let pool_budget = pool_budget(&updated.context);
    let max_unavailable = effective_max_unavailable(nodes, pool_budget, &shared.control_plane);

    // The status needs the rules even while the pool is stopped, but no node may start then.
    let stop_reason = StopReason::find(cluster, pool, &updated.record, &updated.holds);
    let rules = StartRules::new(
        &updated.context,
        &updated.record,
        updated.failure.as_ref(),
        updated.round_failure.as_ref(),
        &updated.holds,
        shared.attainable_limit(max_unavailable),
        deadlines,
    );
    let active_rules = match stop_reason {
        Some(_) => None,
        None => rules.as_ref(),
    };

    let scheduler = Scheduler::new(nodes, candidates, pool_budget, shared, max_writes);
    let scheduled = schedule(scheduler, updated, active_rules, cluster.update_taint);

    let patch_schedule = PatchSchedule::of(&updated.context, &updated.record);
    let findings = Findings {
        pool,
        record: &updated.record,
        nodes,
        candidates,
        holds: &updated.holds,
        failure: updated.failure.as_ref(),
        round_failure: updated.round_failure.as_ref(),
        stop_reason,
        rules: rules.as_ref(),
        scheduled: &scheduled,
        pool_budget,
        patch_schedule,
        now: cluster.now,
    };
    let status = select_status(&findings, deadlines);

    PoolDecision {
        record: updated.record.clone(),
        writes: writes_allowed_now(updated, scheduled.writes),
        status,
        request_error: updated.request_error.clone(),
        gate_query: active_rules.and_then(|rules| rules.gate_query(candidates)),
        max_unavailable,
        unknown_configs: updated.holds.unknown_configs.clone(),
        missing_control_plane_nodes: updated.holds.missing_control_plane_nodes,
        patching: patch_schedule,
    }
}

/// A node that is in no pool is never started, but it may finish its update and lose its taint.
pub(super) fn decide_poolless(
    cluster: &Cluster,
    nodes: &PoolNodes,
    candidates: &[Candidate],
    shared: &mut SharedBudgets,
    max_writes: usize,
    deadlines: &mut Deadlines,
) -> Vec<NodeWrite> {
    if let Some(settled) = cluster.poolless_settle.until() {
        deadlines.add(settled);
        return Vec::new();
    }
    let mut scheduler = Scheduler::new(nodes, candidates, MINIMUM_BUDGET, shared, max_writes);
    scheduler.withdraw_waivers_and_first_configs();
    scheduler.admit_drains(&Record::new(), None, DrainWaits::default());
    scheduler.update_protection(&Record::new());
    scheduler.update_taints(None);
    scheduler.update_patch_scopes();
    scheduler.finish().writes
}

/// The pool's `maxUnavailable`, as a number of nodes.
fn pool_budget(context: &PoolContext) -> usize {
    let Ok(budget) = &context.pool.spec.budget else {
        return MINIMUM_BUDGET;
    };
    let fleet = context.nodes.fleet;
    budget.for_pool_size(fleet.count(context.pool.name, NodeState::is_budgeted))
}

/// The control plane's cap limits a pool as a whole only if all its nodes are in the control plane.
fn effective_max_unavailable(
    nodes: &PoolNodes,
    pool_budget: usize,
    control_plane: &ControlPlaneBudget,
) -> usize {
    let has_other_nodes = nodes.any(|group| !group.state.control_plane);
    if nodes.has_nodes_in_rollouts() && !has_other_nodes {
        pool_budget.min(control_plane.cap())
    } else {
        pool_budget
    }
}

/// Chooses the writes, most urgent first. `rules` is `None` while no node may start. Drains are
/// still admitted then, so that the updates under way can finish.
fn schedule(
    mut scheduler: Scheduler,
    updated: &UpdatedPool,
    rules: Option<&StartRules>,
    update_taint: UpdateTaint,
) -> Scheduled {
    let record = &updated.record;
    let pool = updated.context.pool;
    let is_settled = pool.settle.is_settled();

    scheduler.withdraw_waivers_and_first_configs();
    if is_settled {
        scheduler.admit_drains(record, rules, pool.drain_waits());
    }
    if let Some(join_rules) = JoinRules::new(&updated.context, record, &updated.holds) {
        scheduler.join_nodes(&join_rules);
    }
    if let Some(rules) = rules {
        scheduler.start_nodes(rules);
    }

    if pool.has_reliable_input() {
        scheduler.withdraw_tasks();
    }
    for rollout in record.rollout.iter().chain(&record.round) {
        scheduler.mark_recovered(rollout);
    }
    if !pool.settle.objects_may_be_missing() {
        scheduler.update_protection(record);
    }
    match update_taint {
        UpdateTaint::Off => scheduler.update_taints(None),
        UpdateTaint::On if rules.is_some() => scheduler.update_taints(Some(&record.target)),
        UpdateTaint::On => {}
    }
    // A node's start and its taint both show that it has joined, so most nodes need no note.
    if is_settled {
        scheduler.note_joined_nodes();
    }
    if pool.has_reliable_input() {
        scheduler.update_patch_scopes();
    }
    scheduler.finish()
}

/// Drops all writes except those about drains, unless the updated record is stored already.
/// A later decision asks for them again. If a node started first and the controller then restarted,
/// the reasons for that start, such as who the canaries are, would be lost.
fn writes_allowed_now(updated: &UpdatedPool, mut writes: Vec<NodeWrite>) -> Vec<NodeWrite> {
    let loaded = &updated.context.pool.loaded.record;
    if !loaded.has_been_stored() || !loaded.has_same_effect_on_nodes(&updated.record) {
        writes.retain(|write| {
            matches!(
                write.action,
                NodeAction::AdmitDrain { .. } | NodeAction::WithdrawWaiver
            )
        });
    }
    writes
}
