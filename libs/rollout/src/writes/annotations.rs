//! The pieces of a Node's annotations that several patches share.

use jiff::Timestamp;
use mco_crds::DaemonState;
use mco_crds::names::annotation;
use serde_json::Value;

/// A time as an annotation holds it, in whole seconds.
pub(super) fn time_value(time: Timestamp) -> Value {
    Value::String(format!("{time:.0}"))
}

/// Adds to a patch's annotations the removal of the failure that the node's daemon reports.
pub(super) fn clear_failure(annotations: &mut Value) {
    annotations[annotation::STATE] = DaemonState::Working.as_str().into();
    annotations[annotation::REASON] = "".into();
}
