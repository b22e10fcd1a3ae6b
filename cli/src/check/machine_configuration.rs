//! Checks a MachineConfiguration: its name, and the rules of its disruption policy.

use mco_crds::{MachineConfiguration, names};
use mco_manifests::{Object, Problem};
use mco_render::Severity;
use mco_render::plan::check_disruption_policy;

use super::unknown_keys::{spec_schema, unknown_keys};
use crate::openshift::Behavior;
use crate::snapshot::{Origin, Snapshot};

const POLICY_KEY: &str = "nodeDisruptionPolicy";

/// Validates the snapshot's MachineConfiguration, and looks for unknown keys in `manifest` itself.
pub(super) fn check_machine_configuration(
    snapshot: &Snapshot,
    manifest: &Object,
    problems: &mut Vec<Problem>,
) {
    if manifest.name != names::MACHINE_CONFIGURATION {
        // A missing name has an error of its own, and a patch need not have the right one.
        if manifest.name.is_empty() || snapshot.origin == Origin::Patch {
            return;
        }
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

    if let Some(version) = snapshot.operator.openshift()
        && !version.has(Behavior::FollowsDisruptionPolicies)
        && snapshot.published_disruption_rules().is_none()
        && !manifest.value["spec"][POLICY_KEY].is_null()
    {
        let problem = format!("OpenShift {version} does not follow disruption policies");
        let remedy = "expect the default actions until the cluster runs 4.17";
        problems.push(manifest.problem(Severity::Warning, &["spec", POLICY_KEY], &problem, remedy));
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
