//! Checks a MachineConfiguration: its name, and the rules of its disruption policy.

use mco_crds::{MachineConfiguration, names};
use mco_manifests::{Object, Problem};
use mco_render::Severity;
use mco_render::plan::check_disruption_policy;

use super::unknown_keys::{spec_schema, unknown_keys};
use crate::snapshot::Snapshot;

const POLICY_KEY: &str = "nodeDisruptionPolicy";

/// Validates the snapshot's MachineConfiguration, and looks for unknown keys in `manifest` itself.
pub(crate) fn check_machine_configuration(
    snapshot: &Snapshot,
    manifest: &Object,
    problems: &mut Vec<Problem>,
) {
    if manifest.name != names::MACHINE_CONFIGURATION {
        problems.push(manifest.problem(
            Severity::Error,
            &["metadata", "name"],
            "only one MachineConfiguration is read, so this one would be ignored",
            &format!("name it {}", names::MACHINE_CONFIGURATION),
        ));
        return;
    }

    let spec = snapshot.machine_configuration(problems);
    for diagnostic in check_disruption_policy(&spec.node_disruption_policy) {
        problems.push(Problem::of(&diagnostic, manifest));
    }

    // The other keys of the spec are not checked, because OpenShift has more of them than we do.
    let schema = spec_schema::<MachineConfiguration>();
    let policy = &manifest.value["spec"][POLICY_KEY];
    for key in unknown_keys(policy, &schema["properties"][POLICY_KEY]) {
        problems.push(manifest.problem(
            Severity::Error,
            &["spec", POLICY_KEY],
            &format!("the key {key} is unknown, so what it asks for would not be done"),
            "see kubectl explain machineconfiguration.spec.nodeDisruptionPolicy",
        ));
    }
}
