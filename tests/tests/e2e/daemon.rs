//! Real daemons on folder roots.

use mco_crds::MachineConfigNode;
use mco_crds::names::annotation::{CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DRIFT, REASON};
use mco_tests::eventually;
use serde_json::json;

use crate::support::*;

const METRICS: &str = "--metrics-listen-address=127.0.0.1:0";

#[tokio::test]
async fn a_bare_node_is_adopted_updated_left_in_peace_and_released() {
    let world = World::new(1, 0).await;
    let host = world.folder_host("real").await;
    host.write("/etc/motd", "theirs").unwrap();
    let pristine = host.tree().unwrap();
    let mut daemon = host.start(&world.sandbox, &[METRICS]).unwrap();
    world.done("real", "none").await;
    let second = host.command(&world.sandbox).unwrap().output().unwrap();
    assert_says(
        &String::from_utf8_lossy(&second.stderr),
        &["is running on", "stop it first"],
    );

    let _running = world.run(&["--settle=0s"]).await;
    assert_eq!(host.tree().unwrap(), pristine);
    world.after_files("Drain").await;
    let target = world.roll_out("worker", "ours").await;
    let node = world.done("real", &target).await;
    assert_eq!(
        (host.read("/etc/motd").unwrap(), is_cordoned(&node)),
        ("ours".into(), false)
    );
    assert_eq!(said(&node, DESIRED_DRAIN), format!("uncordon-{target}"));

    let is_current = |object: &MachineConfigNode| {
        object.status.as_ref().is_some_and(|status| {
            status.config_version.current == target && status.conditions.holds("Updated")
        })
    };
    world
        .sandbox
        .wait_for("real", "to be current", is_current)
        .await
        .unwrap();
    let table = world.oc("get machineconfignode real --no-headers").await;
    assert_eq!(
        table.split_whitespace().take(5).collect::<Vec<_>>(),
        ["real", "worker", &target, &target, "True"]
    );
    serves(
        &daemon,
        "/metrics",
        r#"mcd_state{state="Done",reason=""} 1"#,
    )
    .await;

    // Neither a restart nor a change to its Node gives it anything to write.
    let writes = || {
        world
            .sandbox
            .plane
            .writes()
            .unwrap()
            .into_iter()
            .filter(|write| write.user == "daemon")
            .count()
    };
    assert!(daemon.terminate().await.unwrap().success());
    let before = writes();
    daemon = host.start(&world.sandbox, &[METRICS]).unwrap();
    serves(
        &daemon,
        "/metrics",
        r#"mcd_state{state="Done",reason=""} 1"#,
    )
    .await;
    assert!(daemon.terminate().await.unwrap().success());
    assert_eq!(writes(), before);

    let released = world
        .sandbox
        .command("machine-config-daemon")
        .unwrap()
        .args(["release", "--root"])
        .arg(host.path("/"))
        .output()
        .unwrap();
    assert_says(
        &String::from_utf8_lossy(&released.stdout),
        &["Released", &target],
    );
    assert_eq!(host.tree().unwrap(), pristine);
    assert!(!host.path("/var/lib/machine-config-daemon").exists());

    // Its Node still names the old config, but that is no turn to update.
    world.set_pool("worker", json!({"paused": true})).await;
    world.condition("worker", "Updated", true).await;
    let _daemon = host.start(&world.sandbox, &[]).unwrap();
    world.done("real", "none").await;
    assert_eq!(host.tree().unwrap(), pristine);
}

#[tokio::test]
async fn what_a_host_cannot_do_is_refused_before_the_drain_and_deleting_it_is_enough() {
    let world = World::new(1, 0).await;
    let hosts = [world.folder_host("a").await, world.folder_host("b").await];
    let _daemons = hosts
        .each_ref()
        .map(|host| host.start(&world.sandbox, &[]).unwrap());
    for node in ["a", "b"] {
        world.done(node, "none").await;
    }
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("Drain").await;
    let good = world.roll_out("worker", "good").await;
    let tree = hosts[0].tree().unwrap();

    for (bad, state, words) in [
        (
            machine_config("60-bad", "worker", json!({"kernelArguments": ["nosmt"]})),
            "Unreconcilable",
            "spec.kernelArguments needs",
        ),
        (
            with_file("60-bad", "worker", file("/etc/passwd/x", "")),
            "Degraded",
            "which is a file",
        ),
        (
            with_file("60-bad", "worker", file("/opt/no-rule", "")),
            "Degraded",
            "needs systemd",
        ),
    ] {
        world.updated_nodes().await;
        world.apply(bad).await;
        let node = world.failed("a", state, words).await;
        assert!(
            !is_cordoned(&node)
                && said(&node, CURRENT_CONFIG) == good
                && hosts[0].tree().unwrap() == tree
        );
        assert_says(
            &world
                .condition("worker", "NodeDegraded", true)
                .await
                .message,
            &["Node a", words],
        );

        world.oc("delete mc 60-bad").await;
        assert_eq!(said(&world.done("a", &good).await, REASON), "");
        world.condition("worker", "Degraded", false).await;
        assert_eq!(world.updated_nodes().await, ["a", "a"]);
    }
    world
        .annotate("a", json!({DESIRED_CONFIG: "../nodes/a"}))
        .await;
    world.done("a", &good).await;
}

#[tokio::test]
async fn a_drifted_node_is_skipped_uses_no_budget_and_comes_back_by_itself() {
    let world = World::new(1, 0).await;
    let (a, b) = (world.folder_host("a").await, world.folder_host("b").await);
    let daemon = a.start(&world.sandbox, &[METRICS]).unwrap();
    let _repairing = b.start(&world.sandbox, &["--repair-drift"]).unwrap();
    for node in ["a", "b"] {
        world.done(node, "none").await;
    }
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("None").await;
    let one = world.roll_out("worker", "one").await;

    a.write("/etc/motd", "edited").unwrap();
    let node = world
        .failed("a", "Degraded", "content mismatch for file \"/etc/motd\"")
        .await;
    assert_eq!(said(&node, DRIFT), "true");
    serves(&daemon, "/metrics", "mcd_config_drift 1").await;
    world.events("ConfigDriftDetected", "/etc/motd").await;

    let two = world.retarget(motd("worker", "two")).await;
    world.done("b", &two).await;
    let status = world
        .status_where("worker", |status| status.updated_machine_count == 1)
        .await;
    assert_eq!(
        (
            status.degraded_machine_count,
            status.unavailable_machine_count
        ),
        (1, 0)
    );
    assert_eq!(a.read("/etc/motd").unwrap(), "edited");

    // A turn that reaches it anyway is given back, or it would start outside the budget when the file is mended.
    world.annotate("a", json!({DESIRED_CONFIG: two})).await;
    world.aimed("a", &one).await;
    a.write("/etc/motd", "one").unwrap();
    assert_eq!(said(&world.done("a", &two).await, DRIFT), "");

    std::fs::remove_file(b.path("/etc/motd")).unwrap();
    eventually("the repair", async || {
        Ok(b.read("/etc/motd").filter(|text| text == "two"))
    })
    .await
    .unwrap();
    world.events("ConfigDriftRepaired", "/etc/motd").await;
    assert_eq!(
        world.events("ConfigDriftDetected", "/etc/motd").await.len(),
        1
    );
}
