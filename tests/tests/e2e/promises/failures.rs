//! Promise 3: only evidence about this rollout can fail it.

use super::*;

#[tokio::test]
async fn a_config_that_kills_its_canaries_costs_two_nodes_and_is_rolled_back() {
    let (world, _running) = World::settled(1, 6).await;
    let good = world.target("worker").await;
    world
        .rule(json!({"canary": {"nodes": 1, "soak": "1h"}, "onFailure": "Rollback"}))
        .await;
    world.fleet.hold("worker");
    let bad = world.retarget(motd("worker", "bad")).await;
    for canary in ["worker-0", "worker-1"] {
        world.aimed(canary, &bad).await;
        world.set_ready(canary, false).await;
        world
            .sandbox
            .api::<Node>()
            .delete(canary, &Default::default())
            .await
            .unwrap();
    }
    world
        .ruled("RolledBack", "were then deleted: worker-0, worker-1")
        .await;
    assert_eq!(world.target("worker").await, good);
    assert_eq!(world.aimed_at(&bad).await, ["worker-0", "worker-1"]);
}

#[tokio::test]
async fn a_canary_that_an_autoscaler_removes_gives_up_its_place_and_fails_nothing() {
    let (world, _running) = World::settled(1, 3).await;
    world.set_pool("worker", json!({"maxUnavailable": 2})).await;
    world
        .rule(json!({"canary": {"soak": "1h"}, "nodeTimeout": "20s", "onFailure": "Rollback"}))
        .await;
    let target = world.retarget(motd("worker", "new")).await;
    world.ruled("Soaking", "worker-0").await;

    let taint = json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"});
    world
        .patch::<Node>("worker-0", json!({"spec": {"taints": [taint]}}))
        .await;
    let long_ago = "2020-01-01T00:00:00Z";
    world
        .annotate("worker-0", json!({annotation::UPDATE_STARTED: long_ago}))
        .await;
    let gone = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": long_ago});
    world
        .patch::<Node>("worker-0", json!({"status": {"conditions": [gone]}}))
        .await;
    world.ruled("Soaking", "worker-1").await;
    world.catch_up().await;
    assert_eq!(world.target("worker").await, target);
}
