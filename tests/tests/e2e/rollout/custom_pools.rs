//! Which pool a node belongs to when there are custom pools, and what happens when that changes.

use serde_json::json;

use super::counts::{NodeCounts, wait_for_counts};
use crate::support::*;

/// A custom pool takes nodes from `worker`, but not from `master`. A node that two custom pools
/// select is left alone, and is reported on both until only one selects it.
#[tokio::test]
async fn custom_pools_take_their_nodes_and_report_those_that_they_contest() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    cluster.apply(motd("infra", "infra")).await;
    cluster.apply(custom_pool("infra")).await;
    cluster.apply(custom_pool("gpu")).await;
    let infra_target = cluster.wait_for_first_rollout("infra").await;
    cluster.wait_for_first_rollout("gpu").await;

    cluster.oc("label node worker-0 master-0 infra=").await;
    cluster.oc("label node worker-1 infra= gpu=").await;
    cluster.wait_until_desired("worker-0", &infra_target).await;
    let infra_counts = NodeCounts::total(2).updated(1).ready(1).degraded(1);
    let gpu_counts = NodeCounts::total(1).degraded(1);
    for (pool, counts) in [("infra", infra_counts), ("gpu", gpu_counts)] {
        let status = wait_for_counts(&cluster, pool, counts).await;
        let degraded = status.conditions.get_if_true("Degraded").unwrap();
        assert_contains_all(&degraded.message, &["worker-1", "gpu and infra"]);
    }
    let contested = cluster.wait_for_condition("infra", "NodesContested").await;
    assert_contains_all(
        &contested.message,
        &["worker-1 (gpu, infra)", "pool master: master-0"],
    );
    wait_for_counts(&cluster, "worker", NodeCounts::total(1).updated(1).ready(1)).await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0"]);

    // As the custom pools are deleted, their nodes go to the pool that is left.
    cluster.oc("delete mcp gpu").await;
    cluster.wait_until_desired("worker-1", &infra_target).await;
    cluster.oc("delete mcp infra").await;
    wait_for_counts(&cluster, "worker", NodeCounts::total(3).updated(3).ready(3)).await;
}

/// A node falls back to `worker` when its custom pool or its label is missing. If that lasts for
/// less than the default settle time, the node keeps its config.
#[tokio::test]
async fn a_node_that_passes_through_worker_within_the_settle_time_is_not_updated() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    cluster.add_node("worker-infra", &[("infra", "")]).await;
    cluster.apply(motd("infra", "infra")).await;
    cluster.apply(custom_pool("infra")).await;
    let _programs = cluster.start_programs_with(&[]).await;
    cluster.wait_for_first_rollout("infra").await;
    cluster.forget_updates().await;

    // The pool is deleted and made again.
    cluster.delete_without_waiting("mcp infra").await;
    wait_for_pool_size(&cluster, "worker", 2).await;
    cluster.apply(custom_pool("infra")).await;
    cluster.wait_for_first_rollout("infra").await;

    // The label is removed and put back.
    cluster.oc("label node worker-infra infra-").await;
    wait_for_pool_size(&cluster, "worker", 2).await;
    cluster.oc("label node worker-infra infra=").await;
    wait_for_pool_size(&cluster, "worker", 1).await;

    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
}

/// A pool whose spec is invalid says which field is wrong, and keeps its nodes as they are. They
/// do not fall back to `worker`, which goes on rolling out.
#[tokio::test]
async fn a_pool_with_a_faulty_spec_is_held_with_its_nodes_and_the_others_go_on() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    cluster.apply(custom_pool("infra")).await;
    cluster.oc("label node worker-0 infra=").await;
    cluster
        .wait_for_pool("infra", |status| status.ready_machine_count == 1)
        .await;
    cluster.forget_updates().await;

    let lowercase_operator = json!({"matchExpressions": [{"key": "a", "operator": "exists"}]});
    let mistakes = [
        (
            json!({"maxUnavailable": "two"}),
            "spec.maxUnavailable: \"two\"",
        ),
        (
            json!({"maxUnavailable": 99_999_999_999_u64}),
            "spec.maxUnavailable: it cannot be read",
        ),
        (
            json!({"maxUnavailable": 1, "nodeSelector": lowercase_operator}),
            "spec.nodeSelector.matchExpressions[0]",
        ),
    ];
    for (round, (spec, error)) in mistakes.into_iter().enumerate() {
        cluster.patch_pool("infra", spec).await;
        let start_of_error = &error[.."spec.maxUnavailable".len()];
        cluster
            .wait_for_report(|report| pool_summary(report, "infra").contains(start_of_error))
            .await;
        cluster.roll_out_motd("worker", &round.to_string()).await;

        // The test's typed client cannot parse every one of these specs either, so it asks `oc`.
        let get_message =
            r#"get mcp infra -o jsonpath={.status.conditions[?(@.type=="Degraded")].message}"#;
        let message = cluster.oc(get_message).await;
        assert_contains_all(&message, &["MachineConfigPool infra is held", error]);
        assert_eq!(cluster.take_updated_nodes().await, ["worker-1"]);
    }

    // Once the spec is corrected, the pool's node catches up in one update.
    let correction = json!({"nodeSelector": {"matchExpressions": null}});
    cluster.patch_pool("infra", correction).await;
    cluster
        .wait_for_pool("infra", |status| {
            status.conditions.is_true("Updated") && !status.conditions.is_true("Degraded")
        })
        .await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0"]);
}

/// Waits until a pool has this many nodes, whatever their state.
async fn wait_for_pool_size(cluster: &Cluster, pool: &str, size: i32) {
    cluster
        .wait_for_pool(pool, |status| status.machine_count == size)
        .await;
}
