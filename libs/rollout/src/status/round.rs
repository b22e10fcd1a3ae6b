//! The words for a pool whose nodes take turns in which they keep their config.

use super::findings::Findings;
use super::node_lists::{list_managed_nodes, list_names};
use super::state::{RolloutState, RolloutStatus};
use crate::fleet::{NodeState, TurnCause, TurnCauses};
use crate::progress::Failure;
use crate::record::{Cause, Rollout};

/// Nodes are taking their turns in the round.
pub(super) fn moving(findings: &Findings, round: &Rollout) -> RolloutStatus {
    let causes = causes_in_round(findings, |_| true);
    let is_refresh = causes.is_only(TurnCause::Refresh);
    if round.has_canaries_on_trial() && !round.is_closing {
        let names = list_names(round.phase.canaries());
        let message = if is_refresh {
            format!("Waiting for the canaries to refresh and be healthy: {names}")
        } else {
            let causes = in_brackets(causes);
            format!("Waiting for the canaries to take their turns{causes} and be healthy: {names}")
        };
        return RolloutStatus::new(RolloutState::Canary, message);
    }

    let message = if is_refresh {
        format!("Nodes are refreshing the files of {}", round.target)
    } else {
        format!("Nodes are taking their turns{}", in_brackets(causes))
    };
    RolloutStatus::new(RolloutState::Updating, message)
}

/// The round has failed.
pub(super) fn halted(findings: &Findings, failure: &Failure) -> RolloutStatus {
    let failed_node = failure.node().and_then(|name| findings.nodes.details(name));
    let target = &findings.record.target;
    let failed_causes = failed_node.map(|node| node.state.causes(target));
    let causes = causes_in_round(findings, |_| true).union(failed_causes.unwrap_or_default());

    let is_refresh = causes.is_only(TurnCause::Refresh);
    let what = if is_refresh {
        "refresh starts".to_owned()
    } else {
        format!("node takes its turn{}", in_brackets(causes))
    };
    let remedy = remedy(findings, failure, causes);
    let message = format!("No further {what}, because {failure}. {remedy}");
    RolloutStatus::new(RolloutState::Halted, message)
}

fn remedy(findings: &Findings, failure: &Failure, causes: TurnCauses) -> String {
    let pool = findings.pool.name;
    match failure {
        // In a pool that has been rolled back, `retry` would bring the rejected config back.
        Failure::Vanished { .. } if findings.record.active_rollback().is_some() => {
            let target = &findings.record.target;
            format!("To go on, run `kubectl mco rollback {pool} --to {target}`")
        }
        Failure::Vanished { .. } => format!("To go on, run `kubectl mco retry {pool}`"),
        _ if causes.is_only(TurnCause::Refresh) => {
            "Mend the node, or correct the values that its templates read".into()
        }
        Failure::Reported { node, .. } => format!(
            "Mend the node and run `kubectl mco retry node/{node}`, or withdraw the cause of its turn"
        ),
        Failure::HeldByHost { .. } => "The node goes on by itself when that ends".into(),
        // The node's turn has ended, and the Node no longer shows what it was for.
        _ => "Mend or delete the node. If its turn was a refresh, correct the values that its \
              templates read"
            .to_owned(),
    }
}

/// Adds the nodes that wait for a turn to the message, cause by cause. They run the target, so
/// nothing else would explain why their pool is not updated.
pub(super) fn name_asking_nodes(findings: &Findings, status: &mut RolloutStatus) {
    let target = &findings.record.target;
    let is_asking = |node: &NodeState| node.runs(target) && node.asks_for_turn;
    for cause in causes_in_round(findings, is_asking).iter() {
        let names = list_managed_nodes(findings.nodes, |node| {
            is_asking(node) && node.causes(target).contains(cause)
        });
        let article = if cause == TurnCause::Patching {
            ""
        } else {
            "a "
        };
        status.message += &format!(". Waiting for {article}{}: {names}", cause.as_str());
    }

    let is_too_old = |node: &NodeState| node.duties.has_unservable_request;
    if findings.nodes.any(|group| is_too_old(group.state)) {
        let names = list_managed_nodes(findings.nodes, is_too_old);
        status.message += &format!(
            ". A reboot is requested of nodes whose daemon is too old for that; upgrade it, or \
             withdraw the request: {names}"
        );
    }
}

/// Adds the reboots and patches that are to share their turns with the new config to the message.
pub(super) fn name_tasks_in_rollout(findings: &Findings, status: &mut RolloutStatus) {
    let rollout = findings.record.rollout_to_target();
    let Some(rollout) = rollout.filter(|rollout| rollout.cause == Cause::Change) else {
        return;
    };
    let mut tasks = TurnCauses::default();
    for group in findings.nodes.in_rollouts() {
        let node = group.state;
        if !node.needs_round(&rollout.target) {
            tasks = tasks.union(node.duties.given).union(node.duties.due);
        }
    }
    if !tasks.is_empty() {
        status.message += &format!(". Due along with the new config: {tasks}");
    }
}

/// The causes of those nodes that wait for a round or are in one, and that satisfy `predicate`.
fn causes_in_round(findings: &Findings, predicate: impl Fn(&NodeState) -> bool) -> TurnCauses {
    let target = &findings.record.target;
    let mut causes = TurnCauses::default();
    for group in findings.nodes.in_rollouts() {
        if group.state.needs_round(target) && predicate(group.state) {
            causes = causes.union(group.state.causes(target));
        }
    }
    causes
}

fn in_brackets(causes: TurnCauses) -> String {
    if causes.is_empty() {
        return String::new();
    }
    format!(" ({causes})")
}
