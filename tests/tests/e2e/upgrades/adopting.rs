//! A release takes over objects that kubectl installed first.

use serde_json::{Value, json};

use super::manifests::deployment;
use super::release_cluster::ReleaseCluster;

const NAMES: [&str; 3] = ["client-side", "server-side", "created"];

/// A Deployment with a map entry, list items and a block that [`deployment`] lacks.
fn full_deployment(name: &str) -> Value {
    let mut manifest = deployment(name, "a");
    manifest["metadata"]["labels"] = json!({"dropped": "soon"});
    let containers = &mut manifest["spec"]["template"]["spec"]["containers"];
    *containers = json!([
        {
            "name": "a",
            "image": "a",
            "env": [{"name": "DROPPED", "value": "soon"}],
            "ports": [{"containerPort": 80}],
            "livenessProbe": {"httpGet": {"port": 80}},
        },
        {"name": "sidecar", "image": "b"},
    ]);
    manifest
}

/// What a release drops goes, although kubectl set it first. What no release has set stays.
#[tokio::test]
async fn a_dropped_field_goes_from_an_object_that_kubectl_installed() {
    let releases = ReleaseCluster::new().await;
    let cluster = &releases.cluster;
    let installers = ["apply", "apply --server-side", "create"];
    for (name, installer) in NAMES.into_iter().zip(installers) {
        let mut manifest = full_deployment(name);
        manifest["metadata"]["labels"]["theirs"] = json!("kept");
        let file = cluster.write_json("object.json", &manifest);
        cluster.oc(&format!("{installer} -f {file}")).await;
    }
    cluster
        .oc("set env deployments --all -c a THEIRS=kept")
        .await;

    let files = NAMES.map(|name| (name, full_deployment(name)));
    let first = releases.push("4.2.1", &files).await;
    let _operator = releases.start_operator(&first, &[]);
    releases.wait_for("Progressing", "waiting on").await;

    // No controller rolls the Deployments out, so the first release never completes. Until one has,
    // everything is applied at once.
    let files = NAMES.map(|name| (name, deployment(name, "a")));
    releases
        .request_by_force(&releases.push("4.2.2", &files).await)
        .await;
    releases.wait_for("Progressing", "4.2.2: 1 of 4 done").await;

    let deployments = cluster.oc_get_json("deployments").await;
    let deployments = deployments["items"].as_array().unwrap();
    assert_eq!(deployments.len(), NAMES.len());
    for live in deployments {
        let labels = json!({"mco-rs.dev/from-release": "true", "theirs": "kept"});
        assert_eq!(live["metadata"]["labels"], labels, "{live:#}");

        let containers = &live["spec"]["template"]["spec"]["containers"];
        let env = json!([{"name": "THEIRS", "value": "kept"}]);
        assert_eq!(containers[0]["env"], env, "{live:#}");
        assert!(containers[0]["ports"].is_null(), "{live:#}");
        assert!(containers[0]["livenessProbe"].is_null(), "{live:#}");
        assert!(containers[1].is_null(), "{live:#}");
    }
}
