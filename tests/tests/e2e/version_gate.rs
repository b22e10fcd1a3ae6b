//! The version gate, which lets the operator and the controller be upgraded in either order.
//!
//! The controller renders only from a ControllerConfig that an operator of its own version has
//! written. While the versions differ, the gate is *closed*, and each pool says `RenderBlocked`.
//! Without the gate, a config would be half old and half new, and each node would reboot twice.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use mco_crds::names::{self, annotation};
use mco_crds::{ClusterOperatorStatus, ControllerConfig, MachineConfigPool};
use serde_json::json;

use crate::support::*;

const VERSION_1: [&str; 2] = ["operator=1", "operator-image=image-1"];

/// How often our programs have written to a MachineConfig.
fn config_writes(cluster: &Cluster) -> usize {
    cluster.count_writes(|write| write.resource == "machineconfigs")
}

/// Waits until the ClusterOperator's condition Progressing has `words` in its message.
async fn wait_for_progress(cluster: &Cluster, words: &str) -> ClusterOperatorStatus {
    cluster
        .wait_for_report(|report| {
            let progressing = report.conditions.get("Progressing").unwrap();
            progressing.message.contains(words)
        })
        .await
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Operator,
    Controller,
}

/// Replaces one program with its version 2. That version changes both halves of what is rendered:
/// the operator brings a new OS image, and the controller a new template.
async fn upgrade(cluster: &Cluster, programs: &mut Programs, program: Program) {
    match program {
        Program::Operator => {
            programs.operator.terminate().await.unwrap();
            cluster.apply(os_image("2", "os-2")).await;
            programs.operator = cluster.start_operator("2");
        }
        Program::Controller => {
            let template = "{{ release }} {{ role }}";
            let templates = cluster.templates_flag("common/files/etc/release", template);
            programs.controller.terminate().await.unwrap();
            programs.controller = cluster.start_controller_with("2", &[NO_SETTLE, &templates]);
        }
    }
}

/// Upgrades the programs in this order, while a user makes a change in between. All of that must
/// cost one rendered config for each pool, and one update for each node.
async fn assert_upgrade_costs_one_update(first: Program, second: Program) {
    let cluster = Cluster::new(Masters(3), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    let rendered_before = cluster.rendered_configs().await.len();
    let writes_before = config_writes(&cluster);
    let target_before = cluster.target("worker").await;

    // The gate closes. That is a normal part of an upgrade, so no pool is degraded.
    upgrade(&cluster, &mut programs, first).await;
    for pool in ["master", "worker"] {
        let blocked = cluster.wait_for_condition(pool, "RenderBlocked").await;
        assert_eq!(blocked.reason, "VersionMismatch");
        assert_contains_all(&blocked.message, &["version 1", "version 2"]);
        cluster.wait_for_false_condition(pool, "Degraded").await;
    }

    // The user's change has to wait, and the old version is still the one that is reported.
    cluster.apply(motd("worker", "meanwhile")).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(config_writes(&cluster), writes_before);
    assert_eq!(cluster.target("worker").await, target_before);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
    let report = match first {
        Program::Operator => cluster.wait_until_reported("Progressing").await,
        Program::Controller => cluster.wait_until_not_reported("Progressing").await,
    };
    assert_eq!(reported_versions(&report), VERSION_1);

    // The gate opens.
    upgrade(&cluster, &mut programs, second).await;
    let report = cluster.wait_for_reported_version("2").await;
    assert_eq!(
        reported_versions(&report),
        ["operator=2", "operator-image=image-2"]
    );
    assert!(!report.conditions.is_true("Progressing"));

    // One rendered config holds the new image, the new template and the user's change.
    let target = cluster.wait_for_rollout("worker", &target_before).await;
    let rendered = cluster.config(&target).await;
    assert_eq!(rendered.spec.os_image_url, "os-2");
    assert_contains_all(
        &json!(rendered.spec).to_string(),
        &["data:,2%20worker", "data:,meanwhile"],
    );
    assert_eq!(cluster.rendered_configs().await.len(), rendered_before + 2);
    assert_eq!(
        cluster.take_updated_nodes().await,
        ["master-0", "master-1", "master-2", "worker-0", "worker-1"]
    );
    cluster
        .wait_for_false_condition("worker", "RenderBlocked")
        .await;
}

/// The old controller does not render from the new operator's ControllerConfig.
#[tokio::test]
async fn an_upgrade_with_the_operator_first_costs_one_update_per_node() {
    assert_upgrade_costs_one_update(Program::Operator, Program::Controller).await;
}

/// The new controller does not render from the old operator's ControllerConfig.
#[tokio::test]
async fn an_upgrade_with_the_controller_first_costs_one_update_per_node() {
    assert_upgrade_costs_one_update(Program::Controller, Program::Operator).await;
}

/// If a new version renders the same contents, the configs keep their names and only get new
/// annotations. The operator still reports that version only once its controller has rendered.
#[tokio::test]
async fn an_upgrade_that_changes_nothing_on_the_nodes_updates_none() {
    let cluster = Cluster::new(Masters(3), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    let rendered = cluster.rendered_configs().await;
    programs.controller.terminate().await.unwrap();

    // With no controller, the pools go on looking Updated and nothing says that they are blocked.
    // The new operator must not take that for a finished upgrade.
    cluster.restart_operator(&mut programs, "2").await;
    let report = wait_for_progress(&cluster, "pool master").await;
    assert_eq!(reported_versions(&report), VERSION_1);

    programs.controller = cluster.start_controller("2");
    cluster.wait_for_reported_version("2").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.rendered_configs().await, rendered);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    let mut generated: Vec<&str> = rendered.iter().map(String::as_str).collect();
    generated.extend(["00-master", "00-worker"]);
    for name in generated {
        let config = cluster.config(name).await;
        let version = &config.annotations()[annotation::GENERATED_BY_CONTROLLER];
        assert_eq!(version, "2");
    }
    let config = cluster.config(&rendered[0]).await;
    assert_eq!(config.annotations()[annotation::RELEASE_VERSION], "2");
}

/// A ControllerConfig that names no version closes the gate too. A gate that stays closed for
/// five minutes is no longer a normal upgrade, so the pools then become degraded.
#[tokio::test]
async fn a_controller_config_without_the_annotation_is_refused_and_degrades_after_five_minutes() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut operator = cluster.start_operator("1");
    cluster.wait_until_reported("Available").await;
    operator.terminate().await.unwrap();
    let remove_version = json!({
        "metadata": {"annotations": {annotation::GENERATED_BY_VERSION: null}},
    });
    cluster
        .patch::<ControllerConfig>(names::CONTROLLER_CONFIG, remove_version)
        .await;

    let _controller = cluster.start_controller("1");
    let blocked = cluster.wait_for_condition("worker", "RenderBlocked").await;
    assert_eq!(blocked.reason, "VersionMismatch");
    assert_contains_all(
        &blocked.message,
        &[annotation::GENERATED_BY_VERSION, "version 1"],
    );
    cluster
        .wait_for_false_condition("worker", "RenderDegraded")
        .await;

    // The condition is dated back by nearly five minutes, so that the controller's own timer has
    // to do the rest.
    let since = Timestamp::now() - SignedDuration::from_secs(298);
    let backdated = json!({"type": "RenderBlocked", "status": "True", "lastTransitionTime": since});
    cluster
        .patch_status::<MachineConfigPool>("worker", json!({"conditions": [backdated]}))
        .await;
    let degraded = cluster.wait_for_condition("worker", "RenderDegraded").await;
    assert_eq!(degraded.reason, "VersionMismatch");
    assert_eq!(config_writes(&cluster), 0);

    // An operator puts the annotation back.
    let _operator = cluster.start_operator("1");
    cluster.wait_for_first_rollout("worker").await;
    cluster.wait_for_false_condition("worker", "Degraded").await;
}

