//! The three kinds of health gate: pods, an object, and a Prometheus query.
//!
//! No node starts its update while a health gate of its pool is closed.

use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use axum::response::IntoResponse;
use mco_crds::ClusterOperator;
use mco_tests::{Process, Server};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::*;

/// The state of whatever a health gate looks at.
#[derive(Clone, Copy)]
enum Health {
    Healthy,
    Unhealthy,
}

impl Health {
    fn condition_status(self) -> &'static str {
        match self {
            Self::Healthy => "True",
            Self::Unhealthy => "False",
        }
    }
}

/// Gives the workers a rollout policy with one health gate of this kind, named `health`.
async fn set_gate(cluster: &Cluster, kind: &str, gate: Value) {
    let policy = json!({"gates": [{"name": "health", kind: gate}]});
    cluster.set_rollout_policy(policy).await;
}

async fn wait_for_closed_gate(cluster: &Cluster, words: &str) {
    cluster.wait_for_policy("GateClosed", words).await;
}

/// Checks that each of two workers waits for the gate. At the start the workers have a new
/// target, and the gate is closed with `closed_words` in its message.
async fn assert_each_node_waits_for_the_gate(
    cluster: &Cluster,
    closed_words: &str,
    set_health: impl AsyncFn(Health),
) {
    let target = cluster.target("worker").await;
    cluster.fleet.hold("worker-0");
    wait_for_closed_gate(cluster, closed_words).await;
    assert_eq!(cluster.nodes_sent_to(&target).await, NO_NODES);

    // The gate opens for the first node, and closes again while that node updates.
    set_health(Health::Healthy).await;
    cluster.wait_until_desired("worker-0", &target).await;
    set_health(Health::Unhealthy).await;
    cluster.fleet.release("worker-0");
    cluster.wait_until_done("worker-0", &target).await;

    // The second node must not start on the strength of the earlier reading.
    wait_for_closed_gate(cluster, "").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.nodes_sent_to(&target).await, ["worker-0"]);

    set_health(Health::Healthy).await;
    cluster.wait_for_policy("Done", &target).await;
}

/// A gate on pods is closed while no pod matches, and while a matching pod is not Ready. A pod
/// that has finished does not count.
#[tokio::test]
async fn pods_must_be_there_and_ready() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let gate = json!({"namespace": "default", "selector": {"matchLabels": {"app": "db"}}});
    set_gate(&cluster, "pods", gate).await;

    cluster.retarget_workers(motd("worker", "new")).await;
    let no_pod = "Gate health is closed: it needs 1 Ready pod with app=db, and finds 0";
    wait_for_closed_gate(&cluster, no_pod).await;

    // The running pod gets its label last, so that the gate never sees it Ready by accident.
    let finished_pod = TestPod::new("old").label("app", "db").phase("Failed");
    cluster.add_pod(finished_pod).await;
    cluster.add_pod(TestPod::new("db")).await;
    set_pod_health(&cluster, Health::Unhealthy).await;
    cluster.oc("label pod db app=db").await;

    let not_ready = "these pods are not Ready: default/db";
    assert_each_node_waits_for_the_gate(&cluster, not_ready, async |health| {
        set_pod_health(&cluster, health).await;
    })
    .await;
}

async fn set_pod_health(cluster: &Cluster, health: Health) {
    let ready = json!({"type": "Ready", "status": health.condition_status()});
    let patch = json!({"status": {"conditions": [ready]}});
    let command = format!("patch pod db --subresource=status --type=merge -p {patch}");
    cluster.oc(&command).await;
}

/// A gate can test a condition or a field of any object. The controller gets the right to read it
/// from a labelled ClusterRole, and the gate stays closed and explains itself until then.
#[tokio::test]
async fn an_object_is_read_with_rights_from_an_aggregated_role() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let _aggregation_controller = cluster.start_kube_controllers("clusterrole-aggregation");

    // The gate names a kind that does not exist, and then one that the controller may not read.
    set_gate(&cluster, "object", storage_is_available("Storage")).await;
    cluster.retarget_workers(motd("worker", "new")).await;
    wait_for_closed_gate(&cluster, "cannot be evaluated: the cluster has no Storage").await;
    set_gate(&cluster, "object", storage_is_available("ClusterOperator")).await;
    let no_right = "may not get clusteroperators; grant that in a ClusterRole with the label";
    wait_for_closed_gate(&cluster, no_right).await;

    // With the right granted, the controller finds that the object is missing.
    let rule = json!({
        "apiGroups": ["config.openshift.io"],
        "resources": ["clusteroperators"],
        "verbs": ["get"],
    });
    let mut role = cluster_role("storage", rule);
    role["metadata"]["labels"] = json!({"mco-rs.dev/aggregate-to-gates": "true"});
    cluster.apply(role).await;
    wait_for_closed_gate(&cluster, "ClusterOperator storage does not exist").await;

    // The object appears, but is not Available.
    let storage = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": "storage"},
        "spec": {},
    });
    cluster.apply(storage).await;
    set_storage_health(&cluster, Health::Unhealthy).await;
    let not_available = r#"Available of ClusterOperator storage is "False", not "True""#;
    wait_for_closed_gate(&cluster, not_available).await;

    // A second gate tests a field of the same object.
    let on_condition = storage_is_available("ClusterOperator");
    let on_field = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "name": "storage",
        "field": "status.extension.health",
        "equals": "HEALTH_OK",
    });
    let gates = json!([{"name": "a", "object": on_condition}, {"name": "b", "object": on_field}]);
    cluster.set_rollout_policy(json!({"gates": gates})).await;
    let wrong_value = r#"is "HEALTH_WARN", not "HEALTH_OK""#;
    assert_each_node_waits_for_the_gate(&cluster, wrong_value, async |health| {
        set_storage_health(&cluster, health).await;
    })
    .await;
}

