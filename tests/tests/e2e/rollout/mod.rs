//! How the controller takes a pool's target to its nodes, when the pool has no rollout policy.
//!
//! A pool's *budget* is the number of its nodes that may be unavailable at once. `custom_pools` has
//! the tests in which a cluster has more pools than `master` and `worker`.

mod counts;
mod custom_pools;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use mco_crds::names::{UPDATE_TAINT, annotation, label};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::counts::{NodeCounts, wait_for_counts};
use crate::support::*;

/// A paused pool gets new targets, but none of its nodes is updated or tainted. When it is
/// resumed, each node goes straight to the latest target.
#[tokio::test]
async fn pause_holds_nodes_while_rendering_goes_on() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;

    cluster.pause("worker").await;
    cluster.retarget_workers(motd("worker", "one")).await;
    cluster.retarget_workers(motd("worker", "two")).await;
    cluster.roll_out_motd("master", "meanwhile").await;

    let updating = cluster.wait_for_false_condition("worker", "Updating").await;
    assert_contains(&updating.message, "Pool is paused; will not update to");
    let status = cluster
        .wait_for_pool("worker", |status| !status.conditions.is_true("Updated"))
        .await;
    assert_eq!(status.configuration.name, before);
    assert_eq!(cluster.take_updated_nodes().await, ["master-0"]);
    let worker = cluster.node("worker-0").await;
    assert!(!taint_keys(&worker).contains(&UPDATE_TAINT));

    cluster.resume("worker").await;
    cluster.wait_for_rollout("worker", &before).await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);
}

/// A value of `maxUnavailable`, and the budget that it must give a pool of this size.
struct BudgetCase {
    pool: &'static str,
    nodes: usize,
    max_unavailable: Value,
    budget: usize,
}

/// Exactly as many nodes update at once as the budget allows. A percentage is rounded down, and
/// the control plane keeps its quorum whatever `maxUnavailable` says.
#[tokio::test]
async fn the_budget_and_the_control_plane_cap_are_used_in_full_and_never_exceeded() {
    let cluster = Cluster::new(Masters(5), Workers(19)).await;
    let _programs = cluster.start_programs().await;
    cluster.set_max_unavailable("master", "100%").await;
    let cases = [
        BudgetCase {
            pool: "worker",
            nodes: 19,
            max_unavailable: json!(3),
            budget: 3,
        },
        BudgetCase {
            pool: "worker",
            nodes: 19,
            max_unavailable: json!("25%"),
            budget: 4,
        },
        BudgetCase {
            pool: "master",
            nodes: 5,
            max_unavailable: json!(5),
            budget: 2,
        },
    ];

    for case in cases {
        let pool = case.pool;
        let before = cluster.target(pool).await;
        cluster
            .set_max_unavailable(pool, case.max_unavailable)
            .await;

        // No node finishes until the whole budget is in use.
        cluster.fleet.hold(pool);
        cluster.apply(motd(pool, &case.budget.to_string())).await;
        cluster
            .wait_for_pool(pool, |status| {
                status.unavailable_machine_count >= case.budget as i32
            })
            .await;
        cluster.fleet.release(pool);
        cluster.wait_for_rollout(pool, &before).await;

        let history = cluster.take_fleet_history().await;
        let most_updating = history.most_masters_updating + history.most_workers_updating;
        assert_eq!(most_updating, case.budget);
        assert_eq!(history.updates.len(), case.nodes);
    }
}

/// The controller is killed five times in one rollout. Each node is still updated once, and never
/// more than two at a time.
#[tokio::test]
async fn the_budget_holds_when_the_controller_is_killed_again_and_again() {
    let cluster = Cluster::new(Masters(1), Workers(24)).await;
    // Without an election, a new controller need not wait for the killed one's lease to expire.
    let flags = [NO_SETTLE, "--leader-elect=false"];
    let mut programs = cluster.start_programs_with(&flags).await;
    let before = cluster.target("worker").await;
    cluster.set_max_unavailable("worker", 2).await;

    cluster.apply(motd("worker", "new")).await;
    for started_nodes in [1, 5, 9, 13, 17] {
        wait_until("progress", async || {
            cluster.update_order().await.len() >= started_nodes
        })
        .await;
        programs.controller.signal(Signal::KILL).unwrap();
        programs.controller = cluster.start_controller_with("1", &flags);
    }
    cluster.wait_for_rollout("worker", &before).await;

    let history = cluster.fleet_history().await;
    assert_eq!(history.updates.len(), 24);
    assert_eq!(history.most_workers_updating, 2);
}

