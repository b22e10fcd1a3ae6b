//! The manifests in `deploy/`, applied as a user applies them.

use mco_crds::names::{self, annotation, label};
use mco_tests::{Sandbox, SimulatedFleet, deploy_folder, eventually};
use serde_json::{Value, json};

use crate::support::*;

async fn installed() -> World {
    let sandbox = Sandbox::empty().await.unwrap();
    let (_, warnings) = sandbox
        .oc_with_warnings([
            "apply",
            "--server-side",
            "-k",
            deploy_folder().to_str().unwrap(),
        ])
        .await
        .unwrap();
    assert_eq!(warnings, "");
    sandbox.take_accounts().await.unwrap();
    let fleet = SimulatedFleet::start(sandbox.plane.client(), Default::default());
    fleet.populate(1, 2).await.unwrap();
    World { fleet, sandbox }
}

async fn items(world: &World, what: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(
        &world
            .oc(&format!(
                "get {what} -A -l app.kubernetes.io/part-of=mco-rs -o json"
            ))
            .await,
    )
    .unwrap();
    list["items"].as_array().unwrap().clone()
}

/// A policy comes into force a moment after it is stored.
async fn refusal(world: &World, words: &[&str]) -> String {
    let attempt = async || {
        Ok(world
            .sandbox
            .oc([words, &["--dry-run=server"]].concat())
            .await
            .err())
    };
    eventually("a refusal", attempt).await.unwrap().to_string()
}

#[tokio::test]
async fn one_command_installs_restricted_workloads_with_few_rights_and_removing_them_moves_no_node()
{
    let world = installed().await;
    let workloads = items(&world, "deployments,daemonsets,poddisruptionbudgets").await;
    let describe = |it: &Value| {
        format!(
            "{} {} {}",
            it["kind"],
            it["metadata"]["name"],
            it["spec"]["template"]["spec"]["serviceAccountName"]
        )
        .replace('"', "")
    };
    let expected = [
        ("Deployment", "controller"),
        ("Deployment", "operator"),
        ("DaemonSet", "daemon"),
    ];
    assert_eq!(
        workloads.iter().map(describe).collect::<Vec<_>>(),
        expected.map(|(kind, it)| format!("{kind} machine-config-{it} machine-config-{it}"))
    );
    let image = &workloads[1]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        [&image["image"], &image["env"][0]["value"]],
        [concat!("localhost/mco-rs:", env!("CARGO_PKG_VERSION")); 2]
    );

    let strict =
        json!({"name": "strict", "labels": {"pod-security.kubernetes.io/warn": "restricted"}});
    world
        .apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": strict}))
        .await;
    for mut workload in workloads {
        workload["metadata"] = json!({"name": "copy", "namespace": "strict"});
        let path = world
            .sandbox
            .file("copy.json", workload.to_string())
            .unwrap();
        let (_, warnings) = world
            .sandbox
            .oc_with_warnings(["create", "--dry-run=server", "-f", path.to_str().unwrap()])
            .await
            .unwrap();
        assert_eq!(
            warnings.contains("would violate PodSecurity"),
            workload["kind"] == "DaemonSet",
            "{warnings}"
        );
    }

    let rules: Vec<_> = items(&world, "clusterroles,roles")
        .await
        .iter()
        .map(|role| role["rules"].to_string())
        .collect();
    assert_eq!(rules.len(), 8);
    for word in [
        "*",
        "secrets",
        "rbac",
        "escalate",
        "\"bind\"",
        "impersonate",
        "serviceaccounts",
        "exec",
    ] {
        assert!(!rules.concat().contains(word), "{word}");
    }

    let mut running = world.run(&[]).await;
    world.roll_out("worker", "mine").await;
    world.updated_nodes().await;
    // The worst order: all at once, with the programs still running.
    world
        .oc(&format!(
            "delete --wait=false -k {}",
            deploy_folder().display()
        ))
        .await;
    logged(&running.controller, "lost the lease").await;
    running.controller.terminate().await.unwrap();
    assert_eq!(world.updated_nodes().await, NO_NODES);
    let names = world.oc("get mc -o name").await;
    world
        .oc(&format!(
            r#"patch {} --type=merge -p {{"metadata":{{"finalizers":null}}}}"#,
            names.trim().replace('\n', " ")
        ))
        .await;
    world.oc("wait --for=delete crd --all --timeout=90s").await;
}

