//! Drains, with real pods and the real disruption controller. There is no kubelet, so the tests play its part.

use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use mco_crds::names::annotation::{DESIRED_DRAIN, DRAIN_STARTED, LAST_APPLIED_DRAIN};
use mco_crds::names::{NAMESPACE, label};
use mco_tests::eventually;
use serde_json::{Value, json};

use crate::support::*;

fn pods(world: &World) -> Api<Pod> {
    Api::namespaced(world.sandbox.plane.client(), "default")
}

/// With no grace period, the API server removes it without a kubelet.
pub(crate) async fn add_pod(world: &World, node: &str, metadata: Value, phase: &str, grace: u32) {
    let namespace = metadata["namespace"].as_str().unwrap_or("default");
    let pods = Api::<Pod>::namespaced(world.sandbox.plane.client(), namespace);
    let spec = json!({"nodeName": node, "terminationGracePeriodSeconds": grace, "containers": [{"name": "c", "image": "i"}]});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": namespace}});
    world.sandbox.put(&account).await.unwrap();
    let pod = serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
    let name = pods
        .create(&Default::default(), &pod)
        .await
        .unwrap()
        .name_any();
    let status =
        json!({"status": {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}});
    pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(status))
        .await
        .unwrap();
}

async fn pods_become(world: &World, expected: &[&str]) {
    let names = async || {
        pods(world)
            .list(&Default::default())
            .await
            .unwrap()
            .iter()
            .map(Pod::name_any)
            .collect::<Vec<_>>()
    };
    eventually(&format!("the pods to be {expected:?}"), async || {
        Ok((names().await == expected).then_some(()))
    })
    .await
    .unwrap();
}

