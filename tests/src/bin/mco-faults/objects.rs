//! The objects that the scenarios write, and how to read the ones that come back.
//!
//! They follow the conventions that `mco_tests::invariants` lists.

use mco_crds::names::{self, label};
use mco_tests::{Sandbox, eventually, invariants};
use serde_json::{Value, json};

/// The name of the one MachineConfig that the scenarios edit.
pub(crate) const WORKER_CONFIG: &str = "50-mine";

/// Applies an object, and retries while the API server is restarting.
pub(crate) async fn apply(sandbox: &Sandbox, object: &Value) -> anyhow::Result<()> {
    let what = format!("{} to be applied", object["kind"]);
    eventually(&what, async || Ok(sandbox.put(object).await.ok())).await
}

/// The ConfigMap that names the OS image of this version.
pub(crate) fn os_image_config_map(version: u32) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": names::OS_IMAGE_CONFIG_MAP, "namespace": names::NAMESPACE},
        "data": {"releaseVersion": version.to_string(), "osImageURL": format!("os-{version}")},
    })
}

/// A MachineConfig that gives the workers one kernel argument.
pub(crate) fn worker_config(kernel_argument: &str) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": WORKER_CONFIG, "labels": {label::ROLE: "worker"}},
        "spec": {"kernelArguments": [kernel_argument]},
    })
}

/// A rollout policy for the workers, whose canary soaks for longer than any run lasts.
pub(crate) fn canary_policy() -> Value {
    json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "RolloutPolicy",
        "metadata": {"name": "worker"},
        "spec": {"canary": {"soak": "1h"}, "onFailure": "Rollback"},
    })
}

/// The object that tells the invariants which version of the controller is running.
pub(crate) fn running_controller_marker(version: &str) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": invariants::RUNNING_CONTROLLER, "labels": {"version": version}},
        "spec": {},
    })
}

/// A manifest for a release, which shows in the cluster that the release has been applied.
pub(crate) fn release_config_map(name: &str, version: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "default"},
        "data": {"version": version},
    })
}

/// Returns the object's condition of this type, or null if there is none.
pub(crate) fn condition<'a>(object: &'a Value, condition_type: &str) -> &'a Value {
    if let Some(conditions) = object["status"]["conditions"].as_array() {
        for condition in conditions {
            if condition["type"] == condition_type {
                return condition;
            }
        }
    }
    &Value::Null
}
