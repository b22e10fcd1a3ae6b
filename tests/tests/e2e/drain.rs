//! Drains, with real pods and Kubernetes' real disruption controller.
//!
//! A daemon asks for a drain in its node's annotation `desiredDrain`, and the controller answers
//! in `lastAppliedDrain`. There is no kubelet, so the tests play its part.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::api::ListParams;
use mco_crds::names::annotation::{DESIRED_DRAIN, DRAIN_STARTED, LAST_APPLIED_DRAIN};
use mco_crds::names::{NAMESPACE, label};
use mco_tests::{Faults, Proxy};
use serde_json::{Value, json};

use crate::support::*;

/// Waits until the namespace `default` has exactly these pods, given in alphabetical order.
async fn wait_for_pods(cluster: &Cluster, expected: &[&str]) {
    let api = cluster.api_in::<Pod>("default");
    wait_until(&format!("the pods to be {expected:?}"), async || {
        let pods = api.list(&ListParams::default()).await.unwrap();
        let names: Vec<String> = pods.iter().map(Pod::name_any).collect();
        names == expected
    })
    .await;
}

/// How many watches on pods are open, according to the API server's own metrics.
async fn open_pod_watches(cluster: &Cluster) -> u32 {
    let mut watches = 0;
    for line in cluster.oc("get --raw /metrics").await.lines() {
        if line.contains("apiserver_longrunning_requests{") && line.contains(r#"resource="pods""#) {
            let (_, value) = line.rsplit_once(' ').unwrap();
            watches += value.parse::<u32>().unwrap();
        }
    }
    watches
}

/// Asks for a drain or an uncordon, as the node's daemon would.
async fn request(cluster: &Cluster, node: &str, request: &str) {
    cluster
        .annotate(node, json!({DESIRED_DRAIN: request}))
        .await;
}

/// Adds one pod of each kind that a drain of the node `real` must tell apart.
async fn add_each_kind_of_pod(cluster: &Cluster) {
    let daemon_set = json!([{
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": "agent",
        "uid": "1",
        "controller": true,
    }]);
    let mirror = json!({"kubernetes.io/config.mirror": "1"});

    let pods = [
        TestPod::new("agent")
            .on("real")
            .metadata("ownerReferences", daemon_set.clone()),
        TestPod::new("agent-finished")
            .on("real")
            .metadata("ownerReferences", daemon_set)
            .phase("Failed"),
        TestPod::new("bare").on("real"),
        TestPod::new("database").on("real").label("app", "database"),
        TestPod::new("elsewhere").on("master-0"),
        TestPod::new("job").on("real").phase("Succeeded"),
        TestPod::new("mirror")
            .on("real")
            .metadata("annotations", mirror),
    ];
    for pod in pods {
        cluster.add_pod(pod).await;
    }
}

/// The PodDisruptionBudget `keep-one`, which forbids evicting the last database pod.
fn database_budget() -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "keep-one"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "database"}}},
    })
}

/// Adds [`database_budget`], and waits until the disruption controller has seen it.
async fn protect_the_database(cluster: &Cluster) {
    cluster.apply(database_budget()).await;

    let budgets = cluster.api_in::<PodDisruptionBudget>("default");
    wait_for_some("the budget's status", async || {
        let budget = budgets.get("keep-one").await.unwrap();
        budget.status?.observed_generation
    })
    .await;
}

