//! Which of a release's pods an update waits for.
//!
//! Kubernetes' own controller runs the DaemonSet. No kubelet runs, so the test writes the status of
//! each pod.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::manifests::{deployment, setting};
use super::release_cluster::{ReleaseCluster, ReleaseFile};
use crate::support::*;

/// The update strategy of our own DaemonSet, which must leave room for a node that is down.
fn shipped_strategy() -> Value {
    let manifests = include_str!("../../../../deploy/daemon.yaml");
    let objects: Vec<Value> = serde_saphyr::from_multiple(manifests).unwrap();
    let daemon_set = objects.iter().find(|object| object["kind"] == "DaemonSet");
    daemon_set.unwrap()["spec"]["updateStrategy"].clone()
}

/// A DaemonSet of this image, and a setting that an update applies only after the DaemonSet.
fn files(image: &str, version: &str) -> [ReleaseFile<'static>; 2] {
    let mut agent = deployment("agent", image);
    agent["kind"] = json!("DaemonSet");
    agent["spec"]["updateStrategy"] = shipped_strategy();
    agent["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    [
        ("0000_50_agent_a", agent),
        ("0000_60_last_a", setting("last", version)),
    ]
}

/// Waits until the node has a pod of this image, and merges `patch` into it or into its status.
async fn patch_pod(cluster: &Cluster, node: &str, image: &str, patch: Value) {
    let pods = cluster.api_in::<Pod>("default");
    let name = wait_for_some(&format!("a pod of {image} on {node}"), async || {
        let mut all = pods.list(&ListParams::default()).await.unwrap().into_iter();
        let found = all.find(|pod| {
            let spec = json!(pod.spec);
            spec["containers"][0]["image"] == image && spec["affinity"].to_string().contains(node)
        });
        found.map(|pod| pod.name_any())
    })
    .await;

    let params = PatchParams::default();
    if patch["status"].is_null() {
        pods.patch(&name, &params, &Patch::Merge(patch))
            .await
            .unwrap();
    } else {
        pods.patch_status(&name, &params, &Patch::Merge(patch))
            .await
            .unwrap();
    }
}

fn readiness(status: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": status}]}})
}

#[tokio::test]
async fn an_update_waits_only_for_the_workloads_that_it_changes_and_for_nodes_that_are_ready() {
    let releases = ReleaseCluster::new().await;
    let cluster = &releases.cluster;
    let nodes = ["worker-0", "worker-1", "worker-2"];
    for node in nodes {
        cluster.add_node(node, &[]).await;
    }
    let _controllers = cluster.start_kube_controllers("daemonset,serviceaccount");

    let first = releases.push("4.2.1", &files("old", "4.2.1")).await;
    let operator = releases.start_operator(&first, &[]);
    for node in nodes {
        patch_pod(cluster, node, "old", readiness("True")).await;
    }
    releases.wait_until_at("4.2.1").await;

    // A pod fails. That does not hold up an update which leaves its DaemonSet as it is.
    patch_pod(cluster, "worker-1", "old", readiness("False")).await;
    cluster
        .oc("wait daemonset/agent --for=jsonpath={.status.numberAvailable}=2")
        .await;
    releases
        .request(&releases.push("4.2.2", &files("old", "4.2.2")).await)
        .await;
    releases.wait_until_at("4.2.2").await;

    // Its node goes down, so the pod cannot be deleted. The next update changes the DaemonSet.
    cluster.set_ready("worker-1", "Unknown").await;
    let undeletable = json!({"metadata": {"finalizers": ["example.com/kubelet"]}});
    patch_pod(cluster, "worker-1", "old", undeletable).await;
    releases
        .request(&releases.push("4.2.3", &files("new", "4.2.3")).await)
        .await;
    let is_waiting = "DaemonSet default/agent (1 of 3 pods are updated)";
    releases.wait_for("Progressing", is_waiting).await;

    // The new pods on the other nodes are waited for, also by an operator that has restarted. Its
    // message differs from the stored one because the object before the DaemonSet is overridden.
    drop(operator);
    let unmanaged = json!({
        "group": "",
        "kind": "ConfigMap",
        "namespace": "default",
        "name": "release",
        "unmanaged": true,
    });
    releases.patch_spec(json!({"overrides": [unmanaged]})).await;
    let _operator = releases.start_operator(&first, &[]);
    releases
        .wait_for("Progressing", "4.2.3: waiting on DaemonSet")
        .await;
    assert_eq!(releases.setting("last").await.unwrap(), "4.2.2");

    // An update that replaces this one waits too, although its DaemonSet is the same.
    releases
        .request(&releases.push("4.2.4", &files("new", "4.2.4")).await)
        .await;
    releases
        .wait_for("Progressing", "4.2.4: waiting on DaemonSet")
        .await;
    assert_eq!(releases.setting("last").await.unwrap(), "4.2.2");

    // Kubernetes replaces these two pods one after the other, in an order of its own.
    tokio::join!(
        patch_pod(cluster, "worker-0", "new", readiness("True")),
        patch_pod(cluster, "worker-2", "new", readiness("True")),
    );
    releases.wait_until_at("4.2.4").await;
}
