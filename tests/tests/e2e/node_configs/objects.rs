//! What the API server and the controller make of a NodeConfig.

use mco_crds::names::NAMESPACE;
use mco_crds::names::annotation::DESIRED_DRAIN;
use serde_json::json;

use super::{read_on_each, wait_for_reason};
use crate::support::*;

#[tokio::test]
async fn the_schema_catches_mistakes_and_explains_each_field() {
    let cluster = Cluster::new(Masters(0), Workers(0)).await;
    let file = |file| json!({"files": [file]});
    let mistakes = [
        (json!({"pools": []}), "spec.pools"),
        (
            file(json!({"path": "etc/a", "text": ""})),
            "spec.files[0].path",
        ),
        (file(json!({"path": "/a"})), "exactly one of"),
        (
            file(json!({"path": "/a", "text": "", "block": ""})),
            "exactly one of",
        ),
        (
            file(json!({"path": "/a", "block": "", "mode": "0600"})),
            "remove mode",
        ),
        (file(json!({"path": "/a", "text": "", "mode": 644})), "mode"),
        (
            file(json!({"path": "/a", "text": "", "contents": ""})),
            "contents",
        ),
        (json!({"units": [{"name": "chrony"}]}), "spec.units[0].name"),
        (
            json!({"units": [{"name": "a.service", "state": "running"}]}),
            "\"started\"",
        ),
        (
            json!({"users": [{"name": "a"}, {"name": "a"}]}),
            "Duplicate",
        ),
        (
            json!({"checks": [{"name": "a", "command": "true"}]}),
            "command",
        ),
        (
            json!({"registryMirrors": [{"registry": "a", "mirrors": ["b"]}]}),
            "mirrors[0]",
        ),
    ];
    for (spec, words) in mistakes {
        let file = cluster.write_json("mistake.json", &node_config("base", spec));
        let refusal = cluster
            .sandbox
            .oc(["apply", "--validate=strict", "-f", &file])
            .await;
        assert_contains(&refusal.unwrap_err().to_string(), words);
    }

    let explain = ["explain", "nodeconfig.spec.files.template"];
    cluster.wait_until_oc_succeeds(&explain).await;
    assert_contains(&cluster.oc(&explain.join(" ")).await, "node.labels");
}

#[tokio::test]
async fn a_node_config_and_its_config_map_reach_the_hosts_with_no_drain_and_are_taken_back() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(2).await;
    let _programs = cluster.start_programs().await;
    let without = cluster.target("worker").await;
    nodes[0]
        .host
        .write("/etc/hosts", "127.0.0.1 localhost\n")
        .unwrap();
    let pristine = nodes[0].host.tree().unwrap();

    cluster
        .apply(config_map(NAMESPACE, "texts", json!({"motd": "one"})))
        .await;
    let files = json!([
        {"path": "/etc/motd", "configMapKeyRef": {"name": "texts", "key": "motd"}},
        {"path": "/etc/hosts", "block": "10.0.0.5 registry\n"},
    ]);
    let config = node_config("base", json!({"files": files}));
    let preview = cluster.plan(config.clone(), PLAN_NODES_CHANGE).await;
    let first = cluster.retarget_workers(config).await;
    assert_contains(&preview, &first);

    wait_for_reason(&cluster, "base", "Applied", "RolledOut").await;
    assert_eq!(read_on_each(&nodes, "/etc/motd"), ["one", "one"]);
    assert_contains_all(
        &nodes[0].host.read("/etc/hosts").unwrap(),
        &["localhost", "registry"],
    );
    let table = squeeze_spaces(&cluster.oc("get nodeconfigs").await);
    assert_contains_all(
        &table,
        &["POOLS ACCEPTED APPLIED", "base [\"worker\"] True True"],
    );

    cluster
        .apply(config_map(NAMESPACE, "texts", json!({"motd": "two"})))
        .await;
    cluster.wait_for_rollout("worker", &first).await;
    assert_eq!(read_on_each(&nodes, "/etc/motd"), ["two", "two"]);

    cluster.oc("delete nodeconfig base").await;
    cluster.wait_until_all_run("worker", &without).await;
    assert_eq!(nodes[0].host.tree().unwrap(), pristine);
    let node = cluster.node("real-0").await;
    assert!(annotation_of(&node, DESIRED_DRAIN).starts_with("uncordon"));
    assert_eq!(
        cluster.count_writes(|write| write.resource.contains("eviction")),
        0
    );
}

#[tokio::test]
async fn a_conflict_or_a_missing_secret_holds_the_pool_until_it_is_mended() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let sysctl = |name, value| node_config(name, json!({"sysctls": {"vm.swappiness": value}}));
    let good = cluster.retarget_workers(sysctl("a", 1)).await;

    cluster.apply(sysctl("b", 2)).await;
    for (name, other) in [("a", "NodeConfig b"), ("b", "NodeConfig a")] {
        let accepted = wait_for_reason(&cluster, name, "Accepted", "Refused").await;
        assert_contains_all(&accepted.message, &[other, "swappiness", "differently"]);
    }
    assert_eq!(cluster.target("worker").await, good);

    let with_token = node_config("b", json!({"files": [token_file("/etc/motd", "agent")]}));
    cluster.apply(with_token).await;
    let accepted = wait_for_reason(&cluster, "b", "Accepted", "Refused").await;
    assert_contains_all(&accepted.message, &["spec.files[0].secretKeyRef", "agent"]);
    // A part of what is asked for would be worse than nothing, so no other change gets by either.
    cluster.apply(sysctl("a", 3)).await;
    wait_for_reason(&cluster, "a", "Applied", "PoolNotRendered").await;
    assert_eq!(cluster.target("worker").await, good);

    cluster.apply(token_secret("agent", "value")).await;
    wait_for_reason(&cluster, "b", "Applied", "RolledOut").await;
    let mended = cluster.target("worker").await;

    cluster.apply(motd("worker", "hello")).await;
    let accepted = wait_for_reason(&cluster, "b", "Accepted", "Refused").await;
    assert_contains_all(&accepted.message, &["50-worker-motd", "/etc/motd"]);
    assert_eq!(cluster.target("worker").await, mended);
}

#[tokio::test]
async fn the_programs_run_without_the_crd_and_notice_when_it_comes() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let name = "crd nodeconfigs.mco-rs.dev";
    let mut crd = cluster.oc_get_json(name).await;
    crd["metadata"] = json!({"name": crd["metadata"]["name"]});
    cluster.oc(&format!("delete {name}")).await;

    let _programs = cluster.start_programs().await;
    let before = cluster.roll_out_motd("worker", "hello").await;
    cluster.mco("status").await;

    cluster.apply_server_side(crd).await;
    let config = node_config("base", json!({"files": [{"path": "/a", "text": ""}]}));
    let file = cluster.write_json("base.json", &config);
    cluster
        .wait_until_oc_succeeds(&["apply", "-f", &file])
        .await;
    cluster.wait_for_rollout("worker", &before).await;
}
