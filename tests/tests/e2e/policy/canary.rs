//! A bad config touches one node, and that node comes back by itself.

use super::*;

#[tokio::test]
async fn a_canary_that_fails_in_its_soak_is_rolled_back_across_a_restart_and_the_config_is_not_tried_again()
 {
    let (world, mut running) = World::settled(1, 6).await;
    world.set_pool("worker", json!({"maxUnavailable": 3})).await;
    let good = world.roll_out("worker", "good").await;
    world
        .rule(json!({"canary": {"nodes": 1, "soak": "1h"}, "onFailure": "Rollback"}))
        .await;
    world.fleet.take_history().await.unwrap();

    let bad = world.retarget(motd("worker", "bad")).await;
    let soaking = world.ruled("Soaking", "worker-0").await;
    assert_eq!(
        world
            .condition("worker", "RolloutWaiting", true)
            .await
            .message,
        soaking.message
    );
    let restart = async |running: &mut Running| {
        running.controller.terminate().await.unwrap();
        running.controller = world.controller("1");
        world.catch_up().await;
    };
    restart(&mut running).await;
    assert_eq!(world.ruled("Soaking", "").await, soaking);

    world.fleet.hold("worker-0");
    world.fail_node("worker-0", "the kubelet died").await;
    world.aimed("worker-0", &good).await;
    world.fleet.release("worker-0");
    world.ruled("RolledBack", "the kubelet died").await;
    restart(&mut running).await;
    let degraded = world.condition("worker", "Degraded", true).await;
    assert_says(
        &format!("{} {}", degraded.reason, degraded.message),
        &["RolledBack", &bad, "node worker-0", "kubectl mco retry"],
    );
    assert_eq!(
        world.fleet.take_history().await.unwrap().updates,
        [("worker-0".into(), bad.clone()), ("worker-0".into(), good)]
    );
    world
        .report_where(|status| !status.conditions.holds("Upgradeable"))
        .await;

    world.mco("retry worker", 0).await;
    world.ruled("Soaking", "").await;
    assert_eq!(world.aimed_at(&bad).await, ["worker-0"]);
    world.fleet.hold("worker-0");
    world.fail_node("worker-0", "again").await;
    world.condition("worker", "Degraded", true).await;
    world.ruled("RollingBack", "going back").await;

    // The failure that the node still shows is not held against the mended config.
    world
        .rule(json!({"canary": {"soak": "1s"}, "onFailure": "Rollback"}))
        .await;
    let mended = world.retarget(motd("worker", "mended")).await;
    world.aimed("worker-0", &mended).await;
    world.ruled("Canary", &mended).await;
    world.fleet.release("worker-0");
    world.ruled("Done", &mended).await;
    world.condition("worker", "Degraded", false).await;
    assert_eq!(
        (
            world.aimed_at(&mended).await.len(),
            world.fleet.history().await.unwrap().most_workers_down
        ),
        (6, 3)
    );
}

#[tokio::test]
async fn real_daemons_lose_one_node_to_a_bad_config_and_get_it_back() {
    let world = World::new(1, 0).await;
    let mut hosts = Vec::new();
    for index in 0..6 {
        let host = world.folder_host(&format!("real-{index}")).await;
        hosts.push((host.start(&world.sandbox, &[]).unwrap(), host));
    }
    for index in 0..6 {
        world.done(&format!("real-{index}"), "none").await;
    }
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("Drain").await;
    world.set_pool("worker", json!({"maxUnavailable": 3})).await;
    world
        .rule(json!({"canary": {"nodes": 1, "soak": "1s"}, "onFailure": "Rollback"}))
        .await;
    let good = world.roll_out("worker", "good").await;
    world.ruled("Done", &good).await;
    world.fleet.take_history().await.unwrap();

    let files = [
        file("/etc/motd", "bad"),
        file("/etc/passwd/below-a-file", ""),
    ];
    let bad = world
        .retarget(for_workers("60-bad", json!({"storage": {"files": files}})))
        .await;
    world.ruled("RolledBack", "/etc/passwd").await;
    assert!(!is_cordoned(&world.done("real-0", &good).await));
    world.catch_up().await;
    assert_eq!(
        world.fleet.history().await.unwrap().updates,
        [("real-0".into(), bad), ("real-0".into(), good.clone())]
    );
    assert!(
        hosts
            .iter()
            .all(|(_, host)| host.read("/etc/motd").unwrap() == "good")
    );

    world.oc("delete mc 60-bad").await;
    world.condition("worker", "Degraded", false).await;
    assert_eq!(world.target("worker").await, good);
}

#[tokio::test]
async fn a_node_that_does_not_come_back_halts_the_rollout_although_there_is_budget_left() {
    let (world, _running) = World::settled(1, 4).await;
    let before = world.target("worker").await;
    world.set_pool("worker", json!({"maxUnavailable": 2})).await;
    world.rule(json!({"nodeTimeout": "2s"})).await;
    world.fleet.hold("worker");
    let target = world.retarget(motd("worker", "new")).await;
    world
        .ruled("Halted", "node worker-0 did not come back within 2s")
        .await;
    assert_eq!(
        world.condition("worker", "Degraded", true).await.reason,
        "Halted"
    );

    world.fleet.hold("worker-0");
    world.fleet.release("worker");
    world.done("worker-1", &target).await;
    world.catch_up().await;
    assert_eq!(world.aimed_at(&target).await.len(), 2);
    world.rule(json!({})).await;
    world.fleet.release("worker-0");
    world.rolled_out("worker", &before).await;
}
