//! How the manifests of an accepted release are applied, and kept applied.
//!
//! No kubelet and no other operator runs, so the tests write the status of each workload and each
//! ClusterOperator themselves.

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{Patch, PatchParams};
use mco_crds::ClusterOperator;
use serde_json::{Value, json};

use super::manifests::{annotated, deployment, expected_operator, job, setting};
use super::release_cluster::{ReleaseCluster, ReleaseFile, history};
use crate::support::*;

/// Merges these fields into the status of a workload in the namespace `default`.
async fn set_workload_status<K>(cluster: &Cluster, name: &str, status: Value)
where
    K: Kind<Scope = NamespaceResourceScope>,
{
    let api = cluster.api_in::<K>("default");
    let patch = Patch::Merge(json!({"status": status}));
    api.patch_status(name, &PatchParams::default(), &patch)
        .await
        .unwrap();
}

/// Reports that the Deployment `web` has finished rolling out this generation.
async fn finish_web_rollout(cluster: &Cluster, generation: u32) {
    let status = json!({
        "observedGeneration": generation,
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": 1,
        "availableReplicas": 1,
        "conditions": null,
    });
    set_workload_status::<Deployment>(cluster, "web", status).await;
}

#[derive(Clone, Copy)]
enum OperatorHealth {
    Healthy,
    Degraded,
}

/// Reports, as the operator `dns` would, that it is Available and runs this version.
async fn report_dns(cluster: &Cluster, version: &str, health: OperatorHealth) {
    cluster
        .wait_for::<ClusterOperator>("dns", "to be created", |_| true)
        .await;

    let degraded = match health {
        OperatorHealth::Healthy => "False",
        OperatorHealth::Degraded => "True",
    };
    let now = jiff::Timestamp::now().to_string();
    let status = json!({
        "versions": [{"name": "operator", "version": version}],
        "conditions": [
            {"type": "Available", "status": "True", "lastTransitionTime": now},
            {"type": "Degraded", "status": degraded, "lastTransitionTime": now},
        ],
    });
    cluster.patch_status::<ClusterOperator>("dns", status).await;
}

/// The files of a release with several run levels. Its three settings show how far it has got.
fn files_in_levels(version: &str) -> Vec<ReleaseFile<'static>> {
    let dns = expected_operator("dns", &[("operator", version)]);
    vec![
        ("0000_50_web_deployment", deployment("web", version)),
        // The same component as the Deployment, so this waits for it.
        ("0000_50_web_settings", setting("after-web", version)),
        // The same run level but another component, so this does not wait.
        ("0000_50_zoo_settings", setting("beside-web", version)),
        ("0000_80_dns_operator", dns),
        ("0000_90_last_settings", setting("last", version)),
    ]
}

/// The values of the settings in [`files_in_levels`], in the order in which an update sets them.
async fn applied_versions(releases: &ReleaseCluster) -> Vec<String> {
    let mut versions = Vec::new();
    for name in ["beside-web", "after-web", "last"] {
        versions.push(releases.setting(name).await.unwrap());
    }
    versions
}

