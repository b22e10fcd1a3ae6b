//! Upgrades, in either order.

use kube::ResourceExt;
use mco_crds::names::{self, annotation};
use mco_crds::{ControllerConfig, MachineConfigPool};
use serde_json::json;

use crate::support::*;

const ALL_NODES: [&str; 5] = ["master-0", "master-1", "master-2", "worker-0", "worker-1"];
const VERSION_1: [&str; 2] = ["operator=1", "operator-image=image-1"];

fn config_writes(world: &World) -> usize {
    world
        .sandbox
        .plane
        .writes()
        .unwrap()
        .iter()
        .filter(|write| write.resource == "machineconfigs")
        .count()
}

/// Version 2 changes both halves of a render, the operator's OS image and the controller's templates, and a user
/// makes a change while the versions differ. All of it must cost one rendered config and one update.
async fn upgrade(operator_first: bool) {
    let (world, mut running) = World::settled(3, 2).await;
    let (configs, writes, worker) = (
        world.rendered_configs().await,
        config_writes(&world),
        world.target("worker").await,
    );
    let templates = world.templates("common/files/etc/release", "{{ release }} {{ role }}");
    let replace = async |running: &mut Running, operator: bool| {
        if operator {
            running.operator.terminate().await.unwrap();
            world.set_os_image("2", "os-2").await;
            running.operator = world.operator("2", "image-2");
        } else {
            running.controller.terminate().await.unwrap();
            running.controller = world
                .sandbox
                .start("controller", "2", &["--settle=0s", &templates])
                .unwrap();
        }
    };

    replace(&mut running, operator_first).await;
    for pool in ["master", "worker"] {
        let blocked = world.condition(pool, "RenderBlocked", true).await;
        assert_eq!(blocked.reason, "VersionMismatch");
        assert_says(&blocked.message, &["version 1", "version 2"]);
        world.condition(pool, "Degraded", false).await;
    }
    world.apply(motd("worker", "meanwhile")).await;
    world.catch_up().await;
    assert_eq!(config_writes(&world), writes);
    assert_eq!(world.target("worker").await, worker);
    assert_eq!(world.updated_nodes().await, NO_NODES);
    let report = world
        .report_where(|status| status.conditions.holds("Progressing") == operator_first)
        .await;
    assert_eq!(versions(&report), VERSION_1);

    replace(&mut running, !operator_first).await;
    let report = world.sandbox.reported("2").await.unwrap();
    assert_eq!(versions(&report), ["operator=2", "operator-image=image-2"]);
    assert!(!report.conditions.holds("Progressing"));
    let rendered = world
        .config(&world.rolled_out("worker", &worker).await)
        .await;
    assert_eq!(rendered.spec.os_image_url, "os-2");
    assert_says(
        &json!(rendered.spec).to_string(),
        &["data:,2%20worker", "data:,meanwhile"],
    );
    assert_eq!(world.rendered_configs().await.len(), configs.len() + 2);
    assert_eq!(world.updated_nodes().await, ALL_NODES);
    world.condition("worker", "RenderBlocked", false).await;
}

#[tokio::test]
async fn an_upgrade_with_the_operator_first_costs_one_update_per_node() {
    upgrade(true).await;
}

#[tokio::test]
async fn an_upgrade_with_the_controller_first_costs_one_update_per_node() {
    upgrade(false).await;
}

#[tokio::test]
async fn an_upgrade_that_changes_nothing_on_the_nodes_updates_none() {
    let (world, mut running) = World::settled(3, 2).await;
    let configs = world.rendered_configs().await;
    running.controller.terminate().await.unwrap();
    running.operator.terminate().await.unwrap();

    // With no controller the pools go on looking Updated, and nothing says that they are blocked.
    let _operator = world.operator("2", "image-2");
    let waiting = world
        .report_where(|status| {
            status
                .conditions
                .get("Progressing")
                .unwrap()
                .message
                .contains("pool master")
        })
        .await;
    assert_eq!(versions(&waiting), VERSION_1);

    let _controller = world.controller("2");
    world.sandbox.reported("2").await.unwrap();
    world.catch_up().await;
    assert_eq!(world.rendered_configs().await, configs);
    assert_eq!(world.updated_nodes().await, NO_NODES);
    for name in configs
        .iter()
        .map(String::as_str)
        .chain(["00-master", "00-worker"])
    {
        assert_eq!(
            world.config(name).await.annotations()[annotation::GENERATED_BY_CONTROLLER],
            "2"
        );
    }
    assert_eq!(
        world.config(&configs[0]).await.annotations()[annotation::RELEASE_VERSION],
        "2"
    );
}

