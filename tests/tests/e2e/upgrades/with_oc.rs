//! Upgrades as an OpenShift administrator knows them: with the real `oc adm upgrade`, a real
//! registry, and pools that have nodes.

use axum::response::IntoResponse;
use http::StatusCode;
use mco_tests::{Process, Registry, Server};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::manifests::expected_operator;
use super::release_cluster::{ReleaseCluster, history};
use crate::support::*;

/// Asserts that `oc get clusterversion` and `oc adm upgrade` print these phrases between them. In
/// the table, columns are separated by one space.
async fn assert_oc_shows(cluster: &Cluster, phrases: &[&str]) {
    let table = cluster.oc("get clusterversion").await;
    let rows: Vec<String> = table.lines().map(squeeze_spaces).collect();
    let table = rows.join("\n");

    let upgrade = cluster.sandbox.oc_output(["adm", "upgrade"]).await.unwrap();
    let printed = format!("{table}\n{}{}", upgrade.stdout, upgrade.warnings);
    assert_contains_all(&printed, phrases);
}

async fn upgrade_to_image(cluster: &Cluster, image: &str) {
    let command = format!("adm upgrade --allow-explicit-upgrade --to-image {image}");
    cluster.oc(&command).await;
}

/// Starts a real registry that admits only the user `u` with the password `p`.
async fn registry_with_login(cluster: &Cluster) -> Registry {
    let user = "u:$2b$04$UqnQw7x6XUGvFWaZXSGT9OmHEsexFwJpyDtFIgvTkSzdehkSt9eQW";
    let users = cluster.write_file("htpasswd", user);
    let auth = json!({"htpasswd": {"realm": "test", "path": users}});
    Registry::real(&cluster.sandbox, auth).await.unwrap()
}

/// A downgrade is refused. A degraded pool holds an upgrade to the next minor version but not to a
/// patch release, and the held upgrade starts by itself when the pool recovers.
#[tokio::test]
#[ignore = "needs oc and docker-registry"]
async fn a_degraded_pool_holds_a_minor_upgrade_until_it_recovers_and_lets_a_patch_through() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let registry = registry_with_login(&cluster).await;
    let releases = ReleaseCluster::with_registry(cluster, registry).await;
    let cluster = &releases.cluster;

    let address = releases.registry.address();
    let logins = json!({"auths": {address.to_string(): {"auth": "dTpw"}}});
    let log_in = ["-a", &cluster.write_json("auth.json", &logins)];
    let older = releases.push_with("4.1.0", &[], &log_in).await;
    let first = releases.push_with("4.2.1", &[], &log_in).await;
    let next_patch = releases.push_with("4.2.2", &[], &log_in).await;
    let next_minor = releases.push_with("4.3.0", &[], &log_in).await;

    releases.add_pull_secret(address).await;
    let _operator = releases.start_operator(&first, &[]);
    let _controller = cluster.start_controller("1");
    releases.wait_until_at("4.2.1").await;
    let table = "NAME VERSION AVAILABLE PROGRESSING SINCE STATUS\nversion 4.2.1 True False";
    assert_oc_shows(cluster, &[table, "Cluster version is 4.2.1", "NoChannel"]).await;

    // A downgrade is refused, and the request is withdrawn.
    upgrade_to_image(cluster, &older).await;
    releases
        .wait_for("ReleaseAccepted", "False PreconditionChecks")
        .await;
    let refusal = [
        "version 4.2.1 True False",
        "ReleaseAccepted=False",
        "LowDesiredVersion",
    ];
    assert_oc_shows(cluster, &refusal).await;
    cluster.oc("adm upgrade --clear").await;
    releases
        .wait_for("ReleaseAccepted", "True PayloadLoaded")
        .await;

    // With a degraded pool, the minor upgrade is refused and the patch release is accepted.
    cluster.apply(bad_config("worker")).await;
    releases.wait_for("Upgradeable", "False DegradedPool").await;
    upgrade_to_image(cluster, &next_minor).await;
    let held_by_pool = r#"failed because of "DegradedPool""#;
    releases.wait_for("ReleaseAccepted", held_by_pool).await;
    let refusal = [
        "Upgradeable=False",
        "Reason: DegradedPool",
        "upgrading: worker",
    ];
    assert_oc_shows(cluster, &refusal).await;
    upgrade_to_image(cluster, &next_patch).await;
    let status = releases.wait_until_at("4.2.2").await;
    assert_contains(&status.history[0].accepted_risks, "NoChannel");

    // The minor upgrade is requested again, and goes ahead when the pool recovers.
    upgrade_to_image(cluster, &next_minor).await;
    releases.wait_for("ReleaseAccepted", held_by_pool).await;
    cluster.oc("delete mc 60-worker-bad").await;
    let status = releases.wait_until_at("4.3.0").await;
    assert_eq!(
        history(&status),
        ["4.3.0 Completed", "4.2.2 Completed", "4.2.1 Completed"]
    );
    cluster
        .wait_for_event("ReleaseRefused", "DegradedPool")
        .await;

    // A version that is found only in the history is invalid, and the message gives its image.
    releases.request_update(json!({"version": "4.2.2"})).await;
    releases.wait_for("Invalid", &next_patch).await;
    let invalid = "Stopped at 4.3.0: the cluster version is invalid";
    assert_oc_shows(cluster, &[invalid]).await;
}

