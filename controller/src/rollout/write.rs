//! One write to one node, followed until its effect is known.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self, Taint};
use mco_common::{ApiError, Backoff, Cluster, Endpoint};
use mco_crds::names::{UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation};
use mco_render::pool::{Node, Progress};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::decide::Action;
use crate::observe::{Fleet, Pending};

pub(super) struct Write {
    pub(super) node: String,
    pub(super) action: Action,
    version: Box<str>,
    patch: Value,
}

impl Write {
    /// Prepares the write, and marks it as pending on the node.
    pub(super) fn begin(fleet: &mut Fleet, node: String, action: Action) -> Option<Self> {
        let (version, patch) = fleet.node(&node).map(|node| {
            (
                node.resource_version.clone(),
                patch(node, &action, Timestamp::now()),
            )
        })?;
        let pending = if matches!(action, Action::Start { .. }) {
            Pending::Start
        } else {
            Pending::Taint
        };
        fleet.set_pending(&node, &version, Some(pending));
        Some(Self {
            node,
            action,
            version,
            patch,
        })
    }
}

pub(crate) fn patch(node: &Node, action: &Action, now: Timestamp) -> Value {
    let mut patch = json!({});
    if let Action::Start { target, .. } = action {
        patch["metadata"]["annotations"][annotation::DESIRED_CONFIG] = target.as_str().into();
    }
    if let Action::Start {
        is_judged: true, ..
    } = action
    {
        let annotations = &mut patch["metadata"]["annotations"];
        annotations[annotation::UPDATE_STARTED] = format!("{now:.0}").into();
        // Until the daemon answers, its last failure would pass for one of the new target.
        if node.progress == Progress::Failed {
            (
                annotations[annotation::STATE],
                annotations[annotation::REASON],
            ) = ("Working".into(), "".into());
        }
    }
    let taint = (*action == Action::Taint).then(|| Taint {
        key: UPDATE_TAINT.into(),
        effect: UPDATE_TAINT_EFFECT.into(),
        ..Taint::default()
    });
    if taint.is_some() != node.tainted {
        patch["spec"]["taints"] = json!(node.other_taints.iter().chain(&taint).collect::<Vec<_>>());
    }
    patch
}

#[derive(Clone)]
pub(super) struct Sender {
    pub(super) cluster: Cluster,
    pub(super) fleet: watch::Sender<Fleet>,
    pub(super) stop: CancellationToken,
}

impl Sender {
    /// After a failure the node is left alone for `delay`, or until it changes.
    pub(super) async fn send(&self, write: &Write, delay: Duration) -> Result<(), ApiError> {
        let error = match self.patch(write, write.patch.clone()).await {
            Ok(version) if *version != *write.version => return Ok(()),
            Ok(_) => ApiError::Refused {
                action: format!("update Node {}", write.node),
                code: 200,
                message: "the change was accepted but not stored; look for an admission webhook that undoes it".into(),
            },
            Err(error) => error,
        };
        if !error.is_routine() {
            tracing::warn!("{error}");
        }
        match &error {
            ApiError::Unknown { .. } if matches!(write.action, Action::Start { .. }) => {
                self.fence(write).await
            }
            // The node has changed in a way that we have not seen. It may be down, so its place is not given away.
            ApiError::Stale { .. } => self.release_after(write, delay).await,
            _ => {
                self.set_pending(write, Some(Pending::Resting));
                self.release_after(write, delay).await;
            }
        }
        Err(error)
    }

    /// The start may have landed, or may land later, so the node keeps its share of the budget until its version
    /// moves. A harmless write against the same version makes sure that it does.
    async fn fence(&self, write: &Write) {
        let mut backoff = Backoff::default();
        while !self.moves_within(write, backoff.fail()).await && !self.stop.is_cancelled() {
            let _ = self
                .patch(
                    write,
                    json!({"metadata": {"annotations": {annotation::FENCE: write.version}}}),
                )
                .await;
        }
    }

    async fn release_after(&self, write: &Write, delay: Duration) {
        self.moves_within(write, delay).await;
        self.set_pending(write, None);
    }

    async fn moves_within(&self, write: &Write, time: Duration) -> bool {
        let mut fleet = self.fleet.subscribe();
        let moved = async {
            fleet
                .wait_for(|fleet| !fleet.is_at(&write.node, &write.version))
                .await
                .is_ok()
        };
        matches!(
            self.stop
                .run_until_cancelled(tokio::time::timeout(time, moved))
                .await,
            Some(Ok(true))
        )
    }

    async fn patch(&self, write: &Write, patch: Value) -> Result<String, ApiError> {
        self.cluster
            .patch(
                &Endpoint::of::<v1::Node>(None),
                &write.node,
                &write.version,
                patch,
            )
            .await
    }

    fn set_pending(&self, write: &Write, pending: Option<Pending>) {
        self.fleet
            .send_if_modified(|fleet| fleet.set_pending(&write.node, &write.version, pending));
    }
}
