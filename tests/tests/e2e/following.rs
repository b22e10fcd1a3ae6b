//! `kubectl mco wait` and `status --watch` follow watches, and stay right when those fail.

use std::net::TcpListener;
use std::time::Instant;

use futures::{StreamExt, stream};
use mco_crds::names::NAMESPACE;
use mco_tests::{Faults, Process, Proxy};
use serde_json::json;

use crate::support::*;

/// Only the URL of a list has this.
const ANY_LIST: &str = "limit=";
const NODE_LIST: &str = "/nodes?&limit=";
const NODE_WATCH: &str = "/nodes?&watch=true";

/// A command of the CLI, whose requests go through a proxy of its own.
struct Follower {
    process: Process,
    proxy: Proxy,
}

impl Follower {
    async fn start(cluster: &Cluster, arguments: &str) -> Self {
        Self::start_as("admin", cluster, arguments).await
    }

    async fn start_as(user: &str, cluster: &Cluster, arguments: &str) -> Self {
        let proxy = Proxy::start(&cluster.sandbox, user).await.unwrap();
        let kubeconfig = proxy.kubeconfig().display();
        let process = cluster.start_mco(&format!("{arguments} --kubeconfig={kubeconfig}"));
        Self { process, proxy }
    }

    fn count_requests(&self, url_part: &str) -> usize {
        self.proxy.times_of_requests(url_part).len()
    }

    async fn wait_for_line(&self, words: &str) {
        wait_for_log(&self.process, words).await;
    }

    /// A watch is a series of short requests, so this lets some seconds pass in which it works.
    async fn wait_for_rounds_of_watch(&self, rounds: usize) {
        let wanted = self.count_requests(NODE_WATCH) + rounds;
        wait_until("the watch to go on", async || {
            self.count_requests(NODE_WATCH) >= wanted
        })
        .await;
    }

    async fn wait_for_exit_code(&mut self) -> i32 {
        self.process.exited().await.unwrap().code().unwrap()
    }
}

/// Begins a rollout to the workers, each of which finishes only when the test releases it.
async fn begin_held_rollout(cluster: &Cluster, workers: usize) -> String {
    for index in 0..workers {
        cluster.fleet.hold(&format!("worker-{index}"));
    }
    cluster.retarget_workers(motd("worker", "new")).await
}

#[tokio::test]
async fn no_list_is_repeated_until_wait_confirms_its_verdict() {
    let cluster = Cluster::new(Masters(1), Workers(3)).await;
    let _programs = cluster.start_programs().await;
    let target = begin_held_rollout(&cluster, 3).await;

    let mut wait = Follower::start(&cluster, "wait worker").await;
    let status = Follower::start(&cluster, "status --watch worker").await;
    wait.wait_for_line("0 of 3 nodes updated").await;
    status.wait_for_line("node worker-0: Updating").await;
    let lists_of_wait = wait.count_requests(ANY_LIST);
    let lists_of_status = status.count_requests(ANY_LIST);

    for index in 0..2 {
        let node = format!("worker-{index}");
        cluster.fleet.release(&node);
        let count = format!("{} of 3 nodes updated", index + 1);
        wait.wait_for_line(&count).await;
        status.wait_for_line(&format!("node {node}: Updated")).await;
    }
    wait.wait_for_rounds_of_watch(3).await;
    assert_eq!(wait.count_requests(NODE_LIST), 1);
    assert_eq!(wait.count_requests(ANY_LIST), lists_of_wait);

    cluster.fleet.release("worker-2");
    assert_eq!(wait.wait_for_exit_code().await, 0);
    assert_contains(&wait.process.log(), &format!("all nodes run {target}"));
    assert_eq!(wait.count_requests(ANY_LIST), 2 * lists_of_wait);

    status.wait_for_line("Updated, 3 of 3 nodes updated").await;
    cluster.oc("delete node worker-2").await;
    status.wait_for_line("Updated, 2 of 2 nodes updated").await;
    assert_eq!(status.count_requests(ANY_LIST), lists_of_status);
}

