//! The programs cope with connections that go silent, and with an API server that throttles them.

use std::time::{Duration, Instant};

use mco_crds::names::annotation::DESIRED_DRAIN;
use mco_tests::{Faults, FolderHost, Process, Proxy, RETRY_AFTER};
use serde_json::{Value, json};

use crate::support::*;

async fn proxy_for(cluster: &Cluster, program: &str) -> Proxy {
    Proxy::start(&cluster.sandbox, program).await.unwrap()
}

/// Starts version 1 of the `operator` or the `controller`, behind this proxy.
fn start_behind(cluster: &Cluster, proxy: &Proxy, program: &str, flags: &[&str]) -> Process {
    let sandbox = &cluster.sandbox;
    let process = sandbox.start_with(proxy.kubeconfig(), program, "1", flags);
    process.unwrap()
}

/// As [`Cluster::start_programs`], with the controller behind a proxy.
async fn start_programs_with_proxy(cluster: &Cluster) -> (Programs, Proxy) {
    let proxy = proxy_for(cluster, "controller").await;
    let programs = Programs {
        operator: cluster.start_operator("1"),
        controller: start_behind(cluster, &proxy, "controller", &[NO_SETTLE, SERVE_METRICS]),
    };
    cluster.wait_for_first_rollout("worker").await;
    cluster.wait_for_reported_version("1").await;
    cluster.forget_updates().await;
    (programs, proxy)
}

/// Adds the worker `real`, and a proxy for its daemon. The daemon does not run yet.
async fn add_host_with_proxy(cluster: &Cluster) -> (FolderHost, Proxy) {
    let mut host = cluster.add_folder_host("real").await;
    let proxy = Proxy::in_front_of(&cluster.sandbox, &host.kubeconfig).await;
    let proxy = proxy.unwrap();
    host.kubeconfig = proxy.kubeconfig().to_owned();
    (host, proxy)
}

/// How many pages of lists have been asked for. Only lists have a limit.
fn list_count(proxy: &Proxy) -> usize {
    proxy.times_of_requests("limit=").len()
}

/// Waits until `count` more requests have arrived whose URL contains `part`.
async fn wait_for_requests(proxy: &Proxy, part: &str, count: usize) {
    let expected = proxy.times_of_requests(part).len() + count;
    wait_until(&format!("requests for {part}"), async || {
        proxy.times_of_requests(part).len() >= expected
    })
    .await;
}

/// Rolls out this config as far as `worker-0`, which stays in mid-update. Returns the new target.
async fn start_first_worker(cluster: &Cluster, config: Value) -> String {
    cluster.fleet.hold("worker-0");
    let target = cluster.retarget_workers(config).await;
    cluster.wait_until_desired("worker-0", &target).await;
    target
}

/// Lets `worker-0` finish its update, so that the budget has room for the next node.
async fn finish_first_worker(cluster: &Cluster, target: &str) {
    cluster.fleet.release("worker-0");
    cluster.wait_until_done("worker-0", target).await;
}

/// Lets the watch on this resource go silent in mid-rollout, while all others work. The controller
/// must say that it is not ready, and start no node until that watch has resumed and caught up.
async fn assert_no_node_starts_while_silent(resource: &'static str, pause_while_silent: bool) {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let (programs, proxy) = start_programs_with_proxy(&cluster).await;
    let target = start_first_worker(&cluster, motd("worker", "new")).await;
    let lists_before = list_count(&proxy);

    proxy.inject(Faults {
        silent_resource: Some(resource),
        ..Faults::default()
    });
    let earlier_renewals = proxy.times_of_requests("/leases/").len();
    if pause_while_silent {
        cluster.pause("worker").await;
    }
    wait_for_reply(&programs.controller, "/readyz", "503").await;
    // The controller's own clock shows how long that took: it renews its Lease every 2 seconds.
    // Ten seconds make five renewals, and the rest is room for a test that looks late.
    let renewals = proxy.times_of_requests("/leases/").len() - earlier_renewals;
    assert!(renewals <= 9, "{renewals}");

    finish_first_worker(&cluster, &target).await;
    // A new try of the silent watch shows that time has passed since.
    wait_for_requests(&proxy, &format!("/{resource}?"), 2).await;
    assert_eq!(cluster.nodes_sent_to(&target).await, ["worker-0"]);

    proxy.inject(Faults::default());
    wait_for_reply(&programs.controller, "/readyz", "200 OK").await;
    if pause_while_silent {
        cluster.let_controller_catch_up().await;
        assert_eq!(cluster.nodes_sent_to(&target).await, ["worker-0"]);
        cluster.resume("worker").await;
    }
    cluster.wait_until_done("worker-1", &target).await;
    assert_eq!(list_count(&proxy), lists_before);
}

