//! Each kind of gate.

use axum::response::IntoResponse;
use mco_tests::{Process, Server};
use tokio::sync::watch;

use super::*;
use crate::drain::add_pod;

/// `set` opens and closes the gate, which is closed to begin with. It is closed again while the first node updates,
/// and the second node must wait for it.
async fn passes(world: &World, words: &str, set: impl AsyncFn(bool)) {
    let target = world.target("worker").await;
    world.fleet.hold("worker-0");
    world.ruled("GateClosed", words).await;
    assert_eq!(world.aimed_at(&target).await, NO_NODES);
    set(true).await;
    world.aimed("worker-0", &target).await;
    set(false).await;
    world.fleet.release("worker-0");
    world.done("worker-0", &target).await;
    world.ruled("GateClosed", "").await;
    world.catch_up().await;
    assert_eq!(world.aimed_at(&target).await, ["worker-0"]);
    set(true).await;
    world.ruled("Done", &target).await;
}

async fn gated(world: &World, kind: &str, gate: Value) {
    world
        .rule(json!({"gates": [{"name": "health", kind: gate}]}))
        .await;
}

#[tokio::test]
async fn pods_must_be_there_and_ready() {
    let (world, _running) = World::settled(1, 2).await;
    gated(
        &world,
        "pods",
        json!({"namespace": "default", "selector": {"matchLabels": {"app": "db"}}}),
    )
    .await;
    world.retarget(motd("worker", "new")).await;
    world
        .ruled(
            "GateClosed",
            "Gate health is closed: it needs 1 Ready pod with app=db, and finds 0",
        )
        .await;
    add_pod(
        &world,
        "",
        json!({"name": "old", "labels": {"app": "db"}}),
        "Failed",
        0,
    )
    .await;
    let set = async |ready: bool| {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]}});
        world
            .oc(&format!(
                "patch pod db --subresource=status --type=merge -p {status}"
            ))
            .await;
    };
    add_pod(&world, "", json!({"name": "db"}), "Running", 0).await;
    set(false).await;
    world.oc("label pod db app=db").await;
    passes(&world, "these pods are not Ready: default/db", set).await;
}

#[tokio::test]
async fn an_object_is_read_with_rights_from_an_aggregated_role() {
    let (world, _running) = World::settled(1, 2).await;
    let _aggregation = world
        .sandbox
        .plane
        .start_controllers("clusterrole-aggregation")
        .unwrap();
    let object = |kind| json!({"apiVersion": "config.openshift.io/v1", "kind": kind, "name": "storage", "condition": "Available"});
    gated(&world, "object", object("Storage")).await;
    world.retarget(motd("worker", "new")).await;
    world
        .ruled(
            "GateClosed",
            "cannot be evaluated: the cluster has no Storage",
        )
        .await;
    gated(&world, "object", object("ClusterOperator")).await;
    world
        .ruled(
            "GateClosed",
            "may not get clusteroperators; grant that in a ClusterRole with the label",
        )
        .await;

    let metadata = json!({"name": "storage", "labels": {"mco-rs.dev/aggregate-to-gates": "true"}});
    let rules = json!([{"apiGroups": ["config.openshift.io"], "resources": ["clusteroperators"], "verbs": ["get"]}]);
    world.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules})).await;
    world
        .ruled("GateClosed", "ClusterOperator storage does not exist")
        .await;
    world.apply(json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": "storage"}, "spec": {}})).await;
    let set = async |well: bool| {
        let condition = json!({"type": "Available", "status": if well { "True" } else { "False" }, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"conditions": [condition], "extension": {"health": if well { "HEALTH_OK" } else { "HEALTH_WARN" }}});
        world
            .patch::<mco_crds::ClusterOperator>("storage", json!({"status": status}))
            .await;
    };
    set(false).await;
    world
        .ruled(
            "GateClosed",
            r#"Available of ClusterOperator storage is "False", not "True""#,
        )
        .await;

    let field = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "name": "storage", "field": "status.extension.health", "equals": "HEALTH_OK"});
    world
        .rule(json!({"gates": [{"name": "a", "object": object("ClusterOperator")}, {"name": "b", "object": field}]}))
        .await;
    passes(&world, r#"is "HEALTH_WARN", not "HEALTH_OK""#, set).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs prometheus"]
async fn a_query_must_find_nothing() {
    let (world, _running) = World::settled(1, 2).await;
    let (errors, current) = watch::channel(1);
    let exporter = Server::start(move |_| {
        std::future::ready(format!("errors {}\n", *current.borrow()).into_response())
    })
    .await
    .unwrap();
    let job = json!({"job_name": "app", "scrape_interval": "200ms", "static_configs": [{"targets": [exporter.address()]}]});
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let url = format!("http://{address}");

    gated(
        &world,
        "prometheus",
        json!({"url": url, "query": "errors >"}),
    )
    .await;
    world.retarget(motd("worker", "new")).await;
    world
        .ruled("GateClosed", "cannot be evaluated: cannot reach")
        .await;
    let mut command = std::process::Command::new("prometheus");
    command.arg("--config.file").arg(
        world
            .sandbox
            .file(
                "prometheus.json",
                json!({"scrape_configs": [job]}).to_string(),
            )
            .unwrap(),
    );
    command
        .arg("--storage.tsdb.path")
        .arg(world.sandbox.plane.folder().join("series"))
        .arg(format!("--web.listen-address={address}"));
    let _prometheus = Process::spawn(
        &mut command,
        world.sandbox.file("prometheus.out", "").unwrap(),
    )
    .unwrap();
    world.ruled("GateClosed", "parse error").await;
    gated(&world, "prometheus", json!({"url": url, "query": "1"})).await;
    world.ruled("GateClosed", "gives no vector").await;

    let set = async |well: bool| {
        errors.send_replace(u8::from(!well));
        let ask = || {
            ureq::get(format!("{url}/api/v1/query?query=errors"))
                .config()
                .proxy(None)
                .build()
                .call()?
                .body_mut()
                .read_to_string()
        };
        let is_scraped = async || {
            Ok(ask()?
                .contains(&format!(r#","{}"]"#, u8::from(!well)))
                .then_some(()))
        };
        mco_tests::eventually("a scrape", is_scraped).await.unwrap();
    };
    set(false).await;
    gated(
        &world,
        "prometheus",
        json!({"url": url, "query": r#"errors{job="app"} > 0"#}),
    )
    .await;
    passes(
        &world,
        r#"finds 1 series, such as {"__name__":"errors""#,
        set,
    )
    .await;
}
