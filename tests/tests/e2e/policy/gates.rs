//! The three kinds of health gate: pods, an object, and a Prometheus query.
//!
//! No node starts its update while a health gate of its pool is closed.

use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode, header};
use mco_crds::{ClusterOperator, names};
use mco_tests::{Process, Server};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::clients::TlsFront;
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

/// A status that describes an earlier generation of its object does not open a gate.
#[tokio::test]
async fn a_status_of_an_earlier_generation_keeps_a_gate_closed() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    cluster
        .oc("create clusterrole gate --verb=get --resource=deployments")
        .await;
    let account = format!("{}:machine-config-controller", names::NAMESPACE);
    let bind =
        format!("create clusterrolebinding gate --clusterrole=gate --serviceaccount={account}");
    cluster.oc(&bind).await;

    cluster.oc("create deployment db --image=db").await;
    let available = json!({"type": "Available", "status": "True"});
    let set_status = async |generation: u32| {
        let patch =
            json!({"status": {"observedGeneration": generation, "conditions": [available]}});
        let command = format!("patch deployment db --subresource=status --type=merge -p {patch}");
        cluster.oc(&command).await;
    };
    set_status(1).await;
    cluster.oc("set image deployment/db db=next").await;

    let gate = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "namespace": "default",
        "name": "db",
        "condition": "Available",
    });
    set_gate(&cluster, "object", gate).await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    wait_for_closed_gate(&cluster, "Available of Deployment db is out of date").await;

    set_status(2).await;
    cluster.wait_for_policy("Done", &target).await;
}

/// A gate can trust its own authority and log in with a token. The token is sent only once an
/// administrator has let the controller read its Secret, and has named the server in that Secret.
#[tokio::test]
async fn a_prometheus_gate_has_its_own_authority_token_and_timeout() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let server = Server::start(answer_as_guarded_prometheus).await.unwrap();
    let front = TlsFront::start("127.0.0.1", server.address()).await;
    let url = format!("https://{}", front.address());
    let in_our_namespace = async |command: &str| {
        cluster
            .oc(&format!("{command} -n {}", names::NAMESPACE))
            .await;
    };
    let mut gate = json!({"url": url, "query": "partial"});
    let mut change_gate = async |key: &str, value: Value| {
        gate[key] = value;
        set_gate(&cluster, "prometheus", gate.clone()).await;
    };

    change_gate("timeout", json!("1m")).await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    wait_for_closed_gate(&cluster, "UnknownIssuer").await;
    let authority = json!({"ca.crt": front.certificate()});
    cluster
        .apply_server_side(config_map(names::NAMESPACE, "ca", authority))
        .await;
    change_gate("caConfigMap", json!({"name": "ca"})).await;
    wait_for_closed_gate(&cluster, "answered 401; give the gate a tokenSecret").await;

    // The Secret needs a Role, and then the right annotation.
    in_our_namespace("create secret generic login --from-literal=token=hunter2\n").await;
    in_our_namespace(&format!(
        "annotate secret login mco-rs.dev/gate-url={url}/other"
    ))
    .await;
    change_gate("tokenSecret", json!({"name": "login"})).await;
    wait_for_closed_gate(&cluster, "login: the controller may not get it").await;
    in_our_namespace("create role login --verb=get --resource=secrets --resource-name=login").await;
    let account = format!("{}:machine-config-controller", names::NAMESPACE);
    in_our_namespace(&format!(
        "create rolebinding login --role=login --serviceaccount={account}"
    ))
    .await;
    wait_for_closed_gate(&cluster, "mco-rs.dev/gate-url is not this gate's url").await;
    in_our_namespace(&format!(
        "annotate --overwrite secret login mco-rs.dev/gate-url={url}/"
    ))
    .await;
    wait_for_closed_gate(&cluster, "the answer may be partial: a store is down").await;

    // The slow query has only an informational warning, so it passes if it is given the time.
    change_gate("timeout", json!("200ms")).await;
    change_gate("query", json!("slow")).await;
    wait_for_closed_gate(&cluster, "no answer in 200ms").await;
    change_gate("timeout", Value::Null).await;
    cluster.wait_for_policy("Done", &target).await;
}

/// Finds no series for those who have the token. The query `slow` takes longer than the 15 seconds
/// for which a reading of the gates stays valid, and any other gets a partial answer.
async fn answer_as_guarded_prometheus(request: Request<Vec<u8>>) -> Response {
    let authorization = request.headers().get(header::AUTHORIZATION);
    if authorization.is_none_or(|value| value != "Bearer hunter2") {
        return StatusCode::UNAUTHORIZED.into_response();
    }

    let mut warnings = vec!["PromQL info: metric might not be a counter"];
    if request.uri().to_string().contains("query=slow") {
        tokio::time::sleep(Duration::from_secs(16)).await;
    } else {
        warnings.push("a store is down");
    }
    let data = json!({"resultType": "vector", "result": []});
    let answer = json!({"status": "success", "data": data, "warnings": warnings});
    answer.to_string().into_response()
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
