//! The programs cope with an API server that refuses writes, fails, or goes away.

use kube::ResourceExt;
use mco_crds::names::annotation::{self, DESIRED_DRAIN};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::*;

const CONTROLLER_ACCOUNT: &str =
    "system:serviceaccount:machine-config-system:machine-config-controller";

/// A CEL expression that matches the controller's requests for which `expression` holds.
fn by_controller_and(expression: &str) -> String {
    format!("request.userInfo.username == '{CONTROLLER_ACCOUNT}' && {expression}")
}

/// An admission rule that matches every creation and update of this resource.
fn writes_to(resource: &str) -> Value {
    json!({
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [resource],
    })
}

/// Denies the controller's writes for which `expression` holds. The admission policy is named
/// after the resource.
async fn forbid_controller(cluster: &Cluster, resource: &str, expression: &str) {
    let validation = json!({
        "expression": format!("!({})", by_controller_and(expression)),
        "message": "forbidden by policy",
    });
    cluster
        .add_admission_policy(resource, writes_to(resource), validation)
        .await;
}

/// Waits until the API server would refuse the controller an update of this object, or would keep
/// it waiting.
async fn wait_until_controller_is_refused(cluster: &Cluster, object: &str) {
    let attempt = [
        "annotate",
        "--overwrite",
        "--dry-run=server",
        "--request-timeout=5s",
        &format!("--as={CONTROLLER_ACCOUNT}"),
        "--as-group=system:masters",
        object,
        "probe=",
    ];
    cluster.wait_until_oc_fails(&attempt).await;
}

/// The API server refuses the controller one node and one pool's rendered configs. Both refusals
/// are reported, the other nodes update, and the rest follows once the refusals end.
#[tokio::test]
async fn refused_writes_are_reported_and_stop_no_other_work() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let programs = cluster.start_programs().await;
    let master_before = cluster.target("master").await;
    let worker_before = cluster.target("worker").await;

    forbid_controller(&cluster, "nodes", "object.metadata.name == 'worker-0'").await;
    let is_for_masters = "object.metadata.name.startsWith('rendered-master')";
    forbid_controller(&cluster, "machineconfigs", is_for_masters).await;
    wait_until_controller_is_refused(&cluster, "node/worker-0").await;
    wait_until_controller_is_refused(&cluster, &format!("mc/{master_before}")).await;

    cluster.apply(motd("master", "new")).await;
    cluster.apply(motd("worker", "new")).await;
    let degraded = cluster.wait_for_condition("master", "RenderDegraded").await;
    assert_contains_all(
        &degraded.message,
        &["cannot create MachineConfig", "forbidden by policy"],
    );
    assert_eq!(cluster.target("master").await, master_before);
    cluster
        .wait_for_pool("worker", |status| {
            status.configuration.name == worker_before && status.updated_machine_count == 2
        })
        .await;
    wait_for_log(&programs.controller, "cannot update Node worker-0").await;

    let allow_again = "delete validatingadmissionpolicybindings nodes machineconfigs";
    cluster.oc(allow_again).await;
    cluster.wait_for_rollout("master", &master_before).await;
    cluster.wait_for_rollout("worker", &worker_before).await;
    assert_eq!(cluster.fleet_history().await.most_workers_updating, 1);
}

/// The write that tells a node to update is answered with status 500, which does not say whether
/// the write happened. The node may be updating, so no other node starts until that is known.
#[tokio::test]
async fn a_start_with_no_clear_answer_keeps_its_share_of_the_budget() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    add_broken_webhook(&cluster, "object.metadata.name == 'worker-0'").await;
    wait_until_controller_is_refused(&cluster, "node/worker-0").await;

    cluster.apply(motd("worker", "new")).await;
    wait_for_log(&programs.controller, "cannot update Node worker-0").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    // The controller fences the node: it changes the Node, so the doubtful write cannot land late.
    let remove_webhook = "delete validatingwebhookconfiguration down";
    cluster.oc(remove_webhook).await;
    cluster.wait_for_rollout("worker", &before).await;
    let node = cluster.node("worker-0").await;
    assert!(node.annotations().contains_key(annotation::FENCE));
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0", "worker-1"]);
}

