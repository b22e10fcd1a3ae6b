//! The eight promises about rollouts, on the real programs. The simulator in `libs/rollout` has the cases
//! that need hours to pass.

mod absence;
mod budget;
mod earlier_release;
mod failures;
mod isolation;
mod last_good;
mod other_writers;
mod undoing;
mod waits;

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::{annotation, label};
use mco_crds::{Condition, MachineConfigPool};
use mco_tests::{FolderHost, Process};
use serde_json::{Value, json};

use crate::support::*;

/// Long enough for `oc replace --force` on a busy machine.
const SETTLE: &str = "--settle=4s";

/// A real daemon and its host.
struct RealNode {
    name: String,
    host: FolderHost,
    _daemon: Process,
}

impl World {
    /// Adds `real-0` and so on, and waits until their daemons have adopted them.
    async fn real_nodes(&self, count: usize) -> Vec<RealNode> {
        let mut nodes = Vec::new();
        for index in 0..count {
            let name = format!("real-{index}");
            let host = self.folder_host(&name).await;
            nodes.push(RealNode {
                _daemon: host.start(&self.sandbox, &[]).unwrap(),
                host,
                name,
            });
        }
        for node in &nodes {
            self.done(&node.name, "none").await;
        }
        nodes
    }

    /// Reports the node's Ready condition as its kubelet would.
    async fn set_ready(&self, node: &str, is_ready: bool) {
        let status = if is_ready { "True" } else { "False" };
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition = json!({"type": "Ready", "status": status, "lastTransitionTime": now});
        self.patch::<Node>(node, json!({"status": {"conditions": [condition]}}))
            .await;
    }

    async fn set_cordoned(&self, node: &str, cordoned: bool) {
        self.patch::<Node>(node, json!({"spec": {"unschedulable": cordoned}}))
            .await;
    }

    /// Waits until this config is the pool's target, and every node is in service with it.
    async fn all_run(&self, pool: &str, config: &str) {
        self.status_where(pool, |status| {
            status.configuration.name == config && status.conditions.holds("Updated")
        })
        .await;
    }

    /// Waits until the pool has rolled out a config that is made from this many MachineConfigs.
    async fn has_rolled_out_sources(&self, pool: &str, count: usize) {
        self.status_where(pool, |status| {
            status.configuration.source.len() == count && status.conditions.holds("Updated")
        })
        .await;
    }

    /// Waits until the pool says that it waits for this reason, with these words in its message.
    async fn waits_for(&self, pool: &str, reason: &str, words: &str) -> Condition {
        let is_it =
            |condition: &Condition| condition.reason == reason && condition.message.contains(words);
        let status = self
            .status_where(pool, |status| {
                status
                    .conditions
                    .holding("RolloutWaiting")
                    .is_some_and(is_it)
            })
            .await;
        status.conditions.get("RolloutWaiting").unwrap().clone()
    }

    /// Waits until the pool's record passes `test`.
    async fn record_where(&self, pool: &str, test: impl Fn(&Value) -> bool) -> Value {
        let read = |pool: &MachineConfigPool| {
            let text = pool
                .metadata
                .annotations
                .as_ref()
                .and_then(|all| all.get(annotation::ROLLOUT));
            text.and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or(Value::Null)
        };
        read(
            &self
                .sandbox
                .wait_for(pool, "to have the expected record", |pool| {
                    test(&read(pool))
                })
                .await
                .unwrap(),
        )
    }

    /// Runs `oc replace` with these flags.
    async fn replace(&self, flags: &str, object: &Value) {
        let file = self
            .sandbox
            .file("object.json", object.to_string())
            .unwrap();
        self.oc(&format!("replace {flags} -f {}", file.display()))
            .await;
    }

    async fn export(&self, what: &str) -> Value {
        serde_json::from_str(&self.oc(&format!("get {what} -o json")).await).unwrap()
    }

    /// The configs in `kubectl mco history`, each with its state.
    async fn history(&self, pool: &str) -> Vec<(String, String)> {
        let history: Value =
            serde_json::from_str(&self.mco(&format!("history {pool} -o json"), 0).await).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        history["configs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (text(&row["config"]), text(&row["state"])))
            .collect()
    }

    /// Returns once every pool has settled after all earlier changes, and the controller has acted on them.
    async fn settle(&self) {
        // A change made now settles after any made before, and the only master shows when it has.
        let text = self
            .sandbox
            .file("settle", "")
            .unwrap()
            .file_name()
            .unwrap()
            .display()
            .to_string();
        self.roll_out("master", &text).await;
        self.catch_up().await;
    }

    /// As [`World::updated_nodes`], without the control plane.
    async fn updated_workers(&self) -> Vec<String> {
        let mut nodes = self.updated_nodes().await;
        nodes.retain(|node| !node.starts_with("master"));
        nodes
    }
}

/// The pool `worker` as a Git repository would have it.
fn worker_manifest() -> Value {
    json!(MachineConfigPool::built_in()[1])
}

/// A KubeletConfig or a ContainerRuntimeConfig for the pools that have this label.
fn generator(kind: &str, name: &str, pool_label: &str, mut spec: Value) -> Value {
    spec["machineConfigPoolSelector"] = json!({"matchLabels": {pool_label: ""}});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn max_pods(name: &str, count: u32) -> Value {
    let workers = format!("{}worker", label::POOL_PREFIX);
    generator(
        "KubeletConfig",
        name,
        &workers,
        json!({"kubeletConfig": {"maxPods": count}}),
    )
}

fn pids_limit(name: &str, limit: u32) -> Value {
    let workers = format!("{}worker", label::POOL_PREFIX);
    generator(
        "ContainerRuntimeConfig",
        name,
        &workers,
        json!({"containerRuntimeConfig": {"pidsLimit": limit}}),
    )
}