#[tokio::test]
async fn both_commands_survive_a_restart_of_the_api_server_and_then_watch_again() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let target = begin_held_rollout(&cluster, 2).await;
    let mut wait = cluster.start_mco("wait worker");
    let status = Follower::start(&cluster, "status --watch worker").await;
    wait_for_log(&wait, "0 of 2 nodes updated").await;
    status.wait_for_line("node worker-0: Updating").await;

    cluster.sandbox.plane.stop_api_server();
    wait_for_log(&wait, "error: cannot reach").await;
    status.wait_for_line("error: cannot list").await;
    cluster.sandbox.plane.start_api_server().await.unwrap();

    cluster.fleet.release("worker-0");
    wait_for_log(&wait, "1 of 2 nodes updated").await;
    status.wait_for_line("node worker-1: Updating").await;
    status.wait_for_rounds_of_watch(1).await;
    let node_lists = status.count_requests(NODE_LIST);
    assert_eq!(wait.exit_status(), None);

    cluster.fleet.release("worker-1");
    assert!(wait.exited().await.unwrap().success(), "{}", wait.log());
    assert_contains(&wait.log(), &format!("all nodes run {target}"));
    status.wait_for_line("node worker-1: Updated").await;
    assert_eq!(status.count_requests(NODE_LIST), node_lists);
}

/// The watches show a pool that is done, because the one that would show its next change is silent.
#[tokio::test]
async fn wait_does_not_succeed_on_the_word_of_a_watch_that_lags() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    programs.controller.terminate().await.unwrap();
    cluster.apply_server_side(motd("worker", "new")).await;
    let mut wait = Follower::start(&cluster, "wait worker").await;
    wait.wait_for_line("waiting for the controller to render")
        .await;

    wait.proxy.inject(Faults {
        silent_resource: Some("kubeletconfigs"),
        ..Faults::default()
    });
    cluster.apply_server_side(max_pods("pods", 200)).await;
    cluster.oc("delete mc 50-worker-motd").await;
    wait.wait_for_line("to see the change of KubeletConfig pods")
        .await;
    assert_eq!(wait.process.exit_status(), None);

    // The watch stays silent, so only new lists can show that the controller has caught up.
    let before = cluster.target("worker").await;
    programs.controller = cluster.start_controller("1");
    assert_eq!(wait.wait_for_exit_code().await, 0);
    let target = cluster.target("worker").await;
    assert_ne!(target, before);
    assert!(is_done(&cluster.node("worker-0").await, &target));
}

#[tokio::test]
async fn status_catches_up_after_its_watch_expires_or_its_connections_go_silent() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let status = Follower::start(&cluster, "status --watch worker").await;
    status.wait_for_line("node worker-0: Updated").await;

    // Now and then, the proxy answers 410 in place of an event.
    status.proxy.inject(Faults {
        random_errors: Some(fastrand::Rng::with_seed(1)),
        ..Faults::default()
    });
    wait_until("the watch to expire", async || {
        let note = json!({"note": cluster.unique_name("note")});
        cluster.annotate("master-0", note).await;
        status.count_requests(NODE_LIST) > 1
    })
    .await;
    status.proxy.inject(Faults::default());
    cluster.cordon("worker-0").await;
    status.wait_for_line("node worker-0: Cordoned").await;

    status.wait_for_rounds_of_watch(1).await;
    status.proxy.silence_open_connections();
    cluster.cordon("worker-1").await;
    status.wait_for_line("node worker-1: Cordoned").await;
}

#[tokio::test]
async fn an_account_that_may_not_watch_polls_and_does_not_keep_asking() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let resources = ["machineconfigs", "machineconfigpools", "nodes"];
    cluster.let_nobody_list(&resources).await;
    begin_held_rollout(&cluster, 2).await;

    let mut wait = Follower::start_as("nobody", &cluster, "wait worker").await;
    let status = Follower::start_as("nobody", &cluster, "status --watch worker").await;
    wait.wait_for_line("0 of 2 nodes updated").await;
    status.wait_for_line("node worker-0: Updating").await;
    cluster.fleet.release("worker-0");
    wait.wait_for_line("1 of 2 nodes updated").await;
    status.wait_for_line("node worker-1: Updating").await;
    cluster.fleet.release("worker-1");

    assert_eq!(wait.wait_for_exit_code().await, 0);
    for follower in [&wait, &status] {
        assert!(!follower.process.log().contains("error"));
        assert!(follower.count_requests(NODE_WATCH) < follower.count_requests(NODE_LIST));
    }
}

