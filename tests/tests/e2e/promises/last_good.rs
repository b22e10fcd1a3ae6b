//! Promise 4: the last good config is the newest that reached every node that could take it.

use serde_json::json;

use crate::support::*;

/// A node that stays cordoned takes no update, so no rollout ever reaches the whole pool. Each
/// config still enters the history, and a rollback goes back by one config, not to the first.
#[tokio::test]
async fn a_cordoned_node_keeps_no_config_from_counting_as_good() {
    let cluster = Cluster::new(Masters(1), Workers(4)).await;
    let _programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 2).await;
    cluster.cordon("worker-3").await;

    let mut configs = vec![cluster.target("worker").await];
    for text in ["b", "c", "d"] {
        let config = cluster.retarget_workers(motd("worker", text)).await;
        cluster
            .wait_for_record("worker", |record| record["history"][0]["config"] == config)
            .await;
        configs.push(config);
    }
    cluster.let_controller_catch_up().await;
    let kept = cluster.rendered_configs().await;
    for config in &configs {
        assert!(kept.contains(config), "{kept:?}");
    }

    let previous = &configs[2];
    let output = cluster.mco("rollback worker").await;
    assert_contains(&output, &format!("goes back to {previous}"));
    assert_contains(&output, "Left behind for now: worker-3");
    cluster.wait_until_done("worker-2", previous).await;
}

/// A config that became the target of a pool with no nodes has proved nothing. When the first
/// node fails on it, the pool goes back to the empty config, or halts if it never had that.
#[tokio::test]
async fn nodes_that_come_with_a_bad_config_go_back_to_the_empty_one_or_halt_the_pool() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let _programs = cluster.start_programs().await;
    let empty = cluster.target("worker").await;
    let policy = json!({"canary": {"soak": "1h"}, "onFailure": "Rollback"});
    cluster.fleet.hold("worker");
    cluster.fleet.hold("infra");
    cluster.set_rollout_policy(policy.clone()).await;

    let bad = cluster.retarget_workers(motd("worker", "bad")).await;
    cluster.fleet.populate(0, 2).await.unwrap();
    cluster.wait_until_desired("worker-0", &bad).await;
    cluster.fail_node("worker-0", "it broke").await;
    cluster.wait_until_desired("worker-0", &empty).await;

    // This pool's very first target holds the bad config, so there is nothing to go back to.
    cluster.apply(rollout_policy("infra", policy)).await;
    cluster.apply(custom_pool("infra")).await;
    let first = cluster.wait_for_first_target("infra").await;
    cluster.add_node("infra-0", &[("infra", "")]).await;
    cluster.wait_until_desired("infra-0", &first).await;
    cluster.fail_node("infra-0", "it broke").await;
    let no_way_back = "no earlier config has run on the pool's nodes";
    cluster
        .wait_until_held("infra", "Halted", no_way_back)
        .await;
}