/// Nodes update zone by zone, and those with no zone go last. A node that waits for its turn is
/// tainted, so that pods avoid it, and a taint of its own is left alone.
#[tokio::test]
async fn nodes_go_by_zone_and_wait_under_the_taint() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    for (name, zone) in [
        ("worker-b1", "b"),
        ("worker-a1", "a"),
        ("worker-b2", "b"),
        ("worker-a2", "a"),
    ] {
        cluster.add_node(name, &[(label::ZONE, zone)]).await;
    }
    let users_taint = json!({"key": "mine", "value": "v", "effect": "NoSchedule"});
    cluster.set_taint("worker-b2", users_taint.clone()).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;

    // While the first node updates, only the waiting nodes have our taint.
    cluster.fleet.hold("worker");
    cluster.apply(motd("worker", "new")).await;
    let target = cluster.wait_for_new_target("worker", &before).await;
    cluster
        .wait_for_node("worker-b2", |node| {
            taint_keys(node) == ["mine", UPDATE_TAINT]
        })
        .await;
    let first_node = cluster.wait_until_desired("worker-a1", &target).await;
    assert!(!taint_keys(&first_node).contains(&UPDATE_TAINT));
    let one_updating = NodeCounts::total(5).unavailable(1);
    cluster
        .wait_for_pool("worker", |status| {
            NodeCounts::of(status) == one_updating && status.conditions.is_true("Updating")
        })
        .await;

    cluster.fleet.release("worker");
    cluster.wait_for_rollout("worker", &before).await;
    let by_zone = [
        "worker-a1",
        "worker-a2",
        "worker-b1",
        "worker-b2",
        "worker-0",
    ];
    assert_eq!(cluster.update_order().await, by_zone);
    let node = cluster.node("worker-b2").await;
    assert_eq!(json!(node.spec.unwrap().taints), json!([users_taint]));
}

/// A large pool stays readable: nodes that start together share one event, and a condition lists
/// ten nodes and counts the rest.
#[tokio::test]
async fn a_wave_shares_an_event_and_messages_name_ten_nodes() {
    let cluster = Cluster::new(Masters(1), Workers(12)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;

    // All twelve nodes start at once.
    cluster.fleet.hold("worker");
    cluster.set_max_unavailable("worker", "100%").await;
    cluster.apply(motd("worker", "new")).await;
    let target = cluster.wait_for_new_target("worker", &before).await;
    let waves = wait_for_some("events for all nodes", async || {
        let sizes = wave_sizes(&cluster, &target).await;
        let nodes: usize = sizes.iter().sum();
        if nodes == 12 { Some(sizes) } else { None }
    })
    .await;
    // A slow machine may split the wave, but never into single nodes.
    assert!(waves.len() <= 4);

    // All twelve fail.
    for index in 0..12 {
        let node = format!("worker-{index}");
        cluster.fail_node(&node, "no \"space\" left").await;
    }
    let status = wait_for_counts(&cluster, "worker", NodeCounts::total(12).degraded(12)).await;
    let degraded = status.conditions.get_if_true("NodeDegraded").unwrap();
    assert_eq!(
        degraded.reason,
        "12 nodes are reporting degraded status on sync"
    );
    let one_report = r#"is reporting: "no \"space\" left""#;
    assert_eq!(degraded.message.matches(one_report).count(), 10);
    assert!(degraded.message.ends_with(", and 2 more"));
}

/// The number of nodes in each event that says that nodes were sent to this config.
async fn wave_sizes(cluster: &Cluster, config: &str) -> Vec<usize> {
    let mut sizes = Vec::new();
    for message in cluster.wait_for_event("SetDesiredConfig", config).await {
        if message.contains(config) {
            let second_word = message.split(' ').nth(1).unwrap();
            sizes.push(second_word.parse().unwrap());
        }
    }
    sizes
}

/// A failed node keeps its share of the budget, so a bad config goes no further. When the change
/// is undone, the failed node goes back first.
#[tokio::test]
async fn a_failed_node_stops_the_rollout_and_undoing_the_change_recovers_it() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    let good = cluster.target("worker").await;

    // worker-0 takes the config, and worker-1 fails after its drain.
    cluster.fleet.hold("worker-1");
    cluster.apply(motd("worker", "bad")).await;
    let bad = cluster.wait_for_new_target("worker", &good).await;
    cluster.wait_until_desired("worker-1", &bad).await;
    let drained = json!({
        "metadata": {"annotations": {annotation::DESIRED_DRAIN: format!("drain-{bad}")}},
        "spec": {"unschedulable": true},
    });
    cluster.patch::<Node>("worker-1", drained).await;
    cluster.fail_node("worker-1", "it broke").await;
    let counts = NodeCounts::total(3).updated(1).ready(1);
    wait_for_counts(&cluster, "worker", counts.unavailable(1).degraded(1)).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);

    // The change is undone.
    cluster.oc("delete mc 50-worker-motd").await;
    cluster.wait_until_desired("worker-1", &good).await;
    cluster.fleet.release("worker-1");
    let counts = NodeCounts::total(3).updated(2).ready(1).unavailable(1);
    wait_for_counts(&cluster, "worker", counts).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(
        cluster.take_updated_nodes().await,
        ["worker-1"],
        "while it is cordoned it uses the whole budget"
    );

    cluster.uncordon("worker-1").await;
    assert_eq!(cluster.wait_for_rollout("worker", &bad).await, good);
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0"]);
}

