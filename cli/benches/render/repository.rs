//! Writes a repository of the sort that `validate -R` meets.

use std::fs;
use std::path::Path;

use mco_crds::names::label;
use serde_json::{Value, json};

/// Each cluster's folder has this many files.
const FILES_PER_CLUSTER: usize = 20;

/// Writes one overlay for every twenty files. Each has its kustomization, eight MachineConfigs that
/// are variants of the other overlays', a Butane config, a KubeletConfig, a patch, two Helm
/// templates and six unrelated manifests.
pub(crate) fn write(file_count: usize, root: &Path) -> anyhow::Result<()> {
    for cluster in 0..file_count / FILES_PER_CLUSTER {
        let folder = root.join(format!("clusters/{cluster}"));
        fs::create_dir_all(&folder)?;
        let save = |name: String, value: Value| {
            fs::write(folder.join(name), mco_manifests::to_yaml(&value))
        };

        for index in 0..8 {
            save(
                format!("config-{index}.yaml"),
                machine_config(cluster, index),
            )?;
        }
        for index in 0..6 {
            save(format!("workload-{index}.yaml"), deployment(index))?;
        }
        for index in 0..2 {
            let template = "kind: Service\nmetadata:\n  name: {{ .Values.name }}\n";
            fs::write(folder.join(format!("template-{index}.yaml")), template)?;
        }
        save("motd.bu".into(), butane_config(cluster))?;
        save("kubelet.yaml".into(), kubelet_config(cluster))?;
        save(
            "patch.yaml".into(),
            object("MachineConfigPool", "worker", json!({"paused": true})),
        )?;
        save(
            "kustomization.yaml".into(),
            json!({"patches": [{"path": "patch.yaml"}]}),
        )?;
    }
    Ok(())
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": {label::ROLE: "worker"}},
        "spec": spec,
    })
}

fn machine_config(cluster: usize, index: usize) -> Value {
    let source = mco_render::data_url(format!("a line of {cluster}\n").repeat(40).as_bytes());
    let file = json!({"path": format!("/etc/file-{index}"), "contents": {"source": source}});
    let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
    object(
        "MachineConfig",
        &format!("config-{index}"),
        json!({"config": config}),
    )
}

fn butane_config(cluster: usize) -> Value {
    let file = json!({"path": "/etc/motd", "contents": {"inline": format!("cluster {cluster}\n")}});
    json!({
        "variant": "openshift",
        "version": "4.16.0",
        "metadata": {"name": "motd", "labels": {label::ROLE: "worker"}},
        "storage": {"files": [file]},
    })
}

fn kubelet_config(cluster: usize) -> Value {
    let spec = json!({
        "machineConfigPoolSelector": {"matchLabels": {format!("{}worker", label::POOL_PREFIX): ""}},
        "kubeletConfig": {"maxPods": 100 + cluster, "systemReserved": {"memory": "2Gi"}},
    });
    object("KubeletConfig", "pods", spec)
}

fn deployment(index: usize) -> Value {
    let variables: Vec<_> = (0..20)
        .map(|n| json!({"name": format!("V{n}"), "value": "a"}))
        .collect();
    let container = json!({"name": "main", "image": "example.com/app:1", "env": variables});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": format!("workload-{index}")},
        "spec": {"template": {"spec": {"containers": [container]}}},
    })
}
