//! Promise 2: undoing a change reaches every node that it hurt.

use super::*;
use crate::drain::add_pod;

#[tokio::test]
async fn deleting_or_editing_a_config_reaches_the_node_that_it_left_not_ready_also_after_a_restart()
{
    let (world, mut running) = World::settled(1, 3).await;
    let good = world.target("worker").await;
    for is_edit in [false, true] {
        world.fleet.hold("worker-0");
        let bad = world.retarget(motd("worker", "bad")).await;
        world.aimed("worker-0", &bad).await;
        world.set_ready("worker-0", false).await;
        world.fleet.release("worker-0");
        world
            .waits_for("worker", "Blocked", "worker-0 is not Ready")
            .await;
        world
            .record_where("worker", |record| record["hurt"]["worker-0"].is_string())
            .await;

        // It serves nothing, so it goes back although a cordoned node uses the whole budget.
        running.controller.terminate().await.unwrap();
        world.set_cordoned("worker-2", true).await;
        running.controller = world.controller("1");
        let mended = if is_edit {
            world.retarget(motd("worker", "mended")).await
        } else {
            world.oc("delete mc 50-worker-motd").await;
            good.clone()
        };
        world.done("worker-0", &mended).await;
        world.set_ready("worker-0", true).await;
        world.set_cordoned("worker-2", false).await;
        world.all_run("worker", &mended).await;
    }
}

#[tokio::test]
async fn a_gate_that_the_bad_config_closed_does_not_hold_a_rollback_and_counts_again_once_it_has_opened()
 {
    let (world, _running) = World::settled(1, 3).await;
    let good = world.target("worker").await;
    add_pod(
        &world,
        "",
        json!({"name": "app", "labels": {"app": "app"}}),
        "Running",
        0,
    )
    .await;
    let gate = json!({"name": "app", "pods": {"selector": {"matchLabels": {"app": "app"}}}});
    let freeze = json!({"from": "2020-01-01", "until": "2999-01-01", "reason": "sales"});
    world.rule(json!({"gates": [gate]})).await;
    world.fleet.hold("worker-1");
    let bad = world.retarget(motd("worker", "bad")).await;
    world.aimed("worker-1", &bad).await;
    world.oc("label pod app app-").await;
    world.fleet.release("worker-1");
    world.done("worker-1", &bad).await;
    world.ruled("GateClosed", "Gate app is closed").await;
    world
        .rule(json!({"gates": [gate], "freezes": [freeze]}))
        .await;

    let cost = [
        "2 nodes, at most 1 at a time, in 2 waves",
        "reboot: worker-0, worker-1",
        "overrides a freeze (sales)",
    ];
    assert_says(&world.mco("rollback worker --dry-run", 0).await, &cost);
    world.catch_up().await;
    assert_eq!(world.target("worker").await, bad);

    world.fleet.hold("worker-0");
    assert_says(&world.mco("rollback worker", 0).await, &cost);
    world.aimed("worker-0", &good).await;
    world.oc("label pod app app=app").await;
    world
        .record_where("worker", |record| {
            record["rollout"]["waivedGates"].is_null()
        })
        .await;
    world.oc("label pod app app-").await;
    world.fleet.release("worker-0");
    world.done("worker-0", &good).await;
    world.ruled("GateClosed", "").await;
    assert_says(
        &world.mco("rollback worker", 0).await,
        &["1 node, at most 1"],
    );
    world.all_run("worker", &good).await;
}

#[tokio::test]
async fn a_change_that_was_deleted_after_its_end_gets_past_the_gate_with_the_command_that_status_gives()
 {
    let (world, _running) = World::settled(1, 2).await;
    let good = world.target("worker").await;
    world.roll_out("worker", "bad").await;
    world.rule(json!({"gates": [{"name": "app", "pods": {"selector": {"matchLabels": {"app": "app"}}}}]})).await;
    world.oc("delete mc 50-worker-motd").await;
    world.waits_for("worker", "GateClosed", "").await;

    let command = format!("rollback worker --to {good}");
    assert_says(&world.mco("status worker", 0).await, &[&command]);
    world.mco(&command, 0).await;
    world.all_run("worker", &good).await;
    world.condition("worker", "Degraded", false).await;
}

#[tokio::test]
async fn a_failed_node_is_tried_again_on_request() {
    let world = World::new(1, 0).await;
    let node = world.real_nodes(1).await.remove(0);
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("None").await;
    let before = world.target("worker").await;
    assert_says(
        &world.mco("retry node/real-0", 1).await,
        &["has not failed"],
    );
    assert_says(
        &world.mco("retry node/absent", 1).await,
        &["no node \"absent\""],
    );
    assert_says(
        &world.mco("retry pod/real-0", 1).await,
        &["POOL or node/NAME"],
    );

    // The host remembers an update that was undone after it took effect, and never repeats it by itself.
    world.rule(json!({})).await;
    world.mco("pause worker", 0).await;
    let target = world.retarget(motd("worker", "new")).await;
    let path = "/var/lib/machine-config-daemon/state.json";
    let mut state: Value = serde_json::from_str(&node.host.read(path).unwrap()).unwrap();
    state["failure"] =
        json!({"config": target, "reason": "the kubelet did not start", "retry": false});
    let RealNode {
        host,
        _daemon: mut daemon,
        ..
    } = node;
    daemon.terminate().await.unwrap();
    host.write(path, &state.to_string()).unwrap();
    world.mco("resume worker", 0).await;
    world.aimed("real-0", &target).await;
    let _daemon = host.start(&world.sandbox, &[]).unwrap();
    world.ruled("Halted", "the kubelet did not start").await;
    assert_says(
        &world.mco("status", 0).await,
        &["kubectl mco retry node/real-0"],
    );

    world.mco("retry node/real-0", 0).await;
    world.rolled_out("worker", &before).await;
    assert_eq!(host.read("/etc/motd").unwrap(), "new");
    assert_eq!(
        said(&world.done("real-0", &target).await, annotation::RETRY),
        ""
    );
}
