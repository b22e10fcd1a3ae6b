//! From a pool's target to its nodes.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use mco_crds::MachineConfigPoolStatus;
use mco_crds::names::{UPDATE_TAINT, annotation, label};
use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// All, updated, ready, unavailable, degraded.
fn counts(status: &MachineConfigPoolStatus) -> [i32; 5] {
    let MachineConfigPoolStatus {
        machine_count,
        updated_machine_count,
        ready_machine_count,
        ..
    } = *status;
    [
        machine_count,
        updated_machine_count,
        ready_machine_count,
        status.unavailable_machine_count,
        status.degraded_machine_count,
    ]
}

#[tokio::test]
async fn pause_holds_nodes_while_rendering_goes_on() {
    let (world, _running) = World::settled(1, 2).await;
    let before = world.target("worker").await;
    world.set_pool("worker", json!({"paused": true})).await;
    for text in ["one", "two"] {
        let earlier = world.target("worker").await;
        world.apply(motd("worker", text)).await;
        world.new_target("worker", &earlier).await;
    }
    world.roll_out("master", "meanwhile").await;
    assert_says(
        &world.condition("worker", "Updating", false).await.message,
        &["Pool is paused; will not update to"],
    );
    assert_eq!(
        world
            .status_where("worker", |status| !status.conditions.holds("Updated"))
            .await
            .configuration
            .name,
        before
    );
    assert_eq!(world.updated_nodes().await, ["master-0"]);
    assert!(!taints(&world.node_where("worker-0", |_| true).await).contains(&UPDATE_TAINT));

    world.set_pool("worker", json!({"paused": false})).await;
    world.rolled_out("worker", &before).await;
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);
}

#[tokio::test]
async fn the_budget_and_the_control_plane_cap_are_used_in_full_and_never_exceeded() {
    let (world, _running) = World::settled(5, 19).await;
    world
        .set_pool("master", json!({"maxUnavailable": "100%"}))
        .await;
    for (role, max_unavailable, budget) in [
        ("worker", json!(3), 3),
        ("worker", json!("25%"), 4),
        ("master", json!(5), 2),
    ] {
        let before = world.target(role).await;
        world
            .set_pool(role, json!({"maxUnavailable": max_unavailable}))
            .await;
        world.fleet.hold(role);
        world.apply(motd(role, &budget.to_string())).await;
        world
            .status_where(role, |status| {
                status.unavailable_machine_count >= budget as i32
            })
            .await;
        world.fleet.release(role);
        world.rolled_out(role, &before).await;
        let history = world.fleet.take_history().await.unwrap();
        assert_eq!(
            history.most_masters_down + history.most_workers_down,
            budget
        );
        assert_eq!(history.updates.len(), if role == "master" { 5 } else { 19 });
    }
}

#[tokio::test]
async fn the_budget_holds_when_the_controller_is_killed_again_and_again() {
    let world = World::new(1, 24).await;
    let flags = ["--settle=0s", "--leader-elect=false"];
    let mut running = world.run(&flags).await;
    let before = world.target("worker").await;
    world.set_pool("worker", json!({"maxUnavailable": 2})).await;
    world.apply(motd("worker", "new")).await;
    for progress in [1, 5, 9, 13, 17] {
        let made = mco_tests::eventually("progress", async || {
            Ok((world.fleet.history().await?.updates.len() >= progress).then_some(()))
        });
        made.await.unwrap();
        running.controller.signal(Signal::KILL).unwrap();
        running.controller = world.sandbox.start("controller", "1", &flags).unwrap();
    }
    world.rolled_out("worker", &before).await;
    let history = world.fleet.history().await.unwrap();
    assert_eq!((history.updates.len(), history.most_workers_down), (24, 2));
}