/// A gate on the condition Available of the object `storage` of this kind.
fn storage_is_available(kind: &str) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": kind,
        "name": "storage",
        "condition": "Available",
    })
}

async fn set_storage_health(cluster: &Cluster, health: Health) {
    let available = json!({
        "type": "Available",
        "status": health.condition_status(),
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let summary = match health {
        Health::Healthy => "HEALTH_OK",
        Health::Unhealthy => "HEALTH_WARN",
    };
    let status = json!({"conditions": [available], "extension": {"health": summary}});
    cluster
        .patch_status::<ClusterOperator>("storage", status)
        .await;
}

/// A Prometheus gate is written like an alert, so it is open when its query finds no series. It
/// is closed while Prometheus is unreachable or the query is wrong.
// The test's requests to Prometheus block their thread, so the exporter needs another.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs prometheus"]
async fn a_prometheus_gate_opens_only_when_its_query_finds_nothing() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let exporter = Exporter::start().await;
    let address = free_address();
    let url = format!("http://{address}");

    set_query(&cluster, &url, "errors >").await;
    cluster.retarget_workers(motd("worker", "new")).await;
    wait_for_closed_gate(&cluster, "cannot be evaluated: cannot reach").await;

    let _prometheus = start_prometheus(&cluster, address, &exporter);
    wait_for_closed_gate(&cluster, "parse error").await;
    set_query(&cluster, &url, "1").await;
    wait_for_closed_gate(&cluster, "gives no vector").await;

    exporter.report(Health::Unhealthy, &url).await;
    set_query(&cluster, &url, r#"errors{job="app"} > 0"#).await;
    let has_errors = r#"finds 1 series, such as {"__name__":"errors""#;
    assert_each_node_waits_for_the_gate(&cluster, has_errors, async |health| {
        exporter.report(health, &url).await;
    })
    .await;
}

async fn set_query(cluster: &Cluster, url: &str, query: &str) {
    set_gate(cluster, "prometheus", json!({"url": url, "query": query})).await;
}

fn free_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

/// Starts a real Prometheus at this address, which scrapes the exporter as the job `app`.
fn start_prometheus(cluster: &Cluster, address: SocketAddr, exporter: &Exporter) -> Process {
    let job = json!({
        "job_name": "app",
        "scrape_interval": "200ms",
        "static_configs": [{"targets": [exporter.server.address()]}],
    });
    let settings = cluster.write_json("prometheus.json", &json!({"scrape_configs": [job]}));
    let storage = cluster.folder().join("series");

    let mut command = Command::new("prometheus");
    command.arg("--config.file").arg(settings);
    command.arg("--storage.tsdb.path").arg(storage);
    command.arg(format!("--web.listen-address={address}"));
    cluster.spawn(&mut command, "prometheus.out")
}

/// An application that serves one metric, `errors`.
struct Exporter {
    server: Server,
    errors: watch::Sender<u8>,
}

impl Exporter {
    /// Starts an exporter that reports one error.
    async fn start() -> Self {
        let (errors, current_errors) = watch::channel(1);
        let server = Server::start(move |_request| {
            let metrics = format!("errors {}\n", *current_errors.borrow());
            std::future::ready(metrics.into_response())
        });
        let server = server.await.unwrap();
        Self { server, errors }
    }

    /// Changes the metric, and waits until the Prometheus at this URL has scraped the new value.
    async fn report(&self, health: Health, prometheus_url: &str) {
        let errors = match health {
            Health::Healthy => 0,
            Health::Unhealthy => 1,
        };
        self.errors.send_replace(errors);

        // A sample in Prometheus' reply has the form `[<time>,"<value>"]`.
        let end_of_sample = format!(r#","{errors}"]"#);
        wait_until("a scrape", async || {
            query_errors(prometheus_url).contains(&end_of_sample)
        })
        .await;
    }
}

fn query_errors(prometheus_url: &str) -> String {
    let request = ureq::get(format!("{prometheus_url}/api/v1/query?query=errors"));
    let mut reply = request.config().proxy(None).build().call().unwrap();
    reply.body_mut().read_to_string().unwrap()
}
