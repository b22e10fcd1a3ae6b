//! The words for a pool whose nodes take turns in which they keep their config.

use super::findings::Findings;
use super::node_lists::{list_managed_nodes, list_names};
use super::state::{RolloutState, RolloutStatus};
use crate::fleet::NodeState;
use crate::progress::Failure;
use crate::record::Rollout;

/// Nodes are taking their turns in the round.
pub(super) fn moving(round: &Rollout) -> RolloutStatus {
    if round.has_canaries_on_trial() && !round.is_closing {
        let names = list_names(round.phase.canaries());
        let message = format!("Waiting for the canaries to refresh and be healthy: {names}");
        return RolloutStatus::new(RolloutState::Canary, message);
    }
    let message = format!("Nodes are refreshing the files of {}", round.target);
    RolloutStatus::new(RolloutState::Updating, message)
}

/// The round has failed.
pub(super) fn halted(findings: &Findings, failure: &Failure) -> RolloutStatus {
    let pool = findings.pool.name;
    let remedy = match failure {
        // In a pool that has been rolled back, `retry` would bring the rejected config back.
        Failure::Vanished { .. } if findings.record.active_rollback().is_some() => {
            let target = &findings.record.target;
            format!("To go on, run `kubectl mco rollback {pool} --to {target}`")
        }
        Failure::Vanished { .. } => format!("To go on, run `kubectl mco retry {pool}`"),
        _ => "Mend the node, or correct the values that its templates read".to_owned(),
    };
    let message = format!("No further refresh starts, because {failure}. {remedy}");
    RolloutStatus::new(RolloutState::Halted, message)
}

/// Adds the nodes that wait for a refresh to the message. They run the target, so nothing else
/// would explain why their pool is not updated.
pub(super) fn name_asking_nodes(findings: &Findings, status: &mut RolloutStatus) {
    let target = &findings.record.target;
    let is_asking = |node: &NodeState| node.runs(target) && node.asks_for_turn;
    if findings.nodes.any(|group| is_asking(group.state)) {
        let names = list_managed_nodes(findings.nodes, is_asking);
        status.message += &format!(". Waiting for a refresh: {names}");
    }
}
