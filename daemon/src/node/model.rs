//! The daemon's decision for the model checker. Every update needs a drain, and takes the host one step.

use jiff::Timestamp;
use serde_json::Value;

use super::annotations::{Node, State};
use super::decide::{Step, decide};
use crate::host::{Failure, Status};

/// What a daemon does next.
pub enum Move {
    /// It merges this into its Node.
    Annotate(Value),
    /// It takes the host to this config, or tries to.
    Update(String),
}

/// For a host that has the config `current`, and may have undone an update to `failed`.
pub fn next(node: &Value, current: &str, failed: Option<&str>) -> Option<Move> {
    let node = Node::new(serde_json::from_str(&node.to_string()).ok()?);
    let failure = failed.map(|config| Failure {
        config: config.into(),
        reason: "it was undone".into(),
        retry: false,
    });
    let host = Status {
        current: current.into(),
        failure,
        ..Status::default()
    };
    let report = match decide(&node, &host, None, Timestamp::UNIX_EPOCH) {
        Step::Update { .. } if node.is_drained() => return Some(Move::Update(node.desired)),
        Step::Update { .. } => node.saying(current, State::Working, "").asking_to_drain(),
        step => step.report(&node, current).0,
    };
    report.patch_from(&node).map(Move::Annotate)
}
