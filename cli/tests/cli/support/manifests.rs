//! Builds manifests as JSON values.

use serde_json::{Value, json};

pub(crate) const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";

/// An object of any kind in the group `machineconfiguration.openshift.io`.
pub(crate) fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    })
}

pub(crate) fn machine_config(name: &str, role: &str, spec: Value) -> Value {
    let mut config = object("MachineConfig", name, spec);
    config["metadata"]["labels"] = json!({ROLE_LABEL: role});
    config
}

/// A MachineConfig that adds the kernel argument `a`, and so reboots every node of the role.
pub(crate) fn kernel_argument_config(name: &str, role: &str) -> Value {
    machine_config(name, role, json!({"kernelArguments": ["a"]}))
}

/// A MachineConfig for workers with these sections of an Ignition config.
pub(crate) fn ignition_config(name: &str, mut sections: Value) -> Value {
    sections["ignition"]["version"] = json!("3.2.0");
    machine_config(name, "worker", json!({"config": sections}))
}

/// A MachineConfig for workers that writes one file.
pub(crate) fn file_config(name: &str, path: &str, mode: u32, contents: impl AsRef<[u8]>) -> Value {
    let source = mco_render::data_url(contents.as_ref());
    let file = json!({"path": path, "mode": mode, "contents": {"source": source}});
    ignition_config(name, json!({"storage": {"files": [file]}}))
}

/// An object with any API version.
pub(crate) fn object_of(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut object = object(kind, name, spec);
    object["apiVersion"] = json!(api_version);
    object
}

/// A KubeletConfig or a ContainerRuntimeConfig for the workers.
pub(crate) fn generator(kind: &str, name: &str, mut spec: Value) -> Value {
    let workers = json!({"pools.operator.machineconfiguration.openshift.io/worker": ""});
    spec["machineConfigPoolSelector"] = json!({"matchLabels": workers});
    object(kind, name, spec)
}

pub(crate) fn kubelet_config(name: &str, settings: Value) -> Value {
    generator("KubeletConfig", name, json!({"kubeletConfig": settings}))
}

/// A pool that inherits from the workers, and selects the nodes that have a label of its name.
pub(crate) fn custom_pool(name: &str) -> Value {
    let roles = json!({"key": ROLE_LABEL, "operator": "In", "values": ["worker", name]});
    let spec = json!({
        "machineConfigSelector": {"matchExpressions": [roles]},
        "nodeSelector": {"matchLabels": {name: ""}},
    });
    object("MachineConfigPool", name, spec)
}

/// An ACM policy with one object.
pub(crate) fn acm_policy(compliance: &str, definition: &Value) -> Value {
    let api_version = "policy.open-cluster-management.io/v1";
    let templates = json!([{"complianceType": compliance, "objectDefinition": definition}]);
    let inner = json!({"object-templates": templates});
    let inner = object_of(api_version, "ConfigurationPolicy", "inner", inner);
    let outer = json!({"policy-templates": [{"objectDefinition": inner}]});
    object_of(api_version, "Policy", "outer", outer)
}

/// A NodeConfig, which is for the workers unless the spec names its pools.
pub(crate) fn node_config(name: &str, mut spec: Value) -> Value {
    if spec["pools"].is_null() {
        spec["pools"] = json!(["worker"]);
    }
    object_of("mco-rs.dev/v1alpha1", "NodeConfig", name, spec)
}

/// A ConfigMap in the controller's namespace.
pub(crate) fn config_map(name: &str, key: &str, text: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "machine-config-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: text}})
}

/// A Secret in the controller's namespace.
pub(crate) fn secret(name: &str, key: &str, text: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "machine-config-system"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: text}})
}
