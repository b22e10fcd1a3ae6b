//! A settled cluster of 5,000 workers, and the changes that are planned on it.

use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams, PostParams};
use mco_crds::MachineConfigPool;
use mco_crds::names::{WORKER, annotation, condition};
use mco_tests::Sandbox;
use serde_json::{Value, json};

use crate::concurrent::for_each_index;
use crate::objects;

pub(super) const NODES: usize = 5000;
/// The first nodes have no daemon. They give the commands something to tell apart.
pub(super) const NODES_WITHOUT_DAEMON: usize = 10;
pub(super) const MANAGED_NODES: usize = NODES - NODES_WITHOUT_DAEMON;
/// The budget is the same part of the pool in each wave.
pub(super) const WAVES: usize = 10;
pub(super) const PLAIN_FILE: &str = "/etc/50-change";
pub(super) const TEMPLATED_FILE: &str = "/etc/agent.conf";

const BASE_FILES: usize = 100;
const NODES_PER_RACK: usize = 40;

/// The operator and the controller have rendered and counted the pools, and have then been stopped,
/// so that they take no time from the measurements.
pub(super) async fn create() -> anyhow::Result<Sandbox> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let mut operator = sandbox.start("operator", "1", &[])?;
    let config = render_workers(&sandbox).await?;

    let api = sandbox.api::<Node>();
    for_each_index(NODES, async |index| {
        let node = serde_json::from_value(node(index, &config))?;
        api.create(&PostParams::default(), &node).await?;
        Ok(())
    })
    .await?;

    let mut controller = sandbox.start("controller", "1", &["--settle=0s"])?;
    sandbox
        .pool_where(WORKER, "to be counted", |_, status| {
            status.updated_machine_count as usize == MANAGED_NODES
                && status.conditions.is_true(condition::UPDATED)
                && !status.conditions.is_true(condition::ROLLOUT_WAITING)
        })
        .await?;
    controller.terminate().await?;
    operator.terminate().await?;
    Ok(sandbox)
}

/// Gives the workers a config of a realistic size, and returns its name.
async fn render_workers(sandbox: &Sandbox) -> anyhow::Result<String> {
    let mut files = Vec::new();
    for index in 0..BASE_FILES {
        let text = format!("setting-{index}.").repeat(100);
        files.push(objects::ignition_file(&format!("/etc/base/{index}"), &text));
    }
    let base = objects::machine_config("10-base", WORKER, &files);
    sandbox.put(&base).await?;

    let mut controller = sandbox.start("controller", "1", &["--settle=0s"])?;
    let config = sandbox.rolled_out(WORKER, "").await?;
    let budget = Patch::Merge(json!({"spec": {"maxUnavailable": format!("{}%", 100 / WAVES)}}));
    sandbox
        .api::<MachineConfigPool>()
        .patch(WORKER, &PatchParams::default(), &budget)
        .await?;
    controller.terminate().await?;
    Ok(config)
}

/// Adds what a kubelet of kubeadm and our daemon write to a Node.
fn node(index: usize, config: &str) -> Value {
    let mut node = objects::node(index, config);
    let name = objects::node_name(index);
    node["metadata"]["labels"]["rack"] = json!(rack(index));
    node["spec"] = json!({"providerID": format!("example:///region/{name}")});
    node["status"]["addresses"] = json!([
        {"type": "InternalIP", "address": address(index)},
        {"type": "Hostname", "address": name},
    ]);
    node["status"]["nodeInfo"] = node_info(index);

    let annotations = &mut node["metadata"]["annotations"];
    if index < NODES_WITHOUT_DAEMON {
        *annotations = json!({});
    } else {
        annotations[annotation::JOINED] = json!("true");
        annotations[annotation::HOST] = json!(host_facts(index).to_string());
        annotations[annotation::MAINTENANCE] = json!(r#"{"platform":"debian 13 amd64"}"#);
        for key in [annotation::DESIRED_DRAIN, annotation::LAST_APPLIED_DRAIN] {
            annotations[key] = json!(format!("uncordon-{config}"));
        }
    }
    annotations["node.alpha.kubernetes.io/ttl"] = json!("300");
    annotations["volumes.kubernetes.io/controller-managed-attach-detach"] = json!("true");
    node
}

pub(super) fn address(index: usize) -> String {
    format!("10.1.{}.{}", index / 250, index % 250 + 1)
}

pub(super) fn rack(index: usize) -> String {
    format!("r{}", index / NODES_PER_RACK)
}

fn node_info(index: usize) -> Value {
    json!({
        "architecture": "amd64",
        "bootID": format!("{index:036}"),
        "machineID": format!("{index:032}"),
        "systemUUID": format!("{index:036}"),
        "containerRuntimeVersion": "containerd://2.1.4",
        "kernelVersion": "6.12.48+deb13-amd64",
        "kubeletVersion": "v1.34.1",
        "operatingSystem": "linux",
        "osImage": "Debian GNU/Linux 13 (trixie)",
    })
}

/// The fleet has two kinds of host.
fn host_facts(index: usize) -> Value {
    json!({
        "os": "Debian GNU/Linux 13 (trixie)",
        "osId": "debian",
        "osVersion": "13",
        "architecture": "amd64",
        "distribution": "kubeadm",
        "systemd": true,
        "runtime": "containerd",
        "registryDirectory": "/etc/containerd/certs.d",
        "kubelet": {
            "unit": "kubelet.service",
            "configDir": "/etc/kubernetes/kubelet.conf.d",
            "pinsResources": index.is_multiple_of(5),
        },
    })
}

/// A MachineConfig with one new file, for which the nodes reboot.
pub(super) fn plain_change() -> Value {
    let file = objects::ignition_file(PLAIN_FILE, "new");
    objects::machine_config("50-change", WORKER, &[file])
}

/// A NodeConfig whose file is different on every node.
pub(super) fn templated_change() -> Value {
    let file = json!({
        "path": TEMPLATED_FILE,
        "template": "listen {{ node.addresses.InternalIP }} in {{ node.labels.rack }}\n",
        "onChange": {"restart": ["agent.service"]},
    });
    json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "NodeConfig",
        "metadata": {"name": "agent"},
        "spec": {"pools": [WORKER], "files": [file]},
    })
}