#[tokio::test]
async fn nodes_go_by_zone_and_wait_under_the_taint() {
    let world = World::new(1, 1).await;
    for (name, zone) in [
        ("worker-b1", "b"),
        ("worker-a1", "a"),
        ("worker-b2", "b"),
        ("worker-a2", "a"),
    ] {
        world.fleet.add(name, &[(label::ZONE, zone)]).await.unwrap();
    }
    world
        .patch::<Node>(
            "worker-b2",
            json!({"spec": {"taints": [{"key": "mine", "value": "v", "effect": "NoSchedule"}]}}),
        )
        .await;
    let _running = world.run(&["--settle=0s"]).await;
    let before = world.target("worker").await;

    world.fleet.hold("worker");
    world.apply(motd("worker", "new")).await;
    let target = world.new_target("worker", &before).await;
    world
        .node_where("worker-b2", |node| taints(node) == ["mine", UPDATE_TAINT])
        .await;
    assert!(!taints(&world.aimed("worker-a1", &target).await).contains(&UPDATE_TAINT));
    world
        .status_where("worker", |status| {
            counts(status) == [5, 0, 0, 1, 0] && status.conditions.holds("Updating")
        })
        .await;

    world.fleet.release("worker");
    world.rolled_out("worker", &before).await;
    let order: Vec<_> = world
        .fleet
        .history()
        .await
        .unwrap()
        .updates
        .into_iter()
        .map(|(node, _)| node)
        .collect();
    assert_eq!(
        order,
        [
            "worker-a1",
            "worker-a2",
            "worker-b1",
            "worker-b2",
            "worker-0"
        ]
    );
    let own = world
        .node_where("worker-b2", |_| true)
        .await
        .spec
        .unwrap()
        .taints;
    assert_eq!(
        json!(own),
        json!([{"key": "mine", "value": "v", "effect": "NoSchedule"}])
    );
}

#[tokio::test]
async fn a_wave_shares_an_event_and_messages_name_ten_nodes() {
    let (world, _running) = World::settled(1, 12).await;
    let before = world.target("worker").await;
    world.fleet.hold("worker");
    world
        .set_pool("worker", json!({"maxUnavailable": "100%"}))
        .await;
    world.apply(motd("worker", "new")).await;
    let target = world.new_target("worker", &before).await;
    let waves = mco_tests::eventually("events for all nodes", async || {
        let events = world
            .events("SetDesiredConfig", &target)
            .await
            .into_iter()
            .filter(|event| event.contains(&target));
        let sizes: Vec<usize> = events
            .map(|event| event.split(' ').nth(1).unwrap().parse().unwrap())
            .collect();
        Ok((sizes.iter().sum::<usize>() == 12).then_some(sizes))
    });
    // A slow machine may split the wave, but never into single nodes.
    assert!(waves.await.unwrap().len() <= 4);

    for index in 0..12 {
        world
            .fail_node(&format!("worker-{index}"), "no \"space\" left")
            .await;
    }
    let status = world
        .status_where("worker", |status| counts(status) == [12, 0, 0, 0, 12])
        .await;
    let degraded = status.conditions.holding("NodeDegraded").unwrap();
    assert_eq!(
        degraded.reason,
        "12 nodes are reporting degraded status on sync"
    );
    assert_eq!(
        degraded
            .message
            .matches(r#"is reporting: "no \"space\" left""#)
            .count(),
        10
    );
    assert!(degraded.message.ends_with(", and 2 more"));
}

#[tokio::test]
async fn a_failed_node_stops_the_rollout_and_undoing_the_change_recovers_it() {
    let (world, _running) = World::settled(1, 3).await;
    let good = world.target("worker").await;
    world.fleet.hold("worker-1");
    world.apply(motd("worker", "bad")).await;
    let bad = world.new_target("worker", &good).await;
    world.aimed("worker-1", &bad).await;
    let drained = json!({"metadata": {"annotations": {annotation::DESIRED_DRAIN: format!("drain-{bad}")}}, "spec": {"unschedulable": true}});
    world.patch::<Node>("worker-1", drained).await;
    world.fail_node("worker-1", "it broke").await;
    world
        .status_where("worker", |status| counts(status) == [3, 1, 1, 1, 1])
        .await;
    world.catch_up().await;
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);

    world.oc("delete mc 50-worker-motd").await;
    world.aimed("worker-1", &good).await;
    world.fleet.release("worker-1");
    world
        .status_where("worker", |status| counts(status) == [3, 2, 1, 1, 0])
        .await;
    world.catch_up().await;
    assert_eq!(
        world.updated_nodes().await,
        ["worker-1"],
        "while it is cordoned it uses the whole budget"
    );

    world
        .patch::<Node>("worker-1", json!({"spec": {"unschedulable": false}}))
        .await;
    assert_eq!(world.rolled_out("worker", &bad).await, good);
    assert_eq!(world.updated_nodes().await, ["worker-0"]);
}

