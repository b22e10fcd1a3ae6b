//! What happens to a release's objects.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{Patch, PatchParams};

use super::*;

fn workload(api_version: &str, kind: &str, name: &str, image: &str) -> Value {
    let containers = json!([{"name": "a", "image": image}]);
    let mut spec = json!({"template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}});
    match kind {
        "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
        _ => spec["selector"] = json!({"matchLabels": {"app": name}}),
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

/// There is no kubelet, so the test says how a workload fares.
async fn set_status<K>(cluster: &Upgrades, name: &str, status: Value)
where
    K: kube::Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>
        + Clone
        + std::fmt::Debug
        + serde::de::DeserializeOwned,
{
    let api = kube::Api::<K>::namespaced(cluster.world.sandbox.plane.client(), "default");
    api.patch_status(
        name,
        &PatchParams::default(),
        &Patch::Merge(json!({"status": status})),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn an_update_goes_level_by_level_and_waits_for_jobs_workloads_and_operators() {
    let cluster = Upgrades::new().await;
    let files = |version| {
        vec![
            (
                "0000_50_web_deployment",
                workload("apps/v1", "Deployment", "web", version),
            ),
            ("0000_50_web_settings", config_map("after-web", version)),
            ("0000_50_zoo_settings", config_map("beside-web", version)),
            (
                "0000_80_dns_operator",
                expectation("dns", &[("operator", version)]),
            ),
            ("0000_90_last_settings", config_map("last", version)),
        ]
    };
    let rolled = |generation| json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": null});
    let values = async || {
        [
            cluster.value("beside-web").await,
            cluster.value("after-web").await,
            cluster.value("last").await,
        ]
        .map(Option::unwrap)
    };
    let job = (
        "0000_20_migrate_job",
        workload("batch/v1", "Job", "migrate", "a"),
    );
    let (first, second) = (
        cluster.release("4.2.1", &files("4.2.1")).await,
        cluster
            .release("4.2.2", &[files("4.2.2"), vec![job]].concat())
            .await,
    );

    // An install applies everything, and a request waits until it is done.
    let _operator = cluster.operator(&first, &[]);
    cluster
        .says("Failing", "True ClusterOperatorNotAvailable")
        .await;
    assert_eq!(values().await, ["4.2.1"; 3]);
    cluster
        .world
        .sandbox
        .wait_for("dns", "to be described", |it: &ClusterOperator| {
            it.status.is_some()
        })
        .await
        .unwrap();
    cluster.ask(json!({"image": second})).await;
    cluster.report("dns", "4.2.1", "False").await;
    assert_eq!(
        history(
            &cluster
                .says("Progressing", "waiting on Deployment default/web")
                .await
        ),
        ["4.2.1 Partial"]
    );
    set_status::<Deployment>(&cluster, "web", rolled(1)).await;

    cluster
        .says(
            "Progressing",
            "Working towards 4.2.2: 1 of 7 done (14% complete), waiting on Job default/migrate",
        )
        .await;
    assert_eq!(values().await, ["4.2.1"; 3]);
    set_status::<Job>(&cluster, "migrate", json!({"succeeded": 1})).await;
    cluster
        .says("Progressing", "waiting on Deployment default/web")
        .await;
    assert_eq!(values().await, ["4.2.2", "4.2.1", "4.2.1"]);
    let stuck = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "too slow"}]);
    set_status::<Deployment>(
        &cluster,
        "web",
        json!({"observedGeneration": 2, "conditions": stuck}),
    )
    .await;
    cluster
        .says(
            "Failing",
            "True WorkloadNotProgressing: Deployment default/web is not progressing: too slow",
        )
        .await;
    set_status::<Deployment>(&cluster, "web", rolled(2)).await;

    let status = cluster
        .says(
            "Progressing",
            r#"waiting on dns (operator is "4.2.1", not "4.2.2")"#,
        )
        .await;
    assert!(status.conditions.holds("Available") && !status.conditions.holds("Failing"));
    assert_eq!(values().await, ["4.2.2", "4.2.2", "4.2.1"]);
    cluster.report("dns", "4.2.2", "False").await;
    assert_eq!(
        history(&cluster.reaches("4.2.2").await),
        ["4.2.2 Completed", "4.2.1 Completed"]
    );
    assert_eq!(values().await, ["4.2.2"; 3]);

    // A fault afterwards is a failure at once, and stops no repair.
    cluster.report("dns", "4.2.2", "True").await;
    assert!(
        !cluster
            .says("Failing", "True ClusterOperatorDegraded")
            .await
            .conditions
            .holds("Progressing")
    );
    cluster.world.oc("delete configmap/last job/migrate").await;
    cluster.becomes("last", Some("4.2.2")).await;
    assert_eq!(cluster.world.oc("get jobs -o name").await, "");
}

#[tokio::test]
async fn a_release_is_kept_applied_but_for_overrides_and_what_it_creates_only_or_deletes() {
    let cluster = Upgrades::new().await;
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "pets.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Pet", "plural": "pets"}, "versions": [
            {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}},
        ]},
    });
    let mut old = config_map("old", "1");
    old["metadata"]["finalizers"] = json!(["example.com/slow"]);
    let first = [
        ("0000_20_a_crd", crd),
        (
            "0000_20_a_pet",
            json!({"apiVersion": "example.com/v1", "kind": "Pet", "metadata": {"name": "cat"}}),
        ),
        ("0000_30_a_old", old),
        (
            "0000_30_a_once",
            annotated(config_map("once", "1"), "create-only"),
        ),
        ("0000_30_a_theirs", config_map("theirs", "1")),
    ];
    let _operator = cluster.operator(&cluster.release("4.2.1", &first).await, &[]);
    cluster.reaches("4.2.1").await;

    let mut edited = config_map("release", "edited");
    edited["metadata"]["labels"] = json!({"theirs": "kept"});
    cluster.world.apply(edited).await;
    cluster.becomes("release", Some("4.2.1")).await;
    assert_says(
        &cluster
            .world
            .oc("get configmap/release pet/cat --show-labels")
            .await,
        &["theirs=kept", "cat"],
    );
    let writes = || {
        cluster
            .world
            .sandbox
            .plane
            .writes()
            .unwrap()
            .iter()
            .filter(|write| write.name == "theirs")
            .count()
    };
    assert_eq!(writes(), 1, "a pass writes only what has changed");

    let overrides = json!([{"group": "", "kind": "ConfigMap", "namespace": "default", "name": "theirs", "unmanaged": true}]);
    cluster.set(json!({"overrides": overrides})).await;
    cluster
        .says("Upgradeable", "False ClusterVersionOverrides")
        .await;
    let mut lost = config_map("lost", "2");
    lost["metadata"]["namespace"] = "nowhere".into();
    let second = [
        ("0000_30_a_old", annotated(config_map("old", ""), "delete")),
        (
            "0000_30_a_once",
            annotated(config_map("once", "2"), "create-only"),
        ),
        ("0000_30_a_theirs", config_map("theirs", "2")),
        ("0000_40_a_lost", lost),
    ];
    cluster
        .ask(json!({"image": cluster.release("4.2.2", &second).await}))
        .await;
    cluster
        .says("Failing", r#"Could not update ConfigMap nowhere/lost (0000_40_a_lost.yaml): namespaces "nowhere" not"#)
        .await;
    cluster.world.oc("create namespace nowhere").await;
    cluster.reaches("4.2.2").await;
    assert_eq!(
        [
            cluster.value("once").await.unwrap(),
            cluster.value("theirs").await.unwrap()
        ],
        ["1", "1"]
    );
    cluster.world.oc("get pet/cat").await;

    cluster.set(json!({"overrides": null})).await;
    cluster.becomes("theirs", Some("2")).await;
    cluster
        .says("Upgradeable", "False ResourceDeletionInProgress")
        .await;
    cluster
        .world
        .oc(r#"patch configmap/old --type=merge -p {"metadata":{"finalizers":null}}"#)
        .await;
    cluster.says("Upgradeable", "absent").await;
    assert_eq!(cluster.value("old").await, None);
}
