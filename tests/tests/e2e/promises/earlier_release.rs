//! Promise 5, across an upgrade: what release e69a132 stored is still understood.
//!
//! The fixture is an export of a cluster that the programs of that release had run. In it, the
//! canary of the pool `worker` is soaking, and the pool `infra` is being rolled back by hand, with
//! one node in its drain. It has three parts:
//!
//! - `objects` are the cluster's objects, with owners before what they own.
//! - `hosts` are the files of its six hosts.
//! - `history` is what that release's `kubectl mco history` printed for each pool.
//!
//! The times from which timeouts count are replaced with `NOW`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use mco_tests::{FolderHost, Process};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

const FIXTURE: &str = include_str!("../../../fixtures/left-by-e69a132.json");

#[derive(Deserialize)]
struct Export {
    objects: Vec<Value>,
    /// By node, and then by path.
    hosts: BTreeMap<String, BTreeMap<String, ExportedPath>>,
    /// By pool, the rows of its history.
    history: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct ExportedPath {
    /// A directory has none.
    text: Option<String>,
    mode: u32,
}

impl Export {
    /// The config before the newest in a pool's history. In both pools it is the last good one.
    fn last_good(&self, pool: &str) -> &str {
        self.history[pool][1]["config"].as_str().unwrap()
    }
}

/// A host from the export, with a running daemon.
struct RestoredHost {
    _daemon: Process,
    host: FolderHost,
    /// The host as it was before its daemon started.
    original: HostTree,
}

/// Creates the objects. The API server gives each a new UID, which then takes the place of the old
/// one in the objects that follow.
async fn restore_objects(cluster: &Cluster, objects: &[Value]) {
    let mut new_uids = BTreeMap::<String, String>::new();
    for object in objects {
        let mut text = object.to_string();
        for (old_uid, new_uid) in &new_uids {
            text = text.replace(old_uid, new_uid);
        }
        let mut object: Value = serde_json::from_str(&text).unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        let old_uid = metadata.remove("uid").unwrap();

        let new_uid = create_with_status(cluster, &object).await;
        new_uids.insert(old_uid.as_str().unwrap().to_owned(), new_uid);
    }
}

/// Creates an object together with its status, and returns its UID.
async fn create_with_status(cluster: &Cluster, object: &Value) -> String {
    let manifest = cluster.write_json("object.json", object);
    let create = format!("create --validate=false -o jsonpath={{.metadata.uid}} -f {manifest}");
    let uid = cluster.oc(&create).await;

    // The API server drops the status of a new object, except that of a Node.
    if object["status"].is_object() && object["kind"] != "Node" {
        let patch = cluster.write_json("status.json", &json!({"status": object["status"]}));
        let set_status =
            format!("patch --subresource=status --type=merge -f {manifest} --patch-file {patch}");
        cluster.oc(&set_status).await;
    }
    uid
}

async fn restore_host(
    cluster: &Cluster,
    node: &str,
    paths: &BTreeMap<String, ExportedPath>,
) -> RestoredHost {
    let host = FolderHost::create(&cluster.sandbox, node).await.unwrap();
    for (path, exported) in paths {
        match &exported.text {
            Some(text) => host.write(path, text).unwrap(),
            None => fs::create_dir_all(host.path(path)).unwrap(),
        }
        fs::set_permissions(host.path(path), Permissions::from_mode(exported.mode)).unwrap();
    }

    let original = host.tree().unwrap();
    let daemon = cluster.start_daemon(&host, &[]);
    RestoredHost {
        _daemon: daemon,
        host,
        original,
    }
}

/// The present programs take over in mid-rollout. They change no host and lose no history, and
/// both the soak and the rollback go on from where they were.
#[tokio::test]
async fn an_upgrade_in_mid_rollout_and_under_a_rollback_moves_no_other_node_and_loses_no_history() {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let fixture = FIXTURE.replace("\"NOW\"", &format!("\"{now}\""));
    let export: Export = serde_json::from_str(&fixture).unwrap();

    let cluster = Cluster::new(Masters(0), Workers(0)).await;
    // These nodes get real daemons, so the simulated ones must leave them alone.
    cluster.fleet.hold("real");
    restore_objects(&cluster, &export.objects).await;
    cluster.add_stuck_pod("stuck", "real-4").await;
    let mut hosts = BTreeMap::new();
    for (node, paths) in &export.hosts {
        hosts.insert(node.as_str(), restore_host(&cluster, node, paths).await);
    }
    cluster.forget_updates().await;

    // The controller is upgraded first, so it makes its records under a closed version gate.
    let _controller = cluster.start_controller("2");
    cluster.wait_for_condition("worker", "RenderBlocked").await;
    let _operator = cluster.start_operator("2");
    cluster.wait_for_reported_version("2").await;
    cluster.let_controller_catch_up().await;

    // Everything is as the earlier release left it.
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
    for restored in hosts.values() {
        assert_eq!(restored.host.tree().unwrap(), restored.original);
    }
    for pool in ["worker", "infra"] {
        let mut history = cluster.config_history_json(pool).await;
        // That release did not print this field.
        for row in history.as_array_mut().unwrap() {
            row.as_object_mut().unwrap().remove("changes");
        }
        assert_eq!(history, export.history[pool]);
    }
    let rollout = cluster.wait_for_policy("Soaking", "real-0").await.rollout;
    assert_eq!(json!(rollout.soaking_since), now);
    assert_eq!(rollout.last_good, export.last_good("worker"));
    let degraded = cluster.wait_for_condition("infra", "Degraded").await;
    assert_contains_all(&degraded.message, &["Rolled back from", "an administrator"]);

    // The rollback goes on once the drain can finish.
    let finish_pod = "delete pod stuck --force --grace-period=0";
    cluster.oc(finish_pod).await;
    let good_infra = export.last_good("infra");
    cluster.wait_until_all_run("infra", good_infra).await;
    assert_eq!(cluster.take_updated_nodes().await, ["real-5"]);

    // The canary still belongs to this rollout, so its failure leads back to the last good
    // config. Its daemon is stopped first, or that would clear the failure.
    drop(hosts.remove("real-0").unwrap());
    cluster.fail_node("real-0", "it broke").await;
    let good_worker = export.last_good("worker");
    cluster.wait_until_desired("real-0", good_worker).await;
    assert_eq!(cluster.take_updated_nodes().await, ["real-0"]);
}
