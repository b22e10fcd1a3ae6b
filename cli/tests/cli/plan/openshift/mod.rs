//! Plans for a cluster that runs OpenShift's operator.

mod cluster_config;
mod kubelet;
mod machine_configs;
mod registries;
mod releases;

use serde_json::{Value, json};

use crate::support::{ROLE_LABEL, file_config, object_of};

/// An object of the group `config.openshift.io`.
fn cluster_config(kind: &str, name: &str, spec: Value) -> Value {
    object_of("config.openshift.io/v1", kind, name, spec)
}

/// A MachineConfig with one file, as OpenShift generates it from the object `Kind/name`.
fn generated_config(name: &str, owner: &str, path: &str, text: &str) -> Value {
    let (kind, owner_name) = owner.split_once('/').unwrap();
    let owner = json!({"apiVersion": "v1", "kind": kind, "name": owner_name, "uid": "1"});
    let mut config = file_config(name, path, 0o644, text);
    config["metadata"]["ownerReferences"] = json!([owner]);
    if name.contains("master") {
        config["metadata"]["labels"][ROLE_LABEL] = json!("master");
    }
    config
}

/// The lines that a pool's plan adds to the file at `path`.
#[track_caller]
fn added_lines(pool: &Value, path: &str) -> Vec<String> {
    let mut changes = pool["changes"].as_array().unwrap().iter();
    let change = changes
        .find(|change| change["item"]["name"] == path)
        .unwrap();
    let lines = change["diff"].as_str().unwrap().lines();
    lines
        .filter_map(|line| Some(line.strip_prefix('+')?.trim().to_owned()))
        .collect()
}
