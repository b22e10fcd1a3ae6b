//! Promise 1: the budget bounds the harm.
//!
//! We never take more nodes out of service than the pool's budget allows, whatever the reason.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::ListParams;
use mco_crds::names::annotation::{DESIRED_DRAIN, STATE};
use serde_json::json;

use crate::support::*;

async fn cordoned_nodes(cluster: &Cluster) -> Vec<String> {
    let api = cluster.sandbox.api::<Node>();
    let mut names = Vec::new();
    for node in api.list(&ListParams::default()).await.unwrap() {
        if is_cordoned(&node) {
            names.push(node.name_any());
        }
    }
    names
}

/// A rollback may move a node that the bad config left NotReady, even with no budget to spare.
/// Nodes that are NotReady only for a moment must not all be taken for such nodes and drained.
#[tokio::test]
async fn a_moment_of_not_ready_during_a_rollback_drains_no_further_node() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(6).await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("Drain").await;
    let good = cluster.roll_out_motd("worker", "good").await;
    cluster.roll_out_motd("worker", "bad").await;

    // No drain can finish, so each node that is drained stays cordoned and can be counted.
    for node in &nodes {
        cluster.add_stuck_pod(&node.name, &node.name).await;
    }
    cluster.forget_updates().await;

    // While the first node drains, all nodes turn NotReady and then Ready again.
    cluster.mco("rollback worker").await;
    cluster.wait_for_node("real-0", is_cordoned).await;
    for ready_status in ["False", "True"] {
        for node in &nodes {
            cluster.set_ready(&node.name, ready_status).await;
        }
        cluster.let_controller_catch_up().await;
        assert_eq!(cordoned_nodes(&cluster).await, ["real-0"]);
    }
    assert_eq!(cluster.nodes_sent_to(&good).await, ["real-0"]);

    // Without the pods, the rollback finishes one node at a time.
    let finish_pods = "delete pods --all --force --grace-period=0";
    cluster.oc(finish_pods).await;
    cluster.wait_until_all_run("worker", &good).await;
    assert_eq!(cluster.fleet_history().await.most_workers_updating, 1);
    for node in &nodes {
        assert_eq!(node.motd().unwrap(), "good");
    }
}

/// The budget is checked again when a node asks for its drain. If another node has gone down
/// since this one was told to update, the drain waits and the pool says why.
#[tokio::test]
async fn a_drain_waits_for_room_when_another_node_has_gone_down_since_the_turn_began() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    cluster.fleet.hold("worker");
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    cluster.wait_until_desired("worker-0", &target).await;

    cluster.set_ready("worker-2", "False").await;
    let drain = format!("drain-{target}");
    let daemons_request = json!({STATE: "Working", DESIRED_DRAIN: drain});
    cluster.annotate("worker-0", daemons_request).await;
    cluster
        .wait_until_held("worker", "Blocked", "worker-2 is not Ready")
        .await;
    let status = cluster.mco("status worker").await;
    assert_contains(&status, "its drain waits for room in the budget");
    assert_eq!(cordoned_nodes(&cluster).await, NO_NODES);

    cluster.set_ready("worker-2", "True").await;
    cluster.wait_for_drain_answer("worker-0", &drain).await;
    assert_eq!(cordoned_nodes(&cluster).await, ["worker-0"]);
}
