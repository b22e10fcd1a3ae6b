//! The CLI's part in reboots and patches, with the real controller.
//!
//! A folder can be neither rebooted nor patched, so most of these tests play the part of the daemon.

use k8s_openapi::api::core::v1::Node;
use mco_crds::TurnTasks;
use mco_crds::names::annotation::{MAINTENANCE, PACKAGES, REASON, REBOOT, RETRY, STATE, TASKS};
use serde_json::{Value, json};

use crate::support::*;

const PLATFORM: &str = "debian 13 amd64";

/// Gives each of these workers the report of a daemon that can reboot and patch its host.
async fn play_daemons(cluster: &Cluster, workers: usize) {
    cluster.fleet.hold("worker");
    for index in 0..workers {
        report(cluster, &format!("worker-{index}"), json!({})).await;
    }
}

async fn report(cluster: &Cluster, node: &str, mut report: Value) {
    report["platform"] = json!(PLATFORM);
    cluster
        .annotate(node, json!({MAINTENANCE: report.to_string()}))
        .await;
}

async fn wait_for_tasks(cluster: &Cluster, name: &str) -> TurnTasks {
    let tasks_of = |node: &Node| TurnTasks::read(annotation_of(node, TASKS));
    let node = cluster
        .wait_for_node(name, |node| tasks_of(node).is_some())
        .await;
    tasks_of(&node).unwrap()
}

/// Waits for the node's turn, and ends it as a daemon does that has carried out its tasks.
async fn finish_turn(cluster: &Cluster, node: &str) {
    let tasks = wait_for_tasks(cluster, node).await;
    let mut annotations = json!({STATE: "Done", REASON: "", TASKS: null, REBOOT: null});
    if let Some(order) = tasks.patch {
        let last_patch = json!({"round": order.round, "ended": "2026-03-10T02:10:00Z", "count": 2});
        let report = json!({"platform": PLATFORM, "lastPatch": last_patch});
        annotations[MAINTENANCE] = json!(report.to_string());
        if order.versions.is_none() {
            let proven = json!({"round": order.round, "versions": {"libc6": "2"}});
            annotations[PACKAGES] = json!(proven.to_string());
        }
    }
    cluster.annotate(node, annotations).await;
}

async fn accept_retry(cluster: &Cluster, name: &str) {
    cluster
        .wait_for_node(name, |node| annotation_of(node, RETRY) == "granted")
        .await;
    cluster
        .annotate(name, json!({RETRY: null, STATE: "Working", REASON: ""}))
        .await;
}

async fn requested_nodes(cluster: &Cluster, workers: usize) -> Vec<usize> {
    let mut indexes = Vec::new();
    for index in 0..workers {
        let node = cluster.node(&format!("worker-{index}")).await;
        if !annotation_of(&node, REBOOT).is_empty() {
            indexes.push(index);
        }
    }
    indexes
}

/// The pool says Updated until the controller has seen the requests, and `wait` is not fooled.
#[tokio::test]
async fn requested_reboots_are_chosen_by_label_and_followed_to_their_end() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let mut programs = cluster.start_programs().await;
    play_daemons(&cluster, 3).await;
    cluster.oc("label node worker-1 worker-2 rack=r7").await;
    programs.controller.terminate().await.unwrap();

    let error = cluster.mco_fails("reboot worker -l rack=r8").await;
    assert_contains(&error, "no node of pool worker matches \"rack=r8\"");
    let error = cluster.mco_fails("reboot worker -l rack=(").await;
    assert_contains(&error, "cannot list the nodes with the labels \"rack=(\"");
    let error = cluster.mco_fails("reboot master").await;
    assert_contains(&error, "master-0 cannot be rebooted");
    let output = cluster.mco("reboot worker -l rack=r7 --dry-run").await;
    assert_contains_all(&output, &["wave 1: worker-1", "wave 2: worker-2"]);
    assert!(requested_nodes(&cluster, 3).await.is_empty());

    let output = cluster.mco("reboot worker -l rack=r7").await;
    assert_contains_all(
        &output,
        &["requested for 2 nodes", "kubectl mco wait worker"],
    );
    assert_eq!(requested_nodes(&cluster, 3).await, [1, 2]);
    cluster.oc("wait --for=condition=Updated mcp/worker").await;
    let mut wait = cluster.start_mco("wait worker");
    let watch = cluster.start_mco("status --watch worker");
    wait_for_log(
        &wait,
        "1 of 3 nodes updated; turns left: 2 for requested reboot",
    )
    .await;
    wait_for_log(&watch, "node worker-1: next turn: requested reboot").await;

    programs.controller = cluster.start_controller("1");
    wait_for_log(&watch, "node worker-1: this turn: requested reboot").await;
    finish_turn(&cluster, "worker-1").await;
    wait_for_log(&wait, "turns left: 1 for requested reboot").await;
    assert_eq!(wait.exit_status(), None);
    finish_turn(&cluster, "worker-2").await;
    assert_eq!(wait.exited().await.unwrap().code(), Some(0));
    assert_contains(&wait.log(), "every turn is over");
}

