//! A Secret's value reaches the hosts of its pools, and nothing else.

use std::os::unix::fs::MetadataExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::{Api, Client};
use mco_crds::names::NAMESPACE;
use mco_crds::names::annotation::{DESIRED_CONFIG, KEY_ANSWER, KEY_REQUEST};
use mco_sealing::{Answer, RequestKey};
use mco_tests::Process;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

use super::{long_canary, read_on_each, wait_for_reason};
use crate::support::*;

const PATH: &str = "/etc/agent/token";
const OLD: &str = "old-xyzzy-4b1d9c07";
const NEW: &str = "new-plugh-e83a2f56";

fn agent(pool: &str) -> Value {
    node_config(
        "agent",
        json!({"pools": [pool], "files": [token_file(PATH, "agent")]}),
    )
}

#[tokio::test]
async fn a_rotation_goes_through_the_canary_and_a_rollback_restores_the_old_value() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(2).await;
    let programs = cluster.start_programs().await;
    cluster.apply_server_side(token_secret("agent", OLD)).await;
    let old = cluster.retarget_workers(agent("worker")).await;
    cluster.wait_until_all_run("worker", &old).await;
    assert_eq!(read_on_each(&nodes, PATH), [OLD, OLD]);
    let mode = nodes[0].host.path(PATH).metadata().unwrap().mode();
    assert_eq!(mode & 0o777, 0o600);

    cluster.set_rollout_policy(long_canary()).await;
    let mut shown = cluster
        .plan(token_secret("agent", NEW), PLAN_NODES_CHANGE)
        .await;
    assert_contains(&shown, PATH);
    cluster.apply_server_side(token_secret("agent", NEW)).await;
    let new = cluster.wait_for_new_target("worker", &old).await;
    cluster.wait_for_policy("Soaking", "").await;
    assert_eq!(read_on_each(&nodes, PATH), [NEW, OLD]);

    // The Secret no longer has the old value, so it comes from our own copy.
    cluster.mco("rollback worker").await;
    cluster.wait_until_done("real-0", &old).await;
    assert_eq!(read_on_each(&nodes, PATH), [OLD, OLD]);
    wait_for_reason(&cluster, "agent", "Applied", "RolledBack").await;

    // A report of drift quotes the lines of other files.
    nodes[0]
        .host
        .write(PATH, &format!("{OLD}\nmore\n"))
        .unwrap();
    cluster.wait_until_degraded("real-0", PATH).await;

    for command in [
        format!("diff {old} {new}"),
        "render --node real-1".to_owned(),
        "describe node/real-0".to_owned(),
        "history worker".to_owned(),
        "status".to_owned(),
        "drift".to_owned(),
    ] {
        let mut cli = cluster.start_mco(&command);
        cli.exited().await.unwrap();
        shown += &cli.log();
    }
    let mut processes = vec![&programs.operator, &programs.controller];
    processes.extend(nodes.iter().map(|node| &node.daemon));
    shown.extend(processes.into_iter().map(Process::log));
    shown += &every_object_but_secrets(&cluster).await;

    assert_contains_all(
        &shown,
        &[&old, &new, "\"kind\": \"Event\"", "MachineConfigNode"],
    );
    for trace in [OLD, NEW].into_iter().flat_map(traces_of) {
        assert!(!shown.contains(&trace), "{trace} has leaked");
    }
}

/// All objects as JSON, and then the decoded contents of all files in MachineConfigs.
async fn every_object_but_secrets(cluster: &Cluster) -> String {
    let listing = cluster.oc("api-resources --verbs=list -o name").await;
    let kinds = Vec::from_iter(listing.lines().filter(|kind| *kind != "secrets"));
    let mut text = cluster
        .oc(&format!("get {} -A -o json", kinds.join(",")))
        .await;

    let configs = cluster.oc_get_json("machineconfigs").await;
    for config in configs["items"].as_array().unwrap() {
        let files = config["spec"]["config"]["storage"]["files"].as_array();
        for file in files.into_iter().flatten() {
            let source = file["contents"]["source"].as_str().unwrap_or_default();
            if let Some((_, encoded)) = source.split_once(";base64,") {
                text += &String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap());
            }
        }
    }
    // Of our own Secrets, only the data may tell of a value.
    for secret in cluster.oc_get_json("secrets -A").await["items"]
        .as_array()
        .unwrap()
    {
        text += &secret["metadata"].to_string();
    }
    text
}

/// The value and the beginnings of its hashes, as text, in hexadecimal and in base64.
fn traces_of(value: &str) -> Vec<String> {
    let mut traces = vec![value.to_owned()];
    for bytes in [
        value.as_bytes(),
        &Sha256::digest(value),
        &Sha512::digest(value),
    ] {
        traces.push(hex::encode(&bytes[..6]));
        traces.push(BASE64_STANDARD.encode(&bytes[..9]));
    }
    traces
}

