//! Decides what a stand-in daemon writes next, from its node's annotations.
//!
//! With the drain handshake, an update takes three writes. The daemon requests a drain. Once the
//! controller has drained the node, the daemon sets the current config and requests an uncordon.
//! Once the controller has done that too, the daemon reports `Done`.

use k8s_openapi::api::core::v1::Node;
use kube::api::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use mco_crds::MachineConfig;
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, LAST_APPLIED_DRAIN, REASON, STATE,
};
use serde_json::{Value, json};

use crate::invariants::{ADMINISTRATOR_CORDON, is_bad};

/// The node that an administrator cordons under [`DaemonBehavior::DrainingWithFailures`].
const NODE_THAT_GETS_CORDONED: &str = "worker-1";

/// How the stand-in daemons behave.
#[derive(Clone, Copy, PartialEq)]
pub enum DaemonBehavior {
    /// A daemon finishes an update with a single write.
    Instant,
    /// A daemon goes through the drain handshake.
    Draining,
    /// A daemon goes through the drain handshake, and fails on a bad config. In addition, an
    /// administrator keeps `worker-1` cordoned during each of its updates.
    DrainingWithFailures,
}

/// What a daemon reads from its node. A missing annotation reads as "".
pub(super) struct NodeState<'a> {
    name: &'a str,
    current_config: &'a str,
    desired_config: &'a str,
    state: &'a str,
    desired_drain: &'a str,
    last_applied_drain: &'a str,
    has_administrators_cordon: bool,
}

impl<'a> NodeState<'a> {
    pub(super) fn read(node: &'a PartialObjectMeta<Node>) -> Self {
        Self {
            name: node.metadata.name.as_deref().unwrap_or_default(),
            current_config: read_annotation(node, CURRENT_CONFIG),
            desired_config: read_annotation(node, DESIRED_CONFIG),
            state: read_annotation(node, STATE),
            desired_drain: read_annotation(node, DESIRED_DRAIN),
            last_applied_drain: read_annotation(node, LAST_APPLIED_DRAIN),
            has_administrators_cordon: node.annotations().contains_key(ADMINISTRATOR_CORDON),
        }
    }

    /// The node's config, if the node has nothing left to do.
    pub(super) fn finished_config(&self) -> Option<&'a str> {
        if self.state == "Done" && self.has_desired_config() {
            Some(self.current_config)
        } else {
            None
        }
    }

    /// Returns the merge patch for the daemon's next step, or `None` if the daemon must wait.
    pub(super) async fn next_patch(
        &self,
        client: &Client,
        behavior: DaemonBehavior,
    ) -> kube::Result<Option<Value>> {
        if behavior == DaemonBehavior::Instant {
            Ok(self.update_instantly())
        } else if self.has_desired_config() {
            Ok(self.return_to_service())
        } else {
            self.drain_and_update(client, behavior).await
        }
    }

    fn update_instantly(&self) -> Option<Value> {
        if self.has_desired_config() {
            return None;
        }
        let done = json!({CURRENT_CONFIG: self.desired_config, STATE: "Done"});
        Some(annotate(done))
    }

    /// The steps of a node that does not have its desired config yet.
    async fn drain_and_update(
        &self,
        client: &Client,
        behavior: DaemonBehavior,
    ) -> kube::Result<Option<Value>> {
        if self.desired_drain != self.drain_request() {
            return Ok(Some(self.request_drain(behavior)));
        }
        if self.waits_for_controller() || self.state == "Degraded" {
            return Ok(None);
        }

        if behavior == DaemonBehavior::DrainingWithFailures
            && self.desired_config_is_bad(client).await?
        {
            let failure = json!({STATE: "Degraded", REASON: "it is bad"});
            return Ok(Some(annotate(failure)));
        }
        Ok(Some(annotate(json!({
            CURRENT_CONFIG: self.desired_config,
            DESIRED_DRAIN: self.uncordon_request(),
        }))))
    }

    fn request_drain(&self, behavior: DaemonBehavior) -> Value {
        let request = json!({STATE: "Working", REASON: "", DESIRED_DRAIN: self.drain_request()});
        let mut patch = annotate(request);

        let administrator_cordons = behavior == DaemonBehavior::DrainingWithFailures
            && self.name == NODE_THAT_GETS_CORDONED
            && self.state == "Done";
        if administrator_cordons {
            patch["metadata"]["annotations"][ADMINISTRATOR_CORDON] = json!("");
            patch["spec"] = json!({"unschedulable": true});
        }
        patch
    }

    /// The steps of a node that has its desired config.
    fn return_to_service(&self) -> Option<Value> {
        // A drain is still requested if the node was sent back before its update had succeeded.
        if self.desired_drain.starts_with("drain-") {
            return Some(annotate(json!({
                STATE: "Working",
                REASON: "",
                DESIRED_DRAIN: self.uncordon_request(),
            })));
        }
        if self.waits_for_controller() {
            return None;
        }
        if self.state != "Done" {
            return Some(annotate(json!({STATE: "Done"})));
        }
        if self.has_administrators_cordon {
            return Some(json!({
                "metadata": {"annotations": {ADMINISTRATOR_CORDON: null}},
                "spec": {"unschedulable": false},
            }));
        }
        None
    }

    fn has_desired_config(&self) -> bool {
        self.current_config == self.desired_config
    }

    fn waits_for_controller(&self) -> bool {
        self.desired_drain != self.last_applied_drain
    }

    fn drain_request(&self) -> String {
        format!("drain-{}", self.desired_config)
    }

    fn uncordon_request(&self) -> String {
        format!("uncordon-{}", self.desired_config)
    }

    async fn desired_config_is_bad(&self, client: &Client) -> kube::Result<bool> {
        let configs = Api::<MachineConfig>::all(client.clone());
        let config = configs.get(self.desired_config).await?;
        Ok(is_bad(&json!(config)))
    }
}

fn read_annotation<'a>(node: &'a PartialObjectMeta<Node>, key: &str) -> &'a str {
    node.annotations().get(key).map_or("", String::as_str)
}

fn annotate(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}