#[tokio::test]
async fn no_node_starts_while_the_watch_that_would_show_a_pause_is_silent() {
    assert_no_node_starts_while_silent("machineconfigpools", true).await;
}

#[tokio::test]
async fn no_node_starts_while_the_watch_on_an_input_of_the_render_is_silent() {
    assert_no_node_starts_while_silent("kubeletconfigs", false).await;
}

/// A bad config is deleted in mid-rollout, while the watch that would show that is silent. When the
/// watch resumes, the pool's last render is as old as the silence, and must start no further node.
#[tokio::test]
async fn no_node_starts_towards_a_config_that_was_deleted_during_a_silence() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let (programs, proxy) = start_programs_with_proxy(&cluster).await;
    let good = cluster.target("worker").await;
    let bad = start_first_worker(&cluster, max_pods("bad", 10)).await;

    proxy.inject(Faults {
        silent_resource: Some("kubeletconfigs"),
        ..Faults::default()
    });
    wait_for_reply(&programs.controller, "/readyz", "503").await;
    cluster.delete_without_waiting("kubeletconfig bad").await;
    finish_first_worker(&cluster, &bad).await;
    proxy.inject(Faults::default());

    cluster.wait_until_done("worker-0", &good).await;
    assert_eq!(cluster.nodes_sent_to(&bad).await, ["worker-0"]);
}

/// The same, while the configs loop waits for a slow write to another pool's config.
#[tokio::test]
async fn no_node_starts_towards_a_config_that_was_deleted_during_a_slow_write() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let (_programs, proxy) = start_programs_with_proxy(&cluster).await;
    let good = cluster.target("worker").await;
    let bad = start_first_worker(&cluster, motd("worker", "bad")).await;

    proxy.inject(Faults {
        slow_resource: Some("machineconfigs"),
        write_delay: Duration::from_secs(10),
        ..Faults::default()
    });
    let creations = || {
        proxy
            .times_of_requests("/machineconfigs?&fieldManager=")
            .len()
    };
    let earlier_creations = creations();
    cluster.apply(motd("master", "new")).await;
    wait_until("the slow write", async || creations() > earlier_creations).await;
    cluster.oc("delete mc 50-worker-motd").await;
    finish_first_worker(&cluster, &bad).await;
    proxy.inject(Faults::default());

    cluster.wait_until_done("worker-0", &good).await;
    assert_eq!(cluster.nodes_sent_to(&bad).await, ["worker-0"]);
}

/// A node goes down while the watch on the nodes is silent, and so uses up the budget. The silence
/// lasts so long that the controller no longer trusts its place in the watch, and lists again.
#[tokio::test]
async fn after_a_long_silence_the_nodes_are_listed_again_and_the_budget_holds() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let (programs, proxy) = start_programs_with_proxy(&cluster).await;
    let before = cluster.target("worker").await;
    proxy.inject(Faults {
        silent_resource: Some("nodes"),
        ..Faults::default()
    });
    wait_for_reply(&programs.controller, "/readyz", "503").await;

    cluster.set_ready("worker-1", "Unknown").await;
    cluster.apply(motd("worker", "new")).await;
    wait_for_requests(&proxy, "/nodes?&limit=", 1).await;
    proxy.inject(Faults::default());

    let target = cluster.wait_for_new_target("worker", &before).await;
    cluster.let_controller_catch_up().await;
    let started = cluster.nodes_sent_to(&target).await;
    assert!(!started.contains(&"worker-0".to_owned()), "{started:?}");
}

