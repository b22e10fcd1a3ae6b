//! The status of a pool that its own nodes keep from moving. Each message names those nodes.

use mco_crds::names::label::HOLD;
use mco_crds::text::counted;

use super::findings::Findings;
use super::node_lists::{
    describe_named_nodes, describe_nodes, list_managed_nodes, list_unavailable_nodes,
};
use super::patching::{blocked_by_provers, halted_by_earlier_failure};
use super::state::{RolloutState, RolloutStatus};
use crate::fleet::NodeState;
use crate::pool::Priority;
use crate::record::Rollout;
use crate::schedule::{Candidate, Limit, keeps_zone_busy};

pub(super) fn blocked_by_nodes(findings: &Findings, rollout: &Rollout) -> RolloutStatus {
    if let Some(limit) = findings.scheduled.limit_reached {
        return limit_reached(findings, rollout, limit);
    }
    if rollout.is_complete()
        && let Some(status) = halted_by_earlier_failure(findings)
    {
        return status;
    }
    if let Some(status) = only_held_nodes_left(findings, rollout) {
        return status;
    }
    if let Some(status) = blocked_by_canaries(findings, findings.under_way(rollout)) {
        return status;
    }
    if let Some(status) = blocked_by_provers(findings) {
        return status;
    }
    if findings.has_nodes_left() && count_blocking_nodes(findings) >= findings.pool_budget {
        return out_of_budget(findings);
    }

    let nodes = describe_nodes(findings, |node| {
        !node.is_up_to_date(&rollout.target) || !node.is_healthy_and_schedulable()
    });
    RolloutStatus::blocked(format!("Waiting for these nodes: {nodes}"))
}

fn limit_reached(findings: &Findings, rollout: &Rollout, limit: Limit) -> RolloutStatus {
    match limit {
        Limit::PoolBudget => out_of_budget(findings),
        Limit::ControlPlane => {
            let nodes = list_unavailable_nodes(findings.nodes.fleet, |node| node.control_plane);
            RolloutStatus::blocked(format!(
                "Another control-plane node may go down only when these are back: {nodes}"
            ))
        }
        Limit::ClusterBudget => out_of_cluster_budget(findings),
        Limit::Zone => {
            let nodes = describe_nodes(findings, |node| keeps_zone_busy(node, rollout));
            RolloutStatus::blocked(format!(
                "The policy has oneZoneAtATime, so the next zone waits for these nodes: {nodes}. \
                 Mend or delete them"
            ))
        }
    }
}

fn out_of_cluster_budget(findings: &Findings) -> RolloutStatus {
    let mut message = "Waiting for room in the budget over all pools, which the controller's \
                       --max-unavailable sets"
        .to_owned();
    // No node is down yet if this same decision has given the room to another pool.
    let nodes = list_unavailable_nodes(findings.nodes.fleet, NodeState::is_budgeted);
    if !nodes.is_empty() {
        message += &format!(". These nodes use it: {nodes}");
    }
    RolloutStatus::blocked(message)
}

fn out_of_budget(findings: &Findings) -> RolloutStatus {
    // A node that waits for its drain is named as the cause only if no other node is unavailable.
    // That happens when it got the hold label while it waited.
    let nodes = if count_blocking_nodes(findings) > 0 {
        describe_nodes(findings, is_blocking)
    } else {
        describe_nodes(findings, |node| !node.is_new() && node.is_unavailable())
    };
    RolloutStatus::blocked(format!(
        "Nodes that are down use all of maxUnavailable: {nodes}. Mend them, or raise it"
    ))
}

fn only_held_nodes_left(findings: &Findings, rollout: &Rollout) -> Option<RolloutStatus> {
    let mut held_nodes = 0;
    for group in findings.nodes.in_rollouts() {
        if group.state.is_up_to_date(&rollout.target) {
            continue;
        }
        if !group.state.held {
            return None;
        }
        held_nodes += group.size;
    }
    if held_nodes == 0 {
        return None;
    }

    let count = counted(held_nodes, "node");
    let names = list_managed_nodes(findings.nodes, |node| !node.is_up_to_date(&rollout.target));
    let message = format!("{count} with the label {HOLD}; remove it to go on: {names}");
    Some(RolloutStatus::new(RolloutState::Held, message))
}

fn blocked_by_canaries(findings: &Findings, rollout: &Rollout) -> Option<RolloutStatus> {
    if !rollout.phase.waits_for_canaries() || rollout.is_closing {
        return None;
    }
    let canaries = rollout.phase.canaries();
    if !canaries.is_empty() {
        let nodes = describe_named_nodes(findings, canaries);
        let message = format!("Waiting for the canaries to be healthy: {nodes}");
        return Some(RolloutStatus::blocked(message));
    }

    // The rollout has no canary. If some node could take a turn, only the canary selector can have
    // kept it from being chosen. A round does without the selector in that case.
    if !rollout.is_round() && findings.candidates.iter().any(is_ready_for_turn) {
        return Some(RolloutStatus::new(
            RolloutState::NoCanary,
            "No node that can be updated matches spec.canary.selector; label one, or mend it",
        ));
    }
    None
}

fn is_ready_for_turn(candidate: &Candidate) -> bool {
    matches!(
        candidate.priority,
        Some(Priority::Unproven | Priority::Routine)
    )
}

fn count_blocking_nodes(findings: &Findings) -> usize {
    findings.nodes.count(|group| is_blocking(group.state))
}

/// Whether a node uses up budget, and is not merely waiting for room in it.
fn is_blocking(node: &NodeState) -> bool {
    !node.is_new() && node.is_unavailable() && !node.awaits_admission()
}
