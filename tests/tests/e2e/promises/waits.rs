//! Promise 8: every wait has a name.
//!
//! If nodes are left and none is updating, the pool and the CLI say what they wait for.

use mco_crds::names::label;
use serde_json::json;

use crate::support::*;

/// The pool's condition RolloutWaiting names the node that is in the way, and the rule that makes
/// it so: first the budget, and then the rollout policy's order.
#[tokio::test]
async fn a_pool_says_what_it_waits_for_with_a_policy_and_without() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    cluster.add_node("a", &[(label::ZONE, "x")]).await;
    cluster.add_node("b", &[(label::ZONE, "y")]).await;
    let _programs = cluster.start_programs().await;

    // Node a is not Ready after its update.
    cluster.fleet.hold("a");
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    cluster.wait_until_desired("a", &target).await;
    cluster.set_ready("a", "False").await;
    cluster.fleet.release("a");
    let cause = "use all of maxUnavailable: a is not Ready";
    cluster.wait_until_held("worker", "Blocked", cause).await;

    // The budget now has room, but node b is in another zone.
    let by_zone = json!({"order": {"oneZoneAtATime": true}});
    cluster.set_rollout_policy(by_zone).await;
    cluster.set_max_unavailable("worker", 2).await;
    let cause = "oneZoneAtATime, so the next zone waits for these nodes: a is not Ready";
    cluster.wait_until_held("worker", "Blocked", cause).await;

    // A window that looks as if it never opens is in fact always open, which earns warnings.
    let window = json!({"days": [], "start": "02:00", "end": "02:00"});
    let policy = json!({"windows": [window]});
    cluster.set_rollout_policy(policy).await;
    let warnings = cluster
        .wait_for_event("ConfigWarning", "open for 24 hours")
        .await;
    assert_contains(&warnings.concat(), "opens every day");
    cluster.wait_until_done("b", &target).await;
}

/// `kubectl mco wait` does not wait for nodes that have no daemon, but it names them. If the pool
/// has no other nodes, the change has reached none, and that is a failure.
#[tokio::test]
async fn wait_names_the_nodes_that_it_skips_and_fails_if_it_skips_all() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let _programs = cluster.start_programs().await;
    cluster.mco("wait worker").await;

    cluster.fleet.add_for_real_daemon("bare").await.unwrap();
    cluster.retarget_workers(motd("worker", "new")).await;
    let change = cluster.write_json("motd.json", &motd("worker", "new"));
    let wait = format!("wait -f {change}");
    let error = cluster.mco_fails(&wait).await;
    assert_contains(&error, "the change reached none: bare");

    // One node that has taken the change is enough, even if an autoscaler is about to remove it.
    cluster.fleet.populate(0, 1).await.unwrap();
    cluster
        .wait_for_pool("worker", |status| status.ready_machine_count == 1)
        .await;
    let removal_taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    cluster.set_taint("worker-0", removal_taint).await;
    let output = cluster.mco(&wait).await;
    assert_contains(&output, "1 node with no daemon, which it skipped: bare");
}

/// For a large pool, `status` counts the nodes by state and lists only the unusual ones, unless
/// it is given `--all`.
#[tokio::test]
async fn status_summarises_a_large_pool_and_lists_the_nodes_that_need_attention() {
    let cluster = Cluster::new(Masters(1), Workers(14)).await;
    let _programs = cluster.start_programs().await;
    cluster.cordon("worker-9").await;

    let summary = cluster.mco("status worker").await;
    assert_contains(&summary, "14 nodes: 13 Updated, 1 Cordoned");
    assert_contains(&summary, "worker-9  Cordoned");
    assert_contains(&summary, "--all lists every node");
    assert!(!summary.contains("worker-13"), "{summary}");

    assert_contains(&cluster.mco("status worker --all").await, "worker-13");
}

/// `plan` takes the state of a rollout into account. It counts no reboot for nodes that a failed
/// node holds up, and none for a config that was rolled back.
#[tokio::test]
async fn plan_predicts_no_reboot_that_the_controller_does_not_make() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;
    cluster.fleet.hold("worker-0");
    let bad = cluster.retarget_workers(motd("worker", "bad")).await;
    cluster.wait_until_desired("worker-0", &bad).await;
    cluster.fail_node("worker-0", "it broke").await;
    cluster.mco("pause worker").await;

    // Resuming would start no node, as the failed one uses the budget. A larger budget would.
    let resumed = pool_manifest("worker", json!({"paused": false}));
    let plan = cluster.plan(resumed, PLAN_NODES_CHANGE).await;
    assert_contains(&plan, "0 to reboot. 2 more nodes must wait");
    assert_contains(&plan, "worker-0 has failed");
    let resumed_with_room = pool_manifest("worker", json!({"paused": false, "maxUnavailable": 2}));
    let plan = cluster.plan(resumed_with_room, PLAN_NODES_CHANGE).await;
    assert_contains(&plan, "2 nodes to update, 2 to reboot.");

    // After a rollback, the bad MachineConfig is still there but no budget would roll it out.
    cluster.mco("rollback worker").await;
    cluster.mco("resume worker").await;
    cluster.wait_until_desired("worker-0", &good).await;
    cluster.fleet.release("worker-0");
    cluster.wait_until_all_run("worker", &good).await;
    let with_room = pool_manifest("worker", json!({"maxUnavailable": 2}));
    let plan = cluster.plan(with_room, PLAN_NO_CHANGE).await;
    assert_contains_all(&plan, &["No node changes", "which was rolled back"]);
}
