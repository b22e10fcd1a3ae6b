//! The objects that the operator writes, and what it reports on the ClusterOperator.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use mco_crds::names;
use mco_crds::names::annotation::GENERATED_BY_VERSION;
use mco_crds::{ClusterOperator, ClusterOperatorStatus, ControllerConfig};
use serde_json::{Value, json};

use crate::support::*;

/// Waits until the cluster is not upgradeable, and checks that this pool is given as the cause.
async fn wait_until_upgrade_blocked_by(cluster: &Cluster, pool: &str) -> ClusterOperatorStatus {
    let report = cluster.wait_until_not_reported("Upgradeable").await;

    let upgradeable = report.conditions.get("Upgradeable").unwrap();
    assert_eq!(upgradeable.status, "False");
    assert_eq!(upgradeable.reason, "DegradedPool");
    let message = &upgradeable.message;
    let ending = format!("resolve before upgrading: {pool}");
    assert!(message.ends_with(&ending), "{message}");
    report
}

/// Waits until the cluster is upgradeable, and checks that nothing is reported as degraded.
async fn wait_until_upgradeable(cluster: &Cluster) -> ClusterOperatorStatus {
    let report = cluster.wait_until_reported("Upgradeable").await;

    let upgradeable = report.conditions.get("Upgradeable").unwrap();
    assert_eq!(upgradeable.reason, "AsExpected");
    assert!(!report.conditions.is_true("Degraded"));
    report
}

/// Any degraded pool makes the cluster not upgradeable, for as long as it is degraded. Only a
/// pool that upgrades require makes the ClusterOperator itself Degraded.
#[tokio::test]
async fn upgradeable_follows_a_render_failure_and_a_degraded_node() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let first_report = wait_until_upgradeable(&cluster).await;

    // The workers' config cannot be rendered.
    cluster.apply(bad_config("worker")).await;
    let report = wait_until_upgrade_blocked_by(&cluster, "worker").await;
    assert_contains_all(
        pool_summary(&report, "worker"),
        &["pool is degraded because rendering fails", "60-worker-bad"],
    );
    assert!(
        !report.conditions.is_true("Degraded"),
        "worker is not a required pool"
    );
    cluster.oc("delete mc 60-worker-bad").await;
    wait_until_upgradeable(&cluster).await;

    // A control-plane node fails.
    cluster.fleet.hold("master-0");
    cluster.fail_node("master-0", "disk on fire").await;
    let report = wait_until_upgrade_blocked_by(&cluster, "master").await;
    let summary = pool_summary(&report, "master");
    assert_contains(summary, "pool is degraded because nodes fail");
    assert_contains_all(summary, &["master-0", "disk on fire"]);
    let degraded = report.conditions.get_if_true("Degraded").unwrap();
    assert_eq!(degraded.reason, "RequiredPoolsFailed");

    // The node recovers. Available has not changed throughout, not even its time.
    cluster.fleet.release("master-0");
    let last_report = wait_until_upgradeable(&cluster).await;
    assert_eq!(
        last_report.conditions.get("Available"),
        first_report.conditions.get("Available")
    );
}

/// An operator that cannot write its ControllerConfig keeps reporting the old version, and
/// becomes Degraded after two minutes, also if it is restarted meanwhile.
#[tokio::test]
async fn a_sync_error_holds_the_version_and_degrades_after_two_minutes() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;

    // Version 2 of the operator finds the OS image of version 1.
    programs.operator.terminate().await.unwrap();
    cluster.apply(os_image("1", "os-1")).await;
    programs.operator = cluster.start_operator("2");
    let failing = cluster.wait_until_reported("SyncFailing").await;
    assert_contains_all(
        failing.extension["lastSyncError"].as_str().unwrap(),
        &[names::OS_IMAGE_CONFIG_MAP, "set releaseVersion to \"2\""],
    );
    assert!(failing.conditions.is_true("Available"));
    assert!(failing.conditions.is_true("Progressing"));
    assert!(!failing.conditions.is_true("Degraded"));

    // Upgradeable still follows the pools while the sync fails.
    cluster.apply(bad_config("worker")).await;
    let report = wait_until_upgrade_blocked_by(&cluster, "worker").await;
    cluster.oc("delete mc 60-worker-bad").await;

    // The failure is dated back by nearly two minutes while no operator runs, so the next
    // operator's own timer has to do the rest.
    programs.operator.terminate().await.unwrap();
    let since = Timestamp::now() - SignedDuration::from_secs(117);
    let backdated = with_sync_failing_since(&report, since);
    cluster
        .patch_status::<ClusterOperator>(names::CLUSTER_OPERATOR, backdated)
        .await;
    programs.operator = cluster.start_operator("2");
    let report = cluster.wait_until_reported("Degraded").await;
    let degraded = report.conditions.get("Degraded").unwrap();
    assert_eq!(degraded.reason, "RenderConfigFailed");
    assert_eq!(
        reported_versions(&report),
        ["operator=1", "operator-image=image-1"]
    );

    cluster.apply(os_image("2", "os-2")).await;
    let recovered = cluster.wait_until_not_reported("Degraded").await;
    assert_eq!(recovered.extension.get("lastSyncError"), None);
}

