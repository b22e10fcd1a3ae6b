//! The words for a pool that waits because of its patching.

use mco_crds::parsed::ValidatedRolloutPolicy;

use super::findings::Findings;
use super::messages;
use super::node_lists::{describe_named_nodes, list_managed_nodes};
use super::state::{RolloutState, RolloutStatus};
use crate::fleet::{NodeState, PatchStage};
use crate::progress::soak_end;

/// Nodes wait for a prover's soak. Returns `None` if no prover is soaking.
pub(super) fn prover_soaking(
    findings: &Findings,
    policy: &ValidatedRolloutPolicy,
) -> Option<RolloutStatus> {
    let settings = policy.canaries.as_ref()?;
    let provers = findings.record.patching.as_ref()?.provers.iter();
    let soaking = provers.filter_map(|(platform, prover)| {
        Some((soak_end(prover.healthy_since?, settings), platform, prover))
    });
    let (end, platform, prover) = soaking.min_by_key(|(end, ..)| *end)?;

    let message = format!(
        "Node {} was the first to be patched on {platform:.200}, and must stay healthy until {}",
        prover.node,
        policy.schedule.format_time(end)
    );
    Some(RolloutStatus {
        state: RolloutState::Soaking,
        message,
        until: Some(end),
    })
}

/// Nodes wait for provers that are neither at work nor healthy.
pub(super) fn blocked_by_provers(findings: &Findings) -> Option<RolloutStatus> {
    let mut names = Vec::new();
    for prover in findings.record.patching.as_ref()?.provers.values() {
        if !prover.has_passed && prover.healthy_since.is_none() {
            names.push(prover.node.clone());
        }
    }
    if names.is_empty() {
        return None;
    }
    let nodes = describe_named_nodes(findings, &names);
    Some(RolloutStatus::blocked(format!(
        "The first node of each platform must be patched and healthy before the others: {nodes}"
    )))
}

/// A patch has failed, and the round or the rollout in which it did is over.
pub(super) fn halted_by_earlier_failure(findings: &Findings) -> Option<RolloutStatus> {
    let round = findings.record.patching.as_ref()?;
    if round.failed.is_empty() || !findings.nodes.are_in_patch_round(round) {
        return None;
    }
    let names: Vec<_> = round.failed.iter().cloned().collect();
    let nodes = describe_named_nodes(findings, &names);
    let message = format!(
        "No other node is patched until those whose patch failed are patched and healthy: {nodes}. \
         Mend or delete them, or change spec.patching"
    );
    Some(RolloutStatus::new(RolloutState::Halted, message))
}

/// A round of patching is due, and waits for a window in which to begin.
pub(super) fn waiting_to_begin(findings: &Findings) -> Option<RolloutStatus> {
    let policy = findings.pool.valid_policy()?;
    let is_due = findings.patch_schedule?.next_due <= findings.now;
    if !is_due || !findings.nodes.has_nodes_in_rollouts() {
        return None;
    }
    let closed_window = policy.schedule.closed_period(findings.now)?;
    let mut status = messages::outside_window(policy, &closed_window);
    status.message += ". A round of patching is due";
    Some(status)
}

/// Adds the nodes that patching skips to the message.
pub(super) fn name_unpatchable_nodes(findings: &Findings, status: &mut RolloutStatus) {
    let is_unpatchable = |node: &NodeState| node.duties.patch == PatchStage::Unpatchable;
    if findings.nodes.any(|group| is_unpatchable(group.state)) {
        let names = list_managed_nodes(findings.nodes, is_unpatchable);
        status.message += &format!(
            ". Patching skips the nodes whose daemon reports neither apt nor dnf: {names}"
        );
    }
}
