//! What the controller and the CLI make of a refresh. The test plays the part of the daemon.

use mco_crds::names::annotation::{REASON, REFRESH, STATE};
use serde_json::json;

use crate::support::*;

/// A pool is not Updated while a refresh waits, runs or has failed, and the failure rolls nothing
/// back.
#[tokio::test]
async fn a_pool_and_the_cli_report_a_refresh_from_its_request_to_its_end() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    cluster.roll_out_motd("worker", "one").await;
    let target = cluster.target("worker").await;
    cluster
        .set_rollout_policy(json!({"onFailure": "Rollback"}))
        .await;
    cluster.fleet.hold("worker");

    // The node serves while it waits.
    cluster.pause("worker").await;
    cluster
        .annotate("worker-1", json!({REFRESH: "requested"}))
        .await;
    cluster
        .wait_for_policy("Paused", "Waiting for a refresh: worker-1")
        .await;
    let status = cluster
        .wait_for_pool("worker", |status| status.updated_machine_count == 1)
        .await;
    assert!(!status.conditions.is_true("Updated"));
    assert_eq!(status.unavailable_machine_count, 0);
    assert_contains(
        &cluster.mco("status worker").await,
        "its templates give a new output",
    );
    let output = cluster.mco_fails("wait worker --timeout 1s").await;
    assert_contains(&output, "the time is up");

    // It is unavailable from the grant on, although its state still says Done.
    cluster.resume("worker").await;
    cluster
        .wait_for_node("worker-1", |node| annotation_of(node, REFRESH) == "granted")
        .await;
    let status = cluster
        .wait_for_pool("worker", |status| status.unavailable_machine_count == 1)
        .await;
    let updating = status.conditions.get_if_true("Updating").unwrap();
    assert_contains(&updating.message, "Nodes are refreshing");

    cluster.fail_node("worker-1", "rack is undefined").await;
    cluster.wait_for_policy("Halted", "rack is undefined").await;
    assert_contains(&cluster.mco_fails("wait worker").await, "rack is undefined");
    assert_eq!(cluster.target("worker").await, target);

    cluster
        .annotate(
            "worker-1",
            json!({STATE: "Done", REASON: "", REFRESH: null}),
        )
        .await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
    cluster.mco("wait worker").await;
}
