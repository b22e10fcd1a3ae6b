//! The daemon's view of its Node, and all that it tells the cluster about that Node.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::api::core::v1::Node;
use mco_common::{ApiError, Cluster, Event, Store, Stored};
use mco_crds::{DaemonState, DriftReport, PastUpdate};
use serde_json::json;

use super::annotations::AnnotatedNode;
use super::conditions::Phase;
use super::machine_config_node::{self, HostDetails};
use super::metrics::Metrics;
use crate::checkpoint::checkpoint;

pub(super) struct Reporter {
    cluster: Cluster,
    /// A cache that holds only the daemon's own Node.
    nodes: Store<AnnotatedNode>,
    node_name: String,
    metrics: Metrics,
    /// What the next report puts on the MachineConfigNode.
    details: Mutex<HostDetails>,
}

impl Reporter {
    pub(super) fn new(
        cluster: Cluster,
        nodes: Store<AnnotatedNode>,
        node_name: &str,
        metrics: Metrics,
    ) -> Self {
        Self {
            cluster,
            nodes,
            node_name: node_name.to_owned(),
            metrics,
            details: Mutex::default(),
        }
    }

    pub(super) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(super) fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The cached Node. Returns `None` if the Node does not exist, or the cache is not ready.
    pub(super) fn node(&self) -> Option<Arc<Stored<AnnotatedNode>>> {
        self.nodes.snapshot()?.get(&self.node_name).cloned()
    }

    /// Explains a `None` from [`Self::node`] in the log, unless the cache is just not ready.
    pub(super) fn warn_if_node_is_missing(&self) {
        if self.nodes.snapshot().is_some() {
            tracing::warn!(
                "waiting for Node {:?}, which does not exist; check --node-name",
                self.node_name
            );
        }
    }

    pub(super) fn set_history(&self, history: &[PastUpdate]) {
        self.details().history = history.to_vec();
    }

    pub(super) fn set_drift_report(&self, report: Option<DriftReport>) {
        self.details().drift = report;
    }

    pub(super) async fn publish_facts(
        &self,
        node: &Stored<AnnotatedNode>,
        annotations: &BTreeMap<&str, Option<String>>,
    ) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.nodes.patch(node, patch).await
    }

    /// Brings the Node from `old` to `new`, and then the metrics and the MachineConfigNode. Only
    /// what differs is written.
    pub(super) async fn report(
        &self,
        old: &Stored<AnnotatedNode>,
        new: &AnnotatedNode,
        phase: Phase,
    ) -> Result<(), ApiError> {
        self.patch_annotations(old, new).await?;
        if !new.reason.is_empty() && new.reason != old.reason {
            let event_reason = failure_event_reason(new, phase);
            self.publish_warning(new, event_reason, new.reason.clone())
                .await;
        }
        self.metrics.observe(new);

        // Nothing acts on the MachineConfigNode, so a failure to write it must not stop an update.
        let details = self.details().clone();
        if let Err(error) = machine_config_node::sync(&self.cluster, new, &details, phase).await
            && !error.is_routine()
        {
            tracing::warn!("{error}");
        }
        Ok(())
    }

    pub(super) async fn publish_normal(
        &self,
        node: &AnnotatedNode,
        reason: &'static str,
        message: String,
    ) {
        let event = Event::normal::<Node>(&node.identity, reason, message);
        self.cluster.publish(event).await;
    }

    pub(super) async fn publish_warning(
        &self,
        node: &AnnotatedNode,
        reason: &'static str,
        message: String,
    ) {
        let event = Event::warning::<Node>(&node.identity, reason, message);
        self.cluster.publish(event).await;
    }

    /// Tells of the parts of a config that will not have the effect that their author expects.
    pub(super) async fn publish_config_warnings(&self, node: &AnnotatedNode, warnings: &[String]) {
        for warning in warnings {
            self.publish_warning(node, "ConfigWarning", warning.clone())
                .await;
        }
    }

    fn details(&self) -> MutexGuard<'_, HostDetails> {
        self.details.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn patch_annotations(
        &self,
        old: &Stored<AnnotatedNode>,
        new: &AnnotatedNode,
    ) -> Result<(), ApiError> {
        let Some(patch) = new.patch_from(old) else {
            return Ok(());
        };
        self.nodes.patch(old, patch).await?;
        checkpoint("annotated the node");
        tracing::info!(
            state = new.state_text(),
            current = new.current,
            desired = new.desired,
            request = new.drain.wanted,
            "reported"
        );
        Ok(())
    }
}

/// The reason of the event that announces a new `reason` annotation.
fn failure_event_reason(node: &AnnotatedNode, phase: Phase) -> &'static str {
    if node.has_drifted {
        "ConfigDriftDetected"
    } else if phase == Phase::HeldByHook {
        "HookFailed"
    } else if node.state == Some(DaemonState::Working) {
        // Nothing else gives a reason to a node that has not failed.
        "RebootInhibited"
    } else if phase == Phase::Draining {
        "FailedToDrain"
    } else {
        "UpdateFailed"
    }
}