/// No controller runs, so nothing that is watched changes.
#[tokio::test]
async fn a_new_crd_and_the_passing_of_time_are_noticed_without_any_event() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    programs.controller.terminate().await.unwrap();
    let crd_name = "crd rolloutpolicies.mco-rs.dev";
    let mut crd = cluster.oc_get_json(crd_name).await;
    crd["metadata"] = json!({"name": crd["metadata"]["name"]});
    cluster.oc(&format!("delete {crd_name}")).await;

    let status = Follower::start(&cluster, "status --watch worker").await;
    status.wait_for_line("node worker-0: Updated").await;
    cluster.apply_server_side(crd).await;
    let established = format!("wait --for=condition=Established {crd_name}");
    cluster.oc(&established).await;
    let patching = json!({"patching": {"updates": "All", "every": "24h"}});
    let policy = rollout_policy("worker", patching);
    cluster.apply_server_side(policy).await;
    status.wait_for_line("Patching: all updates every").await;
    assert_eq!(status.count_requests(NODE_LIST), 1);

    cluster.apply(motd("worker", "new")).await;
    let output = cluster.mco_fails("wait worker --timeout 2s").await;
    assert_contains_all(&output, &["the controller to render", "the time is up"]);
}

/// Each look of `wait` gets the ConfigMap, so the proxy can count the looks.
#[tokio::test]
async fn a_burst_of_changes_is_taken_in_at_two_looks_a_second_at_most() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    programs.controller.terminate().await.unwrap();
    let texts = config_map(NAMESPACE, "texts", json!({"motd": "hello"}));
    cluster.apply_server_side(texts).await;
    let file = json!({"path": "/etc/motd", "configMapKeyRef": {"name": "texts", "key": "motd"}});
    let config = node_config("base", json!({"files": [file]}));
    cluster.apply_server_side(config).await;

    let started = Instant::now();
    let wait = Follower::start(&cluster, "wait worker").await;
    wait.wait_for_rounds_of_watch(1).await;
    for index in 0..200 {
        let labels = json!({"counter": index.to_string()});
        cluster.label("worker-0", labels).await;
    }
    cluster.apply(max_pods("pods", 200)).await;
    wait.wait_for_line("the change of KubeletConfig pods").await;

    let looks = wait.count_requests("/configmaps/texts");
    let most_looks = 2 * started.elapsed().as_secs() + 2;
    assert!((2..=most_looks).contains(&(looks as u64)), "{looks} looks");
}

/// The next page of Nodes is asked for early, and that of a custom resource only after the last one.
#[tokio::test]
async fn lists_of_several_pages_are_read_whole_and_then_watched() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let mut programs = cluster.start_programs().await;
    programs.controller.terminate().await.unwrap();
    let configs = (0..201).map(|index| {
        let name = format!("50-{index:03}");
        let config = file_config(&name, "worker", file(&format!("/etc/{name}"), "text"));
        cluster.apply_server_side(config)
    });
    stream::iter(configs).buffer_unordered(8).count().await;
    let nodes = (0..501).map(|index| {
        let metadata = json!({"name": format!("bare-{index:03}")});
        cluster.apply_server_side(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}))
    });
    stream::iter(nodes).buffer_unordered(8).count().await;

    assert_contains(&cluster.mco("explain /etc/50-200").await, "50-200");
    assert_contains(&cluster.mco("status").await, "501 nodes: 501 NoDaemon");

    let status = Follower::start(&cluster, "status --watch worker").await;
    status.wait_for_line("node bare-500: NoDaemon").await;
    cluster.add_node("new", &[]).await;
    status.wait_for_line("node new: ").await;
    assert_eq!(status.count_requests(NODE_LIST), 2);
}

/// Connecting alone would be given ten seconds, and a list a minute.
#[tokio::test]
async fn a_server_that_never_answers_does_not_hold_wait_for_long_after_its_timeout() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let plane = &cluster.sandbox.plane;
    let kubeconfig = std::fs::read_to_string(plane.kubeconfig("admin")).unwrap();
    let silent_address = silent.local_addr().unwrap().to_string();
    let kubeconfig = kubeconfig.replace(&plane.address().to_string(), &silent_address);
    let kubeconfig = cluster.write_file("silent.kubeconfig", kubeconfig);

    let wait = format!("wait worker --timeout=1s --kubeconfig={kubeconfig}");
    assert_contains(&cluster.mco_fails(&wait).await, "did not answer in 5s");
}
