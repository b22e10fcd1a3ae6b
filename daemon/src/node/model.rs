//! The daemon's decisions, for the model checker.
//!
//! The model simplifies the host: every update needs a drain and happens in one step, and nothing
//! drifts.

use jiff::Timestamp;
use mco_crds::DaemonState;
use serde_json::Value;

use super::annotations::AnnotatedNode;
use super::decision::{Decision, decide};
use crate::host::{Failure, HostStatus};

/// What a daemon does next.
pub enum Move {
    /// The daemon applies this merge patch to its Node.
    Annotate(Value),
    /// The daemon tries to update its host to this config.
    Update(String),
}

/// The next move of the daemon of `node`, or `None` if it has nothing to do.
///
/// Its host has the config `current`. If the host has undone an update, `failed` is that update's
/// config.
pub fn next(node: &Value, current: &str, failed: Option<&str>) -> Option<Move> {
    let raw = serde_json::from_str(&node.to_string()).ok()?;
    let node = AnnotatedNode::from_raw(raw);
    let host = HostStatus {
        current_config: current.to_owned(),
        failure: failed.map(lasting_failure),
        ..HostStatus::default()
    };

    let annotated = match decide(&node, &host, None, Timestamp::UNIX_EPOCH) {
        Decision::Update(_) if node.is_drained() => return Some(Move::Update(node.desired)),
        Decision::Update(_) => node
            .with_state(current, DaemonState::Working, "")
            .requesting_drain(),
        decision => decision.annotate(&node, current),
    };
    annotated.patch_from(&node).map(Move::Annotate)
}

fn lasting_failure(config: &str) -> Failure {
    Failure {
        config: config.to_owned(),
        reason: "it was undone".to_owned(),
        is_retryable: false,
        output: None,
        tasks_granted: None,
    }
}