/// An installation applies everything at once. An update goes one run level at a time, and waits
/// for each Job, Deployment and ClusterOperator, saying which one it waits for.
#[tokio::test]
async fn an_update_goes_level_by_level_and_waits_for_jobs_workloads_and_operators() {
    let releases = ReleaseCluster::new().await;
    let cluster = &releases.cluster;
    let first = releases.push("4.2.1", &files_in_levels("4.2.1")).await;
    let mut second_files = files_in_levels("4.2.2");
    second_files.push(("0000_20_migrate_job", job("migrate", "a")));
    let second = releases.push("4.2.2", &second_files).await;

    // The installation applies the last run level although the earlier ones are not healthy yet.
    let _operator = releases.start_operator(&first, &[]);
    let dns_is_missing = "True ClusterOperatorNotAvailable";
    releases.wait_for("Failing", dns_is_missing).await;
    assert_eq!(applied_versions(&releases).await, ["4.2.1"; 3]);
    cluster
        .wait_for::<ClusterOperator>("dns", "to be described", |dns| dns.status.is_some())
        .await;

    // A request for an update waits until the installation is complete.
    releases.request(&second).await;
    report_dns(cluster, "4.2.1", OperatorHealth::Healthy).await;
    let waiting_on_web = "waiting on Deployment default/web";
    let status = releases.wait_for("Progressing", waiting_on_web).await;
    assert_eq!(history(&status), ["4.2.1 Partial"]);
    finish_web_rollout(cluster, 1).await;

    // The update waits for the Job at run level 20.
    let waiting_on_job =
        "Working towards 4.2.2: 1 of 7 done (14% complete), waiting on Job default/migrate";
    releases.wait_for("Progressing", waiting_on_job).await;
    assert_eq!(applied_versions(&releases).await, ["4.2.1"; 3]);
    set_workload_status::<Job>(cluster, "migrate", json!({"succeeded": 1})).await;

    // It waits for the Deployment at run level 50, which is stuck for a while.
    releases.wait_for("Progressing", waiting_on_web).await;
    let applied = applied_versions(&releases).await;
    assert_eq!(applied, ["4.2.2", "4.2.1", "4.2.1"]);
    let stuck = json!({
        "observedGeneration": 2,
        "conditions": [{
            "type": "Progressing",
            "status": "False",
            "reason": "ProgressDeadlineExceeded",
            "message": "too slow",
        }],
    });
    set_workload_status::<Deployment>(cluster, "web", stuck).await;
    let too_slow =
        "True WorkloadNotProgressing: Deployment default/web is not progressing: too slow";
    releases.wait_for("Failing", too_slow).await;
    finish_web_rollout(cluster, 2).await;

    // It waits for the ClusterOperator at run level 80, and then completes.
    let waiting_on_dns = r#"waiting on dns (operator is "4.2.1", not "4.2.2")"#;
    let status = releases.wait_for("Progressing", waiting_on_dns).await;
    assert!(status.conditions.is_true("Available"));
    assert!(!status.conditions.is_true("Failing"));
    let applied = applied_versions(&releases).await;
    assert_eq!(applied, ["4.2.2", "4.2.2", "4.2.1"]);
    report_dns(cluster, "4.2.2", OperatorHealth::Healthy).await;
    let status = releases.wait_until_at("4.2.2").await;
    assert_eq!(history(&status), ["4.2.2 Completed", "4.2.1 Completed"]);
    assert_eq!(applied_versions(&releases).await, ["4.2.2"; 3]);

    // After the update, a degraded operator is a failure at once.
    report_dns(cluster, "4.2.2", OperatorHealth::Degraded).await;
    let dns_is_degraded = "True ClusterOperatorDegraded";
    let status = releases.wait_for("Failing", dns_is_degraded).await;
    assert!(!status.conditions.is_true("Progressing"));

    // That does not stop the repair of a later run level. A Job is not run a second time.
    cluster
        .delete_without_waiting("configmap/last job/migrate")
        .await;
    releases.wait_for_setting("last", "4.2.2").await;
    assert_eq!(cluster.oc("get jobs -o name").await, "");
}

