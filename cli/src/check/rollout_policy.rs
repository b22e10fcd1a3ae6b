//! Checks the spec of a RolloutPolicy.

use mco_crds::RolloutPolicy;
use mco_manifests::{Object, Problem};
use mco_render::Severity;

use super::unknown_keys::{spec_schema, unknown_keys};
use crate::snapshot::Snapshot;

/// Validates the snapshot's policy of this name, and looks for unknown keys in `manifest` itself.
pub(super) fn check_rollout_policy(
    snapshot: &Snapshot,
    manifest: &Object,
    problems: &mut Vec<Problem>,
) {
    match snapshot.rollout_policy(&manifest.name) {
        Ok(Some(policy)) => {
            for warning in &policy.warnings {
                problems.push(Problem::of(warning, manifest));
            }
        }
        Ok(None) => {}
        Err(problem) => problems.push(*problem),
    }

    for key in unknown_keys(&manifest.value["spec"], &spec_schema::<RolloutPolicy>()) {
        problems.push(manifest.problem(
            Severity::Error,
            &["spec"],
            &format!("the key {key} is unknown, so what it asks for would not be done"),
            "see kubectl explain rolloutpolicy.spec",
        ));
    }
}
