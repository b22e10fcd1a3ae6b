//! The real daemon, with a folder for its host.

use mco_crds::MachineConfigNode;
use mco_crds::names::annotation::{CURRENT_CONFIG, DESIRED_DRAIN, DRIFT, REASON};
use serde_json::{Value, json};

use crate::support::*;

const DONE_METRIC: &str = r#"mcd_state{state="Done",reason=""} 1"#;

/// The whole life of a node. Installing changes nothing on the host, an update replaces a file,
/// an idle daemon writes nothing, and `release` restores the host as it was found.
#[tokio::test]
async fn a_bare_node_is_adopted_updated_left_in_peace_and_released() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let host = cluster.add_folder_host("real").await;
    host.write("/etc/motd", "theirs").unwrap();
    let pristine = host.tree().unwrap();

    // One daemon adopts the node, and a second one refuses to start on the same host.
    let mut daemon = cluster.start_daemon(&host, &[SERVE_METRICS]);
    cluster.wait_until_adopted("real").await;
    let second_daemon = host.command(&cluster.sandbox).unwrap().output().unwrap();
    let refusal = String::from_utf8_lossy(&second_daemon.stderr);
    assert_contains_all(&refusal, &["is running on", "stop it first"]);

    // The first rollout changes nothing, and the second replaces the host's own file.
    let _programs = cluster.start_programs().await;
    assert_eq!(host.tree().unwrap(), pristine);
    cluster.set_action_for_etc("Drain").await;
    let target = cluster.roll_out_motd("worker", "ours").await;
    let node = cluster.wait_until_done("real", &target).await;
    assert_eq!(host.read("/etc/motd").unwrap(), "ours");
    assert!(!is_cordoned(&node));
    let last_request = annotation_of(&node, DESIRED_DRAIN);
    assert_eq!(last_request, format!("uncordon-{target}"));

    // The daemon reports the update on its MachineConfigNode and in its metrics.
    cluster
        .wait_for("real", "to be current", |node| is_updated(node, &target))
        .await;
    let row = cluster.oc("get machineconfignode real --no-headers").await;
    let cells: Vec<&str> = row.split_whitespace().collect();
    assert_eq!(cells[..5], ["real", "worker", &target, &target, "True"]);
    wait_for_metric(&daemon, DONE_METRIC).await;

    // A daemon that is restarted on an updated node has nothing to write.
    assert!(daemon.terminate().await.unwrap().success());
    let writes_before = daemon_writes(&cluster);
    daemon = cluster.start_daemon(&host, &[SERVE_METRICS]);
    wait_for_metric(&daemon, DONE_METRIC).await;
    assert!(daemon.terminate().await.unwrap().success());
    assert_eq!(daemon_writes(&cluster), writes_before);

    // Releasing the host brings its own file back, and removes the daemon's state.
    let mut release = cluster.sandbox.command("machine-config-daemon").unwrap();
    release.args(["release", "--root"]).arg(host.path("/"));
    let released = release.output().unwrap();
    let report = String::from_utf8_lossy(&released.stdout);
    assert_contains_all(&report, &["Released", &target]);
    assert_eq!(host.tree().unwrap(), pristine);
    assert!(!host.path("/var/lib/machine-config-daemon").exists());

    // The Node still names the config that was released. A new daemon must not take that as its
    // turn to update, and so adopts the node afresh.
    cluster.pause("worker").await;
    cluster.wait_for_condition("worker", "Updated").await;
    let _daemon = cluster.start_daemon(&host, &[]);
    cluster.wait_until_adopted("real").await;
    assert_eq!(host.tree().unwrap(), pristine);
}

fn is_updated(node: &MachineConfigNode, config: &str) -> bool {
    let Some(status) = &node.status else {
        return false;
    };
    status.config_version.current == config && status.conditions.is_true("Updated")
}

fn daemon_writes(cluster: &Cluster) -> usize {
    cluster.count_writes(|write| write.user == "daemon")
}

/// A valid MachineConfig that a folder host cannot apply, and how its node must report that.
struct ImpossibleConfig {
    config: Value,
    state: &'static str,
    reason: &'static str,
}

fn impossible_configs() -> [ImpossibleConfig; 3] {
    [
        // The host has no boot loader.
        ImpossibleConfig {
            config: machine_config("60-bad", "worker", json!({"kernelArguments": ["nosmt"]})),
            state: "Unreconcilable",
            reason: "spec.kernelArguments needs",
        },
        ImpossibleConfig {
            config: file_config("60-bad", "worker", file("/etc/hostname/x", "")),
            state: "Degraded",
            reason: "which is a file",
        },
        // No rule of the disruption policy matches this path, so the change needs a reboot.
        ImpossibleConfig {
            config: file_config("60-bad", "worker", file("/opt/no-rule", "")),
            state: "Degraded",
            reason: "needs systemd",
        },
    ]
}

