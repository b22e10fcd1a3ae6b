//! Sends one write to one node, and follows it until its effect is known.
//!
//! The budget must hold although the cache lags behind our own writes. Two rules see to that:
//!
//! 1. A write names the resource version that it was decided from, so the API server refuses it if
//!    the node has changed since.
//! 2. Before a write is sent, it is marked as pending on the node, and decisions count the node as
//!    if the write had succeeded. The fleet drops the mark when the watch shows another version.
//!
//! A write that uses the budget gives its share back earlier only if the API server's answer proves
//! that nothing was written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Taint};
use mco_common::{ApiError, Backoff, Cluster, Endpoint};
use mco_crds::names::annotation::FENCE;
use mco_rollout::{Fleet, NodeAction, NodeWrite, PendingWrite, TurnCauses, WRITES_PER_POOL};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::workloads::{find_workload, taints_of_new_node};
use crate::rollout::not_stored::not_stored_error;

/// The limit over all pools. It is higher than one pool's limit, so that a pool whose requests hang
/// leaves room for the others.
const MAX_CONCURRENT_REQUESTS: usize = 4 * WRITES_PER_POOL;

/// A write that is marked as pending on its node, and is ready to be sent.
pub(crate) struct PreparedNodeWrite {
    pub(super) node: String,
    pub(super) action: NodeAction,
    pub(super) causes: TurnCauses,
    /// The version of the node that the write was decided from.
    resource_version: Box<str>,
    patch: Value,
    /// Set if the node must have no workloads.
    workload_check: Option<WorkloadCheck>,
    /// When the caches that the write was decided from become too old to act on.
    send_by: Instant,
    /// If the write fails, the node is left alone for this long, or until it changes.
    retry_delay: Duration,
}

/// What is needed to check that a new node has no workloads.
struct WorkloadCheck {
    taints: Vec<Taint>,
    /// The patch to send instead if the node has one.
    patch_if_serving: Value,
}

impl PreparedNodeWrite {
    /// Builds the patch, and marks the write as pending. Returns `None` if the node is gone.
    pub(super) fn begin(
        fleet: &mut Fleet,
        write: NodeWrite,
        send_by: Instant,
        retry_delay: Duration,
        now: Timestamp,
    ) -> Option<Self> {
        let node = fleet.node(&write.node)?;
        let resource_version = node.resource_version.clone();
        let patch = write.patch(fleet, now)?;
        let workload_check = write.action.needs_empty_node().then(|| WorkloadCheck {
            taints: taints_of_new_node(node, fleet.startup_taints()),
            patch_if_serving: NodeAction::NoteJoined.patch(node, now),
        });

        let pending = write.action.as_pending();
        fleet.set_pending(&write.node, &resource_version, Some(pending));

        Some(Self {
            node: write.node,
            action: write.action,
            causes: write.causes,
            resource_version,
            patch,
            workload_check,
            send_by,
            retry_delay,
        })
    }

    fn uses_budget(&self) -> bool {
        self.action.as_pending() != PendingWrite::Harmless
    }
}

/// Sends prepared writes. Clones share the limit on concurrent requests.
#[derive(Clone)]
pub(crate) struct NodeSender {
    cluster: Cluster,
    fleet: watch::Sender<Fleet>,
    stop: CancellationToken,
    request_permits: Arc<Semaphore>,
}

