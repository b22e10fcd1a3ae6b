//! Promise 3: only evidence about this rollout can fail it.

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::annotation::UPDATE_STARTED;
use serde_json::json;

use crate::support::*;

/// A config kills each node that takes it, and the dead Nodes are deleted. The second such loss
/// counts as a failure, so the config does not work through the pool one canary at a time.
#[tokio::test]
async fn a_config_that_kills_its_canaries_costs_two_nodes_and_is_rolled_back() {
    let cluster = Cluster::new(Masters(1), Workers(6)).await;
    let _programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;
    let policy = json!({"canary": {"nodes": 1, "soak": "1h"}, "onFailure": "Rollback"});
    cluster.set_rollout_policy(policy).await;
    cluster.fleet.hold("worker");

    let bad = cluster.retarget_workers(motd("worker", "bad")).await;
    for canary in ["worker-0", "worker-1"] {
        cluster.wait_until_desired(canary, &bad).await;
        cluster.set_ready(canary, "False").await;
        cluster.delete::<Node>(canary).await;
    }

    let losses = "were then deleted: worker-0, worker-1";
    cluster.wait_for_policy("RolledBack", losses).await;
    assert_eq!(cluster.target("worker").await, good);
    assert_eq!(cluster.nodes_sent_to(&bad).await, ["worker-0", "worker-1"]);
}

/// A canary that an autoscaler is removing says nothing about the config, however long it is
/// down. Another node becomes the canary, and the pool does not roll back.
#[tokio::test]
async fn a_canary_that_an_autoscaler_removes_gives_up_its_place_and_fails_nothing() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 2).await;
    let policy = json!({"canary": {"soak": "1h"}, "nodeTimeout": "20s", "onFailure": "Rollback"});
    cluster.set_rollout_policy(policy).await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    cluster.wait_for_policy("Soaking", "worker-0").await;

    // Karpenter marks the canary, which then appears to have been down for far too long.
    let removal_taint = json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"});
    cluster.set_taint("worker-0", removal_taint).await;
    let long_ago = "2020-01-01T00:00:00Z";
    let started = json!({UPDATE_STARTED: long_ago});
    cluster.annotate("worker-0", started).await;
    let gone = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": long_ago});
    cluster.set_node_condition("worker-0", gone).await;

    cluster.wait_for_policy("Soaking", "worker-1").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.target("worker").await, target);
}