/// The operator undoes edits to a release's objects, and writes nothing that is already right. It
/// leaves alone what is overridden or marked `create-only`, and deletes what is marked `delete`.
#[tokio::test]
async fn a_release_is_kept_applied_but_for_overrides_and_what_it_creates_only_or_deletes() {
    let releases = ReleaseCluster::new().await;
    let cluster = &releases.cluster;
    let first = releases.push("4.2.1", &files_before_changes()).await;
    let _operator = releases.start_operator(&first, &[]);
    releases.wait_until_at("4.2.1").await;

    // Somebody edits a value, which is put back, and adds a label, which stays.
    let mut edited = setting("release", "edited");
    edited["metadata"]["labels"] = json!({"theirs": "kept"});
    cluster.apply(edited).await;
    releases.wait_for_setting("release", "4.2.1").await;
    let get_labels = "get configmap/release pet/cat --show-labels";
    assert_contains_all(&cluster.oc(get_labels).await, &["theirs=kept", "cat"]);
    let writes = cluster.count_writes(|write| write.name == "theirs");
    assert_eq!(writes, 1, "a pass writes only what has changed");

    // An administrator takes over one object.
    let unmanaged = json!({
        "group": "",
        "kind": "ConfigMap",
        "namespace": "default",
        "name": "theirs",
        "unmanaged": true,
    });
    releases.patch_spec(json!({"overrides": [unmanaged]})).await;
    let has_overrides = "False ClusterVersionOverrides";
    releases.wait_for("Upgradeable", has_overrides).await;

    // The next release fails until a namespace that it needs exists.
    let second = releases.push("4.2.2", &files_after_changes()).await;
    releases.request(&second).await;
    let no_namespace = "Could not update ConfigMap nowhere/lost (0000_40_a_lost.yaml): \
                        namespaces \"nowhere\" not";
    releases.wait_for("Failing", no_namespace).await;
    cluster.oc("create namespace nowhere").await;
    releases.wait_until_at("4.2.2").await;
    assert_eq!(releases.setting("once").await.unwrap(), "1");
    assert_eq!(releases.setting("theirs").await.unwrap(), "1");
    // An object that the new release merely leaves out is not deleted.
    cluster.oc("get pet/cat").await;

    releases.patch_spec(json!({"overrides": null})).await;
    releases.wait_for_setting("theirs", "2").await;

    // A deletion that a finalizer holds up keeps the cluster from being upgradeable.
    let is_deleting = "False ResourceDeletionInProgress";
    releases.wait_for("Upgradeable", is_deleting).await;
    let remove_finalizer =
        r#"patch configmap/old --type=merge -p {"metadata":{"finalizers":null}}"#;
    cluster.oc(remove_finalizer).await;
    releases.wait_for("Upgradeable", "absent").await;
    assert_eq!(releases.setting("old").await, None);
}

fn files_before_changes() -> Vec<ReleaseFile<'static>> {
    let pet_crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "pets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Pet", "plural": "pets"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }],
        },
    });
    let pet = json!({"apiVersion": "example.com/v1", "kind": "Pet", "metadata": {"name": "cat"}});
    let mut slow_to_delete = setting("old", "1");
    slow_to_delete["metadata"]["finalizers"] = json!(["example.com/slow"]);
    let created_once = annotated(setting("once", "1"), "create-only");

    vec![
        ("0000_20_a_crd", pet_crd),
        ("0000_20_a_pet", pet),
        ("0000_30_a_old", slow_to_delete),
        ("0000_30_a_once", created_once),
        ("0000_30_a_theirs", setting("theirs", "1")),
    ]
}

fn files_after_changes() -> Vec<ReleaseFile<'static>> {
    let created_once = annotated(setting("once", "2"), "create-only");
    let mut in_missing_namespace = setting("lost", "2");
    in_missing_namespace["metadata"]["namespace"] = json!("nowhere");

    vec![
        ("0000_30_a_old", annotated(setting("old", ""), "delete")),
        ("0000_30_a_once", created_once),
        ("0000_30_a_theirs", setting("theirs", "2")),
        ("0000_40_a_lost", in_missing_namespace),
    ]
}

/// The API server reports a field that its schema lacks with the status of an outage. The failure
/// must point to the manifest all the same, and must not quote the values in it.
#[tokio::test]
async fn a_typo_in_a_manifest_is_reported_with_its_file_and_its_field() {
    let releases = ReleaseCluster::new().await;
    let mut misspelled = deployment("web", "a");
    misspelled["spec"]["replica"] = json!(2);
    let mut bad_quantity = deployment("db", "a");
    bad_quantity["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"memory": "2GB"}});
    let unquoted = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "pin", "namespace": "default"},
        "stringData": {"pin": 987654321},
    });
    let files = [
        ("0000_50_web_a", misspelled),
        ("0000_50_db_a", bad_quantity),
        ("0000_50_pin_a", unquoted),
    ];
    let release = releases.push("4.2.1", &files).await;

    let _operator = releases.start_operator(&release, &[]);
    let unknown_field = "Deployment default/web (0000_50_web_a.yaml): \
                         .spec.replica: field not declared in schema; correct that file";
    let status = releases.wait_for("Failing", unknown_field).await;

    let message = &status.conditions.get("Failing").unwrap().message;
    assert_contains(
        message,
        "(0000_50_pin_a.yaml): .stringData.pin: expected string;",
    );
    assert_contains_all(message, &["(0000_50_db_a.yaml)", "quantities must match"]);
    assert!(!message.contains("API server is up"), "{message}");
    assert!(!message.contains("987654321"), "{message}");
}