/// A PodDisruptionBudget holds up a drain. The pool says which pod and which budget, the node
/// fails after an hour even across a restart of the controller, and the update finishes by itself
/// once the budget allows. The controller watches pods only for as long as the drain lasts.
#[tokio::test]
async fn a_blocked_drain_names_the_pod_and_the_budget_survives_a_restart_and_finishes_when_lifted()
{
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let _disruption_controller = cluster.start_kube_controllers("disruption");
    let real = cluster.add_real_node("real").await;
    let mut programs = cluster.start_programs().await;
    cluster.set_action_for_etc("Drain").await;
    add_each_kind_of_pod(&cluster).await;
    protect_the_database(&cluster).await;
    let idle_watches = open_pod_watches(&cluster).await;

    // The drain removes all that it may, and the host stays unchanged while the database is there.
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    let blocked = cluster.wait_for_condition("worker", "DrainBlocked").await;
    let culprits = [
        "Node real",
        "pod default/database",
        "disruption budget keep-one",
    ];
    assert_contains_all(&blocked.message, &culprits);
    wait_for_pods(&cluster, &["agent", "database", "elsewhere", "mirror"]).await;
    let node = cluster.wait_until_desired("real", &target).await;
    assert!(is_cordoned(&node));
    assert_eq!(real.motd(), None);
    wait_until("one watch on the node's pods", async || {
        open_pod_watches(&cluster).await == idle_watches + 1
    })
    .await;

    // The next controller reads the drain's start from the node, and so finds that more than an
    // hour has passed.
    programs.controller.terminate().await.unwrap();
    let long_ago = json!({DRAIN_STARTED: "2020-01-01T00:00:00Z"});
    cluster.annotate("real", long_ago).await;
    let controller = cluster.start_controller_with("1", &[SERVE_METRICS]);
    cluster.wait_for_event("DrainFailed", "keep-one").await;
    wait_for_metric(&controller, r#"mcc_drain_err{node="real"} 1"#).await;
    let reason = "failed to drain node: real after 1 hour";
    cluster.wait_until_degraded("real", reason).await;

    // The pool's condition gets a new message, but has been True all along.
    let status = cluster
        .wait_for_pool("worker", |status| {
            let blocked = status.conditions.get("DrainBlocked").unwrap();
            blocked.message.contains("since 2020-01-01")
        })
        .await;
    let still_blocked = status.conditions.get_if_true("DrainBlocked").unwrap();
    assert_eq!(still_blocked.since(), blocked.since());

    // Loosening the budget is enough for the update to finish.
    let loosen = r#"patch pdb keep-one --type=merge -p {"spec":{"minAvailable":0}}"#;
    cluster.oc(loosen).await;
    let node = cluster.wait_until_done("real", &target).await;
    assert!(!is_cordoned(&node));
    assert_eq!(real.motd().unwrap(), "new");
    wait_for_pods(&cluster, &["agent", "elsewhere", "mirror"]).await;
    cluster
        .wait_for_false_condition("worker", "DrainBlocked")
        .await;
    wait_until("the watch to end", async || {
        open_pod_watches(&cluster).await == idle_watches
    })
    .await;
    let metrics = http_get(&controller, "/metrics").await;
    assert!(!metrics.contains("mcc_drain_err{"));
}

/// One budget holds up the drains of two nodes. Only one pod of each is tried again, each node gets
/// a warning of its own, and all pods leave once the budget is gone.
#[tokio::test]
async fn blocked_drains_send_few_evictions_and_each_warns_on_its_own_node() {
    const NODES: [&str; 2] = ["worker-0", "worker-1"];
    const PODS_PER_NODE: usize = 6;
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 2).await;

    // No controller computes this budget's status, so it allows nothing.
    cluster.apply(database_budget()).await;
    for node in NODES {
        for index in 0..PODS_PER_NODE {
            let pod = TestPod::new(&format!("{node}-{index}")).on(node);
            cluster.add_pod(pod.label("app", "database")).await;
        }
    }
    for node in NODES {
        request(&cluster, node, "drain-x").await;
    }

    // Every pod is tried once. After that, each node tries one pod at a time.
    let first_tries = NODES.len() * PODS_PER_NODE;
    let evictions = wait_for_some("evictions to be repeated", async || {
        let count = cluster.count_writes(|write| write.resource == "pods/eviction");
        (count >= first_tries + 4).then_some(count)
    })
    .await;
    assert!(evictions < first_tries + PODS_PER_NODE, "{evictions}");

    // Both drains began in the same second.
    for node in NODES {
        let long_ago = json!({DRAIN_STARTED: "2020-01-01T00:00:00Z"});
        cluster.annotate(node, long_ago).await;
    }
    for node in NODES {
        let own_pod = format!("pod default/{node}-0");
        cluster.wait_for_event("DrainFailed", &own_pod).await;
        let description = cluster.oc(&format!("describe node {node}")).await;
        assert_contains_all(&description, &["DrainFailed", &own_pod]);

        let uid = cluster.node(node).await.uid().unwrap();
        let about_node = format!("get events --field-selector involvedObject.uid={uid}");
        assert_contains(&cluster.oc(&about_node).await, "DrainFailed");
    }

    cluster.oc("delete pdb keep-one").await;
    for node in NODES {
        cluster.wait_for_drain_answer(node, "drain-x").await;
    }
    wait_for_pods(&cluster, &[]).await;
}

