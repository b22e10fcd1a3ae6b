//! Checks the spec of a RolloutPolicy.

use kube::CustomResourceExt;
use mco_crds::RolloutPolicy;
use mco_manifests::{Object, Problem};
use mco_render::Severity;
use serde_json::{Value, json};

use crate::snapshot::Snapshot;

/// Validates the snapshot's policy of this name, and looks for unknown keys in `manifest` itself.
pub(crate) fn check_rollout_policy(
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

    for key in unknown_keys(&manifest.value["spec"], &spec_schema()) {
        problems.push(manifest.problem(
            Severity::Error,
            &["spec"],
            &format!("the key {key} is unknown, so what it asks for would not be done"),
            "see kubectl explain rolloutpolicy.spec",
        ));
    }
}

fn spec_schema() -> Value {
    let crd = json!(RolloutPolicy::crd());
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"].clone()
}

/// The dotted paths of the keys that `value` has and `schema` lacks.
fn unknown_keys(value: &Value, schema: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    match value {
        Value::Array(items) => {
            for item in items {
                paths.extend(unknown_keys(item, &schema["items"]));
            }
        }
        // A schema without properties describes a map, in which any key is allowed.
        Value::Object(fields) if schema["properties"].is_object() => {
            for (key, field) in fields {
                let field_schema = &schema["properties"][key];
                if field_schema.is_null() {
                    paths.push(key.clone());
                    continue;
                }
                for inner_path in unknown_keys(field, field_schema) {
                    paths.push(format!("{key}.{inner_path}"));
                }
            }
        }
        _ => {}
    }
    paths
}