#[tokio::test]
async fn a_failed_reboot_ends_the_wait_and_is_retried_while_the_others_are_withdrawn() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    play_daemons(&cluster, 3).await;

    cluster.mco("reboot worker").await;
    wait_for_tasks(&cluster, "worker-0").await;
    cluster.fail_node("worker-0", "check dns failed").await;
    let error = cluster.mco_fails("wait worker").await;
    assert_contains_all(&error, &["pool worker is degraded", "check dns failed"]);
    let ways_on = [
        "kubectl mco retry node/worker-0",
        "kubectl mco reboot node/worker-0 --cancel",
    ];
    assert_contains_all(&cluster.mco("status worker").await, &ways_on);
    let output = cluster.mco("reboot worker --dry-run").await;
    assert_contains_all(&output, &["waiting until", "an earlier request stands"]);

    let output = cluster.mco("reboot node/worker-2 --cancel").await;
    assert_contains(&output, "1 node (worker-2) is withdrawn");
    assert_eq!(requested_nodes(&cluster, 3).await, [0, 1]);

    // The failure does not count against the retry, however long that waits for its turn. The
    // timeout is longer than the three seconds after which `wait` would believe a failure.
    cluster.pause("worker").await;
    let output = cluster.mco("retry worker").await;
    assert_contains(&output, "Node worker-0 tries its reboot again");
    assert_contains(
        &cluster.mco_fails("wait worker --timeout 5s").await,
        "the time is up",
    );
    cluster.resume("worker").await;
    accept_retry(&cluster, "worker-0").await;
    finish_turn(&cluster, "worker-0").await;
    finish_turn(&cluster, "worker-1").await;
    cluster.mco("wait worker").await;
}

#[tokio::test]
async fn a_round_of_patching_is_previewed_waited_for_halted_and_retried() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    play_daemons(&cluster, 2).await;
    let pending =
        json!({"checked": "2026-03-09T00:00:00Z", "count": 2, "examples": ["libc6", "tzdata"]});
    report(&cluster, "worker-1", json!({"pending": pending})).await;
    let spec = json!({"patching": {"updates": "All", "every": "24h"}, "onFailure": "Rollback"});
    let policy = rollout_policy("worker", spec);

    let plan = cluster.plan(policy.clone(), PLAN_NODES_CHANGE).await;
    assert_contains_all(&plan, &["patching: all 2 nodes", "2 to patch"]);

    // `wait` knows of the round before the controller has begun it.
    programs.controller.terminate().await.unwrap();
    cluster.apply(policy.clone()).await;
    let output = cluster.mco_fails("wait worker --timeout 0s").await;
    assert_contains(&output, "turns left: 2 for patching");
    let description = cluster.mco("describe node/worker-1").await;
    assert_contains_all(
        &description,
        &["next turn: patching", "2 updates pending: libc6, tzdata"],
    );

    programs.controller = cluster.start_controller("1");
    wait_for_tasks(&cluster, "worker-0").await;
    cluster.fail_node("worker-0", "libc6 is broken").await;
    cluster.wait_for_policy("Halted", "libc6 is broken").await;
    assert_contains(&cluster.mco_fails("wait worker").await, "libc6 is broken");

    assert_contains(
        &cluster.mco("retry worker").await,
        "Node worker-0 tries its patch again",
    );
    let mut wait = cluster.start_mco("wait worker");
    accept_retry(&cluster, "worker-0").await;
    finish_turn(&cluster, "worker-0").await;
    finish_turn(&cluster, "worker-1").await;
    assert_eq!(
        wait.exited().await.unwrap().code(),
        Some(0),
        "{}",
        wait.log()
    );

    let status = cluster.mco("status worker").await;
    assert_contains_all(
        &status,
        &["the next is due", "last patched 2026-03-10T02:10:00Z"],
    );
    let description = cluster.describe_node("worker-1").await;
    assert_eq!(description["maintenance"]["lastPatch"]["count"], 2);
    cluster.plan(policy, PLAN_NO_CHANGE).await;
}