/// Sends the controller's writes to Nodes for which `expression` holds to a webhook named `down`.
/// The webhook hangs up on every call, so the API server answers those writes with status 500.
async fn add_broken_webhook(cluster: &Cluster, expression: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });

    let configuration = webhook_configuration("down", &url, &["nodes"], expression);
    cluster.apply(configuration).await;
}

/// Sends the controller's writes to `resources` for which `expression` holds to the webhook at `url`.
fn webhook_configuration(name: &str, url: &str, resources: &[&str], expression: &str) -> Value {
    let rules: Vec<Value> = resources.iter().copied().map(writes_to).collect();
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [{
            "name": format!("{name}.example.com"),
            "clientConfig": {"url": url},
            "rules": rules,
            "matchConditions": [{"name": "only", "expression": by_controller_and(expression)}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    })
}

/// A webhook hangs for the 30 seconds that Kubernetes allows, and the API server then goes on
/// without it. The controller waits for that, with the start of a node and with an eviction.
#[tokio::test]
async fn writes_and_evictions_outlast_a_webhook_that_hangs_and_may_be_ignored() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let programs = cluster.start_programs().await;
    cluster.add_pod(TestPod::new("web").on("worker-0")).await;
    let before = cluster.target("master").await;

    // Connections to this listener succeed, and are never answered.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let resources = ["nodes", "pods/eviction"];
    let expression = "request.name in ['master-0', 'web']";
    let mut configuration = webhook_configuration("hung", &url, &resources, expression);
    configuration["webhooks"][0]["timeoutSeconds"] = json!(30);
    configuration["webhooks"][0]["failurePolicy"] = json!("Ignore");
    cluster.apply(configuration).await;
    wait_until_controller_is_refused(&cluster, "node/master-0").await;

    let request = json!({DESIRED_DRAIN: "drain-x"});
    cluster.annotate("worker-0", request).await;
    cluster.apply(motd("master", "new")).await;

    cluster.wait_for_drain_answer("worker-0", "drain-x").await;
    let target = cluster.wait_for_new_target("master", &before).await;
    cluster.wait_until_done("master-0", &target).await;
    let log = programs.controller.log();
    assert!(!log.contains("no answer"), "{log}");
}

/// The API server goes away in mid-rollout, until both programs have lost their leases. Neither
/// program exits, and the rollout then finishes within its budget, with one update for each node.
#[tokio::test]
async fn a_rollout_survives_an_api_server_outage_longer_than_the_lease() {
    let cluster = Cluster::new(Masters(1), Workers(4)).await;
    let mut programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    cluster.fleet.hold("worker-1");
    cluster.apply(motd("worker", "new")).await;
    let target = cluster.wait_for_new_target("worker", &before).await;
    cluster.wait_until_desired("worker-1", &target).await;

    cluster.sandbox.plane.stop_api_server();
    for process in [&programs.operator, &programs.controller] {
        wait_for_log(process, "check that the API server is up").await;
        wait_for_log(process, "lost the lease").await;
    }

    cluster.sandbox.plane.start_api_server().await.unwrap();
    cluster.fleet.release("worker-1");
    cluster.wait_for_rollout("worker", &before).await;
    cluster
        .wait_for_report(|report| pool_summary(report, "worker").starts_with("all 4"))
        .await;

    let history = cluster.fleet_history().await;
    assert_eq!(history.updates.len(), 4);
    assert_eq!(history.most_workers_updating, 1);
    assert_eq!(programs.operator.exit_status(), None);
    assert_eq!(programs.controller.exit_status(), None);
}

/// Runs `cargo faults` on a few seeds. Each seed mixes random errors into one scenario, and adds
/// one major fault. Between them, these seeds have a kill, a lost reply, a restart of the API
/// server, a frozen leader, silent connections, a slow webhook and throttling.
#[tokio::test]
async fn seeded_faults_break_no_invariant_and_the_cluster_converges() {
    let seeds = ["0", "1", "2", "3", "5", "6", "11", "12", "17", "21", "24"];
    let built_program = mco_tests::binary("mco-faults").unwrap();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_mco-faults"));
    command.env("MCO_BINARIES", built_program.parent().unwrap());
    command.arg("seeds").args(seeds).kill_on_drop(true);

    let output = command.output().await.unwrap();

    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let results = String::from_utf8_lossy(&output.stdout);
    assert_eq!(results.matches("events were sound\n").count(), seeds.len());
}
