//! The writes to nodes that a decision asks for.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use mco_crds::names::{UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation};
use mco_crds::parsed::{Node, Progress};
use mco_crds::{RetryStage, TurnMark};
use serde_json::{Value, json};

use crate::PendingWrite;
use crate::drain::cordon_patch;

/// One write to one node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeWrite {
    /// The node's name.
    pub node: String,
    /// What to do to it.
    pub action: Action,
}

/// What to do to a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Give it its turn: set `desiredConfig`, mark it with the rollout, and lift the taint.
    Start {
        /// The config.
        target: String,
        /// The rollout's number.
        rollout: u64,
    },
    /// Admit its drain: cordon it, so that its pods may be evicted.
    Admit,
    /// Note that it is well again, so that any trouble from now on counts against its rollout.
    MarkWell,
    /// Steer new pods away from it while it waits for its turn.
    Taint,
    /// Lift that taint.
    Untaint,
}

impl Action {
    /// How the node counts until the watch shows the write.
    pub fn as_pending(&self) -> PendingWrite {
        match self {
            Self::Start { .. } => PendingWrite::Start,
            Self::Admit => PendingWrite::Admission,
            Self::MarkWell | Self::Taint | Self::Untaint => PendingWrite::Harmless,
        }
    }

    /// The merge patch. It is right only against the version of the node that it was decided from.
    pub fn patch(&self, node: &Node, now: Timestamp) -> Value {
        match self {
            Self::Start { target, rollout } => start_patch(node, target, *rollout, now),
            Self::Admit => {
                let mut patch = cordon_patch(node, now);
                if !node.ready {
                    patch["metadata"]["annotations"][annotation::TURN] =
                        mark(node.mark.rollout, true);
                }
                patch
            }
            Self::MarkWell => json!({"metadata": {"annotations": {
                annotation::TURN: mark(node.mark.rollout, false),
                annotation::UPDATE_STARTED: format!("{now:.0}"),
            }}}),
            Self::Taint => {
                let ours = Taint {
                    key: UPDATE_TAINT.into(),
                    effect: UPDATE_TAINT_EFFECT.into(),
                    ..Taint::default()
                };
                let taints: Vec<_> = node.other_taints.iter().chain([&ours]).collect();
                json!({"spec": {"taints": taints}})
            }
            Self::Untaint => json!({"spec": {"taints": node.other_taints}}),
        }
    }
}

fn start_patch(node: &Node, target: &str, rollout: u64, now: Timestamp) -> Value {
    let mut annotations = json!({
        annotation::DESIRED_CONFIG: target,
        annotation::TURN: mark(rollout, !node.ready),
        annotation::UPDATE_STARTED: format!("{now:.0}"),
    });
    // Until the daemon answers, its last failure would pass for one of this turn.
    if node.progress == Progress::Failed {
        annotations[annotation::STATE] = "Working".into();
        annotations[annotation::REASON] = "".into();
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

fn mark(rollout: u64, was_unwell: bool) -> Value {
    json!(TurnMark::new(rollout, was_unwell)).to_string().into()
}
