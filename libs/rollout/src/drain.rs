//! The drain handshake, once a drain has been admitted. The daemon asks, and the controller answers.

use jiff::{SignedDuration, Timestamp};
use mco_crds::names::annotation::{
    CORDON, DRAIN_STARTED, LAST_APPLIED_DRAIN, REASON, STATE, UPDATE_STARTED,
};
use mco_crds::parsed::{Cordon, Handshake, Node, Progress};
use serde_json::{Value, json};

use crate::Fleet;

/// How far a daemon's clock may be ahead of ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// The controller's next step in one node's handshake.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum DrainStep {
    /// Start the clock for a further drain of a node that is still cordoned from the last.
    Resume,
    /// Empty the node, and then [`DrainStep::Answer`].
    Evict {
        /// When the drain began.
        since: Timestamp,
    },
    /// Tell the daemon that the node is drained.
    Answer,
    /// Someone has lifted our cordon from a drained node. If it comes back, it is theirs.
    Disown,
    /// Lift the cordon if it is ours, and tell the daemon.
    Release,
    /// The request has a verb that we do not know.
    Refuse,
}

impl DrainStep {
    /// `None` if there is nothing to do, or if the drain has yet to be admitted.
    pub fn next(node: &Node, fleet: &Fleet) -> Option<Self> {
        let handshake = node.handshake.as_deref()?;
        if !handshake.wants_drain() {
            let is_known = handshake.wanted.is_empty() || handshake.wanted.starts_with("uncordon-");
            return Some(if is_known {
                Self::Release
            } else {
                Self::Refuse
            });
        }
        if !handshake.is_open() {
            let has_lost_our_cordon = handshake.cordon == Some(Cordon::Ours) && !node.cordoned;
            return has_lost_our_cordon.then_some(Self::Disown);
        }
        let is_admitted = node.cordoned && handshake.cordon.is_some();
        match (handshake.cordon, handshake.started) {
            // The pods of a cluster's only node have nowhere to go, and no other node shares its budget.
            (None, _) if fleet.is_single() => Some(Self::Answer),
            (Some(_), Some(since)) if is_admitted => Some(Self::Evict { since }),
            _ if is_admitted || fleet.is_single() => Some(Self::Resume),
            _ => None,
        }
    }

    /// The merge patch for the Node; `None` for a step that writes nothing.
    pub fn patch(self, node: &Node, now: Timestamp) -> Option<Value> {
        let handshake = node.handshake.as_deref()?;
        let mut patch = match self {
            Self::Evict { .. } | Self::Refuse => return None,
            Self::Resume => return Some(cordon_patch(node, now)),
            Self::Disown => {
                return Some(
                    json!({"metadata": {"annotations": {CORDON: Cordon::Theirs.as_str()}}}),
                );
            }
            Self::Answer | Self::Release => {
                json!({"metadata": {"annotations": {LAST_APPLIED_DRAIN: handshake.wanted, DRAIN_STARTED: null}}})
            }
        };
        let annotations = &mut patch["metadata"]["annotations"];
        // Time spent waiting for this answer counts against no node.
        if node.progress != Progress::Done {
            annotations[UPDATE_STARTED] = format!("{now:.0}").into();
        }
        if self == Self::Answer {
            clear_overdue_drain(annotations, node, now);
        }
        if self == Self::Release {
            annotations[CORDON] = Value::Null;
            if handshake.cordon == Some(Cordon::Ours) {
                patch["spec"] = json!({"unschedulable": false});
            }
        }
        Some(patch)
    }

    /// The step as done, for a log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Resume => "draining again",
            Self::Evict { .. } => "evicting",
            Self::Answer => "drained",
            Self::Disown => "found uncordoned",
            Self::Release => "released",
            Self::Refuse => "desiredDrain must start with drain- or uncordon-",
        }
    }
}

/// Cordons a node and starts its drain's clock. The cordon and the note of whose it is always go together.
pub(crate) fn cordon_patch(node: &Node, now: Timestamp) -> Value {
    let noted = node
        .handshake
        .as_ref()
        .and_then(|handshake| handshake.cordon);
    let owner = if node.cordoned {
        noted.unwrap_or(Cordon::Theirs)
    } else {
        Cordon::Ours
    };
    let mut annotations = json!({CORDON: owner.as_str(), DRAIN_STARTED: format!("{now:.0}")});
    clear_overdue_drain(&mut annotations, node, now);
    json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}})
}

/// The daemon reports a drain of over an hour as a failure. When that drain's clock ends or starts again, the
/// report must go with it, or it would pass for a failed update. The daemon repeats any other failure.
fn clear_overdue_drain(annotations: &mut Value, node: &Node, now: Timestamp) {
    let started = node
        .handshake
        .as_ref()
        .and_then(|handshake| handshake.started);
    let was_overdue =
        started.is_some_and(|since| now.duration_since(since) >= Handshake::PATIENCE - CLOCK_SKEW);
    if was_overdue && node.progress == Progress::Failed {
        annotations[STATE] = "Working".into();
        annotations[REASON] = "".into();
    }
}
