//! Starting, leading, serving and stopping.

use std::path::Path;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use mco_crds::names;
use mco_tests::{Process, Sandbox};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Runs `start`, which must fail with exactly one line.
fn refusal(
    sandbox: &Sandbox,
    component: &str,
    kubeconfig: Option<&Path>,
    flags: &[&str],
) -> String {
    let mut command = sandbox
        .command(&format!("machine-config-{component}"))
        .unwrap();
    let output = command
        .envs(kubeconfig.map(|path| ("KUBECONFIG", path)))
        .arg("start")
        .args(flags)
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)) && said.lines().count() == 1,
        "{}: {said}",
        output.status
    );
    said
}

#[tokio::test]
async fn each_start_up_problem_gets_one_line_that_says_what_to_do() {
    let sandbox = Sandbox::empty().await.unwrap();
    let (admin, nobody) = (
        sandbox.plane.kubeconfig("admin"),
        sandbox.plane.kubeconfig("nobody"),
    );
    let both = |sandbox: &Sandbox, kubeconfig: Option<&Path>, flags: &[&str], words: &[&str]| {
        for component in ["operator", "controller"] {
            assert_says(&refusal(sandbox, component, kubeconfig, flags), words);
        }
    };
    both(
        &sandbox,
        None,
        &["--leader-elect=maybe"],
        &["--leader-elect", "true, false"],
    );
    both(
        &sandbox,
        None,
        &["--kubconfig", "x"],
        &["'--kubeconfig'", "--help"],
    );
    both(
        &sandbox,
        None,
        &["--metrics-listen-address", "8797"],
        &["such as 127.0.0.1:8797"],
    );
    assert_says(
        &refusal(&sandbox, "controller", None, &["--settle", "5"]),
        &["--settle", "with its unit"],
    );
    assert_says(
        &refusal(&sandbox, "controller", None, &["--templates", "absent"]),
        &["--templates \"absent\"", "No such file"],
    );

    // The sandbox is the processes' home, so this is where an ambient kubeconfig would be.
    std::fs::create_dir_all(sandbox.plane.folder().join(".kube")).unwrap();
    std::fs::copy(&admin, sandbox.plane.folder().join(".kube/config")).unwrap();
    both(&sandbox, None, &[], &["pass --kubeconfig"]);
    both(
        &sandbox,
        None,
        &["--kubeconfig", "absent"],
        &["--kubeconfig \"absent\"", "No such file"],
    );
    let garbled = sandbox.file("garbled", "users: [hunter2").unwrap();
    assert!(!refusal(&sandbox, "operator", Some(&garbled), &[]).contains("hunter2"));
    let expired = sandbox
        .file(
            "expired",
            std::fs::read_to_string(&admin)
                .unwrap()
                .replace(r#""token":""#, r#""token":"x"#),
        )
        .unwrap();
    both(
        &sandbox,
        Some(&expired),
        &[],
        &["credentials were not accepted"],
    );
    both(
        &sandbox,
        Some(&nobody),
        &[],
        &[
            "grant it",
            "machineconfigpools.machineconfiguration.openshift.io",
            "leases",
        ],
    );
    both(
        &sandbox,
        Some(&admin),
        &[],
        &[
            "lacks the CRDs",
            "machineconfigpools",
            "machine-config-operator crds |",
        ],
    );

    sandbox.install(None).await.unwrap();
    both(
        &sandbox,
        Some(&admin),
        &["--namespace", "absent"],
        &["\"absent\" not found", "create it"],
    );
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    both(
        &sandbox,
        Some(&admin),
        &[
            "--metrics-listen-address",
            &taken.local_addr().unwrap().to_string(),
        ],
        &["choose another"],
    );

    let upstream = "openshift-machine-config-operator";
    sandbox.oc(["create", "namespace", upstream]).await.unwrap();
    sandbox
        .oc([
            "create",
            "deployment",
            "-n",
            upstream,
            "machine-config-operator",
            "--image=example.com/mco",
        ])
        .await
        .unwrap();
    both(
        &sandbox,
        Some(&admin),
        &[],
        &["OpenShift's machine-config-operator runs in this cluster"],
    );

    sandbox.plane.stop_api_server();
    both(
        &sandbox,
        Some(&admin),
        &[],
        &[
            "https://127.0.0.1:",
            "refused",
            "check that the API server is up",
        ],
    );
}

async fn holder(world: &World) -> String {
    let leases = Api::<Lease>::namespaced(world.sandbox.plane.client(), names::NAMESPACE);
    leases
        .get("machine-config-controller")
        .await
        .unwrap()
        .spec
        .unwrap()
        .holder_identity
        .unwrap_or_default()
}

/// A second controller, under an account of its own so that its writes can be told apart.
fn standby(world: &World, version: &str) -> Process {
    let mut command = world.sandbox.command("machine-config-controller").unwrap();
    command
        .args(["start", "--settle=0s", "--build-version", version])
        .env("KUBECONFIG", world.sandbox.plane.kubeconfig("standby"));
    Process::spawn(&mut command, world.sandbox.file("standby.log", "").unwrap()).unwrap()
}

/// The resources, other than Leases, that `user` has written to since there were `earlier` writes.
fn writes_of(world: &World, user: &str, earlier: usize) -> Vec<String> {
    let writes = world
        .sandbox
        .plane
        .writes()
        .unwrap()
        .split_off(earlier)
        .into_iter();
    writes
        .filter(|write| write.user == user && write.resource != "leases")
        .map(|write| write.resource)
        .collect()
}

#[tokio::test]
async fn a_standby_writes_nothing_until_the_leader_releases_the_lease() {
    let (world, mut running) = World::settled(1, 1).await;
    let earlier = world.sandbox.plane.writes().unwrap().len();
    let mut standby = standby(&world, "2");
    logged(&standby, "standing by").await;
    world.roll_out("worker", "one").await;
    assert_eq!(writes_of(&world, "standby", earlier), Vec::<String>::new());

    assert!(running.controller.terminate().await.unwrap().success());
    world.condition("worker", "RenderBlocked", true).await;
    assert!(standby.terminate().await.unwrap().success());
    assert_eq!(holder(&world).await, "");
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_writes_nothing_when_it_thaws() {
    let (world, mut running) = World::settled(1, 3).await;
    let (before, first) = (world.target("worker").await, holder(&world).await);
    let _standby = standby(&world, "1");
    running.controller.signal(Signal::STOP).unwrap();
    world.fleet.hold("worker");
    world.apply(motd("worker", "new")).await;
    world
        .aimed("worker-0", &world.new_target("worker", &before).await)
        .await;
    let second = holder(&world).await;
    assert_ne!(first, second);

    // Its stale caches now fill with events that call for writes.
    let writes = world.sandbox.plane.writes().unwrap().len();
    running.controller.signal(Signal::CONT).unwrap();
    logged(&running.controller, "standing by holder").await;
    world.fleet.release("worker");
    world.rolled_out("worker", &before).await;
    assert_eq!(world.fleet.history().await.unwrap().most_workers_down, 1);
    assert_eq!(holder(&world).await, second);
    assert_eq!(
        writes_of(&world, "controller", writes),
        Vec::<String>::new()
    );
}

#[tokio::test]
async fn metrics_and_health_tell_the_truth() {
    let world = World::new(1, 2).await;
    let flags = ["--metrics-listen-address=127.0.0.1:0", "--log-format=json"];
    let controller = world
        .sandbox
        .start("controller", "1", &[&flags[..], &["--settle=0s"]].concat())
        .unwrap();
    serves(&controller, "/metrics", "mco_render_blocked 1").await;
    let operator = world.sandbox.start("operator", "1", &flags).unwrap();
    serves(
        &controller,
        "/metrics",
        r#"mco_updated_machine_count{pool="worker"} 2"#,
    )
    .await;
    assert_says(
        &get(&controller, "/metrics").await,
        &[
            "application/openmetrics-text",
            "mco_render_blocked 0",
            "mco_leader 1",
        ],
    );
    assert_says(
        &get(&operator, "/metrics").await,
        &[
            r#"mco_build_info{version="1"} 1"#,
            r#"_count{reconciler="sync"}"#,
        ],
    );

    let second = world.sandbox.start("operator", "1", &flags).unwrap();
    let all = [controller, operator, second];
    for process in &all {
        serves(process, "/readyz", "200 OK").await;
    }
    assert_says(&get(&all[2], "/metrics").await, &["mco_leader 0"]);
    world.sandbox.plane.stop_api_server();
    for process in &all {
        serves(process, "/readyz", "503").await;
        assert_says(&get(process, "/healthz").await, &["200 OK"]);
        assert!(
            process
                .log()
                .lines()
                .all(|line| serde_json::from_str::<Value>(line).unwrap()["level"] != json!(null))
        );
    }
}
