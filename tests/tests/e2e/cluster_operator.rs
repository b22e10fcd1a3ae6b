//! What the operator writes and reports.

use kube::ResourceExt;
use mco_crds::names::{self, annotation};
use mco_crds::{ClusterOperator, ClusterOperatorStatus, ControllerConfig, MachineConfigPool};
use serde_json::json;

use crate::support::*;

async fn blocked_by(world: &World, pool: &str) -> ClusterOperatorStatus {
    let status = world
        .report_where(|status| !status.conditions.holds("Upgradeable"))
        .await;
    let upgradeable = status.conditions.get("Upgradeable").unwrap();
    assert_eq!(
        (&*upgradeable.status, &*upgradeable.reason),
        ("False", "DegradedPool")
    );
    assert!(
        upgradeable
            .message
            .ends_with(&format!("resolve before upgrading: {pool}")),
        "{}",
        upgradeable.message
    );
    status
}

async fn clear(world: &World) -> ClusterOperatorStatus {
    let status = world
        .report_where(|status| status.conditions.holds("Upgradeable"))
        .await;
    assert_eq!(
        status.conditions.get("Upgradeable").unwrap().reason,
        "AsExpected"
    );
    assert!(!status.conditions.holds("Degraded"));
    status
}

#[tokio::test]
async fn upgradeable_follows_a_render_failure_and_a_degraded_node() {
    let (world, _running) = World::settled(1, 2).await;
    let available = clear(&world).await.conditions.get("Available").cloned();

    world.apply(bad_config("worker")).await;
    let status = blocked_by(&world, "worker").await;
    assert_says(
        status.extension["worker"].as_str().unwrap(),
        &["pool is degraded because rendering fails", "60-worker-bad"],
    );
    assert!(
        !status.conditions.holds("Degraded"),
        "worker is not a required pool"
    );
    world.oc("delete mc 60-worker-bad").await;
    clear(&world).await;

    world.fleet.hold("master-0");
    world.fail_node("master-0", "disk on fire").await;
    let status = blocked_by(&world, "master").await;
    assert_says(
        status.extension["master"].as_str().unwrap(),
        &[
            "pool is degraded because nodes fail",
            "master-0",
            "disk on fire",
        ],
    );
    assert_eq!(
        status.conditions.holding("Degraded").unwrap().reason,
        "RequiredPoolsFailed"
    );
    world.fleet.release("master-0");
    assert_eq!(
        clear(&world).await.conditions.get("Available").cloned(),
        available
    );
}

#[tokio::test]
async fn a_sync_error_holds_the_version_and_degrades_after_two_minutes() {
    let (world, mut running) = World::settled(1, 1).await;
    running.operator.terminate().await.unwrap();
    world.set_os_image("1", "os-1").await;
    running.operator = world.operator("2", "image-2");
    let failing = world
        .report_where(|status| status.conditions.holds("SyncFailing"))
        .await;
    assert_says(
        failing.extension["lastSyncError"].as_str().unwrap(),
        &[names::OS_IMAGE_CONFIG_MAP, "set releaseVersion to \"2\""],
    );
    assert_eq!(
        ["Available", "Progressing", "Degraded"].map(|type_| failing.conditions.holds(type_)),
        [true, true, false]
    );

    world.apply(bad_config("worker")).await;
    let mut status = json!(blocked_by(&world, "worker").await);
    world.oc("delete mc 60-worker-bad").await;

    // Nearly two minutes ago, and across a restart, so that the new operator's own timer has to do the rest.
    running.operator.terminate().await.unwrap();
    let failure = status["conditions"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|condition| condition["type"] == "SyncFailing");
    failure.unwrap()["lastTransitionTime"] =
        json!(jiff::Timestamp::now() - jiff::SignedDuration::from_secs(117));
    world
        .patch::<ClusterOperator>(names::CLUSTER_OPERATOR, json!({"status": status}))
        .await;
    running.operator = world.operator("2", "image-2");
    let degraded = world
        .report_where(|status| status.conditions.holds("Degraded"))
        .await;
    assert_eq!(
        degraded.conditions.get("Degraded").unwrap().reason,
        "RenderConfigFailed"
    );
    assert_eq!(
        versions(&degraded),
        ["operator=1", "operator-image=image-1"]
    );

    world.set_os_image("2", "os-2").await;
    let mended = world
        .report_where(|status| !status.conditions.holds("Degraded"))
        .await;
    assert_eq!(mended.extension.get("lastSyncError"), None);
}

#[tokio::test]
async fn the_operator_repairs_what_it_owns_and_nothing_else() {
    let world = World::new(0, 0).await;
    let mut own = custom_pool("worker");
    own["spec"]["maxUnavailable"] = 7.into();
    world.apply(own).await;
    let pool = world
        .sandbox
        .api::<MachineConfigPool>()
        .get("worker")
        .await
        .unwrap();
    let _operator = world.operator("1", "image-1");
    let config = async |test: &dyn Fn(&ControllerConfig) -> bool| {
        world
            .sandbox
            .wait_for(names::CONTROLLER_CONFIG, "to be repaired", test)
            .await
            .unwrap()
    };
    let written = config(&|_| true).await;
    assert_eq!(written.annotations()[annotation::GENERATED_BY_VERSION], "1");

    let edit = json!({
        "metadata": {"annotations": {annotation::GENERATED_BY_VERSION: "0", "example.com/note": "mine"}},
        "spec": {"baseOSContainerImage": "other", "images": {"extra": "x"}, "networkType": "mine"},
    });
    world
        .patch::<ControllerConfig>(names::CONTROLLER_CONFIG, edit)
        .await;
    let mut repaired =
        config(&|config| config.annotations()[annotation::GENERATED_BY_VERSION] == "1").await;
    assert_eq!(repaired.annotations()["example.com/note"], "mine");
    assert_eq!(
        repaired.spec.other.remove("networkType"),
        Some("mine".into())
    );
    assert_eq!(repaired.spec, written.spec);

    world.oc("delete --wait=false controllerconfig/machine-config-controller mcp/master co/machine-config").await;
    assert_eq!(
        config(&|config| config.uid() != written.uid()).await.spec,
        written.spec
    );
    let report = world
        .report_where(|status| {
            status.conditions.holds("Available") && status.extension.get("master").is_some()
        })
        .await;
    assert!(
        report.versions.is_empty() && report.conditions.holds("Progressing"),
        "no controller has rendered anything"
    );
    assert!(
        report
            .related_objects
            .iter()
            .any(|object| object.name == names::NAMESPACE)
    );
    assert_eq!(
        world
            .sandbox
            .api::<MachineConfigPool>()
            .get("worker")
            .await
            .unwrap(),
        pool
    );

    world.apply(custom_pool("infra")).await;
    world
        .report_where(|status| status.extension.get("infra").is_some())
        .await;
    world.oc("delete mcp infra").await;
    world
        .report_where(|status| status.extension.get("infra").is_none())
        .await;
}