async fn pod_watches(world: &World) -> u32 {
    let metrics = world.oc("get --raw /metrics").await;
    let is_ours = |line: &&str| {
        ["apiserver_longrunning_requests{", r#"resource="pods""#]
            .iter()
            .all(|part| line.contains(part))
    };
    metrics
        .lines()
        .filter(is_ours)
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
        .sum()
}

async fn answered(world: &World, node: &str, request: &str) -> Node {
    world
        .node_where(node, |node| said(node, LAST_APPLIED_DRAIN) == request)
        .await
}

#[tokio::test]
async fn a_blocked_drain_names_the_pod_and_the_budget_survives_a_restart_and_finishes_when_lifted()
{
    let world = World::new(1, 0).await;
    let _disruption = world.sandbox.plane.start_controllers("disruption").unwrap();
    let host = world.folder_host("real").await;
    let _daemon = host.start(&world.sandbox, &[]).unwrap();
    world.done("real", "none").await;
    let mut running = world.run(&["--settle=0s"]).await;
    world.after_files("Drain").await;

    let owner = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true}]);
    for (node, metadata, phase) in [
        (
            "real",
            json!({"name": "agent", "ownerReferences": owner}),
            "Running",
        ),
        (
            "real",
            json!({"name": "agent-finished", "ownerReferences": owner}),
            "Failed",
        ),
        ("real", json!({"name": "bare"}), "Running"),
        (
            "real",
            json!({"name": "database", "labels": {"app": "database"}}),
            "Running",
        ),
        ("master-0", json!({"name": "elsewhere"}), "Running"),
        ("real", json!({"name": "job"}), "Succeeded"),
        (
            "real",
            json!({"name": "mirror", "annotations": {"kubernetes.io/config.mirror": "1"}}),
            "Running",
        ),
    ] {
        add_pod(&world, node, metadata, phase, 0).await;
    }
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "database"}}});
    world.apply(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "keep-one"}, "spec": spec})).await;
    let budgets = Api::<PodDisruptionBudget>::namespaced(world.sandbox.plane.client(), "default");
    let counted = async || {
        Ok(budgets
            .get("keep-one")
            .await?
            .status
            .filter(|status| status.observed_generation.is_some()))
    };
    eventually("the budget's status", counted).await.unwrap();
    let idle_watches = pod_watches(&world).await;

    let target = world.retarget(motd("worker", "new")).await;
    let blocked = world.condition("worker", "DrainBlocked", true).await;
    assert_says(
        &blocked.message,
        &[
            "Node real",
            "pod default/database",
            "disruption budget keep-one",
        ],
    );
    pods_become(&world, &["agent", "database", "elsewhere", "mirror"]).await;
    assert!(is_cordoned(&world.aimed("real", &target).await) && host.read("/etc/motd").is_none());
    assert_eq!(pod_watches(&world).await, idle_watches + 1);

    // Its successor takes the start from the node, and so finds that over an hour has passed.
    running.controller.terminate().await.unwrap();
    world
        .annotate("real", json!({DRAIN_STARTED: "2020-01-01T00:00:00Z"}))
        .await;
    let controller = world
        .sandbox
        .start("controller", "1", &["--metrics-listen-address=127.0.0.1:0"])
        .unwrap();
    world.events("DrainFailed", "keep-one").await;
    serves(&controller, "/metrics", r#"mcc_drain_err{node="real"} 1"#).await;
    world
        .failed(
            "real",
            "Degraded",
            "failed to drain node: real after 1 hour",
        )
        .await;
    let is_dated = |status: &mco_crds::MachineConfigPoolStatus| {
        status
            .conditions
            .get("DrainBlocked")
            .unwrap()
            .message
            .contains("since 2020-01-01")
    };
    assert_eq!(
        world
            .status_where("worker", is_dated)
            .await
            .conditions
            .holding("DrainBlocked")
            .unwrap()
            .since(),
        blocked.since()
    );

    world
        .oc(r#"patch pdb keep-one --type=merge -p {"spec":{"minAvailable":0}}"#)
        .await;
    assert!(!is_cordoned(&world.done("real", &target).await));
    assert_eq!(host.read("/etc/motd").unwrap(), "new");
    pods_become(&world, &["agent", "elsewhere", "mirror"]).await;
    world.condition("worker", "DrainBlocked", false).await;
    eventually("the watch to end", async || {
        Ok((pod_watches(&world).await == idle_watches).then_some(()))
    })
    .await
    .unwrap();
    assert!(
        !get(&controller, "/metrics")
            .await
            .contains("mcc_drain_err{")
    );
}

#[tokio::test]
async fn nodes_drain_side_by_side_and_only_our_own_cordons_are_lifted() {
    let (world, _running) = World::settled(1, 0).await;
    add_pod(&world, "master-0", json!({"name": "alone"}), "Running", 0).await;
    world
        .annotate("master-0", json!({DESIRED_DRAIN: "drain-x"}))
        .await;
    assert!(!is_cordoned(&answered(&world, "master-0", "drain-x").await));
    world
        .annotate("master-0", json!({DESIRED_DRAIN: "uncordon-x"}))
        .await;

    world.set_pool("worker", json!({"maxUnavailable": 3})).await;
    world.fleet.populate(0, 3).await.unwrap();
    world
        .status_where("worker", |status| status.ready_machine_count == 3)
        .await;
    world
        .patch::<Node>("worker-1", json!({"spec": {"unschedulable": true}}))
        .await;
    let own = json!({"name": "ours", "namespace": NAMESPACE, "labels": {label::PROGRAM: "machine-config-controller"}});
    add_pod(&world, "worker-2", own, "Running", 0).await;
    let nodes = ["worker-0", "worker-1", "worker-2"];
    for (node, grace) in nodes.into_iter().zip([600, 0, 0]) {
        add_pod(
            &world,
            node,
            json!({"name": format!("on-{node}")}),
            "Running",
            grace,
        )
        .await;
        world
            .annotate(node, json!({DESIRED_DRAIN: "drain-x"}))
            .await;
    }
    for node in &nodes[1..] {
        assert!(is_cordoned(&answered(&world, node, "drain-x").await));
    }
    let evicted = async || {
        Ok(pods(&world)
            .get("on-worker-0")
            .await?
            .metadata
            .deletion_grace_period_seconds)
    };
    assert_eq!(eventually("the eviction", evicted).await.unwrap(), 600);
    assert_eq!(
        said(
            &world.node_where("worker-0", is_cordoned).await,
            LAST_APPLIED_DRAIN
        ),
        ""
    );
    world
        .oc("delete pod on-worker-0 --force --grace-period=0")
        .await;
    answered(&world, "worker-0", "drain-x").await;
    pods_become(&world, &["alone"]).await;
    world.oc(&format!("get pod ours -n {NAMESPACE}")).await;

    for (node, stays) in nodes.into_iter().zip([false, true, false]) {
        world
            .annotate(node, json!({DESIRED_DRAIN: "uncordon-x"}))
            .await;
        assert_eq!(
            is_cordoned(&answered(&world, node, "uncordon-x").await),
            stays,
            "{node}"
        );
    }
}
