//! Chooses the one status that describes a pool best, when several apply.

use mco_crds::parsed::UpdateProgress;

use super::blocked::blocked_by_nodes;
use super::findings::Findings;
use super::hosts::blocked_by_host;
use super::joining::status_of_new_nodes;
use super::state::{RolloutState, RolloutStatus};
use super::{messages, patching, round};
use crate::fleet::is_waiting_for_host;
use crate::input::RenderOutcome;
use crate::pool::Priority;
use crate::progress::timeout_start;
use crate::record::{Phase, Rollout};
use crate::schedule::{Obstacle, StartRules, StopReason};
use crate::time::{Deadlines, add_duration};
use crate::writes::is_waiting_for_controller;

/// The status of a pool.
pub(crate) fn select_status(findings: &Findings, deadlines: &mut Deadlines) -> RolloutStatus {
    let mut status = most_urgent_status(findings, deadlines);
    round::name_asking_nodes(findings, &mut status);
    round::name_tasks_in_rollout(findings, &mut status);
    patching::name_unpatchable_nodes(findings, &mut status);
    status
}

/// What an administrator has to put right comes first.
fn most_urgent_status(findings: &Findings, deadlines: &mut Deadlines) -> RolloutStatus {
    if let Some(status) = misconfiguration(findings) {
        return status;
    }
    if let Some(status) = hold(findings) {
        return status;
    }
    let Some(rules) = findings.rules else {
        return before_rollout(findings, deadlines);
    };
    let rollout = rules.rollout;
    if let Some(failure) = findings.failure {
        return messages::halted(findings, rollout, failure);
    }
    if let Some(failure) = findings.round_failure
        && rollout.is_complete()
    {
        return round::halted(findings, failure);
    }

    let has_nodes_left = findings.has_nodes_left();
    let is_over = rollout.is_complete() || !findings.nodes.has_nodes_in_rollouts();
    if !has_nodes_left && is_over {
        return nothing_to_roll_out(findings, deadlines);
    }
    if has_nodes_left && matches!(findings.stop_reason, Some(StopReason::Paused)) {
        return messages::stopped(findings, StopReason::Paused);
    }
    if let Some(status) = wait_required_by_policy(findings, rules) {
        return status;
    }
    if findings.scheduled.moving_nodes > 0 || is_any_node_updating(findings, rollout, deadlines) {
        return moving(findings, rollout);
    }
    blocked_by_host(findings).unwrap_or_else(|| no_node_moving(findings, rules))
}

fn moving(findings: &Findings, rollout: &Rollout) -> RolloutStatus {
    let under_way = findings.under_way(rollout);
    if under_way.is_round() {
        return round::moving(findings, under_way);
    }
    messages::moving(rollout)
}

fn misconfiguration(findings: &Findings) -> Option<RolloutStatus> {
    let reason = findings.stop_reason?;
    let is_reported = match reason {
        StopReason::InvalidPolicy(_) | StopReason::InvalidSpec(_) => true,
        // After a failure, the message of the halt explains why there is no rollback.
        StopReason::RollbackTargetMissing => findings.failure.is_none(),
        _ => false,
    };
    if !is_reported {
        return None;
    }
    Some(messages::stopped(findings, reason))
}

fn hold(findings: &Findings) -> Option<RolloutStatus> {
    if !findings.holds.unknown_configs.is_empty() {
        return Some(messages::stopped(findings, StopReason::UnknownConfigs));
    }
    if findings.holds.missing_control_plane_nodes > 0 {
        return Some(messages::control_plane_shrunk(findings));
    }
    None
}

/// The status of a pool in which no rollout to the target has begun.
fn before_rollout(findings: &Findings, deadlines: &mut Deadlines) -> RolloutStatus {
    if findings.record.target.is_empty() {
        return RolloutStatus::blocked("The pool has no target yet");
    }
    if !findings.has_nodes_left() {
        return nothing_to_roll_out(findings, deadlines);
    }
    let reason = findings.stop_reason.unwrap_or(StopReason::Settling);
    messages::stopped(findings, reason)
}

/// The status of a pool in which every node runs the target, apart from any new ones.
fn nothing_to_roll_out(findings: &Findings, deadlines: &mut Deadlines) -> RolloutStatus {
    if let Some(status) = status_of_new_nodes(findings, deadlines) {
        return status;
    }
    // A rollback is the more important thing to know.
    if findings.record.active_rollback().is_none()
        && let Some(status) = patching::waiting_to_begin(findings)
    {
        return status;
    }
    messages::finished(findings)
}

