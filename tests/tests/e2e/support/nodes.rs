//! Nodes: writing to them as a daemon, a kubelet or an administrator would, and waiting for them.

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{WatchEvent, WatchParams};
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, LAST_APPLIED_DRAIN, REASON, STATE,
};
use serde_json::{Value, json};

use super::cluster::Cluster;

/// The startup taint that the manual recommends.
pub(crate) const STARTUP_TAINT: &str = "mco-rs.dev/unconfigured";

/// Changing nodes.
impl Cluster {
    /// Adds a simulated node with these labels.
    pub(crate) async fn add_node(&self, name: &str, labels: &[(&str, &str)]) {
        self.fleet.add(name, labels).await.unwrap();
    }

    pub(crate) async fn label(&self, node: &str, labels: Value) {
        let patch = json!({"metadata": {"labels": labels}});
        self.patch::<Node>(node, patch).await;
    }

    pub(crate) async fn annotate(&self, node: &str, annotations: Value) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.patch::<Node>(node, patch).await;
    }

    /// Sets a node's desired config by hand, which is normally the controller's job.
    pub(crate) async fn set_desired_config(&self, node: &str, config: &str) {
        self.annotate(node, json!({DESIRED_CONFIG: config})).await;
    }

    /// Reports a failure as the node's daemon would. Hold a simulated node first, or it recovers
    /// at once.
    pub(crate) async fn fail_node(&self, node: &str, reason: &str) {
        let failure = json!({STATE: "Degraded", REASON: reason});
        self.annotate(node, failure).await;
    }

    /// Reports, as the node's kubelet would, that its Ready condition has just got this status.
    pub(crate) async fn set_ready(&self, node: &str, status: &str) {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": now});
        self.set_node_condition(node, ready).await;
    }

    /// Makes this the node's only condition.
    pub(crate) async fn set_node_condition(&self, node: &str, condition: Value) {
        let status = json!({"conditions": [condition]});
        self.patch_status::<Node>(node, status).await;
    }

    /// Makes this the node's only taint.
    pub(crate) async fn set_taint(&self, node: &str, taint: Value) {
        let patch = json!({"spec": {"taints": [taint]}});
        self.patch::<Node>(node, patch).await;
    }

    /// Cordons a node as an administrator would.
    pub(crate) async fn cordon(&self, node: &str) {
        let patch = json!({"spec": {"unschedulable": true}});
        self.patch::<Node>(node, patch).await;
    }

    pub(crate) async fn uncordon(&self, node: &str) {
        let patch = json!({"spec": {"unschedulable": false}});
        self.patch::<Node>(node, patch).await;
    }
}

/// Reading nodes. Each wait returns the node as it was when the wait ended.
impl Cluster {
    pub(crate) async fn node(&self, name: &str) -> Node {
        self.get(name).await
    }

    /// Every version that a node has had after `first`, up to and including `last`.
    pub(crate) async fn node_versions_between(&self, first: &Node, last: &Node) -> Vec<Node> {
        let only_this =
            WatchParams::default().fields(&format!("metadata.name={}", first.name_any()));
        let since = first.resource_version().unwrap();
        let events = self.sandbox.api::<Node>().watch(&only_this, &since).await;
        let mut events = events.unwrap().boxed();

        let mut versions: Vec<Node> = Vec::new();
        while versions.last().unwrap_or(first).resource_version() != last.resource_version() {
            if let WatchEvent::Modified(node) = events.next().await.unwrap().unwrap() {
                versions.push(node);
            }
        }
        versions
    }

    pub(crate) async fn wait_for_node(&self, name: &str, test: impl Fn(&Node) -> bool) -> Node {
        self.wait_for(name, "to be as expected", test).await
    }

    /// Waits until this is the node's desired config. The node need not have it yet.
    pub(crate) async fn wait_until_desired(&self, name: &str, config: &str) -> Node {
        self.wait_for_node(name, |node| node.annotations()[DESIRED_CONFIG] == config)
            .await
    }

    /// Waits until the node has finished its update to this config.
    pub(crate) async fn wait_until_done(&self, name: &str, config: &str) -> Node {
        self.wait_for_node(name, |node| is_done(node, config)).await
    }

    /// Waits until a daemon has adopted the node. The config `none` stands for the empty config.
    pub(crate) async fn wait_until_adopted(&self, name: &str) -> Node {
        self.wait_until_done(name, "none").await
    }

    /// Waits until the node is Degraded, with `words` in its reason.
    pub(crate) async fn wait_until_degraded(&self, name: &str, words: &str) -> Node {
        self.wait_for_node_state(name, "Degraded", words).await
    }

    /// Waits until the node has this state, with `words` in its reason.
    pub(crate) async fn wait_for_node_state(&self, name: &str, state: &str, words: &str) -> Node {
        self.wait_for_node(name, |node| {
            annotation_of(node, STATE) == state && annotation_of(node, REASON).contains(words)
        })
        .await
    }

    /// Waits until the controller has carried out this request to drain or uncordon the node.
    pub(crate) async fn wait_for_drain_answer(&self, name: &str, request: &str) -> Node {
        self.wait_for_node(name, |node| {
            annotation_of(node, LAST_APPLIED_DRAIN) == request
        })
        .await
    }
}

/// The value of a node's annotation, or the empty string if it has none.
pub(crate) fn annotation_of<'a>(node: &'a Node, key: &str) -> &'a str {
    match node.annotations().get(key) {
        Some(value) => value,
        None => "",
    }
}

/// Whether the node runs this config, and is not asked to run another.
pub(crate) fn is_done(node: &Node, config: &str) -> bool {
    annotation_of(node, STATE) == "Done"
        && annotation_of(node, CURRENT_CONFIG) == config
        && annotation_of(node, DESIRED_CONFIG) == config
}

pub(crate) fn is_cordoned(node: &Node) -> bool {
    match &node.spec {
        Some(spec) => spec.unschedulable == Some(true),
        None => false,
    }
}

pub(crate) fn taint_keys(node: &Node) -> Vec<&str> {
    if let Some(spec) = &node.spec
        && let Some(taints) = &spec.taints
    {
        taints.iter().map(|taint| taint.key.as_str()).collect()
    } else {
        Vec::new()
    }
}
