//! How the operator and the controller start, elect a leader, report their health and stop.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use mco_crds::names;
use mco_tests::{Faults, Process, Proxy, Sandbox, Write};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

/// A command line for `start` that must be refused.
struct BadStart<'a> {
    sandbox: &'a Sandbox,
    /// The value of `KUBECONFIG`, which is otherwise not set.
    kubeconfig: Option<PathBuf>,
    flags: &'a [&'a str],
}

impl<'a> BadStart<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self {
            sandbox,
            kubeconfig: None,
            flags: &[],
        }
    }

    fn as_user(sandbox: &'a Sandbox, user: &str) -> Self {
        Self::new(sandbox).kubeconfig(sandbox.plane.kubeconfig(user))
    }

    fn kubeconfig(mut self, path: PathBuf) -> Self {
        self.kubeconfig = Some(path);
        self
    }

    fn flags(mut self, flags: &'a [&'a str]) -> Self {
        self.flags = flags;
        self
    }

    /// Runs the `operator` or the `controller`, which must fail with one line. Returns the line.
    fn error_of(&self, program: &str) -> String {
        let binary = format!("machine-config-{program}");
        let mut command = self.sandbox.command(&binary).unwrap();
        if let Some(path) = &self.kubeconfig {
            command.env("KUBECONFIG", path);
        }
        let output = command.arg("start").args(self.flags).output().unwrap();

        let status = output.status;
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{status}: {error}");
        assert_eq!(error.lines().count(), 1, "{status}: {error}");
        error
    }

    #[track_caller]
    fn assert_controller_says(&self, phrases: &[&str]) {
        assert_contains_all(&self.error_of("controller"), phrases);
    }

    #[track_caller]
    fn assert_both_say(&self, phrases: &[&str]) {
        assert_contains_all(&self.error_of("operator"), phrases);
        assert_contains_all(&self.error_of("controller"), phrases);
    }
}

/// Whatever keeps a program from starting, it exits with one line that names the cause and the
/// remedy.
#[tokio::test]
async fn each_start_up_problem_gets_one_line_that_says_what_to_do() {
    let sandbox = Sandbox::empty().await.unwrap();
    assert_bad_flags_are_explained(&sandbox);
    assert_bad_credentials_are_explained(&sandbox);

    BadStart::as_user(&sandbox, "admin").assert_both_say(&[
        "lacks the CRDs",
        "machineconfigpools",
        "machine-config-operator crds |",
    ]);

    sandbox.install(None).await.unwrap();
    BadStart::as_user(&sandbox, "admin")
        .flags(&["--namespace", "absent"])
        .assert_both_say(&["\"absent\" not found", "create it"]);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address_in_use = listener.local_addr().unwrap().to_string();
    BadStart::as_user(&sandbox, "admin")
        .flags(&["--metrics-listen-address", &address_in_use])
        .assert_both_say(&["choose another"]);

    add_upstreams_deployment(&sandbox).await;
    BadStart::as_user(&sandbox, "admin")
        .assert_both_say(&["OpenShift's machine-config-operator runs in this cluster"]);

    // An API server that is down may come back, so a program keeps trying, and says why.
    sandbox.plane.stop_api_server();
    for program in ["operator", "controller"] {
        let mut process = sandbox.start(program, "1", &[]).unwrap();
        let warning = wait_for_log(&process, "check that the API server is up").await;
        assert_contains_all(&warning, &["WARN", "https://127.0.0.1:", "refused"]);
        assert!(process.terminate().await.unwrap().success());
    }
}

fn assert_bad_flags_are_explained(sandbox: &Sandbox) {
    BadStart::new(sandbox)
        .flags(&["--leader-elect=maybe"])
        .assert_both_say(&["--leader-elect", "true, false"]);
    BadStart::new(sandbox)
        .flags(&["--kubconfig", "x"])
        .assert_both_say(&["'--kubeconfig'", "--help"]);
    BadStart::new(sandbox)
        .flags(&["--metrics-listen-address", "8797"])
        .assert_both_say(&["such as 127.0.0.1:8797"]);
    BadStart::new(sandbox)
        .flags(&["--settle", "5"])
        .assert_controller_says(&["--settle", "with its unit"]);
    BadStart::new(sandbox)
        .flags(&["--templates", "absent"])
        .assert_controller_says(&["--templates \"absent\"", "No such file"]);
}