/// A node that is not Ready uses the budget, so no other starts. A node that has no daemon is
/// outside the counts and the budget, even when it is cordoned, and is never told to update.
#[tokio::test]
async fn an_unhealthy_node_uses_the_budget_and_an_unclaimed_one_does_not() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;

    let without_daemon = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "bare"},
        "spec": {"unschedulable": true},
    });
    cluster.apply(without_daemon).await;
    let unreachable = json!({"type": "Ready", "status": "Unknown"});
    cluster.set_node_condition("worker-1", unreachable).await;
    let counts = NodeCounts::total(2).updated(2).ready(1).unavailable(1);
    let status = wait_for_counts(&cluster, "worker", counts).await;
    let unclaimed = status.conditions.get_if_true("NodesUnclaimed").unwrap();
    assert_contains_all(&unclaimed.message, &["1 node with no daemon", "bare"]);

    // The taint shows that the controller has seen the new target, and has made worker-0 wait.
    cluster.apply(motd("worker", "new")).await;
    cluster
        .wait_for_node("worker-0", |node| taint_keys(node).contains(&UPDATE_TAINT))
        .await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    let ready = json!({"type": "Ready", "status": "True"});
    cluster.set_node_condition("worker-1", ready).await;
    cluster.wait_for_rollout("worker", &before).await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);
    let bare = cluster.node("bare").await;
    assert!(!bare.annotations().contains_key(annotation::DESIRED_CONFIG));
}

/// The programs write only what differs. Neither their own restart nor the heartbeats of a node
/// cause a write.
#[tokio::test]
async fn a_settled_cluster_gets_no_writes_from_heartbeats_or_restarts() {
    let cluster = Cluster::new(Masters(3), Workers(3)).await;
    let mut programs = cluster.start_programs().await;
    cluster
        .wait_for_report(|report| pool_summary(report, "worker").starts_with("all 3"))
        .await;
    programs.operator.terminate().await.unwrap();
    programs.controller.terminate().await.unwrap();
    let earlier_writes = cluster.writes().len();

    programs.operator = cluster.start_operator("1");
    programs.controller = cluster.start_controller("1");
    wait_for_log(&programs.operator, "leading").await;
    for second in 0..20 {
        let time = format!("2026-01-01T00:00:{second:02}Z");
        let heartbeat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
        cluster.set_node_condition("worker-0", heartbeat).await;
    }

    // One real change shows that both programs have been through everything before it.
    cluster.apply(custom_pool("last")).await;
    cluster
        .wait_for_report(|report| match report.extension["last"].as_str() {
            Some(summary) => summary.starts_with("all 0"),
            None => false,
        })
        .await;

    let mut needless = Vec::new();
    let mut reports = 0;
    for write in cluster.writes().split_off(earlier_writes) {
        match write.resource.as_str() {
            "leases" | "events" => {}
            "clusteroperators/status" => reports += 1,
            _ if write.name.contains("last") => {}
            _ => needless.push(write),
        }
    }
    assert!(needless.is_empty(), "{needless:?}");
    assert!(
        reports <= 2,
        "{reports}: one when the pool appeared, and one when it was rendered, would do"
    );
}
