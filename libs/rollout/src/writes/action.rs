//! The writes to nodes that a decision asks for.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use mco_crds::names::{UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation};
use mco_crds::parsed::{NodeSummary, ProtectionReason, UpdateProgress};
use mco_crds::{PatchScope, RefreshStage, RetryStage, TurnMark};
use serde_json::{Value, json};

use super::annotations::{clear_failure, time_value};
use super::drain::cordon_patch;
use super::joining::{
    finish_joining_patch, note_joined_patch, waive_drain_patch, withdraw_config_patch,
    withdraw_waived_drain, withdraw_waiver_patch,
};
use super::protection::{leave_load_balancers, protection_patch};
use crate::fleet::{PendingWrite, StartupTaints, has_waived_drain};

/// What to do to a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum NodeAction {
    /// Give the node its turn: set `desiredConfig`, mark it with the rollout, and lift the taint.
    Start {
        /// The node's new desired config.
        target: String,
        /// The number of the rollout.
        rollout: u64,
        /// Whether the rest of the pool waits for this node.
        as_canary: bool,
    },
    /// Give the node a turn in which it keeps its config, and mark it with the round.
    StartInRound {
        /// The number of the round.
        round: u64,
        /// Whether the rest of the round waits for this node.
        as_canary: bool,
    },
    /// Grant the request of a node that its rollout has hurt, as part of the turn that it has had.
    /// Its mark stays, so it counts against the rollout until it has recovered.
    ExtendTurn,
    /// Cordon the node, so that its pods may be evicted.
    AdmitDrain {
        /// Whether the node is also excluded from external load balancers.
        leaves_load_balancers: bool,
    },
    /// Note that a node which was unhealthy before its turn is healthy again. From then on, any
    /// trouble with the node counts against its rollout.
    MarkRecovered,
    /// Steer new pods away from the node while it waits for its turn.
    Taint,
    /// Lift that taint.
    Untaint,
    /// Protect the node from autoscalers for this reason, or end its protection.
    Protect(Option<ProtectionReason>),
    /// Take the tasks from a failed node, because one of them is no longer asked for. Its daemon then
    /// returns the node to service.
    WithdrawTasks,
    /// Tell the node's daemon which updates to look for, or to look for none.
    SetPatchScope(Option<PatchScope>),

    /// Set the `desiredConfig` of a new node.
    Configure {
        /// The node's new desired config.
        config: String,
    },
    /// Tell the daemon of a new node that it may go on without a drain.
    WaiveDrain,
    /// Take that back from a node that is no longer new, so that its daemon has to ask again.
    WithdrawWaiver,
    /// Take back the first config from a node that is no longer new, so that it waits for its turn.
    WithdrawConfig,
    /// Note that the node is not new.
    NoteJoined,
    /// Note that the node is not new, and lift these taints from it.
    FinishJoining(StartupTaints),
}

impl NodeAction {
    /// How the node counts until the watch shows this write.
    pub fn as_pending(&self) -> PendingWrite {
        match self {
            Self::Start { .. }
            | Self::StartInRound { .. }
            | Self::ExtendTurn
            | Self::Configure { .. } => PendingWrite::Start,
            Self::AdmitDrain { .. } | Self::WaiveDrain => PendingWrite::Admission,
            Self::MarkRecovered
            | Self::Taint
            | Self::Untaint
            | Self::Protect(_)
            | Self::WithdrawTasks
            | Self::SetPatchScope(_)
            | Self::WithdrawWaiver
            | Self::WithdrawConfig
            | Self::NoteJoined
            | Self::FinishJoining(_) => PendingWrite::Harmless,
        }
    }

    /// Whether the write is safe only for a node that has no workloads. The sender must check that,
    /// and send [`Self::NoteJoined`] instead if it finds one.
    pub fn needs_empty_node(&self) -> bool {
        matches!(self, Self::Configure { .. } | Self::WaiveDrain)
    }

    /// The merge patch. It is valid only for the version of the node that the decision saw. It lacks
    /// the tasks of a turn, which [`NodeWrite::patch`](crate::NodeWrite::patch) adds.
    pub fn patch(&self, node: &NodeSummary, now: Timestamp) -> Value {
        match self {
            Self::Start {
                target,
                rollout,
                as_canary,
            } => start_patch(node, target, mark_of_turn(*rollout, *as_canary, node), now),
            Self::StartInRound { round, as_canary } => {
                let mark = mark_of_turn_in_round(*round, *as_canary, node);
                start_patch(node, &node.desired, mark, now)
            }
            Self::ExtendTurn => extend_turn_patch(node),
            Self::AdmitDrain {
                leaves_load_balancers,
            } => admit_drain_patch(node, *leaves_load_balancers, now),
            Self::MarkRecovered => mark_recovered_patch(node, now),
            Self::Taint => taint_patch(node),
            Self::Untaint => json!({"spec": {"taints": node.other_taints}}),
            Self::Protect(reason) => protection_patch(node, *reason),
            Self::WithdrawTasks => json!({"metadata": {"annotations": {annotation::TASKS: null}}}),
            Self::SetPatchScope(scope) => patch_scope_patch(scope.as_ref()),
            Self::Configure { config } => start_patch(node, config, TurnMark::of_new_node(), now),
            Self::WaiveDrain => waive_drain_patch(node, now),
            Self::WithdrawWaiver => withdraw_waiver_patch(),
            Self::WithdrawConfig => withdraw_config_patch(node),
            Self::NoteJoined => note_joined_patch(),
            Self::FinishJoining(taints) => finish_joining_patch(node, taints),
        }
    }
}