fn assert_bad_credentials_are_explained(sandbox: &Sandbox) {
    let admin_kubeconfig = sandbox.plane.kubeconfig("admin");

    // The programs must not fall back on `~/.kube/config`. Their home is the sandbox's folder.
    let home = sandbox.plane.folder();
    fs::create_dir_all(home.join(".kube")).unwrap();
    fs::copy(&admin_kubeconfig, home.join(".kube/config")).unwrap();
    BadStart::new(sandbox).assert_both_say(&["pass --kubeconfig"]);
    BadStart::new(sandbox)
        .flags(&["--kubeconfig", "absent"])
        .assert_both_say(&["--kubeconfig \"absent\"", "No such file"]);

    // A kubeconfig holds secrets, so the error for one that cannot be parsed must not quote it.
    let garbled = sandbox.file("garbled", "users: [hunter2").unwrap();
    let start = BadStart::new(sandbox).kubeconfig(garbled);
    assert!(!start.error_of("operator").contains("hunter2"));

    let valid = fs::read_to_string(&admin_kubeconfig).unwrap();
    let with_wrong_token = valid.replace(r#""token":""#, r#""token":"x"#);
    BadStart::new(sandbox)
        .kubeconfig(sandbox.file("expired", with_wrong_token).unwrap())
        .assert_both_say(&["credentials were not accepted"]);

    BadStart::as_user(sandbox, "nobody").assert_both_say(&[
        "grant it",
        "machineconfigpools.machineconfiguration.openshift.io",
        "leases",
    ]);
}

/// Makes the cluster look like one in which upstream's operator runs.
async fn add_upstreams_deployment(sandbox: &Sandbox) {
    let namespace = "openshift-machine-config-operator";
    let create_namespace = ["create", "namespace", namespace];
    sandbox.oc(create_namespace).await.unwrap();

    let create_deployment =
        format!("create deployment -n {namespace} machine-config-operator --image=example.com/mco");
    sandbox.oc(create_deployment.split(' ')).await.unwrap();
}

/// The identity of the controller that leads, or the empty string if none does.
async fn lease_holder(cluster: &Cluster) -> String {
    let leases = cluster.api_in::<Lease>(names::NAMESPACE);
    let lease = leases.get("machine-config-controller").await.unwrap();
    lease.spec.unwrap().holder_identity.unwrap_or_default()
}

/// Starts a second controller as the user `standby`, so that its writes can be told apart.
fn start_standby(cluster: &Cluster, version: &str) -> Process {
    let sandbox = &cluster.sandbox;
    let mut command = sandbox.command("machine-config-controller").unwrap();
    command.args(["start", NO_SETTLE, "--build-version", version]);
    command.env("KUBECONFIG", sandbox.plane.kubeconfig("standby"));
    cluster.spawn(&mut command, "standby.log")
}

/// Asserts that `user` has written to nothing but Leases since the audit log had this many writes.
#[track_caller]
fn assert_wrote_only_leases(cluster: &Cluster, user: &str, earlier_writes: usize) {
    let mut writes = cluster.writes().split_off(earlier_writes);
    writes.retain(|write| write.user == user && write.resource != "leases");
    assert!(writes.is_empty(), "{writes:?}");
}

/// A second controller stays passive while the first leads. A leader that gets SIGTERM releases
/// the lease, and the second takes over.
#[tokio::test]
async fn a_standby_writes_nothing_until_the_leader_releases_the_lease() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    let earlier_writes = cluster.writes().len();

    let mut standby = start_standby(&cluster, "2");
    wait_for_log(&standby, "standing by").await;
    cluster.roll_out_motd("worker", "one").await;
    assert_wrote_only_leases(&cluster, "standby", earlier_writes);

    // The standby is of another version, so a closed version gate shows that it has taken over.
    assert!(programs.controller.terminate().await.unwrap().success());
    cluster.wait_for_condition("worker", "RenderBlocked").await;

    assert!(standby.terminate().await.unwrap().success());
    assert_eq!(lease_holder(&cluster).await, "");
}

