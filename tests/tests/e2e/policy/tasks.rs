//! How the controller gives out turns for reboots and patches, and paces them. The tests play the
//! part of the daemons.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::ListParams;
use mco_crds::TurnTasks;
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, MAINTENANCE, PACKAGES, PATCHING, REASON, REBOOT, STATE, TASKS,
};
use serde_json::{Value, json};

use crate::support::*;

const PLATFORM: &str = "debian 13 amd64";

/// Publishes a daemon's report, and keeps the node's simulated daemon from ending its turns.
async fn report(cluster: &Cluster, node: &str, mut report: Value) {
    cluster.fleet.hold(node);
    report["platform"] = PLATFORM.into();
    let annotations = json!({MAINTENANCE: report.to_string()});
    cluster.annotate(node, annotations).await;
}

async fn request_reboot(cluster: &Cluster, node: &str) {
    cluster.annotate(node, json!({REBOOT: "1"})).await;
}

async fn wait_for_tasks(cluster: &Cluster, name: &str) -> TurnTasks {
    let has_tasks = |node: &Node| node.annotations().contains_key(TASKS);
    let node = cluster.wait_for_node(name, has_tasks).await;
    TurnTasks::read(annotation_of(&node, TASKS)).unwrap()
}

async fn nodes_with_tasks(cluster: &Cluster) -> Vec<String> {
    let api = cluster.sandbox.api::<Node>();
    let mut names = Vec::new();
    for node in api.list(&ListParams::default()).await.unwrap() {
        if node.annotations().contains_key(TASKS) {
            names.push(node.name_any());
        }
    }
    names
}

/// Reports what a daemon does after a turn that has succeeded. A prover has installed openssl 3.5.
async fn finish_turn(cluster: &Cluster, name: &str) {
    let tasks = wait_for_tasks(cluster, name).await;
    let node = cluster.node(name).await;
    let mut annotations = json!({
        CURRENT_CONFIG: annotation_of(&node, DESIRED_CONFIG),
        STATE: "Done",
        REASON: "",
        TASKS: null,
        REBOOT: null,
    });

    let mut report = json!({"platform": PLATFORM});
    if let Some(order) = tasks.patch {
        report["lastPatch"] = json!({"round": order.round, "ended": "2027-01-01T00:00:00Z"});
        report["pending"] = json!({"count": 0});
        if order.versions.is_none() {
            let proven = json!({"round": order.round, "versions": {"openssl": "3.5"}});
            annotations[PACKAGES] = proven.to_string().into();
        }
    }
    annotations[MAINTENANCE] = report.to_string().into();
    cluster.annotate(name, annotations).await;
}

/// The metrics show what is pending, a signal alone starts nothing, and then all four causes share
/// one turn. The second node gets the versions of the first.
#[tokio::test]
async fn causes_that_are_due_together_share_a_turn_and_are_reported() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let programs = cluster
        .start_programs_with(&[NO_SETTLE, SERVE_METRICS])
        .await;
    let wait_for_gauge = async |name: &str, value: i64| {
        let sample = format!("{name}{{pool=\"worker\"}} {value}\n");
        wait_for_metric(&programs.controller, &sample).await;
    };
    for node in ["worker-0", "worker-1"] {
        let needs = json!({"requiredReboot": {"reason": "a kernel"}, "pending": {"count": 2}});
        report(&cluster, node, needs).await;
    }
    wait_for_gauge("mco_reboot_required_machine_count", 2).await;
    wait_for_gauge("mco_pending_updates", 4).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(nodes_with_tasks(&cluster).await, NO_NODES);

    cluster.pause("worker").await;
    let policy = json!({"reboots": {"whenRequired": true}, "patching": {"updates": "Security"}});
    cluster.set_rollout_policy(policy).await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    request_reboot(&cluster, "worker-0").await;
    wait_for_gauge("mco_reboot_requested_machine_count", 1).await;
    cluster.resume("worker").await;

    let first = wait_for_tasks(&cluster, "worker-0").await;
    assert!(first.required_reboot && first.requested_reboot.is_some());
    assert_eq!(first.patch.unwrap().versions, None);
    let causes = "required reboot, requested reboot, patching";
    let event = format!("to {target} (config change, {causes}): worker-0");
    cluster.wait_for_event("SetDesiredConfig", &event).await;
    cluster.wait_for_policy("Updating", causes).await;

    finish_turn(&cluster, "worker-0").await;
    let second = wait_for_tasks(&cluster, "worker-1").await;
    assert_eq!(second.requested_reboot, None);
    assert_eq!(second.patch.unwrap().versions.unwrap()["openssl"], "3.5");
    finish_turn(&cluster, "worker-1").await;

    cluster.wait_for_policy("Done", &target).await;
    wait_for_gauge("mco_reboot_required_machine_count", 0).await;
    wait_for_gauge("mco_pending_updates", 0).await;
    wait_for_gauge("mco_last_patched_timestamp_seconds", 1_798_761_600).await;
    let node = cluster.node("worker-1").await;
    assert_contains(annotation_of(&node, PATCHING), "Security");
}