fn with_sync_failing_since(report: &ClusterOperatorStatus, since: Timestamp) -> Value {
    let mut status = json!(report);
    let mut conditions = status["conditions"].as_array_mut().unwrap().iter_mut();
    let sync_failing = conditions.find(|condition| condition["type"] == "SyncFailing");
    sync_failing.unwrap()["lastTransitionTime"] = json!(since);
    status
}

/// The operator undoes edits to the fields that it sets, and recreates what is deleted. It
/// leaves other fields alone, and never overwrites a pool that a user made.
#[tokio::test]
async fn the_operator_repairs_what_it_owns_and_nothing_else() {
    let cluster = Cluster::new(Masters(0), Workers(0)).await;
    let mut manifest = custom_pool("worker");
    manifest["spec"]["maxUnavailable"] = json!(7);
    cluster.apply(manifest).await;
    let users_pool = cluster.pool("worker").await;

    // The operator waits out its settle time before it recreates a pool, so that is kept short.
    let flags = ["--operator-image", "image-1", "--settle=1s"];
    let _operator = cluster.start_operator_with("1", &flags);
    let original = wait_for_controller_config(&cluster, |_| true).await;
    assert_eq!(original.annotations()[GENERATED_BY_VERSION], "1");

    // Somebody edits the operator's fields, and adds an annotation and a field of their own.
    let edit = json!({
        "metadata": {"annotations": {GENERATED_BY_VERSION: "0", "example.com/note": "mine"}},
        "spec": {"baseOSContainerImage": "other", "images": {"extra": "x"}, "networkType": "mine"},
    });
    cluster
        .patch::<ControllerConfig>(names::CONTROLLER_CONFIG, edit)
        .await;
    let mut repaired = wait_for_controller_config(&cluster, |config| {
        config.annotations()[GENERATED_BY_VERSION] == "1"
    })
    .await;
    assert_eq!(repaired.annotations()["example.com/note"], "mine");
    let network_type = repaired.spec.other.remove("networkType");
    assert_eq!(network_type, Some(json!("mine")));
    assert_eq!(repaired.spec, original.spec);

    // Somebody deletes everything that the operator made.
    let objects = "controllerconfig/machine-config-controller mcp/master co/machine-config";
    cluster.delete_without_waiting(objects).await;
    let recreated =
        wait_for_controller_config(&cluster, |config| config.uid() != original.uid()).await;
    assert_eq!(recreated.spec, original.spec);
    let report = cluster
        .wait_for_report(|report| {
            report.conditions.is_true("Available") && report.extension.get("master").is_some()
        })
        .await;
    assert!(
        report.versions.is_empty() && report.conditions.is_true("Progressing"),
        "no controller has rendered anything"
    );
    let related = &report.related_objects;
    assert!(related.iter().any(|object| object.name == names::NAMESPACE));
    assert_eq!(cluster.pool("worker").await, users_pool);

    // The report gains and loses a custom pool as the cluster does.
    cluster.apply(custom_pool("infra")).await;
    cluster
        .wait_for_report(|report| report.extension.get("infra").is_some())
        .await;
    cluster.oc("delete mcp infra").await;
    cluster
        .wait_for_report(|report| report.extension.get("infra").is_none())
        .await;
}

async fn wait_for_controller_config(
    cluster: &Cluster,
    test: impl Fn(&ControllerConfig) -> bool,
) -> ControllerConfig {
    cluster
        .wait_for(names::CONTROLLER_CONFIG, "to be repaired", test)
        .await
}