fn start_patch(node: &NodeSummary, target: &str, mark: TurnMark, now: Timestamp) -> Value {
    let mut annotations = json!({
        annotation::DESIRED_CONFIG: target,
        annotation::TURN: mark_value(mark),
        annotation::UPDATE_STARTED: time_value(now),
    });
    // If the old failure stayed until the daemon reacts, it would count as a failure of this turn.
    if node.progress == UpdateProgress::Failed {
        clear_failure(&mut annotations);
    }
    if node.retry_requested {
        annotations[annotation::RETRY] = RetryStage::Granted.as_str().into();
    }
    // A turn with a new config serves the request too, so that both cost one drain.
    grant_request(&mut annotations, node);
    if has_waived_drain(node) {
        withdraw_waived_drain(&mut annotations);
    }

    let mut patch = json!({"metadata": {"annotations": annotations}});
    if node.tainted {
        patch["spec"] = json!({"taints": node.other_taints});
    }
    patch
}

fn extend_turn_patch(node: &NodeSummary) -> Value {
    let mut annotations = json!({});
    grant_request(&mut annotations, node);
    json!({"metadata": {"annotations": annotations}})
}

fn grant_request(annotations: &mut Value, node: &NodeSummary) {
    if node.refresh == Some(RefreshStage::Requested) {
        annotations[annotation::REFRESH] = RefreshStage::Granted.as_str().into();
    }
}

fn patch_scope_patch(scope: Option<&PatchScope>) -> Value {
    let value = scope.map(|scope| json!(scope).to_string());
    json!({"metadata": {"annotations": {annotation::PATCHING: value}}})
}

fn admit_drain_patch(node: &NodeSummary, leaves_load_balancers: bool, now: Timestamp) -> Value {
    let mut patch = cordon_patch(node, now);
    if leaves_load_balancers {
        leave_load_balancers(&mut patch, node);
    }
    // The update has not touched the node yet, so it cannot be why the node is unhealthy. That is
    // not so in an extended turn, whose first part has been applied.
    if !node.ready && !is_in_extended_turn(node) {
        let mut mark = node.mark;
        mark.was_unhealthy = true;
        patch["metadata"]["annotations"][annotation::TURN] = mark_value(mark);
    }
    patch
}

fn is_in_extended_turn(node: &NodeSummary) -> bool {
    node.arrived && node.refresh == Some(RefreshStage::Granted) && !node.mark.in_round
}

fn mark_recovered_patch(node: &NodeSummary, now: Timestamp) -> Value {
    let mut mark = node.mark;
    mark.was_unhealthy = false;
    json!({"metadata": {"annotations": {
        annotation::TURN: mark_value(mark),
        annotation::UPDATE_STARTED: time_value(now),
    }}})
}

/// A merge patch replaces a list as a whole, so it must repeat the node's other taints.
fn taint_patch(node: &NodeSummary) -> Value {
    let mut taints = node.other_taints.to_vec();
    taints.push(Taint {
        key: UPDATE_TAINT.into(),
        effect: UPDATE_TAINT_EFFECT.into(),
        ..Taint::default()
    });
    json!({"spec": {"taints": taints}})
}

/// The mark of a node that this rollout starts now.
pub(crate) fn mark_of_turn(rollout: u64, as_canary: bool, node: &NodeSummary) -> TurnMark {
    let is_unhealthy = !node.ready;
    let mut mark = TurnMark::new(rollout, is_unhealthy);
    mark.as_canary = as_canary;
    mark.had_drifted = node.progress == UpdateProgress::Drifted;
    mark
}

/// The mark of a node that this round starts now.
pub(crate) fn mark_of_turn_in_round(round: u64, as_canary: bool, node: &NodeSummary) -> TurnMark {
    let mut mark = mark_of_turn(round, as_canary, node);
    mark.in_round = true;
    mark
}

fn mark_value(mark: TurnMark) -> Value {
    Value::String(json!(mark).to_string())
}
