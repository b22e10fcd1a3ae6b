//! Reads what the invariants need from objects in JSON.

use serde_json::Value;

/// The name of the ClusterOperator whose label `version` says which controller is running.
pub const RUNNING_CONTROLLER: &str = "running-controller";

/// The annotation that marks a node's cordon as an administrator's.
pub const ADMINISTRATOR_CORDON: &str = "example.com/cordoned";

/// Returns the annotation `machineconfiguration.openshift.io/<key>`, or "" if it is not set.
pub fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    let key = format!("machineconfiguration.openshift.io/{key}");
    text(&object["metadata"]["annotations"][key])
}

/// Whether a MachineConfig is one that fails on a node.
pub fn is_bad(config: &Value) -> bool {
    let arguments = items(&config["spec"]["kernelArguments"]);
    arguments
        .iter()
        .any(|argument| text(argument).starts_with("bad"))
}

/// Returns the string in `value`, or "" if it holds anything else.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items of an array, or no items if `value` holds anything else.
pub(super) fn items(value: &Value) -> &[Value] {
    match value.as_array() {
        Some(items) => items,
        None => &[],
    }
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(super) fn is_control_plane(node: &Value) -> bool {
    !node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"].is_null()
}

pub(super) fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

/// Whether a node is cordoned, is updating, or has been told to update. A node that has failed
/// counts only while it is cordoned.
pub(super) fn is_unavailable(node: &Value) -> bool {
    if is_cordoned(node) {
        return true;
    }
    match annotation(node, "state") {
        "Working" => true,
        "Done" => annotation(node, "desiredConfig") != annotation(node, "currentConfig"),
        _ => false,
    }
}