/// The status of a pool that waits for a soak, a window, a pause or a health gate.
fn wait_required_by_policy(findings: &Findings, rules: &StartRules) -> Option<RolloutStatus> {
    let policy = findings.pool.valid_policy()?;
    if let Phase::Soaking { canaries, since } = &findings.under_way(rules.rollout).phase
        && let Some(settings) = &policy.canaries
    {
        return Some(messages::soaking(policy, settings, canaries, *since));
    }

    let waiting = furthest_waiting_group(findings, rules)?;
    match waiting.obstacle {
        Obstacle::Prover if findings.scheduled.moving_nodes == 0 => {
            patching::prover_soaking(findings, policy)
        }
        Obstacle::Pause => Some(messages::between_nodes(policy, rules.pause_ends?)),
        Obstacle::Window => {
            let closed_window = rules.closed_window.as_ref()?;
            Some(messages::outside_window(policy, closed_window))
        }
        Obstacle::HealthGates => {
            let closed_gates = rules.closed_gate_messages(waiting.priority);
            if closed_gates.is_empty() {
                return None;
            }
            let message = closed_gates.join(". ");
            Some(RolloutStatus::new(RolloutState::GateClosed, message))
        }
        _ => None,
    }
}

/// The status of an unfinished rollout in which no node is updating or about to.
fn no_node_moving(findings: &Findings, rules: &StartRules) -> RolloutStatus {
    let Some(reason) = findings.stop_reason else {
        // No gate is known to be closed, so the gates are about to be read. That takes only a
        // moment, and is not reported as a wait.
        if let Some(waiting) = furthest_waiting_group(findings, rules)
            && waiting.obstacle == Obstacle::HealthGates
        {
            return moving(findings, rules.rollout);
        }
        if let Some(waiting) = furthest_waiting_group(findings, rules)
            && waiting.obstacle == Obstacle::VersionGate
            && let RenderOutcome::VersionGateClosed { message, .. } = &findings.pool.render_outcome
        {
            return messages::stopped(findings, StopReason::VersionGateClosed(message));
        }
        return blocked_by_nodes(findings, rules.rollout);
    };

    if !findings.has_nodes_left() {
        if findings.pool.settle.objects_may_be_missing() {
            return messages::stopped(findings, StopReason::Settling);
        }
        return blocked_by_nodes(findings, rules.rollout);
    }

    // A stop that soon ends by itself is not worth reporting if nothing would happen afterwards.
    let ends_soon = matches!(reason, StopReason::Settling | StopReason::NotRendered);
    if ends_soon && !has_work_left(findings, rules.rollout) {
        return blocked_by_nodes(findings, rules.rollout);
    }
    messages::stopped(findings, reason)
}

/// A group that needs a turn and that a rule holds back. Groups sort by how many rules they pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct WaitingGroup {
    obstacle: Obstacle,
    priority: Priority,
}

/// Of the groups that a rule holds back, the one that has passed the most rules.
fn furthest_waiting_group(findings: &Findings, rules: &StartRules) -> Option<WaitingGroup> {
    let mut furthest = None;
    for candidate in findings.candidates {
        if let Some(priority) = candidate.priority
            && let Some(obstacle) = rules.obstacle_of_group(candidate.group, priority)
        {
            furthest = furthest.max(Some(WaitingGroup { obstacle, priority }));
        }
    }
    furthest
}

/// Whether a node could start, a drain could be admitted, or the rollout or a round could end.
fn has_work_left(findings: &Findings, rollout: &Rollout) -> bool {
    let mut candidates = findings.candidates.iter();
    let needs_turn = candidates.any(|candidate| candidate.priority.is_some());
    let awaits_admission = findings.nodes.any(|group| group.state.awaits_admission());
    let has_round = findings.record.round.is_some();
    needs_turn || awaits_admission || has_round || !rollout.is_complete()
}

/// Whether some node is in an update that its host does not hold up, and that has not outlasted
/// `nodeTimeout`.
fn is_any_node_updating(findings: &Findings, rollout: &Rollout, deadlines: &mut Deadlines) -> bool {
    let node_timeout = findings.pool.node_timeout();
    for group in findings.nodes.in_rollouts() {
        let state = group.state;
        if state.progress != UpdateProgress::Updating || state.awaits_admission() {
            continue;
        }
        for name in group.names() {
            let Some(node) = findings.nodes.fleet.node(name) else {
                continue;
            };
            if state.has_pending_start() || is_waiting_for_controller(node) {
                return true;
            }
            if is_waiting_for_host(node) {
                continue;
            }
            let deadline = add_duration(timeout_start(rollout, node), node_timeout);
            if !deadlines.has_passed(deadline) {
                return true;
            }
        }
    }
    false
}
