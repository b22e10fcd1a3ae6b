//! Promise 1: the budget bounds the harm.

use kube::ResourceExt;

use super::*;
use crate::drain::add_pod;

async fn cordoned_nodes(world: &World) -> Vec<String> {
    let nodes = world
        .sandbox
        .api::<Node>()
        .list(&Default::default())
        .await
        .unwrap();
    nodes
        .iter()
        .filter(|node| is_cordoned(node))
        .map(ResourceExt::name_any)
        .collect()
}

#[tokio::test]
async fn a_moment_of_not_ready_during_a_rollback_drains_no_further_node() {
    let world = World::new(1, 0).await;
    let nodes = world.real_nodes(6).await;
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("Drain").await;
    let good = world.roll_out("worker", "good").await;
    world.roll_out("worker", "bad").await;
    // With no kubelet such a pod never ends, so a node that is drained stays cordoned, where it can be counted.
    for node in &nodes {
        add_pod(
            &world,
            &node.name,
            json!({"name": node.name}),
            "Running",
            3600,
        )
        .await;
    }
    world.fleet.take_history().await.unwrap();

    world.mco("rollback worker", 0).await;
    world.node_where("real-0", is_cordoned).await;
    for is_ready in [false, true] {
        for node in &nodes {
            world.set_ready(&node.name, is_ready).await;
        }
        world.catch_up().await;
        assert_eq!(cordoned_nodes(&world).await, ["real-0"]);
    }
    assert_eq!(world.aimed_at(&good).await, ["real-0"]);

    world.oc("delete pods --all --force --grace-period=0").await;
    world.all_run("worker", &good).await;
    assert_eq!(world.fleet.history().await.unwrap().most_workers_down, 1);
    assert!(
        nodes
            .iter()
            .all(|node| node.host.read("/etc/motd").unwrap() == "good")
    );
}

#[tokio::test]
async fn a_drain_waits_for_room_when_another_node_has_gone_down_since_the_turn_began() {
    let (world, _running) = World::settled(1, 3).await;
    world.fleet.hold("worker");
    let target = world.retarget(motd("worker", "new")).await;
    world.aimed("worker-0", &target).await;

    world.set_ready("worker-2", false).await;
    let request = format!("drain-{target}");
    world
        .annotate(
            "worker-0",
            json!({annotation::STATE: "Working", annotation::DESIRED_DRAIN: request}),
        )
        .await;
    world
        .waits_for("worker", "Blocked", "worker-2 is not Ready")
        .await;
    assert_says(
        &world.mco("status worker", 0).await,
        &["its drain waits for room in the budget"],
    );
    assert_eq!(cordoned_nodes(&world).await, NO_NODES);

    world.set_ready("worker-2", true).await;
    world
        .node_where("worker-0", |node| {
            said(node, annotation::LAST_APPLIED_DRAIN) == request
        })
        .await;
    assert_eq!(cordoned_nodes(&world).await, ["worker-0"]);
}
