//! Promise 8: every wait has a name.

use super::*;

#[tokio::test]
async fn a_pool_says_what_it_waits_for_with_a_policy_and_without() {
    let world = World::new(1, 0).await;
    for (name, zone) in [("a", "x"), ("b", "y")] {
        world.fleet.add(name, &[(label::ZONE, zone)]).await.unwrap();
    }
    let _running = world.run(&["--settle=0s"]).await;
    world.fleet.hold("a");
    let target = world.retarget(motd("worker", "new")).await;
    world.aimed("a", &target).await;
    world.set_ready("a", false).await;
    world.fleet.release("a");
    world
        .waits_for(
            "worker",
            "Blocked",
            "use all of maxUnavailable: a is not Ready",
        )
        .await;

    world.rule(json!({"order": {"oneZoneAtATime": true}})).await;
    world.set_pool("worker", json!({"maxUnavailable": 2})).await;
    world
        .waits_for(
            "worker",
            "Blocked",
            "oneZoneAtATime, so the next zone waits for these nodes: a is not Ready",
        )
        .await;

    let window = json!({"days": [], "start": "02:00", "end": "02:00"});
    world.rule(json!({"windows": [window]})).await;
    assert_says(
        &world
            .events("ConfigWarning", "open for 24 hours")
            .await
            .concat(),
        &["opens every day"],
    );
    world.done("b", &target).await;
}

#[tokio::test]
async fn wait_names_the_nodes_that_it_skips_and_fails_if_it_skips_all() {
    let (world, _running) = World::settled(1, 0).await;
    world.mco("wait worker", 0).await;
    world.fleet.add_bare("bare").await.unwrap();
    world.retarget(motd("worker", "new")).await;
    let change = world
        .sandbox
        .file("motd.json", motd("worker", "new").to_string())
        .unwrap();
    let wait = format!("wait -f {}", change.display());
    assert_says(
        &world.mco(&wait, 1).await,
        &["the change reached none: bare"],
    );

    world.fleet.populate(0, 1).await.unwrap();
    world
        .status_where("worker", |status| status.ready_machine_count == 1)
        .await;
    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    world
        .patch::<Node>("worker-0", json!({"spec": {"taints": [taint]}}))
        .await;
    assert_says(
        &world.mco(&wait, 0).await,
        &["1 node with no daemon, which it skipped: bare"],
    );
}

#[tokio::test]
async fn status_summarises_a_large_pool_and_lists_the_nodes_that_need_attention() {
    let (world, _running) = World::settled(1, 14).await;
    world.set_cordoned("worker-9", true).await;
    let status = world.mco("status worker", 0).await;
    assert_says(
        &status,
        &[
            "14 nodes: 13 Updated, 1 Cordoned",
            "worker-9  Cordoned",
            "--all lists every node",
        ],
    );
    assert!(!status.contains("worker-13"), "{status}");
    assert_says(&world.mco("status worker --all", 0).await, &["worker-13"]);
}

#[tokio::test]
async fn plan_predicts_no_reboot_that_the_controller_does_not_make() {
    let (world, _running) = World::settled(1, 3).await;
    let plan = async |spec: Value, code| {
        let pool = json!({"apiVersion": API_VERSION, "kind": "MachineConfigPool", "metadata": {"name": "worker"}, "spec": spec});
        let file = world.sandbox.file("pool.json", pool.to_string()).unwrap();
        world
            .mco(&format!("plan -f {}", file.display()), code)
            .await
    };
    let good = world.target("worker").await;
    world.fleet.hold("worker-0");
    let bad = world.retarget(motd("worker", "bad")).await;
    world.aimed("worker-0", &bad).await;
    world.fail_node("worker-0", "it broke").await;
    world.mco("pause worker", 0).await;
    assert_says(
        &plan(json!({"paused": false}), 1).await,
        &["0 to reboot. 2 more nodes must wait", "worker-0 has failed"],
    );
    assert_says(
        &plan(json!({"paused": false, "maxUnavailable": 2}), 1).await,
        &["2 nodes to update, 2 to reboot."],
    );

    world.mco("rollback worker", 0).await;
    world.mco("resume worker", 0).await;
    world.aimed("worker-0", &good).await;
    world.fleet.release("worker-0");
    world.all_run("worker", &good).await;
    assert_says(
        &plan(json!({"maxUnavailable": 2}), 0).await,
        &["No node changes", "which was rolled back"],
    );
}