/// Every open connection of the controller and of a daemon goes silent during a drain, while new
/// connections work. The controller keeps its Lease, and the daemon soon hears of the drain's end.
#[tokio::test]
async fn the_lease_and_a_drain_outlive_connections_that_all_go_silent() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let (host, daemon_proxy) = add_host_with_proxy(&cluster).await;
    let _daemon = cluster.start_daemon(&host, &[]);
    cluster.wait_until_adopted("real").await;
    let (programs, controller_proxy) = start_programs_with_proxy(&cluster).await;
    cluster.set_action_for_etc("Drain").await;
    let slow_pod = TestPod::new("slow").on("real").grace_seconds(600);
    cluster.add_pod(slow_pod).await;
    wait_until("the daemon's watch requests to grow long", async || {
        daemon_proxy.times_of_requests("watch=true").len() >= 3
    })
    .await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    wait_until("the eviction", async || {
        cluster.count_writes(|write| write.resource == "pods/eviction") > 0
    })
    .await;

    // Its request for the drain makes the daemon check its watch more often again.
    wait_until("a short watch request", async || {
        let requests = daemon_proxy.times_of_requests("timeoutSeconds=5&");
        !requests.is_empty()
    })
    .await;

    controller_proxy.silence_open_connections();
    daemon_proxy.silence_open_connections();
    cluster.oc("delete pod slow --force --grace-period=0").await;

    cluster.wait_until_done("real", &target).await;
    let log = programs.controller.log();
    assert_contains(&log, "the connection is silent");
    assert!(!log.contains("lost the lease"), "{log}");
}

/// Each program waits for as long as the API server asks, and then starts.
#[tokio::test]
async fn a_program_that_is_throttled_at_start_up_waits_and_then_starts() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let (host, daemon_proxy) = add_host_with_proxy(&cluster).await;
    let operator_proxy = proxy_for(&cluster, "operator").await;
    let controller_proxy = proxy_for(&cluster, "controller").await;

    // Each is throttled at another step of its start.
    let throttled = [
        (&daemon_proxy, "/api"),
        (&operator_proxy, "/deployments/machine-config-operator"),
        (&controller_proxy, "/selfsubjectaccessreviews"),
    ];
    for (proxy, part) in throttled {
        proxy.throttle(part);
    }
    let processes = [
        cluster.start_daemon(&host, &[]),
        start_behind(&cluster, &operator_proxy, "operator", &[]),
        start_behind(&cluster, &controller_proxy, "controller", &[NO_SETTLE]),
    ];
    for (process, (proxy, _)) in processes.iter().zip(throttled) {
        wait_for_log(process, "Too many requests").await;
        proxy.stop_throttling();
    }

    cluster.wait_until_adopted("real").await;
    cluster.wait_for_reported_version("1").await;
    assert_waited_as_asked(&daemon_proxy.times_of_requests("/api")[..2]);
}

#[track_caller]
fn assert_waited_as_asked(requests: &[Instant]) {
    let pauses: Vec<Duration> = requests.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(!pauses.is_empty());
    let has_waited = pauses.iter().all(|pause| *pause >= RETRY_AFTER);
    assert!(has_waited, "{pauses:?}");
}

/// All watches are throttled during a drain. They resume without a list, and the drain goes on
/// where it was, with the changes that happened meanwhile.
#[tokio::test]
async fn throttled_watches_resume_without_a_list_and_the_drain_goes_on() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let (programs, proxy) = start_programs_with_proxy(&cluster).await;
    let slow_pod = TestPod::new("slow").on("worker-0").grace_seconds(600);
    cluster.add_pod(slow_pod).await;
    let request = json!({DESIRED_DRAIN: "drain-x"});
    cluster.annotate("worker-0", request).await;
    wait_for_requests(&proxy, "/pods?&watch=true", 1).await;
    let lists_before = list_count(&proxy);

    proxy.throttle("watch=true");
    let earlier_requests = proxy.times_of_requests("/nodes?").len();
    wait_for_log(&programs.controller, "cannot watch nodes: Too many").await;
    wait_for_log(&programs.controller, "cannot watch pods: Too many").await;
    assert_contains(&http_get(&programs.controller, "/readyz").await, "503");
    cluster.oc("delete pod slow --force --grace-period=0").await;
    // This is a larger backlog than one short round may be trusted to deliver.
    for beat in 0..150 {
        let heartbeat = json!({"heartbeat": beat.to_string()});
        cluster.annotate("master-0", heartbeat).await;
    }
    wait_for_requests(&proxy, "/nodes?", 1).await;
    assert_waited_as_asked(&proxy.times_of_requests("/nodes?")[earlier_requests..]);

    proxy.stop_throttling();
    cluster.wait_for_drain_answer("worker-0", "drain-x").await;
    assert_eq!(list_count(&proxy), lists_before);
}
