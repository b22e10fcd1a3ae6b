//! An API server that refuses, fails or goes away.

use kube::ResourceExt;
use mco_crds::names::annotation;
use serde_json::{Value, json};

use crate::support::*;

const CONTROLLER: &str = "request.userInfo.username == 'system:serviceaccount:machine-config-system:machine-config-controller'";

/// Waits until the API server refuses an update of this object by the controller.
async fn until_refused(world: &World, object: &str) {
    let attempt = format!(
        "annotate --overwrite --dry-run=server --as=system:serviceaccount:machine-config-system:machine-config-controller --as-group=system:masters {object} probe="
    );
    let refused = mco_tests::eventually("admission to refuse", async || {
        Ok(world.sandbox.oc(attempt.split(' ')).await.err())
    });
    refused.await.unwrap();
}

fn rules(resource: &str) -> Value {
    json!([{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}])
}

async fn forbid(world: &World, resource: &str, expression: &str) {
    let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": resource}, "spec": spec});
    let validation = json!({"expression": format!("!({CONTROLLER} && {expression})"), "message": "forbidden by policy"});
    world
        .apply(object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": rules(resource)}, "validations": [validation]}),
        ))
        .await;
    world
        .apply(object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": resource, "validationActions": ["Deny"]}),
        ))
        .await;
}

#[tokio::test]
async fn refused_writes_are_reported_and_stop_no_other_work() {
    let (world, running) = World::settled(1, 3).await;
    let (master, worker) = (world.target("master").await, world.target("worker").await);
    forbid(&world, "nodes", "object.metadata.name == 'worker-0'").await;
    forbid(
        &world,
        "machineconfigs",
        "object.metadata.name.startsWith('rendered-master')",
    )
    .await;
    until_refused(&world, "node/worker-0").await;
    until_refused(&world, &format!("mc/{master}")).await;

    world.apply(motd("master", "new")).await;
    world.apply(motd("worker", "new")).await;
    assert_says(
        &world
            .condition("master", "RenderDegraded", true)
            .await
            .message,
        &["cannot create MachineConfig", "forbidden by policy"],
    );
    assert_eq!(world.target("master").await, master);
    world
        .status_where("worker", |status| {
            status.configuration.name == worker && status.updated_machine_count == 2
        })
        .await;
    logged(&running.controller, "cannot update Node worker-0").await;

    world
        .oc("delete validatingadmissionpolicybindings nodes machineconfigs")
        .await;
    world.rolled_out("master", &master).await;
    world.rolled_out("worker", &worker).await;
    assert_eq!(world.fleet.history().await.unwrap().most_workers_down, 1);
}

#[tokio::test]
async fn a_start_with_no_clear_answer_keeps_its_share_of_the_budget() {
    let (world, running) = World::settled(1, 2).await;
    let before = world.target("worker").await;
    // A webhook that hangs up makes the server answer 500, which does not say whether the write happened.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let only = json!([{"name": "only", "expression": format!("{CONTROLLER} && object.metadata.name == 'worker-0'")}]);
    world
        .apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "down"},
            "webhooks": [{"name": "down.example.com", "clientConfig": {"url": url}, "rules": rules("nodes"),
                          "matchConditions": only, "sideEffects": "None", "admissionReviewVersions": ["v1"]}],
        }))
        .await;
    until_refused(&world, "node/worker-0").await;

    world.apply(motd("worker", "new")).await;
    logged(&running.controller, "cannot update Node worker-0").await;
    world.catch_up().await;
    assert_eq!(world.updated_nodes().await, NO_NODES);

    world.oc("delete validatingwebhookconfiguration down").await;
    world.rolled_out("worker", &before).await;
    assert!(
        world
            .node_where("worker-0", |_| true)
            .await
            .annotations()
            .contains_key(annotation::FENCE)
    );
    assert_eq!(world.updated_nodes().await, ["worker-0", "worker-1"]);
}

#[tokio::test]
async fn a_rollout_survives_an_api_server_outage_longer_than_the_lease() {
    let (world, mut running) = World::settled(1, 4).await;
    let before = world.target("worker").await;
    world.fleet.hold("worker-1");
    world.apply(motd("worker", "new")).await;
    world
        .aimed("worker-1", &world.new_target("worker", &before).await)
        .await;

    world.sandbox.plane.stop_api_server();
    for process in [&running.operator, &running.controller] {
        logged(process, "check that the API server is up").await;
        logged(process, "lost the lease").await;
    }
    world.sandbox.plane.start_api_server().await.unwrap();
    world.fleet.release("worker-1");
    world.rolled_out("worker", &before).await;
    world
        .report_where(|status| {
            status.extension["worker"]
                .as_str()
                .unwrap()
                .starts_with("all 4")
        })
        .await;
    let history = world.fleet.history().await.unwrap();
    assert_eq!((history.updates.len(), history.most_workers_down), (4, 1));
    assert_eq!(
        (
            running.operator.exit_status(),
            running.controller.exit_status()
        ),
        (None, None)
    );
}

/// Mixed faults in each story, and between them each kind of stroke.
#[tokio::test]
async fn seeded_faults_break_no_invariant_and_the_cluster_converges() {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_mco-faults"));
    command.env(
        "MCO_BINARIES",
        mco_tests::binary("mco-faults").unwrap().parent().unwrap(),
    );
    let output = command
        .args(["seeds", "0", "1", "2", "3", "5", "6", "11", "12"])
        .kill_on_drop(true)
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        String::from_utf8_lossy(&output.stdout)
            .matches("events were sound\n")
            .count(),
        8
    );
}
