//! Records on a workload which update last changed its spec.
//!
//! The record is two annotations, which go in the same write as the spec. So an operator that
//! restarts during an update still knows which rollouts to wait for.

use mco_crds::names::annotation::{CHANGED_BY_UPDATE, SPEC_DIGEST};
use mco_release::Digest;
use serde_json::Value;

/// Adds the annotations to `body`, which is about to be applied over `live`.
pub(in crate::apply) fn mark_change(body: &mut Value, live: &Value, update: &str) {
    let digest = Digest::of(body["spec"].to_string()).to_string();
    let stored = &live["metadata"]["annotations"];
    let changed_by = match stored[CHANGED_BY_UPDATE].as_str() {
        Some(earlier_update) if stored[SPEC_DIGEST] == digest => earlier_update,
        _ => update,
    };

    let annotations = &mut body["metadata"]["annotations"];
    annotations[SPEC_DIGEST] = digest.into();
    annotations[CHANGED_BY_UPDATE] = changed_by.into();
}

pub(in crate::apply) fn was_changed_by(workload: &Value, update: &str) -> bool {
    workload["metadata"]["annotations"][CHANGED_BY_UPDATE] == update
}