#[tokio::test]
async fn an_unhealthy_node_uses_the_budget_and_an_unclaimed_one_does_not() {
    let (world, _running) = World::settled(1, 2).await;
    let before = world.target("worker").await;
    let ready = |status| json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    world
        .apply(
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare"}, "spec": {"unschedulable": true}}),
        )
        .await;
    world.patch::<Node>("worker-1", ready("Unknown")).await;
    let status = world
        .status_where("worker", |status| counts(status) == [2, 2, 1, 1, 0])
        .await;
    assert_says(
        &status.conditions.holding("NodesUnclaimed").unwrap().message,
        &["1 node with no daemon", "bare"],
    );

    world.apply(motd("worker", "new")).await;
    world
        .node_where("worker-0", |node| taints(node).contains(&UPDATE_TAINT))
        .await;
    assert_eq!(world.updated_nodes().await, NO_NODES);

    world.patch::<Node>("worker-1", ready("True")).await;
    world.rolled_out("worker", &before).await;
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);
    assert!(
        !world
            .node_where("bare", |_| true)
            .await
            .annotations()
            .contains_key(annotation::DESIRED_CONFIG)
    );
}

#[tokio::test]
async fn custom_pools_take_their_nodes_and_report_those_that_they_contest() {
    let (world, _running) = World::settled(1, 3).await;
    for object in [
        motd("infra", "infra"),
        custom_pool("infra"),
        custom_pool("gpu"),
    ] {
        world.apply(object).await;
    }
    let infra = world.rolled_out("infra", "").await;
    world.rolled_out("gpu", "").await;
    world.oc("label node worker-0 master-0 infra=").await;
    world.oc("label node worker-1 infra= gpu=").await;
    world.aimed("worker-0", &infra).await;
    for (pool, expected) in [("infra", [2, 1, 1, 0, 1]), ("gpu", [1, 0, 0, 0, 1])] {
        let status = world
            .status_where(pool, |status| counts(status) == expected)
            .await;
        assert_says(
            &status.conditions.holding("Degraded").unwrap().message,
            &["worker-1", "gpu and infra"],
        );
    }
    assert_says(
        &world
            .condition("infra", "NodesContested", true)
            .await
            .message,
        &["worker-1 (gpu, infra)", "pool master: master-0"],
    );
    world
        .status_where("worker", |status| counts(status) == [1, 1, 1, 0, 0])
        .await;
    assert_eq!(world.updated_nodes().await, ["worker-0"]);

    world.oc("delete mcp gpu").await;
    world.aimed("worker-1", &infra).await;
    world.oc("delete mcp infra").await;
    world
        .status_where("worker", |status| counts(status) == [3, 3, 3, 0, 0])
        .await;
}

#[tokio::test]
async fn a_node_that_passes_through_worker_within_the_settle_time_is_not_updated() {
    let world = World::new(1, 1).await;
    world
        .fleet
        .add("worker-infra", &[("infra", "")])
        .await
        .unwrap();
    world.apply(motd("infra", "infra")).await;
    world.apply(custom_pool("infra")).await;
    let _running = world.run(&[]).await;
    world.rolled_out("infra", "").await;
    world.updated_nodes().await;

    world.oc("delete --wait=false mcp infra").await;
    world
        .status_where("worker", |status| status.machine_count == 2)
        .await;
    world.apply(custom_pool("infra")).await;
    world.rolled_out("infra", "").await;
    world.oc("label node worker-infra infra-").await;
    world
        .status_where("worker", |status| status.machine_count == 2)
        .await;
    world.oc("label node worker-infra infra=").await;
    world
        .status_where("worker", |status| status.machine_count == 1)
        .await;
    assert_eq!(world.updated_nodes().await, NO_NODES);
}