/// A slow drain holds up no other node's drain. The controller does not drain a cluster's only
/// node, does not evict its own pod, and does not lift a cordon that an administrator set.
#[tokio::test]
async fn nodes_drain_side_by_side_and_only_our_own_cordons_are_lifted() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let _programs = cluster.start_programs().await;

    // The pods of a cluster's only node have nowhere to go, so its request is simply granted.
    cluster.add_pod(TestPod::new("alone").on("master-0")).await;
    request(&cluster, "master-0", "drain-x").await;
    let only_node = cluster.wait_for_drain_answer("master-0", "drain-x").await;
    assert!(!is_cordoned(&only_node));
    request(&cluster, "master-0", "uncordon-x").await;

    // Three workers join. An administrator cordons one, and another runs our controller.
    cluster.set_max_unavailable("worker", 3).await;
    cluster.fleet.populate(0, 3).await.unwrap();
    cluster
        .wait_for_pool("worker", |status| status.ready_machine_count == 3)
        .await;
    cluster.cordon("worker-1").await;
    let our_pod = TestPod::new("ours")
        .on("worker-2")
        .metadata("namespace", json!(NAMESPACE))
        .label(label::PROGRAM, "machine-config-controller");
    cluster.add_pod(our_pod).await;

    // All three ask for a drain. The first has a pod that is slow to stop, and the others finish.
    for (node, grace_seconds) in [("worker-0", 600), ("worker-1", 0), ("worker-2", 0)] {
        let pod = TestPod::new(&format!("on-{node}")).on(node);
        cluster.add_pod(pod.grace_seconds(grace_seconds)).await;
        request(&cluster, node, "drain-x").await;
    }
    for name in ["worker-1", "worker-2"] {
        let node = cluster.wait_for_drain_answer(name, "drain-x").await;
        assert!(is_cordoned(&node));
    }

    // The slow pod gets its whole grace period, and its node is not drained until it is gone.
    let pods = cluster.api_in::<Pod>("default");
    let grace_seconds = wait_for_some("the eviction", async || {
        let pod = pods.get("on-worker-0").await.unwrap();
        pod.metadata.deletion_grace_period_seconds
    })
    .await;
    assert_eq!(grace_seconds, 600);
    let slow_node = cluster.wait_for_node("worker-0", is_cordoned).await;
    assert_eq!(annotation_of(&slow_node, LAST_APPLIED_DRAIN), "");
    let finish_pod = "delete pod on-worker-0 --force --grace-period=0";
    cluster.oc(finish_pod).await;
    cluster.wait_for_drain_answer("worker-0", "drain-x").await;
    wait_for_pods(&cluster, &["alone"]).await;
    cluster.oc(&format!("get pod ours -n {NAMESPACE}")).await;

    // All three ask to be uncordoned, and the administrator's cordon stays.
    for name in ["worker-0", "worker-1", "worker-2"] {
        request(&cluster, name, "uncordon-x").await;
        let node = cluster.wait_for_drain_answer(name, "uncordon-x").await;
        assert_eq!(is_cordoned(&node), name == "worker-1", "{name}");
    }
}

/// The API server's cache shows the pods as they were some time ago. Each node has got a pod since,
/// and its drain must evict that pod and wait for it, whatever the cache shows in its place.
#[tokio::test]
async fn a_pod_that_the_api_servers_cache_lacks_is_evicted_and_waited_for() {
    const NODES: [&str; 4] = ["worker-0", "worker-1", "worker-2", "worker-3"];
    let cluster = Cluster::new(Masters(1), Workers(NODES.len())).await;
    let mut programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 4).await;
    let proxy = Proxy::start(&cluster.sandbox, "controller").await.unwrap();
    programs.controller.terminate().await.unwrap();
    let sandbox = &cluster.sandbox;
    let controller = sandbox.start_with(proxy.kubeconfig(), "controller", "1", &[NO_SETTLE]);
    programs.controller = controller.unwrap();

    // The cache shows no pod on the first node, and on the second only one that has gone since. On
    // the third, that pod's deletion is the first change that the watch brings.
    for (name, node) in [
        ("gone-1", "worker-1"),
        ("gone-2", "worker-2"),
        ("known-2", "worker-2"),
        ("known-3", "worker-3"),
    ] {
        cluster.add_pod(TestPod::new(name).on(node)).await;
    }
    let pods = cluster.api_in::<Pod>("default");
    let outdated_list = pods.list(&ListParams::default()).await.unwrap();
    proxy.inject(Faults {
        cache_version: outdated_list.metadata.resource_version,
        ..Faults::default()
    });
    cluster.oc("delete pod gone-1 gone-2").await;

    for node in NODES {
        cluster.add_stuck_pod(&format!("hidden-{node}"), node).await;
        request(&cluster, node, "drain-x").await;
    }
    for node in NODES {
        wait_for_some(&format!("the eviction from {node}"), async || {
            let pod = pods.get(&format!("hidden-{node}")).await.unwrap();
            pod.metadata.deletion_timestamp
        })
        .await;
    }
    assert!(proxy.times_of_requests("resourceVersion=0").len() >= NODES.len());

    cluster.let_controller_catch_up().await;
    for node in NODES {
        assert_eq!(
            annotation_of(&cluster.node(node).await, LAST_APPLIED_DRAIN),
            ""
        );
        cluster
            .oc(&format!(
                "delete pod hidden-{node} --force --grace-period=0"
            ))
            .await;
        cluster.wait_for_drain_answer(node, "drain-x").await;
    }
    wait_for_pods(&cluster, &[]).await;
}
