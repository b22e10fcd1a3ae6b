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