#[tokio::test]
async fn admission_confines_a_daemon_to_its_own_node_and_guards_rendered_configs_and_selectors() {
    let world = installed().await;
    let own = format!(
        "--kubeconfig={}",
        world
            .sandbox
            .daemon_kubeconfig("worker-0")
            .await
            .unwrap()
            .display()
    );
    let patch = |node, patch: Value| {
        [
            "patch",
            "--type=merge",
            "node",
            node,
            &own,
            "-p",
            &patch.to_string(),
        ]
        .map(String::from)
    };
    let state = json!({"metadata": {"annotations": {annotation::REASON: "mine"}}});
    let refused = async |words: &[String]| {
        refusal(
            &world,
            &words.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .await
    };
    // `oc patch` reads the object first.
    world
        .oc("create clusterrole reader --verb=get --resource=nodes")
        .await;
    world
        .oc(&format!(
            "create clusterrolebinding reader --clusterrole=reader --serviceaccount={}:machine-config-daemon",
            names::NAMESPACE
        ))
        .await;
    eventually("its own node to be writable", async || {
        Ok(world
            .sandbox
            .oc(patch("worker-0", state.clone()))
            .await
            .ok())
    })
    .await
    .unwrap();
    assert_says(
        &refused(&patch("worker-1", state.clone())).await,
        &["only to the node that its token was issued for"],
    );
    world.annotate("worker-0", json!({"theirs": "a"})).await;
    for change in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"labels": {label::CONTROL_PLANE: ""}}}),
        json!({"metadata": {"finalizers": ["example.com/a"]}}),
        json!({"metadata": {"annotations": {"theirs": "b"}}}),
        json!({"metadata": {"annotations": {"theirs": null}}}),
        json!({"metadata": {"annotations": {annotation::CORDON: "ours"}}}),
    ] {
        assert_says(
            &refused(&patch("worker-0", change)).await,
            &["only its own annotations"],
        );
    }
    let file = |object: Value| {
        world
            .sandbox
            .file("object.json", object.to_string())
            .unwrap()
            .display()
            .to_string()
    };
    let report = file(
        json!({"apiVersion": API_VERSION, "kind": "MachineConfigNode", "metadata": {"name": "worker-1"}}),
    );
    assert_says(
        &refusal(&world, &["create", &own, "-f", &report]).await,
        &["only to the node"],
    );

    let _running = world.run(&["--settle=0s"]).await;
    let edit = [
        "patch",
        "mc",
        &world.target("worker").await,
        "--type=merge",
        "-p",
        r#"{"spec":{"fips":true}}"#,
    ];
    assert_says(&refusal(&world, &edit).await, &["cannot be edited"]);
    let test = |operator, role| json!({"matchExpressions": [{"key": label::ROLE, "operator": operator, "values": [role]}]});
    for (selector, is_allowed) in [
        (json!({"matchLabels": {label::ROLE: "infra"}}), false),
        (json!({"matchLabels": {label::ROLE: "worker"}}), true),
        (test("In", "infra"), false),
        (test("In", "worker"), true),
        (test("NotIn", "worker"), false),
        (test("NotIn", "master"), true),
        (Value::Null, false),
    ] {
        let mut pool = custom_pool("infra");
        pool["spec"]["machineConfigSelector"] = selector;
        let outcome = world
            .sandbox
            .oc(["create", "--dry-run=server", "-f", &file(pool)])
            .await;
        assert_eq!(
            outcome
                .as_ref()
                .err()
                .map(|error| error.to_string().contains("must take the worker role")),
            (!is_allowed).then_some(true),
            "{outcome:?}"
        );
    }
}