#[tokio::test]
async fn a_controller_config_without_the_annotation_is_refused_and_degrades_after_five_minutes() {
    let world = World::new(1, 1).await;
    let mut operator = world.operator("1", "image-1");
    world
        .report_where(|status| status.conditions.holds("Available"))
        .await;
    operator.terminate().await.unwrap();
    let unversioned =
        json!({"metadata": {"annotations": {annotation::GENERATED_BY_VERSION: null}}});
    world
        .patch::<ControllerConfig>(names::CONTROLLER_CONFIG, unversioned)
        .await;

    let _controller = world.controller("1");
    let blocked = world.condition("worker", "RenderBlocked", true).await;
    assert_eq!(blocked.reason, "VersionMismatch");
    assert_says(
        &blocked.message,
        &[annotation::GENERATED_BY_VERSION, "version 1"],
    );
    world.condition("worker", "RenderDegraded", false).await;

    // Nearly five minutes ago, so that the controller's own timer has to do the rest.
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(298);
    let backdated =
        json!([{"type": "RenderBlocked", "status": "True", "lastTransitionTime": since}]);
    world
        .patch::<MachineConfigPool>("worker", json!({"status": {"conditions": backdated}}))
        .await;
    assert_eq!(
        world
            .condition("worker", "RenderDegraded", true)
            .await
            .reason,
        "VersionMismatch"
    );
    assert_eq!(config_writes(&world), 0);

    let _operator = world.operator("1", "image-1");
    world.rolled_out("worker", "").await;
    world.condition("worker", "Degraded", false).await;
}

#[tokio::test]
async fn while_the_gate_is_closed_no_further_node_starts_but_a_rollback_works() {
    let (world, mut running) = World::settled(1, 3).await;
    let first = world.target("worker").await;
    world.fleet.hold("worker-1");
    world.apply(motd("worker", "second")).await;
    let second = world.new_target("worker", &first).await;
    world.aimed("worker-1", &second).await;

    running.operator.terminate().await.unwrap();
    world.set_os_image("2", "os-2").await;
    running.operator = world.operator("2", "image-2");
    world.condition("worker", "RenderBlocked", true).await;
    let writes = config_writes(&world);
    world.fleet.release("worker-1");
    world
        .status_where("worker", |status| status.updated_machine_count == 2)
        .await;
    world.catch_up().await;
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);

    world.oc("delete mc 50-worker-motd").await;
    assert_eq!(world.rolled_out("worker", &second).await, first);
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);
    assert_eq!(config_writes(&world), writes);
}

#[tokio::test]
async fn while_the_gate_is_closed_a_pool_can_be_pointed_at_an_earlier_config() {
    let (world, mut running) = World::settled(1, 2).await;
    let first = world.target("worker").await;
    let second = world.roll_out("worker", "second").await;
    running.controller.terminate().await.unwrap();
    running.controller = world.controller("2");
    world.condition("worker", "RenderBlocked", true).await;

    world
        .set_pool("worker", json!({"configuration": {"name": first}}))
        .await;
    assert_eq!(world.rolled_out("worker", &second).await, first);
    world.aimed("worker-1", &first).await;
}

#[tokio::test]
async fn a_new_image_of_the_same_version_is_reported_only_after_the_last_control_plane_node() {
    let world = World::new(3, 1).await;
    let templates = world.templates(
        "common/files/etc/operator-image",
        "{{ config.images.machineConfigOperator }}",
    );
    let mut running = world.run(&["--settle=0s", &templates]).await;
    world.fleet.hold("master-2");
    world.fleet.hold("worker-0");
    running.operator.terminate().await.unwrap();
    running.operator = world.operator("1", "image-multi");

    let waiting = world
        .report_where(|status| {
            status
                .conditions
                .get("Progressing")
                .unwrap()
                .message
                .contains("2 of 3")
        })
        .await;
    assert_eq!(versions(&waiting), VERSION_1);
    assert!(waiting.conditions.holds("Progressing"));

    world.fleet.release("master-2");
    let done = world.sandbox.reported("image-multi").await.unwrap();
    assert_eq!(
        versions(&done),
        ["operator=1", "operator-image=image-multi"]
    );
    assert_says(
        done.extension["master"].as_str().unwrap(),
        &["all 3 nodes are at latest"],
    );
    assert_says(
        done.extension["worker"].as_str().unwrap(),
        &["0 (ready 0) out of 1 nodes are updating"],
    );
}