/// The gate closes in mid-rollout. The node that is updating finishes, and no other starts.
/// Undoing the change still works, because the earlier rendered config exists already.
#[tokio::test]
async fn while_the_gate_is_closed_no_further_node_starts_but_a_rollback_works() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let mut programs = cluster.start_programs().await;
    let first = cluster.target("worker").await;
    cluster.fleet.hold("worker-1");
    cluster.apply(motd("worker", "second")).await;
    let second = cluster.wait_for_new_target("worker", &first).await;
    cluster.wait_until_desired("worker-1", &second).await;

    upgrade(&cluster, &mut programs, Program::Operator).await;
    cluster.wait_for_condition("worker", "RenderBlocked").await;
    let writes_before = config_writes(&cluster);
    cluster.fleet.release("worker-1");
    cluster
        .wait_for_pool("worker", |status| status.updated_machine_count == 2)
        .await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);

    cluster.oc("delete mc 50-worker-motd").await;
    assert_eq!(cluster.wait_for_rollout("worker", &second).await, first);
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);
    assert_eq!(config_writes(&cluster), writes_before);
}

/// While the gate is closed, an administrator can set a pool's target by hand, and its nodes
/// follow.
#[tokio::test]
async fn while_the_gate_is_closed_a_pool_can_be_pointed_at_an_earlier_config() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    let first = cluster.target("worker").await;
    let second = cluster.roll_out_motd("worker", "second").await;
    cluster.restart_controller(&mut programs, "2").await;
    cluster.wait_for_condition("worker", "RenderBlocked").await;

    let earlier_target = json!({"configuration": {"name": first}});
    cluster.patch_pool("worker", earlier_target).await;

    assert_eq!(cluster.wait_for_rollout("worker", &second).await, first);
    cluster.wait_until_desired("worker-1", &first).await;
}

/// A move to another image of the same version, such as a multi-architecture one, is an upgrade
/// too. The operator reports the image once all masters have it, and does not wait for workers.
#[tokio::test]
async fn a_new_image_of_the_same_version_is_reported_only_after_the_last_control_plane_node() {
    let cluster = Cluster::new(Masters(3), Workers(1)).await;
    let templates = cluster.templates_flag(
        "common/files/etc/operator-image",
        "{{ config.images.machineConfigOperator }}",
    );
    let mut programs = cluster.start_programs_with(&[NO_SETTLE, &templates]).await;
    cluster.fleet.hold("master-2");
    cluster.fleet.hold("worker-0");

    programs.operator.terminate().await.unwrap();
    programs.operator = cluster.start_operator_with("1", &["--operator-image", "image-multi"]);
    let report = wait_for_progress(&cluster, "2 of 3").await;
    assert_eq!(reported_versions(&report), VERSION_1);
    assert!(report.conditions.is_true("Progressing"));

    cluster.fleet.release("master-2");
    let report = cluster.wait_for_reported_version("image-multi").await;
    assert_eq!(
        reported_versions(&report),
        ["operator=1", "operator-image=image-multi"]
    );
    assert_contains(pool_summary(&report, "master"), "all 3 nodes are at latest");
    assert_contains(
        pool_summary(&report, "worker"),
        "0 (ready 0) out of 1 nodes are updating",
    );
}
