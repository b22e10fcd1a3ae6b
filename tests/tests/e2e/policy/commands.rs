//! The CLI's commands `status`, `wait`, `history`, `rollback`, `retry`, `pause` and `resume`.

use serde_json::json;

use crate::support::*;

/// Just after a change, a pool still says Updated, which fools `oc wait`. `kubectl mco wait`
/// follows the change all the way to the nodes, and gives up as soon as it cannot arrive.
#[tokio::test]
async fn wait_is_not_fooled_by_a_pool_that_still_looks_updated_and_fails_early() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    cluster.mco("wait").await;

    // With no controller, the pool looks Updated for as long as the test likes.
    programs.controller.terminate().await.unwrap();
    let change = cluster.write_json("motd.json", &motd("worker", "new"));
    let mut wait = cluster.start_mco(&format!("wait -f {change}"));
    let not_applied = "waiting for MachineConfig 50-worker-motd to be applied";
    wait_for_log(&wait, not_applied).await;
    cluster.apply(motd("worker", "new")).await;
    wait_for_log(&wait, "pool worker: waiting for the controller to render").await;
    cluster.oc("wait --for=condition=Updated mcp/worker").await;
    let output = cluster.mco_fails("wait worker --timeout 1s").await;
    assert_contains(&output, "the time is up");

    // The rollout begins, and `wait` ends when the second node fails.
    cluster.fleet.hold("worker-1");
    programs.controller = cluster.start_controller("1");
    wait_for_log(&wait, "1 of 2 nodes updated").await;
    assert_eq!(wait.exit_status(), None);
    cluster.fail_node("worker-1", "no room").await;
    assert_eq!(wait.exited().await.unwrap().code(), Some(1));
    assert_contains_all(&wait.log(), &["pool worker is degraded", "no room"]);

    // The old failure does not count against the change that corrects it. The timeout is longer
    // than the three seconds after which `wait` would believe a failure.
    cluster.mco("pause worker").await;
    let target = cluster.retarget_workers(motd("worker", "mended")).await;
    let output = cluster.mco_fails("wait --timeout 5s").await;
    assert_contains_all(&output, &["It is paused", "the time is up"]);
    cluster.fleet.release("worker-1");
    cluster.mco("resume worker").await;
    let output = cluster.mco("wait").await;
    assert_contains(&output, &format!("all nodes run {target}"));
    cluster.wait_until_done("worker-1", &target).await;

    // `wait` also notices a KubeletConfig that the controller has not seen, and a bad config.
    programs.controller.terminate().await.unwrap();
    cluster.apply(max_pods("pods", 42)).await;
    let output = cluster.mco_fails("wait --timeout 0s").await;
    assert_contains(&output, "to see the change of KubeletConfig pods");
    cluster.oc("delete kubeletconfig pods").await;
    cluster.apply(bad_config("worker")).await;
    let output = cluster.mco_fails("wait").await;
    assert_contains(&output, "MachineConfig/60-worker-bad");
}

/// An administrator rolls a pool back, follows that with `status`, reads the history, and tries
/// the config again. A command that cannot be carried out says what to do instead.
#[tokio::test]
async fn status_follows_and_a_pool_with_no_policy_can_be_rolled_back_by_hand() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let error = cluster.mco_fails("rollback worker").await;
    assert_contains(&error, "no earlier config");

    let first = cluster.roll_out_motd("worker", "one").await;
    let second = cluster.roll_out_motd("worker", "two").await;
    let watch = cluster.start_mco("status --watch worker");
    wait_for_log(&watch, "pool worker: Updated, 2 of 2 nodes updated").await;

    // The rollback begins with worker-0.
    cluster.fleet.hold("worker-0");
    let output = cluster.mco("rollback worker").await;
    assert_contains_all(&output, &[&format!("goes back to {first}"), "reboot"]);
    wait_for_log(&watch, "node worker-0: Updating").await;

    // A cordon on worker-1 holds the rollback up, and `status` says so.
    cluster.cordon("worker-1").await;
    cluster.fleet.release("worker-0");
    cluster
        .wait_for_pool("worker", |status| status.updated_machine_count == 1)
        .await;
    let explanation = [
        "1/2  RolledBack",
        "an administrator asked",
        "use all of maxUnavailable",
        "worker-1  Cordoned  uncordon it",
    ];
    assert_contains_all(&cluster.mco("status").await, &explanation);
    cluster.uncordon("worker-1").await;
    cluster.wait_until_done("worker-1", &first).await;
    assert_contains(&cluster.mco_fails("wait worker").await, "Rolled back from");

    // The output of `--watch` goes to a file here, so it must have no terminal escape codes.
    assert!(!watch.log().contains('\x1b'));

    let history = cluster.config_history_json("worker").await;
    assert_eq!(history.as_array().unwrap().len(), 3);
    assert_eq!(history[0]["config"], second);
    assert_eq!(history[0]["state"], "rejected");
    assert_eq!(history[0]["changed"], json!(["/etc/motd"]));

    // Three mistakes: a second rollback, another pool's config, and a misspelt pool.
    let error = cluster.mco_fails("rollback worker").await;
    assert_contains(&error, "name a config with --to");
    let masters_config = cluster.target("master").await;
    let to_other_pool = format!("rollback worker --to {masters_config}");
    let error = cluster.mco_fails(&to_other_pool).await;
    assert_contains(&error, "kubectl mco history worker");
    let error = cluster.mco_fails("pause wroker").await;
    assert_contains(&error, "master, worker");

    // `retry` ends the rollback, after which there is nothing more to retry.
    cluster.mco("retry worker").await;
    cluster.mco("wait worker").await;
    assert_eq!(cluster.target("worker").await, second);
    let error = cluster.mco_fails("retry worker").await;
    assert_contains(&error, "has not been rolled back");
}