/// Each pool's own budget has room throughout, so only the flag can hold a node back.
#[tokio::test]
async fn the_budget_over_all_pools_lets_one_node_go_and_then_one_of_the_pool_that_waited() {
    let cluster = Cluster::new(Masters(3), Workers(2)).await;
    let flags = [NO_SETTLE, "--max-unavailable=1"];
    let _programs = cluster.start_programs_with(&flags).await;
    cluster.wait_for_first_rollout("master").await;
    cluster.set_max_unavailable("worker", 2).await;
    for node in ["worker-0", "worker-1", "master-0"] {
        report(&cluster, node, json!({})).await;
    }

    request_reboot(&cluster, "worker-0").await;
    let first = wait_for_tasks(&cluster, "worker-0").await;
    request_reboot(&cluster, "worker-1").await;
    request_reboot(&cluster, "master-0").await;
    let words = "--max-unavailable sets. These nodes use it: worker-0";
    cluster.wait_until_held("master", "Blocked", words).await;
    assert_eq!(nodes_with_tasks(&cluster).await, ["worker-0"]);
    assert_eq!(first.requested_reboot.as_deref(), Some("1"));
    let event = "Started 1 node (requested reboot): worker-0";
    cluster.wait_for_event("TurnStarted", event).await;

    finish_turn(&cluster, "worker-0").await;
    let words = "These nodes use it: master-0. Waiting for a requested reboot: worker-1";
    cluster.wait_until_held("worker", "Blocked", words).await;
    assert_eq!(nodes_with_tasks(&cluster).await, ["master-0"]);

    finish_turn(&cluster, "master-0").await;
    finish_turn(&cluster, "worker-1").await;
    cluster.wait_for_condition("worker", "Updated").await;
}

/// The config stays, although the policy rolls back. Excluding the package takes the patch from the
/// failed node.
#[tokio::test]
async fn a_failed_patch_halts_its_round_until_its_cause_is_withdrawn() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let target = cluster.roll_out_motd("worker", "one").await;
    cluster.set_max_unavailable("worker", 2).await;
    for node in ["worker-0", "worker-1"] {
        report(&cluster, node, json!({})).await;
    }
    let mut policy = json!({"onFailure": "Rollback", "patching": {"updates": "All"}});
    cluster.set_rollout_policy(policy.clone()).await;
    wait_for_tasks(&cluster, "worker-0").await;

    cluster.fail_node("worker-0", "openssl broke sshd").await;
    let status = cluster.wait_for_policy("Halted", "broke sshd").await;
    assert_contains(&status.message, "(patching)");
    assert_eq!(nodes_with_tasks(&cluster).await, ["worker-0"]);
    assert_eq!(cluster.target("worker").await, target);

    policy["patching"]["exclude"] = json!(["openssl"]);
    cluster.set_rollout_policy(policy).await;
    let has_no_tasks = |node: &Node| !node.annotations().contains_key(TASKS);
    cluster.wait_for_node("worker-0", has_no_tasks).await;
    let recovered = json!({STATE: "Done", REASON: ""});
    cluster.annotate("worker-0", recovered).await;
    let tasks = wait_for_tasks(&cluster, "worker-0").await;
    assert_eq!(tasks.patch.unwrap().scope.exclude, ["openssl"]);
}

#[tokio::test]
async fn a_pause_between_nodes_outlasts_a_restart_of_the_controller() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    let policy = json!({"pauseBetweenNodes": "1h"});
    cluster.set_rollout_policy(policy).await;
    for node in ["worker-0", "worker-1"] {
        report(&cluster, node, json!({})).await;
        request_reboot(&cluster, node).await;
    }

    finish_turn(&cluster, "worker-0").await;
    let before = cluster.wait_for_policy("BetweenNodes", "worker-1").await;
    let has_pause = |record: &Value| record["pace"]["lastFinished"].is_string();
    cluster.wait_for_record("worker", has_pause).await;
    cluster.restart_controller(&mut programs, "1").await;
    cluster.let_controller_catch_up().await;
    cluster.wait_for_policy("BetweenNodes", "worker-1").await;
    assert!(before.until.is_some());
    assert_eq!(nodes_with_tasks(&cluster).await, NO_NODES);

    cluster.set_rollout_policy(json!({})).await;
    wait_for_tasks(&cluster, "worker-1").await;
}
