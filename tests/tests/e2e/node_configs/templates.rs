//! A template gives each node its own file, and a node whose output changes takes a turn.

use mco_crds::names::annotation::{REFRESH, TURN};
use serde_json::{Value, json};

use super::{long_canary, read_on_each};
use crate::support::*;

fn rack_file() -> Value {
    let file = json!({"path": "/etc/rack", "template": "{{ node.name }} {{ node.labels.rack }}"});
    node_config("rack", json!({"files": [file]}))
}

/// Three real nodes in the rack `a`, which all have the file.
async fn start() -> (Vec<RealNode>, Programs, Cluster) {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(3).await;
    for node in &nodes {
        cluster.label(&node.name, json!({"rack": "a"})).await;
    }
    let programs = cluster.start_programs().await;
    let target = cluster.retarget_workers(rack_file()).await;
    cluster.wait_until_all_run("worker", &target).await;
    (nodes, programs, cluster)
}

async fn wait_for_rack(node: &RealNode, rack: &str) {
    let expected = format!("{} {rack}", node.name);
    wait_until(&expected, async || {
        node.host.read("/etc/rack").as_ref() == Some(&expected)
    })
    .await;
}

/// Changes the label of all nodes while the pool is paused, so that they all ask at once.
async fn relabel_all(cluster: &Cluster, nodes: &[RealNode], rack: Value) {
    cluster.pause("worker").await;
    for node in nodes {
        cluster.label(&node.name, json!({"rack": rack})).await;
        let has_asked = |node: &_| annotation_of(node, REFRESH) == "requested";
        cluster.wait_for_node(&node.name, has_asked).await;
    }
    cluster.resume("worker").await;
}

#[tokio::test]
async fn only_a_change_of_the_output_gives_a_turn_and_it_waits_for_the_canary() {
    let (nodes, _programs, cluster) = start().await;
    let target = cluster.target("worker").await;
    let racks = || read_on_each(&nodes, "/etc/rack");
    assert_eq!(racks(), ["real-0 a", "real-1 a", "real-2 a"]);
    assert_contains(&cluster.mco("render --node real-1").await, "real-1 a");

    let bystander = cluster.node("real-0").await;
    cluster.label("real-0", json!({"unrelated": "b"})).await;
    cluster.label("real-1", json!({"rack": "b"})).await;
    wait_for_rack(&nodes[1], "b").await;
    cluster.mco("wait worker").await;
    let bystander_now = cluster.node("real-0").await;
    assert_eq!(
        annotation_of(&bystander_now, TURN),
        annotation_of(&bystander, TURN)
    );

    cluster.set_rollout_policy(long_canary()).await;
    relabel_all(&cluster, &nodes, json!("c")).await;
    cluster.wait_for_policy("Soaking", "").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(racks(), ["real-0 c", "real-1 b", "real-2 a"]);

    let short_soak = json!({"canary": {"nodes": 1, "soak": "1s"}});
    cluster.set_rollout_policy(short_soak).await;
    cluster.mco("wait worker").await;
    assert_eq!(racks(), ["real-0 c", "real-1 c", "real-2 c"]);
    assert_eq!(cluster.target("worker").await, target);
}

#[tokio::test]
async fn a_label_that_all_nodes_lose_fails_only_the_first_and_its_return_mends_that() {
    let (nodes, _programs, cluster) = start().await;
    cluster.set_rollout_policy(long_canary()).await;

    relabel_all(&cluster, &nodes, Value::Null).await;
    cluster.wait_for_policy("Halted", "node.labels.rack").await;
    let failed = cluster
        .wait_until_degraded("real-0", "fails on node real-0")
        .await;
    assert!(!is_cordoned(&failed));
    cluster.let_controller_catch_up().await;
    let status = cluster.pool("worker").await.status.unwrap();
    assert_eq!(status.degraded_machine_count, 1);
    assert_eq!(
        read_on_each(&nodes, "/etc/rack"),
        ["real-0 a", "real-1 a", "real-2 a"]
    );

    for node in &nodes {
        cluster.label(&node.name, json!({"rack": "a"})).await;
    }
    cluster.wait_for_false_condition("worker", "Degraded").await;
    cluster.wait_for_condition("worker", "Updated").await;
}

#[tokio::test]
async fn an_undefined_value_is_foreseen_and_fails_a_node_before_its_drain() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let node = cluster.add_real_node("real-0").await;
    let _programs = cluster.start_programs().await;
    let mut config = rack_file();
    config["spec"]["files"][0]["onChange"] = json!({"drain": true});

    let preview = cluster.plan(config.clone(), PLAN_REFUSED).await;
    assert_contains_all(&preview, &["real-0", "node.labels.rack"]);
    let target = cluster.retarget_workers(config).await;
    let failed = cluster
        .wait_until_degraded("real-0", "node.labels.rack")
        .await;
    assert!(!is_cordoned(&failed));

    cluster.label("real-0", json!({"rack": "a"})).await;
    cluster.wait_until_done("real-0", &target).await;

    // A refresh costs what the file's onChange says.
    let before = cluster.node("real-0").await;
    cluster.label("real-0", json!({"rack": "b"})).await;
    wait_for_rack(&node, "b").await;
    let after = cluster.wait_until_done("real-0", &target).await;
    assert!(!is_cordoned(&after));
    assert!(
        cluster
            .node_versions_between(&before, &after)
            .await
            .iter()
            .any(is_cordoned)
    );
}