/// A config that a host cannot apply fails the first node before it is drained or changed, and
/// reaches no second node. Deleting the config is all that it takes to recover.
#[tokio::test]
async fn what_a_host_cannot_do_is_refused_before_the_drain_and_deleting_it_is_enough() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let host_a = cluster.add_folder_host("a").await;
    let host_b = cluster.add_folder_host("b").await;
    let _daemon_a = cluster.start_daemon(&host_a, &[]);
    let _daemon_b = cluster.start_daemon(&host_b, &[]);
    cluster.wait_until_adopted("a").await;
    cluster.wait_until_adopted("b").await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("Drain").await;
    let good = cluster.roll_out_motd("worker", "good").await;
    let good_tree = host_a.tree().unwrap();

    for case in impossible_configs() {
        cluster.forget_updates().await;
        cluster.apply(case.config).await;
        let node = cluster
            .wait_for_node_state("a", case.state, case.reason)
            .await;
        assert!(!is_cordoned(&node));
        assert_eq!(annotation_of(&node, CURRENT_CONFIG), good);
        assert_eq!(host_a.tree().unwrap(), good_tree);
        let degraded = cluster.wait_for_condition("worker", "NodeDegraded").await;
        assert_contains_all(&degraded.message, &["Node a", case.reason]);

        cluster.oc("delete mc 60-bad").await;
        let node = cluster.wait_until_done("a", &good).await;
        assert_eq!(annotation_of(&node, REASON), "");
        cluster.wait_for_false_condition("worker", "Degraded").await;
        assert_eq!(cluster.take_updated_nodes().await, ["a", "a"]);
    }

    // The node also recovers from a desired config that is not even a valid name.
    cluster.set_desired_config("a", "../nodes/a").await;
    cluster.wait_until_done("a", &good).await;
}

/// A node whose file was edited by hand is reported and left alone, while the rollout goes on
/// without it. With `--repair-drift`, the daemon puts the file right itself.
#[tokio::test]
async fn a_drifted_node_is_skipped_uses_no_budget_and_comes_back_by_itself() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let host_a = cluster.add_folder_host("a").await;
    let host_b = cluster.add_folder_host("b").await;
    let daemon_a = cluster.start_daemon(&host_a, &[SERVE_METRICS]);
    let _daemon_b = cluster.start_daemon(&host_b, &["--repair-drift"]);
    cluster.wait_until_adopted("a").await;
    cluster.wait_until_adopted("b").await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("None").await;
    let first = cluster.roll_out_motd("worker", "one").await;

    // Somebody edits a file on node a.
    host_a.write("/etc/motd", "edited").unwrap();
    let mismatch = "content mismatch for file \"/etc/motd\"";
    let node = cluster.wait_until_degraded("a", mismatch).await;
    assert_eq!(annotation_of(&node, DRIFT), "true");
    wait_for_metric(&daemon_a, "mcd_config_drift 1").await;
    cluster
        .wait_for_event("ConfigDriftDetected", "/etc/motd")
        .await;

    // The next rollout skips node a, and reaches node b although the budget is one node.
    let second = cluster.retarget_workers(motd("worker", "two")).await;
    cluster.wait_until_done("b", &second).await;
    let status = cluster
        .wait_for_pool("worker", |status| status.updated_machine_count == 1)
        .await;
    assert_eq!(status.degraded_machine_count, 1);
    assert_eq!(status.unavailable_machine_count, 0);
    assert_eq!(host_a.read("/etc/motd").unwrap(), "edited");

    // If a drifted node is told to update anyway, that is taken back. Otherwise the node would
    // start outside the budget as soon as its file was right again.
    cluster.set_desired_config("a", &second).await;
    cluster.wait_until_desired("a", &first).await;

    // Once the file is right, node a rejoins the rollout.
    host_a.write("/etc/motd", "one").unwrap();
    let node = cluster.wait_until_done("a", &second).await;
    assert_eq!(annotation_of(&node, DRIFT), "");

    // Node b repairs its own drift, and so never reports any as detected.
    std::fs::remove_file(host_b.path("/etc/motd")).unwrap();
    wait_until("the repair", async || {
        host_b.read("/etc/motd").as_deref() == Some("two")
    })
    .await;
    cluster
        .wait_for_event("ConfigDriftRepaired", "/etc/motd")
        .await;
    let detections = cluster
        .wait_for_event("ConfigDriftDetected", "/etc/motd")
        .await;
    assert_eq!(detections.len(), 1);
}