impl NodeSender {
    pub(super) fn new(
        cluster: Cluster,
        fleet: watch::Sender<Fleet>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            cluster,
            fleet,
            stop,
            request_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
        }
    }

    /// Sends the write. After a failure, this returns only when the node may be written to again.
    pub(crate) async fn send(&self, write: &PreparedNodeWrite) -> Result<(), ApiError> {
        let error = match self.patch_unless_outdated(write).await {
            Ok(new_version) if *new_version != *write.resource_version => return Ok(()),
            Ok(_) => not_stored_error(format!("update Node {}", write.node)),
            Err(error) => error,
        };

        if !error.is_routine() {
            tracing::warn!("{error}");
        }
        self.recover_from(&error, write).await;
        Err(error)
    }

    async fn recover_from(&self, error: &ApiError, write: &PreparedNodeWrite) {
        match error {
            ApiError::Unknown { .. } if write.uses_budget() => self.fence(write).await,
            // The node has changed in a way that we have not seen yet, and may be unavailable. It
            // keeps its share of the budget while we wait for the watch.
            ApiError::Stale { .. } => self.clear_pending_after_delay(write).await,
            // The write has disrupted nothing, so another node may use its share of the budget.
            _ => {
                self.set_pending(write, Some(PendingWrite::Refused));
                self.clear_pending_after_delay(write).await;
            }
        }
    }

    /// Settles a write that got no clear answer.
    ///
    /// The write may have been stored, or may still be stored later, so the node keeps its share of
    /// the budget until its resource version changes. To make sure that it does change, we send a
    /// harmless write against the same version. At most one of the two writes can succeed.
    async fn fence(&self, write: &PreparedNodeWrite) {
        let mut backoff = Backoff::default();
        loop {
            let has_changed = self.wait_for_new_version(write, backoff.fail()).await;
            if has_changed || self.stop.is_cancelled() {
                return;
            }

            // The answer does not matter, because only the watch can end the wait.
            let patch = json!({"metadata": {"annotations": {FENCE: write.resource_version}}});
            let _permit = self.request_permits.acquire().await;
            let _ = self.patch(write, patch).await;
        }
    }

    async fn clear_pending_after_delay(&self, write: &PreparedNodeWrite) {
        self.wait_for_new_version(write, write.retry_delay).await;
        self.set_pending(write, None);
    }

    /// Waits until the cache no longer has the version of the node that `write` was decided from.
    /// Returns false if the timeout passes first, or the controller stops.
    async fn wait_for_new_version(&self, write: &PreparedNodeWrite, timeout: Duration) -> bool {
        let mut fleet = self.fleet.subscribe();
        let changed =
            fleet.wait_for(|fleet| !fleet.has_version(&write.node, &write.resource_version));

        let changed_in_time = tokio::time::timeout(timeout, changed);
        let outcome = self.stop.run_until_cancelled(changed_in_time).await;
        matches!(outcome, Some(Ok(Ok(_))))
    }

    /// Slow webhooks can keep a write waiting for a permit until its decision is out of date.
    async fn patch_unless_outdated(&self, write: &PreparedNodeWrite) -> Result<String, ApiError> {
        let _permit = self.request_permits.acquire().await;
        if let Some(check) = &write.workload_check {
            self.give_up_if_node_serves(write, check).await?;
        }
        if Instant::now() >= write.send_by {
            return Err(ApiError::Stale {
                action: format!("update Node {}", write.node),
                message: "the write waited too long for its turn".into(),
            });
        }
        self.patch(write, write.patch.clone()).await
    }

    /// If the node has a workload, this notes on it that it is not new, and fails the write.
    async fn give_up_if_node_serves(
        &self,
        write: &PreparedNodeWrite,
        check: &WorkloadCheck,
    ) -> Result<(), ApiError> {
        let node = &write.node;
        let Some(pod) = find_workload(&self.cluster, node, &check.taints).await? else {
            return Ok(());
        };
        tracing::info!(node, pod, "the node is not new, and waits for its turn");
        self.patch(write, check.patch_if_serving.clone()).await?;
        Err(ApiError::Stale {
            action: format!("configure Node {node} as a new one"),
            message: format!("it runs the pod {pod}"),
        })
    }

    /// Patches the node if it is still at the version of `write`, and returns its new version.
    async fn patch(&self, write: &PreparedNodeWrite, patch: Value) -> Result<String, ApiError> {
        let nodes = Endpoint::of::<Node>(None);
        self.cluster
            .patch(&nodes, &write.node, &write.resource_version, patch)
            .await
    }

    /// Changes the node's mark, unless the cache already has a later version of the node.
    fn set_pending(&self, write: &PreparedNodeWrite, pending: Option<PendingWrite>) {
        self.fleet.send_if_modified(|fleet| {
            fleet.set_pending(&write.node, &write.resource_version, pending)
        });
    }
}
