//! The manifests that the tests apply, as JSON.

use mco_crds::names::{self, label};
use serde_json::{Value, json};

pub(crate) const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

/// The file contents in [`bad_config`], which must never appear in a log or a message.
pub(crate) const SECRET: &str = "hunter2";

/// A well-formed public key, whose private half nobody has.
pub(crate) const SSH_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

pub(crate) fn machine_config(name: &str, role: &str, spec: Value) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineConfig",
        "metadata": {"name": name, "labels": {label::ROLE: role}},
        "spec": spec,
    })
}

/// A MachineConfig for the workers with these Ignition sections.
pub(crate) fn worker_config(name: &str, mut sections: Value) -> Value {
    sections["ignition"] = json!({"version": "3.5.0"});
    machine_config(name, "worker", json!({"config": sections}))
}

/// An entry of Ignition's `storage.files`.
pub(crate) fn file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": mco_render::data_url(text.as_bytes())}})
}

/// A MachineConfig that holds this one entry of `storage.files`.
pub(crate) fn file_config(name: &str, role: &str, file: Value) -> Value {
    let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
    machine_config(name, role, json!({"config": config}))
}

/// The MachineConfig `50-<role>-motd`, which writes `text` to `/etc/motd`. Most tests use it as
/// their change. It is always valid: a text such as "bad" only tells the reader what the test
/// pretends.
pub(crate) fn motd(role: &str, text: &str) -> Value {
    let file = json!({"path": "/etc/motd", "contents": {"source": format!("data:,{text}")}});
    file_config(&format!("50-{role}-motd"), role, file)
}

/// The MachineConfig `60-<role>-bad`, which cannot be rendered because its data URL ends in a
/// space.
pub(crate) fn bad_config(role: &str) -> Value {
    let file = json!({"path": "/etc/secret", "contents": {"source": format!("data:,{SECRET} ")}});
    file_config(&format!("60-{role}-bad"), role, file)
}

/// A pool of the nodes that have the label `name`. It takes the configs of the role `name`, and
/// those of the workers.
pub(crate) fn custom_pool(name: &str) -> Value {
    let roles = json!({"key": label::ROLE, "operator": "In", "values": ["worker", name]});
    let spec = json!({
        "machineConfigSelector": {"matchExpressions": [roles]},
        "nodeSelector": {"matchLabels": {name: ""}},
    });
    pool_manifest(name, spec)
}

pub(crate) fn pool_manifest(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineConfigPool",
        "metadata": {"name": name},
        "spec": spec,
    })
}

/// The pool `worker` as a Git repository would have it, with nothing that the controller adds.
pub(crate) fn pristine_worker_pool() -> Value {
    let [_master, worker] = mco_crds::MachineConfigPool::built_in();
    json!(worker)
}

/// A KubeletConfig or a ContainerRuntimeConfig for the pools that have this label.
pub(crate) fn generator(kind: &str, name: &str, pool_label: &str, mut spec: Value) -> Value {
    spec["machineConfigPoolSelector"] = json!({"matchLabels": {pool_label: ""}});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A KubeletConfig that sets these fields for a built-in pool.
pub(crate) fn kubelet_config(name: &str, pool: &str, fields: Value) -> Value {
    let spec = json!({"kubeletConfig": fields});
    generator("KubeletConfig", name, &built_in_pool_label(pool), spec)
}

/// A KubeletConfig that sets the workers' `maxPods`.
pub(crate) fn max_pods(name: &str, count: u32) -> Value {
    kubelet_config(name, "worker", json!({"maxPods": count}))
}

/// A ContainerRuntimeConfig that sets the workers' `pidsLimit`.
pub(crate) fn pids_limit(name: &str, limit: u32) -> Value {
    let workers = built_in_pool_label("worker");
    let spec = json!({"containerRuntimeConfig": {"pidsLimit": limit}});
    generator("ContainerRuntimeConfig", name, &workers, spec)
}

fn built_in_pool_label(pool: &str) -> String {
    format!("{}{pool}", label::POOL_PREFIX)
}

pub(crate) fn rollout_policy(pool: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "RolloutPolicy",
        "metadata": {"name": pool},
        "spec": spec,
    })
}

/// A NodeConfig. Unless `spec` names its pools, it is for the workers.
pub(crate) fn node_config(name: &str, mut spec: Value) -> Value {
    if spec["pools"].is_null() {
        spec["pools"] = json!(["worker"]);
    }
    json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "NodeConfig",
        "metadata": {"name": name},
        "spec": spec,
    })
}

/// A Secret in our namespace, with the one key `token`.
pub(crate) fn token_secret(name: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": names::NAMESPACE},
        "stringData": {"token": value},
    })
}

/// An entry of a NodeConfig's `files`, whose contents come from a [`token_secret`].
pub(crate) fn token_file(path: &str, secret: &str) -> Value {
    json!({"path": path, "secretKeyRef": {"name": secret, "key": "token"}})
}

pub(crate) fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace},
        "data": data,
    })
}

/// The ConfigMap that names the OS image of a release.
pub(crate) fn os_image(release: &str, image: &str) -> Value {
    let data = json!({"releaseVersion": release, "baseOSContainerImage": image});
    config_map(names::NAMESPACE, names::OS_IMAGE_CONFIG_MAP, data)
}

/// A ClusterRole with one rule.
pub(crate) fn cluster_role(name: &str, rule: Value) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name},
        "rules": [rule],
    })
}

/// An admission policy, or its binding.
pub(super) fn admission_object(kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    })
}
