//! `status`, `wait`, `history`, `rollback`, `retry`, `pause` and `resume`.

use k8s_openapi::api::core::v1::Node;
use mco_tests::Process;

use super::*;

fn follow(world: &World, words: &str) -> Process {
    Process::spawn(
        &mut world.cli(words),
        world.sandbox.file("cli.log", "").unwrap(),
    )
    .unwrap()
}

#[tokio::test]
async fn wait_is_not_fooled_by_a_pool_that_still_looks_updated_and_fails_early() {
    let (world, mut running) = World::settled(1, 2).await;
    world.mco("wait", 0).await;
    running.controller.terminate().await.unwrap();
    let change = world
        .sandbox
        .file("motd.json", motd("worker", "new").to_string())
        .unwrap();
    let mut wait = follow(&world, &format!("wait -f {}", change.display()));
    logged(
        &wait,
        "waiting for MachineConfig 50-worker-motd to be applied",
    )
    .await;
    world.apply(motd("worker", "new")).await;
    logged(&wait, "pool worker: waiting for the controller to render").await;
    world.oc("wait --for=condition=Updated mcp/worker").await;
    assert_says(
        &world.mco("wait worker --timeout 1s", 1).await,
        &["the time is up"],
    );

    world.fleet.hold("worker-1");
    running.controller = world.controller("1");
    logged(&wait, "1 of 2 nodes updated").await;
    assert_eq!(wait.exit_status(), None);
    world.fail_node("worker-1", "no room").await;
    assert_eq!(wait.exited().await.unwrap().code(), Some(1));
    assert_says(&wait.log(), &["pool worker is degraded", "no room"]);

    // The old failure does not count against the change that mends it.
    world.mco("pause worker", 0).await;
    let target = world.retarget(motd("worker", "mended")).await;
    assert_says(
        &world.mco("wait --timeout 5s", 1).await,
        &["It is paused", "the time is up"],
    );
    world.fleet.release("worker-1");
    world.mco("resume worker", 0).await;
    assert_says(
        &world.mco("wait", 0).await,
        &[&format!("all nodes run {target}")],
    );
    world.done("worker-1", &target).await;

    running.controller.terminate().await.unwrap();
    let pools =
        json!({"matchLabels": {"pools.operator.machineconfiguration.openshift.io/worker": ""}});
    let spec = json!({"machineConfigPoolSelector": pools, "kubeletConfig": {"maxPods": 42}});
    world
        .apply(json!({"apiVersion": API_VERSION, "kind": "KubeletConfig", "metadata": {"name": "pods"}, "spec": spec}))
        .await;
    assert_says(
        &world.mco("wait --timeout 0s", 1).await,
        &["to see the change of KubeletConfig pods"],
    );
    world.oc("delete kubeletconfig pods").await;
    world.apply(bad_config("worker")).await;
    assert_says(
        &world.mco("wait", 1).await,
        &["MachineConfig/60-worker-bad"],
    );
}

#[tokio::test]
async fn status_follows_and_a_pool_with_no_policy_can_be_rolled_back_by_hand() {
    let (world, _running) = World::settled(1, 2).await;
    assert_says(
        &world.mco("rollback worker", 1).await,
        &["no earlier config"],
    );
    let (first, second) = (
        world.roll_out("worker", "one").await,
        world.roll_out("worker", "two").await,
    );
    let watch = follow(&world, "status --watch worker");
    logged(&watch, "pool worker: Updated, 2 of 2 nodes updated").await;

    world.fleet.hold("worker-0");
    assert_says(
        &world.mco("rollback worker", 0).await,
        &[&format!("goes back to {first}"), "reboot"],
    );
    logged(&watch, "node worker-0: Updating").await;
    let cordon = async |on: bool| {
        world
            .patch::<Node>("worker-1", json!({"spec": {"unschedulable": on}}))
            .await
    };
    cordon(true).await;
    world.fleet.release("worker-0");
    world
        .status_where("worker", |status| status.updated_machine_count == 1)
        .await;
    let status = [
        "1/2  RolledBack",
        "an administrator asked",
        "use all of maxUnavailable",
        "worker-1  Cordoned  uncordon it",
    ];
    assert_says(&world.mco("status", 0).await, &status);
    cordon(false).await;
    world.done("worker-1", &first).await;
    assert_says(&world.mco("wait worker", 1).await, &["Rolled back from"]);
    assert!(!watch.log().contains('\x1b'));

    let history: Value =
        serde_json::from_str(&world.mco("history worker -o json", 0).await).unwrap();
    let rows: Vec<_> = history["configs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {} {}", it["config"], it["state"], it["changed"]))
        .collect();
    assert_eq!(
        (rows.len(), &rows[0]),
        (3, &format!(r#""{second}" "rejected" ["/etc/motd"]"#))
    );
    assert_says(
        &world.mco("rollback worker", 1).await,
        &["name a config with --to"],
    );
    let foreign = world.target("master").await;
    assert_says(
        &world
            .mco(&format!("rollback worker --to {foreign}"), 1)
            .await,
        &["kubectl mco history worker"],
    );
    assert_says(&world.mco("pause wroker", 1).await, &["master, worker"]);

    world.mco("retry worker", 0).await;
    world.mco("wait worker", 0).await;
    assert_eq!(world.target("worker").await, second);
    assert_says(
        &world.mco("retry worker", 1).await,
        &["has not been rolled back"],
    );
}