/// A release that waits for our own operator to report its version and its image.
struct OperatorRelease {
    version: &'static str,
    operator_image: &'static str,
    /// The release's name by digest.
    image: String,
}

impl OperatorRelease {
    async fn push(
        releases: &ReleaseCluster,
        version: &'static str,
        operator_image: &'static str,
        flags: &[&str],
    ) -> Self {
        let versions = [("operator", version), ("operator-image", operator_image)];
        let expected = expected_operator("machine-config", &versions);
        let files = [("0000_80_machine-config_operator", expected)];
        Self {
            version,
            operator_image,
            image: releases.push_with(version, &files, flags).await,
        }
    }

    /// Starts the operator that this release would deploy, if a kubelet ran.
    fn start_operator(&self, releases: &ReleaseCluster, first_release: &Self) -> Process {
        let flags = [
            "--payload-version",
            self.version,
            "--operator-image",
            self.operator_image,
        ];
        releases.start_operator(&first_release.image, &flags)
    }

    /// This release as a node of an update graph.
    fn graph_node(&self) -> Value {
        json!({
            "version": self.version,
            "payload": self.image,
            "metadata": {"io.openshift.upgrades.graph.release.channels": "stable,fast"},
        })
    }
}

/// An update graph that recommends going from `first` to `recommended`, and lists a risk for going
/// to `risky`.
fn update_graph(
    first: &OperatorRelease,
    recommended: &OperatorRelease,
    risky: &OperatorRelease,
) -> Value {
    json!({
        "nodes": [first.graph_node(), recommended.graph_node(), risky.graph_node()],
        "edges": [[0, 1]],
        "conditionalEdges": [{
            "edges": [{"from": first.version, "to": risky.version}],
            "risks": [{
                "name": "Fire",
                "message": "It burns.",
                "url": "https://example.com/fire",
                "matchingRules": [{"type": "Always"}],
            }],
        }],
    })
}

/// A stand-in for OpenShift's update service. Its channel `fast` is broken.
struct UpdateService {
    server: Server,
    /// The query string of the latest request.
    last_query: watch::Receiver<String>,
}

impl UpdateService {
    async fn start(single_arch_graph: Value, multi_arch_graph: Value) -> Self {
        let (query_sender, last_query) = watch::channel(String::new());
        let server = Server::start(move |request| {
            let query = request.uri().query().unwrap_or_default();
            query_sender.send_replace(query.to_owned());

            let response = if query.contains("channel=fast") {
                StatusCode::INTERNAL_SERVER_ERROR.into_response()
            } else if query.contains("arch=multi") {
                multi_arch_graph.to_string().into_response()
            } else {
                single_arch_graph.to_string().into_response()
            };
            std::future::ready(response)
        });
        let server = server.await.unwrap();
        Self { server, last_query }
    }
}

