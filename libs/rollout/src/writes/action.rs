//! The writes to nodes that a decision asks for.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use mco_crds::names::{UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation};
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::{RetryStage, TurnMark};
use serde_json::{Value, json};

use super::annotations::{clear_failure, time_value};
use super::drain::cordon_patch;
use crate::fleet::PendingWrite;

/// One write to one node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeWrite {
    /// The node's name.
    pub node: String,
    /// What to do to the node.
    pub action: NodeAction,
}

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
    },
    /// Cordon the node, so that its pods may be evicted.
    AdmitDrain,
    /// Note that a node which was unhealthy before its turn is healthy again. From then on, any
    /// trouble with the node counts against its rollout.
    MarkRecovered,
    /// Steer new pods away from the node while it waits for its turn.
    Taint,
    /// Lift that taint.
    Untaint,
}

impl NodeAction {
    /// How the node counts until the watch shows this write.
    pub fn as_pending(&self) -> PendingWrite {
        match self {
            Self::Start { .. } => PendingWrite::Start,
            Self::AdmitDrain => PendingWrite::Admission,
            Self::MarkRecovered | Self::Taint | Self::Untaint => PendingWrite::Harmless,
        }
    }

    /// The merge patch. It is valid only for the version of the node that the decision saw.
    pub fn patch(&self, node: &NodeSummary, now: Timestamp) -> Value {
        match self {
            Self::Start { target, rollout } => start_patch(node, target, *rollout, now),
            Self::AdmitDrain => admit_drain_patch(node, now),
            Self::MarkRecovered => mark_recovered_patch(node, now),
            Self::Taint => taint_patch(node),
            Self::Untaint => json!({"spec": {"taints": node.other_taints}}),
        }
    }
}

fn start_patch(node: &NodeSummary, target: &str, rollout: u64, now: Timestamp) -> Value {
    let mut annotations = json!({
        annotation::DESIRED_CONFIG: target,
        annotation::TURN: mark_value(mark_with_present_health(rollout, node)),
        annotation::UPDATE_STARTED: time_value(now),
    });
    // If the old failure stayed until the daemon reacts, it would count as a failure of this turn.
    if node.progress == UpdateProgress::Failed {
        clear_failure(&mut annotations);
    }
    if node.retry_requested {
        annotations[annotation::RETRY] = RetryStage::Granted.as_str().into();
    }

    let mut patch = json!({"metadata": {"annotations": annotations}});
    if node.tainted {
        patch["spec"] = json!({"taints": node.other_taints});
    }
    patch
}

fn admit_drain_patch(node: &NodeSummary, now: Timestamp) -> Value {
    let mut patch = cordon_patch(node, now);
    // The update has not touched the node yet, so it cannot be why the node is unhealthy.
    if !node.ready {
        let mark = mark_with_present_health(node.mark.rollout, node);
        patch["metadata"]["annotations"][annotation::TURN] = mark_value(mark);
    }
    patch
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

fn mark_with_present_health(rollout: u64, node: &NodeSummary) -> TurnMark {
    let is_unhealthy = !node.ready;
    TurnMark::new(rollout, is_unhealthy)
}

fn mark_value(mark: TurnMark) -> Value {
    Value::String(json!(mark).to_string())
}