#[tokio::test]
async fn the_cli_names_the_budget_over_all_pools_and_the_pause_between_nodes() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster
        .start_programs_with(&[NO_SETTLE, "--max-unavailable=1"])
        .await;
    play_daemons(&cluster, 2).await;
    report(&cluster, "master-0", json!({})).await;
    cluster.fleet.hold("master");
    cluster.set_max_unavailable("worker", 2).await;
    cluster
        .set_rollout_policy(json!({"pauseBetweenNodes": "1h"}))
        .await;

    let budget = "Budget: at most 1 of the nodes of all pools";
    let plan = cluster.plan(motd("worker", "new"), PLAN_NODES_CHANGE).await;
    assert_contains_all(
        &plan,
        &[budget, "pauses for 1h between nodes", "wave 2: worker-1"],
    );

    cluster.mco("reboot master").await;
    wait_for_tasks(&cluster, "master-0").await;
    let output = cluster.mco("reboot worker").await;
    assert_contains_all(&output, &[budget, "wave 2: worker-1; not before"]);
    cluster
        .wait_until_held("worker", "Blocked", "over all pools")
        .await;
    assert_contains(
        &cluster.mco("status worker").await,
        "These nodes use it: master-0",
    );

    finish_turn(&cluster, "master-0").await;
    finish_turn(&cluster, "worker-0").await;
    cluster.wait_until_held("worker", "BetweenNodes", "").await;
    let status = cluster.mco("status worker").await;
    assert_contains_all(&status, &["BetweenNodes", "no node starts until"]);
}

/// This daemon is real. Its folder cannot be rebooted, so it refuses before any drain.
#[tokio::test]
async fn a_real_daemon_that_cannot_reboot_says_so_and_recovers_when_the_request_is_withdrawn() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let _programs = cluster.start_programs().await;
    let node = cluster.add_real_node("real").await;
    cluster.mco("wait worker").await;

    node.host.write("/run/reboot-required", "").unwrap();
    cluster
        .wait_for_node("real", |node| {
            annotation_of(node, MAINTENANCE).contains("reboot-required")
        })
        .await;
    let description = cluster.mco("describe node/real").await;
    assert_contains(
        &description,
        "its OS asks for a reboot: /run/reboot-required exists",
    );

    cluster.mco("reboot node/real").await;
    assert_contains(&cluster.mco_fails("wait worker").await, "systemd");
    assert!(!is_cordoned(&cluster.node("real").await));
    cluster.mco("reboot worker --cancel").await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
    cluster.mco("wait worker").await;
}

#[tokio::test]
async fn wait_and_status_quote_a_hook_that_holds_its_node() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    play_daemons(&cluster, 1).await;
    cluster.mco("reboot worker").await;
    wait_for_tasks(&cluster, "worker-0").await;

    let reason = "the drain waits, because beforeDrain hook flush failed";
    cluster
        .annotate("worker-0", json!({STATE: "Working", REASON: reason}))
        .await;

    assert_contains(&cluster.mco("status worker").await, reason);
    assert_contains(&cluster.mco("describe node/worker-0").await, reason);
    assert_contains(&cluster.mco_fails("wait worker --timeout 0s").await, reason);
    let output = cluster.mco("reboot worker --dry-run").await;
    assert_contains(&output, "a reboot of worker-0 is under way");
}