/// With an update graph, an administrator upgrades by version number. A move to the
/// multi-architecture image of the same version is complete only once our operator runs that image.
#[tokio::test]
#[ignore = "needs oc and docker-registry"]
async fn the_graph_leads_to_a_version_and_a_move_to_multi_waits_for_the_operators_image() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let no_login = Value::Null;
    let registry = Registry::real(&cluster.sandbox, no_login).await.unwrap();
    let releases = ReleaseCluster::with_registry(cluster, registry).await;
    let cluster = &releases.cluster;

    let first = OperatorRelease::push(&releases, "4.2.1", "single", &[]).await;
    let recommended = OperatorRelease::push(&releases, "4.2.2", "single", &[]).await;
    let risky = OperatorRelease::push(&releases, "4.2.3", "single", &[]).await;
    let multi = OperatorRelease::push(&releases, "4.2.2", "multi", &["--arch=amd64,arm64"]).await;
    let single_arch_graph = update_graph(&first, &recommended, &risky);
    let multi_arch_graph = json!({"nodes": [multi.graph_node()]});
    let service = UpdateService::start(single_arch_graph, multi_arch_graph).await;

    let operator = first.start_operator(&releases, &first);
    let _controller = cluster.start_controller("1");
    releases.wait_until_at("4.2.1").await;
    assert_stable_channel_offers_updates(&releases, &service).await;

    // The upgrade waits until the operator of the new version runs.
    cluster.oc("adm upgrade --to 4.2.2").await;
    let old_version = r#"waiting on machine-config (operator is "4.2.1", not "4.2.2")"#;
    releases.wait_for("Progressing", old_version).await;
    let in_progress = [
        "version 4.2.1 True True",
        "An upgrade is in progress. Working towards 4.2.2: 1 of 2 done",
    ];
    assert_oc_shows(cluster, &in_progress).await;
    drop(operator);
    let operator = recommended.start_operator(&releases, &first);
    let status = releases.wait_until_at("4.2.2").await;
    assert_eq!(status.history[0].accepted_risks, "");

    // The move to the multi-architecture release waits until the operator has the new image.
    cluster.oc("adm upgrade --to-multi-arch").await;
    let old_image = r#"waiting on machine-config (operator-image is "single", not "multi")"#;
    let status = releases.wait_for("Progressing", old_image).await;
    assert_eq!(
        history(&status),
        ["4.2.2 Partial", "4.2.2 Completed", "4.2.1 Completed"]
    );
    assert_eq!(status.desired.architecture, "Multi");
    drop(operator);
    let _operator = multi.start_operator(&releases, &first);
    let status = releases.wait_until_at("4.2.2").await;
    assert_eq!(
        history(&status),
        ["4.2.2 Completed", "4.2.2 Completed", "4.2.1 Completed"]
    );

    assert_both_tools_can_read(cluster, &multi).await;

    // An error from the update service is reported.
    cluster.oc("adm upgrade channel fast").await;
    releases
        .wait_for("RetrievedUpdates", "False ResponseFailed")
        .await;
    assert_oc_shows(cluster, &["unexpected HTTP status: 500"]).await;
}

/// Points the cluster at the update service, and checks what it asks and what `oc` then offers.
async fn assert_stable_channel_offers_updates(releases: &ReleaseCluster, service: &UpdateService) {
    let cluster = &releases.cluster;
    let url = format!("http://{}/graph", service.server.address());
    releases.patch_spec(json!({"upstream": url})).await;
    cluster.oc("adm upgrade channel stable").await;
    releases.wait_for("RetrievedUpdates", "True").await;

    let get_id = "get clusterversion version -o jsonpath={.spec.clusterID}";
    let id = cluster.oc(get_id).await;
    assert_eq!(id.len(), 36, "a cluster's ID is a UUID");
    let query = service.last_query.borrow().clone();
    let ending = format!("&channel=stable&id={id}&version=4.2.1");
    assert!(query.ends_with(&ending), "{query}");

    let offer = [
        "Channel: stable (available channels: fast, stable)",
        "Recommended updates",
        "4.2.2",
        "--include-not-recommended",
    ];
    assert_oc_shows(cluster, &offer).await;
    let with_risks = cluster.oc("adm upgrade --include-not-recommended").await;
    assert_contains_all(
        &with_risks,
        &["Version: 4.2.3", "Reason: Fire", "It burns."],
    );
}

/// Checks that OpenShift's own tool, and ours, can read the multi-architecture release we pushed.
async fn assert_both_tools_can_read(cluster: &Cluster, release: &OperatorRelease) {
    let oc_info = format!("adm release info --insecure {}", release.image);
    assert_contains(&cluster.oc(&oc_info).await, "4.2.2");

    let mut our_info = cluster.sandbox.command("kubectl-mco").unwrap();
    our_info.args(["release", "info", &release.image]);
    let output = our_info.output().unwrap();
    assert_contains_all(
        &String::from_utf8_lossy(&output.stdout),
        &["amd64, arm64", "ClusterOperator machine-config", "wait"],
    );
}
