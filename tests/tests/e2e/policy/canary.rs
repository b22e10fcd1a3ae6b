//! Canaries and failures: a bad config touches one node, and that node comes back by itself.

use serde_json::json;

use crate::support::*;

async fn restart_controller_and_catch_up(cluster: &Cluster, programs: &mut Programs) {
    cluster.restart_controller(programs, "1").await;
    cluster.let_controller_catch_up().await;
}

/// A canary fails while it soaks, and the pool rolls back. Restarts of the controller neither
/// reset the soak nor give the rejected config another try; only `kubectl mco retry` does that.
#[tokio::test]
async fn a_canary_that_fails_in_its_soak_is_rolled_back_and_stays_so_across_a_restart() {
    let cluster = Cluster::new(Masters(1), Workers(6)).await;
    let mut programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 3).await;
    let good = cluster.roll_out_motd("worker", "good").await;
    let long_soak = json!({"canary": {"nodes": 1, "soak": "1h"}, "onFailure": "Rollback"});
    cluster.set_rollout_policy(long_soak).await;
    cluster.forget_updates().await;

    // The canary takes the config and soaks. A restart changes nothing in the policy's status.
    let bad = cluster.retarget_workers(motd("worker", "bad")).await;
    let soaking = cluster.wait_for_policy("Soaking", "worker-0").await;
    let waiting = cluster.wait_for_condition("worker", "RolloutWaiting").await;
    assert_eq!(waiting.message, soaking.message);
    restart_controller_and_catch_up(&cluster, &mut programs).await;
    assert_eq!(cluster.wait_for_policy("Soaking", "").await, soaking);

    // The canary fails, and is sent back to the good config.
    cluster.fleet.hold("worker-0");
    cluster.fail_node("worker-0", "the kubelet died").await;
    cluster.wait_until_desired("worker-0", &good).await;
    cluster.fleet.release("worker-0");
    cluster
        .wait_for_policy("RolledBack", "the kubelet died")
        .await;

    // After another restart the pool is still rolled back, and says what to do.
    restart_controller_and_catch_up(&cluster, &mut programs).await;
    let degraded = cluster.wait_for_condition("worker", "Degraded").await;
    assert_contains_all(
        &format!("{} {}", degraded.reason, degraded.message),
        &["RolledBack", &bad, "node worker-0", "kubectl mco retry"],
    );
    assert_eq!(
        cluster.take_fleet_history().await.updates,
        [update("worker-0", &bad), update("worker-0", &good)]
    );
    cluster.wait_until_not_reported("Upgradeable").await;

    // An administrator retries the config, and the canary fails again.
    cluster.mco("retry worker").await;
    cluster.wait_for_policy("Soaking", "").await;
    assert_eq!(cluster.nodes_sent_to(&bad).await, ["worker-0"]);
    cluster.fleet.hold("worker-0");
    cluster.fail_node("worker-0", "again").await;
    cluster.wait_for_condition("worker", "Degraded").await;
    cluster.wait_for_policy("RollingBack", "going back").await;

    // The config is corrected. The failure that the canary still shows is not held against the
    // new config, which goes on to the other nodes with the whole budget.
    let short_soak = json!({"canary": {"soak": "1s"}, "onFailure": "Rollback"});
    cluster.set_rollout_policy(short_soak).await;
    let fixed = cluster.retarget_workers(motd("worker", "mended")).await;
    cluster.wait_until_desired("worker-0", &fixed).await;
    cluster.wait_for_policy("Canary", &fixed).await;
    cluster.fleet.release("worker-0");
    cluster.wait_for_policy("Done", &fixed).await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
    assert_eq!(cluster.nodes_sent_to(&fixed).await.len(), 6);
    assert_eq!(cluster.fleet_history().await.most_workers_updating, 3);
}

/// With real daemons, a config that no host can apply reaches only the canary, although three
/// nodes could update at once. Every host ends with the good config.
#[tokio::test]
async fn real_daemons_lose_one_node_to_a_bad_config_and_get_it_back() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(6).await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("Drain").await;
    cluster.set_max_unavailable("worker", 3).await;
    let policy = json!({"canary": {"nodes": 1, "soak": "1s"}, "onFailure": "Rollback"});
    cluster.set_rollout_policy(policy).await;
    let good = cluster.roll_out_motd("worker", "good").await;
    cluster.wait_for_policy("Done", &good).await;
    cluster.forget_updates().await;

    let files = [
        file("/etc/motd", "bad"),
        file("/etc/hostname/below-a-file", ""),
    ];
    let impossible = worker_config("60-bad", json!({"storage": {"files": files}}));
    let earlier_configs = cluster.rendered_configs().await;
    cluster.apply(impossible).await;
    let rolled_back = cluster.wait_for_policy("RolledBack", "/etc/hostname").await;
    assert!(rolled_back.rollout.finished);
    assert_eq!(rolled_back.rollout.last_good, good);

    // The pool rolls back so quickly that a test can miss the bad config as its target. So its name
    // is taken from the rendered configs instead.
    let mut new_configs = cluster.rendered_configs().await;
    new_configs.retain(|name| !earlier_configs.contains(name));
    let [bad] = new_configs.as_slice() else {
        panic!("expected one new rendered config: {new_configs:?}");
    };

    let canary = cluster.wait_until_done("real-0", &good).await;
    assert!(!is_cordoned(&canary));
    cluster.let_controller_catch_up().await;
    assert_eq!(
        cluster.fleet_history().await.updates,
        [update("real-0", bad), update("real-0", &good)]
    );
    for node in &nodes {
        assert_eq!(node.motd().unwrap(), "good");
    }

    // Deleting the bad config ends the rollback.
    cluster.oc("delete mc 60-bad").await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
    assert_eq!(cluster.target("worker").await, good);
}

/// A node that takes longer than `nodeTimeout` counts as failed. By default that halts the
/// rollout, so the budget that another node frees is not used.
#[tokio::test]
async fn a_node_that_does_not_come_back_halts_the_rollout_although_there_is_budget_left() {
    let cluster = Cluster::new(Masters(1), Workers(4)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    cluster.set_max_unavailable("worker", 2).await;
    let short_timeout = json!({"nodeTimeout": "2s"});
    cluster.set_rollout_policy(short_timeout).await;

    // Two nodes start, and neither finishes.
    cluster.fleet.hold("worker");
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    let timeout = "node worker-0 did not come back within 2s";
    cluster.wait_for_policy("Halted", timeout).await;
    let degraded = cluster.wait_for_condition("worker", "Degraded").await;
    assert_eq!(degraded.reason, "Halted");

    // One of them finishes after all, and no third node takes its place.
    cluster.fleet.hold("worker-0");
    cluster.fleet.release("worker");
    cluster.wait_until_done("worker-1", &target).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.nodes_sent_to(&target).await.len(), 2);

    // The rollout resumes once the other is back too.
    cluster.set_rollout_policy(json!({})).await;
    cluster.fleet.release("worker-0");
    cluster.wait_for_rollout("worker", &before).await;
}
