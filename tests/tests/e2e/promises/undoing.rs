//! Promise 2: undoing a change reaches every node that it hurt.

use mco_crds::names::annotation;
use mco_tests::FolderHost;
use serde_json::{Value, json};

use crate::support::*;

/// What an administrator does about a bad MachineConfig.
enum Undo {
    Delete,
    Edit,
}

/// A node that is not Ready normally takes no update. One that an update left NotReady does get
/// the correction, even from a new controller and with no budget to spare.
#[tokio::test]
async fn deleting_or_editing_a_config_reaches_the_node_that_it_left_not_ready_also_after_a_restart()
{
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let mut programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;

    for undo in [Undo::Delete, Undo::Edit] {
        // worker-0 finishes its update, but is not Ready afterwards.
        cluster.fleet.hold("worker-0");
        let bad = cluster.retarget_workers(motd("worker", "bad")).await;
        cluster.wait_until_desired("worker-0", &bad).await;
        cluster.set_ready("worker-0", "False").await;
        cluster.fleet.release("worker-0");
        cluster
            .wait_until_held("worker", "Blocked", "worker-0 is not Ready")
            .await;
        cluster
            .wait_for_record("worker", |record| record["hurt"]["worker-0"].is_string())
            .await;

        // The controller is restarted, and a cordoned node uses the whole budget.
        programs.controller.terminate().await.unwrap();
        cluster.cordon("worker-2").await;
        programs.controller = cluster.start_controller("1");

        // worker-0 serves nothing, so updating it costs no capacity and it goes ahead.
        let corrected = match undo {
            Undo::Delete => {
                cluster.oc("delete mc 50-worker-motd").await;
                good.clone()
            }
            Undo::Edit => cluster.retarget_workers(motd("worker", "mended")).await,
        };
        cluster.wait_until_done("worker-0", &corrected).await;

        cluster.set_ready("worker-0", "True").await;
        cluster.uncordon("worker-2").await;
        cluster.wait_until_all_run("worker", &corrected).await;
    }
}

/// A health gate that is open while a Ready pod has the label `app=app`.
fn app_gate() -> Value {
    json!({"name": "app", "pods": {"selector": {"matchLabels": {"app": "app"}}}})
}

/// A rollback that an administrator asks for ignores a freeze, and any health gate that is closed
/// at that time. Once such a gate has opened, it applies again.
#[tokio::test]
async fn a_closed_gate_does_not_hold_a_rollback_and_counts_again_once_it_has_opened() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;
    let app = TestPod::new("app").label("app", "app");
    cluster.add_pod(app).await;
    let close_gate = "label pod app app-";
    let open_gate = "label pod app app=app";
    let gated = json!({"gates": [app_gate()]});
    cluster.set_rollout_policy(gated).await;

    // The bad config reaches two nodes and closes the gate. A freeze then begins as well.
    cluster.fleet.hold("worker-1");
    let bad = cluster.retarget_workers(motd("worker", "bad")).await;
    cluster.wait_until_desired("worker-1", &bad).await;
    cluster.oc(close_gate).await;
    cluster.fleet.release("worker-1");
    cluster.wait_until_done("worker-1", &bad).await;
    cluster
        .wait_for_policy("GateClosed", "Gate app is closed")
        .await;
    let freeze = json!({"from": "2020-01-01", "until": "2999-01-01", "reason": "sales"});
    let gated_and_frozen = json!({"gates": [app_gate()], "freezes": [freeze]});
    cluster.set_rollout_policy(gated_and_frozen).await;

    // A dry run says what the rollback would cost, and changes nothing.
    let cost = [
        "2 nodes, at most 1 at a time, in 2 waves",
        "reboot: worker-0, worker-1",
        "overrides a freeze (sales)",
    ];
    assert_contains_all(&cluster.mco("rollback worker --dry-run").await, &cost);
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.target("worker").await, bad);

    // The first node goes back although the gate is closed.
    cluster.fleet.hold("worker-0");
    assert_contains_all(&cluster.mco("rollback worker").await, &cost);
    cluster.wait_until_desired("worker-0", &good).await;

    // The gate opens and closes again, so now it holds up the second node.
    cluster.oc(open_gate).await;
    cluster
        .wait_for_record("worker", |record| {
            record["rollout"]["waivedGates"].is_null()
        })
        .await;
    cluster.oc(close_gate).await;
    cluster.fleet.release("worker-0");
    cluster.wait_until_done("worker-0", &good).await;
    cluster.wait_for_policy("GateClosed", "").await;

    // Asking for the rollback again waives the gate again.
    assert_contains(&cluster.mco("rollback worker").await, "1 node, at most 1");
    cluster.wait_until_all_run("worker", &good).await;
}

/// Deleting a config whose rollout has finished is an ordinary change, so a closed health gate
/// holds it. `status` then gives the `rollback` command that gets past the gate.
#[tokio::test]
async fn status_gives_the_command_that_undoes_a_finished_rollout_past_a_closed_gate() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;
    cluster.roll_out_motd("worker", "bad").await;
    let gated = json!({"gates": [app_gate()]});
    cluster.set_rollout_policy(gated).await;

    cluster.oc("delete mc 50-worker-motd").await;
    cluster.wait_until_held("worker", "GateClosed", "").await;

    let command = format!("rollback worker --to {good}");
    assert_contains(&cluster.mco("status worker").await, &command);
    cluster.mco(&command).await;
    cluster.wait_until_all_run("worker", &good).await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
}

/// A host remembers an update that it had to undo after it took effect, and never repeats that by
/// itself. `kubectl mco retry node/NAME` has it try once more.
#[tokio::test]
async fn a_failed_node_is_tried_again_on_request() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let mut real = cluster.add_real_node("real-0").await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("None").await;
    let before = cluster.target("worker").await;

    // Only a node that exists and has failed can be retried.
    for (command, error) in [
        ("retry node/real-0", "has not failed"),
        ("retry node/absent", "no node \"absent\""),
        ("retry pod/real-0", "POOL or node/NAME"),
    ] {
        assert_contains(&cluster.mco_fails(command).await, error);
    }

    // A folder host cannot fail in that way, so the test writes the failure to the daemon's state
    // while the pool is paused and the daemon is stopped.
    cluster.set_rollout_policy(json!({})).await;
    cluster.mco("pause worker").await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    real.daemon.terminate().await.unwrap();
    record_failure(&real.host, &target, "the kubelet did not start");
    cluster.mco("resume worker").await;
    cluster.wait_until_desired("real-0", &target).await;
    real.daemon = cluster.start_daemon(&real.host, &[]);
    cluster
        .wait_for_policy("Halted", "the kubelet did not start")
        .await;
    let status = cluster.mco("status").await;
    assert_contains(&status, "kubectl mco retry node/real-0");

    cluster.mco("retry node/real-0").await;
    cluster.wait_for_rollout("worker", &before).await;
    assert_eq!(real.motd().unwrap(), "new");
    let node = cluster.wait_until_done("real-0", &target).await;
    assert_eq!(annotation_of(&node, annotation::RETRY), "");
}

/// Makes a host remember that it tried this config and had to undo it.
fn record_failure(host: &FolderHost, config: &str, reason: &str) {
    let path = "/var/lib/machine-config-daemon/state.json";
    let mut state: Value = serde_json::from_str(&host.read(path).unwrap()).unwrap();
    state["failure"] = json!({"config": config, "reason": reason, "retry": false});
    host.write(path, &state.to_string()).unwrap();
}
