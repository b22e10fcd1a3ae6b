//! KubeletConfigs on a real kubelet that has not been set up for them.

use serde_json::json;

use super::cluster::{KubeletCluster, is_running};
use super::images;
use crate::hosts::container::NODE;
use crate::support::*;

const CHECKPOINT: &str = "/var/lib/kubelet/cpu_manager_state";

async fn wait_for_capacity(cluster: &Cluster, pods: &str) {
    cluster
        .wait_for_node(NODE, |node| json!(node.status)["capacity"]["pods"] == pods)
        .await;
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn kubelet_configs_take_effect_at_the_least_cost_and_can_be_deleted() {
    let setup = KubeletCluster::start(Workers(0)).await;
    let KubeletCluster { cluster, host, .. } = &setup;
    setup.register_host().await;
    images::load_ours(host);
    let empty = cluster.wait_for_first_rollout("worker").await;
    cluster.wait_until_done(NODE, &empty).await;
    setup.add_workload().await;
    let pod_before = setup.wait_for_workload(is_running).await;

    let facts = &cluster.describe_node(NODE).await["host"];
    assert_eq!(facts["distribution"], "kubeadm");
    assert_eq!(facts["runtime"], "containerd");

    // maxPods costs a restart of the kubelet, as the plan says, and the workload stays.
    let plan = cluster.plan(max_pods("pods", 42), PLAN_NODES_CHANGE).await;
    assert_contains_all(&plan, &["Action: restart kubelet.service", "0 to reboot"]);
    let more_pods = cluster.retarget_workers(max_pods("pods", 42)).await;
    cluster.wait_until_done(NODE, &more_pods).await;
    wait_for_capacity(cluster, "42").await;
    assert_eq!(host.boots(), 1);
    let pod = setup.wait_for_workload(is_running).await;
    assert_eq!(pod["metadata"]["uid"], pod_before["metadata"]["uid"]);

    // A setting with which the kubelet does not start is undone, and the reason is the kubelet's.
    let no_such_file = json!({"tlsCertFile": "/missing.crt", "tlsPrivateKeyFile": "/missing.key"});
    let fatal = kubelet_config("fatal", "worker", no_such_file);
    cluster.apply(fatal).await;
    let node = cluster.wait_until_degraded(NODE, "was undone").await;
    assert_contains_all(
        &json!(node).to_string(),
        &["kubelet.service", "/missing.crt"],
    );
    cluster.oc("delete kubeletconfig fatal").await;
    cluster.wait_until_done(NODE, &more_pods).await;

    // So is one that a flag defeats, even if the unit's files do not show that flag.
    host.sh("systemctl set-environment KUBELET_EXTRA_ARGS=--pod-max-pids=999");
    let pids = kubelet_config("pids", "worker", json!({"podPidsLimit": 4096}));
    cluster.apply(pids).await;
    cluster
        .wait_until_degraded(NODE, "runs with --pod-max-pids")
        .await;
    cluster.oc("delete kubeletconfig pids").await;
    cluster.wait_until_done(NODE, &more_pods).await;

    // The static policy needs a reboot, and a checkpoint of its own.
    let pinning = json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"});
    let pinning = kubelet_config("pinning", "worker", pinning);
    let pinned = cluster.retarget_workers(pinning).await;
    cluster.wait_until_done(NODE, &pinned).await;
    assert_contains(&host.read(CHECKPOINT), r#""policyName":"static""#);
    assert_eq!(host.boots(), 2);

    // Without either, the kubelet runs as it did at first.
    cluster.pause("worker").await;
    cluster.oc("delete kubeletconfig pods pinning").await;
    cluster.wait_for_sources("worker", 1).await;
    cluster.resume("worker").await;
    cluster.wait_until_done(NODE, &empty).await;
    wait_for_capacity(cluster, "110").await;
    assert_contains(&host.read(CHECKPOINT), r#""policyName":"none""#);
    assert_eq!(host.unit_property("kubelet", "ActiveState"), "active");
    host.sh("! systemctl cat kubelet | grep config-dir && ! ls /etc/tmpfiles.d | grep kubelet");
    assert_eq!(host.boots(), 3);
}