#[tokio::test]
async fn a_pool_with_a_faulty_spec_is_held_with_its_nodes_and_the_others_go_on() {
    let (world, _running) = World::settled(1, 2).await;
    world.apply(custom_pool("infra")).await;
    world.oc("label node worker-0 infra=").await;
    world
        .status_where("infra", |status| status.ready_machine_count == 1)
        .await;
    world.updated_nodes().await;

    let typo = json!({"matchExpressions": [{"key": "a", "operator": "exists"}]});
    for (round, (spec, words)) in [
        (
            json!({"maxUnavailable": "two"}),
            "spec.maxUnavailable: \"two\"",
        ),
        (
            json!({"maxUnavailable": 99_999_999_999_u64}),
            "spec.maxUnavailable: it cannot be read",
        ),
        (
            json!({"maxUnavailable": 1, "nodeSelector": typo}),
            "spec.nodeSelector.matchExpressions[0]",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        world.set_pool("infra", spec).await;
        world
            .report_where(|status| {
                status.extension["infra"]
                    .as_str()
                    .unwrap()
                    .contains(&words[..19])
            })
            .await;
        world.roll_out("worker", &round.to_string()).await;
        let degraded = world
            .oc(r#"get mcp infra -o jsonpath={.status.conditions[?(@.type=="Degraded")].message}"#)
            .await;
        assert_says(&degraded, &["MachineConfigPool infra is held", words]);
        assert_eq!(world.updated_nodes().await, ["worker-1"]);
    }
    world
        .set_pool("infra", json!({"nodeSelector": {"matchExpressions": null}}))
        .await;
    world
        .status_where("infra", |status| {
            status.conditions.holds("Updated") && !status.conditions.holds("Degraded")
        })
        .await;
    assert_eq!(world.updated_nodes().await, ["worker-0"]);
}

#[tokio::test]
async fn a_settled_cluster_gets_no_writes_from_heartbeats_or_restarts() {
    let (world, mut running) = World::settled(3, 3).await;
    world
        .report_where(|status| {
            status.extension["worker"]
                .as_str()
                .unwrap()
                .starts_with("all 3")
        })
        .await;
    running.operator.terminate().await.unwrap();
    running.controller.terminate().await.unwrap();
    let settled = world.sandbox.plane.writes().unwrap().len();

    running = Running {
        operator: world.operator("1", "image-1"),
        controller: world.controller("1"),
    };
    logged(&running.operator, "leading").await;
    for second in 0..20 {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("2026-01-01T00:00:{second:02}Z")});
        world
            .patch::<Node>("worker-0", json!({"status": {"conditions": [ready]}}))
            .await;
    }
    // One real change shows that both have been through everything before it.
    world.apply(custom_pool("last")).await;
    world
        .report_where(|status| {
            status.extension["last"]
                .as_str()
                .is_some_and(|line| line.starts_with("all 0"))
        })
        .await;
    let writes = world.sandbox.plane.writes().unwrap().split_off(settled);
    let needless = writes.iter().filter(|write| {
        !["leases", "events", "clusteroperators/status"].contains(&&*write.resource)
    });
    let needless: Vec<_> = needless
        .filter(|write| !write.name.contains("last"))
        .collect();
    assert!(needless.is_empty(), "{needless:?}");
    let reports = writes
        .iter()
        .filter(|write| write.resource == "clusteroperators/status")
        .count();
    assert!(
        reports <= 2,
        "{reports}: one when the pool appeared, and one when it was rendered, would do"
    );
}