/// The test plays an intruder who has a node's credentials. It sends the very request that gets
/// a member of the pool its keys.
#[tokio::test]
async fn a_nodes_credentials_do_not_open_the_secret_of_another_pool() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    cluster.apply(custom_pool("vault")).await;
    cluster.add_node("member", &[("vault", "")]).await;
    let empty = cluster.wait_for_first_rollout("vault").await;
    cluster.apply(token_secret("agent", OLD)).await;
    cluster.apply(agent("vault")).await;
    let with_secret = cluster.wait_for_rollout("vault", &empty).await;
    cluster.fleet.hold("");
    cluster.pause("worker").await;

    let key = RequestKey::generate();
    let granted = request_keys(&cluster, "member", &with_secret, &key).await;
    assert_eq!(key.open(&granted.keys).unwrap().len(), 1);
    assert!(RequestKey::generate().open(&granted.keys).is_err());

    let refused = request_keys(&cluster, "worker-0", &with_secret, &key).await;
    assert_contains(
        &refused.refusal.unwrap(),
        "not a config of this node's pool",
    );
    assert_eq!(refused.keys, "");

    let join_the_pool = json!({"labels": {"vault": ""}});
    let ask_as_member = json!({"annotations": {KEY_REQUEST: "a"}});
    for (node, change) in [("worker-0", join_the_pool), ("member", ask_as_member)] {
        let refusal = patch_as_daemon(&cluster, "worker-0", node, change).await;
        assert_contains(&refusal.unwrap_err().to_string(), "denied");
    }
    let secrets = Api::<Secret>::namespaced(daemon_client(&cluster, "worker-0").await, NAMESPACE);
    let listing = secrets.list(&ListParams::default()).await;
    assert_contains(&listing.unwrap_err().to_string(), "forbidden");
    assert_contains(
        &secrets.get("agent").await.unwrap_err().to_string(),
        "forbidden",
    );

    // This pool selects by a label that a kubelet could give its own node.
    let accepted = wait_for_reason(&cluster, "agent", "Accepted", "Valid").await;
    assert_contains(&accepted.message, "which any kubelet may give its own node");
}

async fn request_keys(cluster: &Cluster, node: &str, config: &str, key: &RequestKey) -> Answer {
    let request = key.request();
    let change = json!({"annotations": {DESIRED_CONFIG: config, KEY_REQUEST: request}});
    patch_as_daemon(cluster, node, node, change).await.unwrap();

    let answer = |node: &_| Answer::to(&request, annotation_of(node, KEY_ANSWER));
    let answered = cluster.wait_for_node(node, |node| answer(node).is_some());
    answer(&answered.await).unwrap()
}

/// A client with the credentials of a node's daemon.
async fn daemon_client(cluster: &Cluster, node: &str) -> Client {
    let path = cluster.sandbox.daemon_kubeconfig(node).await.unwrap();
    Client::try_from(Kubeconfig::read_from(path).unwrap()).unwrap()
}

async fn patch_as_daemon(
    cluster: &Cluster,
    daemon: &str,
    node: &str,
    metadata: Value,
) -> kube::Result<Node> {
    let nodes = Api::<Node>::all(daemon_client(cluster, daemon).await);
    let patch = Patch::Merge(json!({"metadata": metadata}));
    nodes.patch(node, &PatchParams::default(), &patch).await
}

#[tokio::test]
async fn a_restore_keeps_the_rendered_name_and_a_value_goes_when_no_config_needs_it() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    cluster.apply(token_secret("agent", OLD)).await;
    let target = cluster.retarget_workers(agent("worker")).await;
    cluster.wait_until_all_run("worker", &target).await;
    cluster.forget_updates().await;

    // A restore gives each object another UID, and the generated config may not be in the backup.
    programs.controller.terminate().await.unwrap();
    let mut backup = list(&cluster, &format!("secrets -n {NAMESPACE}")).await;
    backup.extend(list(&cluster, "nodeconfigs").await);
    for mut object in backup {
        for field in ["uid", "resourceVersion", "creationTimestamp"] {
            object["metadata"][field].take();
        }
        cluster.replace_by_force(&object).await;
    }
    let generated = "99-worker-generated-nodeconfig-agent";
    cluster.remove_finalizers(generated).await;
    cluster.oc(&format!("delete mc {generated}")).await;
    programs.controller = cluster.start_controller("1");
    wait_for_reason(&cluster, "agent", "Applied", "RolledOut").await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.target("worker").await, target);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    // The controller keeps a limited number of old configs, and with them their values.
    let mut newest = target.clone();
    let mut rotations = 0;
    while cluster.rendered_configs().await.contains(&target) {
        rotations += 1;
        assert!(rotations < 40, "the first config is never pruned");
        cluster
            .apply_server_side(token_secret("agent", &format!("v{rotations}")))
            .await;
        newest = cluster.wait_for_rollout("worker", &newest).await;
    }
    let old_value = BASE64_STANDARD.encode(OLD);
    wait_until("the old value to be deleted", async || {
        let secrets = list(&cluster, &format!("secrets -n {NAMESPACE}")).await;
        !secrets
            .iter()
            .any(|secret| secret["data"]["value"] == old_value)
    })
    .await;
}

async fn list(cluster: &Cluster, kind: &str) -> Vec<Value> {
    serde_json::from_value(cluster.oc_get_json(kind).await["items"].take()).unwrap()
}