/// A leader that is suspended loses its lease to the standby. When it runs again it writes
/// nothing, so two controllers never spend the same budget.
#[tokio::test]
async fn a_frozen_leader_is_replaced_and_writes_nothing_when_it_thaws() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let mut programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    let first_leader = lease_holder(&cluster).await;
    let _standby = start_standby(&cluster, "1");

    // The standby begins the rollout once the lease has expired and no late write can arrive.
    programs.controller.signal(Signal::STOP).unwrap();
    cluster.fleet.hold("worker");
    cluster.apply(motd("worker", "new")).await;
    let target = cluster.wait_for_new_target("worker", &before).await;
    cluster.wait_until_desired("worker-0", &target).await;
    let second_leader = lease_holder(&cluster).await;
    assert_ne!(first_leader, second_leader);

    // The old leader wakes up, and its stale caches fill with events that call for writes.
    let earlier_writes = cluster.writes().len();
    programs.controller.signal(Signal::CONT).unwrap();
    wait_for_log(&programs.controller, "standing by holder").await;
    cluster.fleet.release("worker");
    cluster.wait_for_rollout("worker", &before).await;

    assert_eq!(cluster.fleet_history().await.most_workers_updating, 1);
    assert_eq!(lease_holder(&cluster).await, second_leader);
    assert_wrote_only_leases(&cluster, "controller", earlier_writes);
}

/// A leader dies while a webhook holds its start of a node. The successor cannot see that write,
/// so it leaves the nodes alone for as long as the write may still arrive.
#[tokio::test]
async fn a_successor_starts_no_node_while_a_dead_leaders_write_may_still_arrive() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let proxy = Proxy::start(&cluster.sandbox, "controller").await.unwrap();
    let sandbox = &cluster.sandbox;
    let leader = sandbox.start_with(proxy.kubeconfig(), "controller", "1", &[NO_SETTLE]);
    let leader = leader.unwrap();
    let _operator = cluster.start_operator("1");
    cluster.wait_for_reported_version("1").await;
    let mut successor = start_standby(&cluster, "1");
    wait_for_log(&successor, "standing by").await;

    proxy.inject(Faults {
        slow_resource: Some("nodes"),
        write_delay: Duration::from_secs(25),
        ..Faults::default()
    });
    let earlier_writes = proxy.times_of_requests("/nodes/").len();
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    wait_until("the start to be sent", async || {
        proxy.times_of_requests("/nodes/").len() > earlier_writes
    })
    .await;
    drop(leader);

    wait_for_log(&successor, "leading").await;
    wait_until("the late write to arrive", async || proxy.is_idle()).await;
    cluster.wait_until_desired("worker-0", &target).await;
    let by_successor = |write: &Write| write.user == "standby" && write.resource == "nodes";
    assert_eq!(cluster.count_writes(by_successor), 0);

    // The successor cannot know that no more writes will arrive, so it must not release the lease.
    assert!(successor.terminate().await.unwrap().success());
    assert_ne!(lease_holder(&cluster).await, "");
}

/// The metrics follow the cluster's state. Without an API server a program is not ready but still
/// alive, and with `--log-format=json` every line that it logs is JSON.
#[tokio::test]
async fn metrics_and_health_tell_the_truth() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let operator_flags = [SERVE_METRICS, "--log-format=json"];
    let controller_flags = [SERVE_METRICS, "--log-format=json", NO_SETTLE];

    // The version gate is closed until the operator has written the ControllerConfig.
    let controller = cluster.start_controller_with("1", &controller_flags);
    wait_for_metric(&controller, "mco_render_blocked 1").await;
    let operator = cluster.start_operator_with("1", &operator_flags);
    wait_for_metric(&controller, r#"mco_updated_machine_count{pool="worker"} 2"#).await;
    let metrics = http_get(&controller, "/metrics").await;
    assert_contains(&metrics, "application/openmetrics-text");
    assert_contains_all(&metrics, &["mco_render_blocked 0", "mco_leader 1"]);
    let metrics = http_get(&operator, "/metrics").await;
    assert_contains(&metrics, r#"mco_build_info{version="1"} 1"#);
    assert_contains(&metrics, r#"_count{reconciler="sync"}"#);

    // A standby is ready too, although it does not lead.
    let standby = cluster.start_operator_with("1", &operator_flags);
    for process in [&controller, &operator, &standby] {
        wait_for_reply(process, "/readyz", "200 OK").await;
    }
    assert_contains(&http_get(&standby, "/metrics").await, "mco_leader 0");

    cluster.sandbox.plane.stop_api_server();
    for process in [&controller, &operator, &standby] {
        wait_for_reply(process, "/readyz", "503").await;
        assert_contains(&http_get(process, "/healthz").await, "200 OK");
        for line in process.log().lines() {
            let entry: Value = serde_json::from_str(line).unwrap();
            assert!(!entry["level"].is_null(), "{line}");
        }
    }
}
