//! One step of the drain handshake on one node. The rollout core says which step is next.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use mco_common::{ApiError, Backoff, Endpoint};
use mco_crds::parsed::{DrainAnnotations, NodeSummary};
use mco_rollout::{DrainStep, Fleet};
use serde_json::Value;
use tracing::Instrument;

use super::context::DrainContext;
use super::steps::drain_node;

/// A step, and the annotations that it was decided from. If either changes, it is another job.
#[derive(Clone, PartialEq)]
pub(super) struct Job {
    step: DrainStep,
    annotations: DrainAnnotations,
}

/// A merge patch, and the version of the node that it may be applied to.
struct NodePatch {
    resource_version: Box<str>,
    patch: Value,
}

impl Job {
    pub(super) fn needed_by(node: &NodeSummary, fleet: &Fleet) -> Option<Self> {
        Some(Self {
            step: DrainStep::next(node, fleet)?,
            annotations: node.drain_annotations()?.clone(),
        })
    }

    /// Takes the step, and repeats it after a delay for as long as this task lives.
    ///
    /// The drain loop aborts the task once the watch shows that the node no longer needs the job.
    /// A successful write is not enough, because someone may undo it before the watch shows it.
    pub(super) async fn run(self, node: String, context: Arc<DrainContext>) {
        let request = &self.annotations.wanted;
        if self.step == DrainStep::RefuseUnknownRequest {
            tracing::warn!(node, request, "{}", self.step.log_message());
            return;
        }

        let mut backoff = Backoff::default();
        loop {
            let step_to_write = match self.step {
                DrainStep::Evict { since } => {
                    drain_node(&context, &node, since).await;
                    DrainStep::ReportDrained
                }
                step => step,
            };

            match self.write(&context, &node, step_to_write).await {
                Ok(()) => {}
                Err(error) if error.is_routine() => {}
                Err(error) => {
                    tracing::warn!("{error}");
                    context.error_count.inc();
                }
            }
            tokio::time::sleep(backoff.fail()).await;
        }
    }

    /// Writes `step` to the latest version of the node, if that version still needs this job.
    async fn write(
        &self,
        context: &DrainContext,
        node: &str,
        step: DrainStep,
    ) -> Result<(), ApiError> {
        let permit = context.node_write_permits.clone().acquire_owned().await;
        if !context.is_fleet_current() {
            return Err(ApiError::Stopped);
        }
        let Some(write) = self.patch_if_still_needed(&context.fleet.borrow(), node, step) else {
            // The drain loop is about to abort this task.
            return Err(ApiError::Stopped);
        };

        let cluster = context.cluster.clone();
        let node = node.to_owned();
        let request = self.annotations.wanted.clone();
        let send_and_log = async move {
            let _permit = permit;
            let nodes = Endpoint::of::<Node>(None);
            cluster
                .patch(&nodes, &node, &write.resource_version, write.patch)
                .await?;
            tracing::info!(node, request, "{}", step.log_message());
            Ok(())
        };

        // The watch often shows a write before its reply has come, and the job's task is then aborted.
        // In a task of its own, the write still logs its line, and its connection can be used again.
        match tokio::spawn(send_and_log.in_current_span()).await {
            Ok(outcome) => outcome,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_cancelled) => Err(ApiError::Stopped),
        }
    }

    fn patch_if_still_needed(
        &self,
        fleet: &Fleet,
        name: &str,
        step: DrainStep,
    ) -> Option<NodePatch> {
        let node = fleet.node(name)?;
        if Self::needed_by(node, fleet)? != *self {
            return None;
        }
        Some(NodePatch {
            resource_version: node.resource_version.clone(),
            patch: step.patch(node, Timestamp::now())?,
        })
    }
}
