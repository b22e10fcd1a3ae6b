//! The objects that the benchmarks create.

use mco_crds::names::{NO_CONFIG, STARTUP_TAINTS, WORKER, annotation, label};
use serde_json::{Value, json};

/// A kubelet lists at most this many images in its node's status, unless it is told otherwise.
pub(crate) const IMAGES_PER_NODE: usize = 50;

/// A MachineConfig with one small file, which is named after the config and holds `text`.
pub(crate) fn small_config(name: &str, role: &str, text: &str) -> Value {
    let file = ignition_file(&format!("/etc/{name}"), text);
    machine_config(name, role, &[file])
}

pub(crate) fn machine_config(name: &str, role: &str, files: &[Value]) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": name, "labels": {label::ROLE: role}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": files}}},
    })
}

/// `text` must need no escaping in a URL.
pub(crate) fn ignition_file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": format!("data:,{text}")}})
}

/// A pool that takes the workers' configs, and those whose role is the pool's name.
pub(crate) fn custom_pool(name: &str) -> Value {
    let roles = json!({"key": label::ROLE, "operator": "In", "values": [WORKER, name]});
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfigPool",
        "metadata": {"name": name},
        "spec": {
            "machineConfigSelector": {"matchExpressions": [roles]},
            "nodeSelector": {"matchLabels": {"pool": name}},
        },
    })
}

pub(crate) fn node_name(index: usize) -> String {
    format!("node-{index}")
}

/// A worker that runs `config`. The object is as large as one that a real kubelet reports.
pub(crate) fn node(index: usize, config: &str) -> Value {
    let name = node_name(index);
    json!({
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                label::OS: "linux",
                "kubernetes.io/arch": "amd64",
                label::ZONE: format!("zone-{}", index % 3),
                "topology.kubernetes.io/region": "region",
                "node.kubernetes.io/instance-type": "large",
            },
            "annotations": {
                annotation::CURRENT_CONFIG: config,
                annotation::DESIRED_CONFIG: config,
                annotation::STATE: "Done",
            },
        },
        "status": node_status(&name),
    })
}

/// A worker that has just registered with a startup taint, and that its daemon has adopted.
pub(crate) fn new_node(index: usize) -> Value {
    let mut node = node(index, NO_CONFIG);
    node["spec"] = json!({"taints": [{"key": STARTUP_TAINTS[0], "effect": "NoSchedule"}]});
    node
}

fn node_status(name: &str) -> Value {
    let images: Vec<Value> = (0..IMAGES_PER_NODE).map(node_image).collect();
    let resources = json!({
        "cpu": "16",
        "memory": "64Gi",
        "pods": "110",
        "ephemeral-storage": "100Gi",
    });
    json!({
        "images": images,
        "capacity": resources,
        "allocatable": resources,
        "conditions": [
            node_condition("MemoryPressure", "False"),
            node_condition("DiskPressure", "False"),
            node_condition("PIDPressure", "False"),
            node_condition("Ready", "True"),
        ],
        "addresses": [{"type": "Hostname", "address": name}],
    })
}

fn node_image(index: usize) -> Value {
    let repository = format!("example.com/team/app-{index}");
    json!({
        "names": [format!("{repository}@sha256:{index:064}"), format!("{repository}:1.{index}")],
        "sizeBytes": 1 << 27,
    })
}

fn node_condition(condition_type: &str, status: &str) -> Value {
    json!({"type": condition_type, "status": status, "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

/// A pod that is on no node.
pub(crate) fn unscheduled_pod(index: usize) -> Value {
    json!({
        "metadata": {"name": format!("pod-{index}")},
        "spec": {"containers": [{"name": "app", "image": "example.com/app"}]},
    })
}

/// One of a Deployment's pods on a node. It has no grace period, so the API server removes it on
/// eviction without waiting for a kubelet.
pub(crate) fn pod_on_node(name: &str, node: &str) -> Value {
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "app",
        "uid": "1",
        "controller": true,
    });
    let container = json!({
        "name": "app",
        "image": "example.com/app",
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    });
    json!({
        "metadata": {"name": name, "labels": {"app": "app"}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]},
    })
}

/// A NodeConfig that gives the workers one file.
pub(crate) fn node_config(file: Value) -> Value {
    json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "NodeConfig",
        "metadata": {"name": "mine"},
        "spec": {"pools": [WORKER], "files": [file]},
    })
}

/// The merge patch that sets these annotations.
pub(crate) fn annotate(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}
