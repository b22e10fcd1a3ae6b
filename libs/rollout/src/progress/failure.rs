//! Decides whether a rollout has failed. Only the nodes that the rollout started can fail it.

use jiff::SignedDuration;
use mco_crds::AfterTimeout;
use mco_crds::parsed::{UpdateProgress, ValidatedRolloutPolicy};
use mco_crds::text::listing;

use super::setbacks::{is_merely_being_removed, timeout_start, unhealthy_due_to_rollout_since};
use crate::fleet::{NodeDetails, is_in_update, is_waiting_for_host};
use crate::pool::PoolContext;
use crate::record::Rollout;
use crate::time::{Deadlines, add_duration};
use crate::writes::{drain_started, is_waiting_for_controller};

/// One unhealthy node may be deleted for unrelated reasons. This many point to the rollout.
const VANISHED_FOR_FAILURE: usize = 2;
/// The most of a node's `reason` annotation that a failure repeats.
const MAX_REASON_BYTES: usize = 1000;

/// Why a rollout has failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// A node's daemon reports that its update failed.
    #[error("node {node} is reporting: {reason:?}")]
    Reported { node: String, reason: String },
    /// A node was not done and healthy within `nodeTimeout`.
    #[error("node {node} did not come back within {limit:#}")]
    NodeTimeout { node: String, limit: SignedDuration },
    /// Something on a node's host, such as a hook, has held up its turn for `nodeTimeout`.
    #[error("node {node} did not finish within {limit:#}, and is reporting: {reason:?}")]
    HeldByHost {
        node: String,
        limit: SignedDuration,
        reason: String,
    },
    /// A node's drain took longer than `drain.timeout`.
    #[error("node {node} was not drained within {limit:#}")]
    DrainTimeout { node: String, limit: SignedDuration },
    /// Several nodes were deleted while they were unhealthy or had failed.
    #[error(
        "these nodes became unwell with the update and were then deleted: {}",
        listing(.nodes, .nodes.len(), ", ")
    )]
    Vanished { nodes: Vec<String> },
}

impl Failure {
    /// The node that has failed, if it still exists.
    pub(crate) fn node(&self) -> Option<&str> {
        match self {
            Self::Reported { node, .. }
            | Self::NodeTimeout { node, .. }
            | Self::HeldByHost { node, .. }
            | Self::DrainTimeout { node, .. } => Some(node),
            Self::Vanished { .. } => None,
        }
    }
}

/// The first failure of a rollout whose setbacks are up to date.
pub(super) fn find_failure(
    context: &PoolContext,
    rollout: &Rollout,
    deadlines: &mut Deadlines,
) -> Option<Failure> {
    let vanished = rollout.vanished_nodes();
    if vanished.len() >= VANISHED_FOR_FAILURE {
        let nodes = vanished.into_iter().map(str::to_owned).collect();
        return Some(Failure::Vanished { nodes });
    }

    // Without a rollout policy, nothing else fails a rollout. A node that is in trouble and still
    // present uses up the budget, and so limits the harm by itself. A round always stops, because
    // what its nodes ask for has passed none of the checks that a render makes.
    let policy = context.pool.valid_policy();
    if policy.is_none() && !rollout.is_round() {
        return None;
    }
    for group in context.nodes.in_rollouts() {
        let state = group.state;
        let is_unfinished = is_in_update(state.progress) || !state.healthy;
        if !is_unfinished || !rollout.has_started(state) || state.has_pending_start() {
            continue;
        }
        for name in group.names() {
            if let Some(details) = context.nodes.details(name)
                && let Some(failure) = failure_of(context, policy, rollout, &details, deadlines)
            {
                return Some(failure);
            }
        }
    }
    None
}

/// The failure of one started node that is unhealthy or has not finished its update.
fn failure_of(
    context: &PoolContext,
    policy: Option<&ValidatedRolloutPolicy>,
    rollout: &Rollout,
    details: &NodeDetails,
    deadlines: &mut Deadlines,
) -> Option<Failure> {
    if is_merely_being_removed(rollout, details) {
        return None;
    }

    // The daemon reports every drain of over an hour as a failure. If the rollout policy has its
    // own limit for drains, that limit decides instead.
    if let Some(drain_start) = drain_started(details.node)
        && let Some(drain_timeout) = policy.and_then(ValidatedRolloutPolicy::drain_timeout)
    {
        let limit = drain_timeout.timeout;
        let can_fail =
            drain_timeout.after_timeout == AfterTimeout::Fail && details.state.is_drained_by_us();
        let start = drain_start.max(timeout_start(rollout, details.node));
        if can_fail && deadlines.has_passed(add_duration(start, limit)) {
            let node = details.name().to_owned();
            return Some(Failure::DrainTimeout { node, limit });
        }
        return None;
    }

    if details.state.progress == UpdateProgress::Failed {
        return Some(reported_failure(details));
    }
    node_timeout_failure(context, rollout, details, deadlines)
}

fn reported_failure(details: &NodeDetails) -> Failure {
    Failure::Reported {
        node: details.name().to_owned(),
        reason: shortened_reason(details),
    }
}

fn shortened_reason(details: &NodeDetails) -> String {
    let reason = &details.node.reason;
    reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()
}

fn node_timeout_failure(
    context: &PoolContext,
    rollout: &Rollout,
    details: &NodeDetails,
    deadlines: &mut Deadlines,
) -> Option<Failure> {
    if is_waiting_for_controller(details.node) || details.state.mark.was_unhealthy {
        return None;
    }

    // A node that has finished its update is timed from when it became unhealthy.
    let mut start = timeout_start(rollout, details.node);
    if details.state.progress != UpdateProgress::Updating {
        let unhealthy_since = unhealthy_due_to_rollout_since(context, rollout, details)?;
        start = start.max(unhealthy_since);
    }

    let limit = context.pool.node_timeout();
    if !deadlines.has_passed(add_duration(start, limit)) {
        return None;
    }
    let node = details.name().to_owned();
    if is_waiting_for_host(details.node) {
        let reason = shortened_reason(details);
        return Some(Failure::HeldByHost {
            node,
            limit,
            reason,
        });
    }
    Some(Failure::NodeTimeout { node, limit })
}
