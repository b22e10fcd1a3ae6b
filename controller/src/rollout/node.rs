//! One write to one node, followed until its effect is known.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use mco_common::{ApiError, Backoff, Cluster, Endpoint};
use mco_crds::names::annotation;
use mco_rollout::{Fleet, NodeAction, NodeWrite, PendingWrite};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

/// Over all pools. It is above one pool's share, so that a pool whose requests hang leaves room for others.
const REQUESTS_AT_ONCE: usize = 4 * mco_rollout::WRITES_PER_POOL;

pub(super) struct Write {
    pub(super) node: String,
    pub(super) action: NodeAction,
    version: Box<str>,
    patch: Value,
}

impl Write {
    /// Prepares the write, and marks it as pending on the node.
    pub(super) fn begin(fleet: &mut Fleet, write: NodeWrite, now: Timestamp) -> Option<Self> {
        let node = fleet.node(&write.node)?;
        let version = node.resource_version.clone();
        let patch = write.action.patch(node, now);
        fleet.set_pending(&write.node, &version, Some(write.action.as_pending()));
        Some(Self {
            node: write.node,
            action: write.action,
            version,
            patch,
        })
    }

    fn uses_budget(&self) -> bool {
        self.action.as_pending() != PendingWrite::Harmless
    }
}

#[derive(Clone)]
pub(super) struct Sender {
    cluster: Cluster,
    fleet: watch::Sender<Fleet>,
    stop: CancellationToken,
    requests: Arc<Semaphore>,
}

impl Sender {
    pub(super) fn new(
        cluster: Cluster,
        fleet: watch::Sender<Fleet>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            cluster,
            fleet,
            stop,
            requests: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)),
        }
    }

    /// After a failure the node is left alone for `delay`, or until it changes.
    pub(super) async fn send(&self, write: &Write, delay: Duration) -> Result<(), ApiError> {
        let error = match self.patch(write, write.patch.clone()).await {
            Ok(version) if *version != *write.version => return Ok(()),
            Ok(_) => super::not_stored(format!("update Node {}", write.node)),
            Err(error) => error,
        };
        if !error.is_routine() {
            tracing::warn!("{error}");
        }
        match &error {
            ApiError::Unknown { .. } if write.uses_budget() => self.fence(write).await,
            // The node has changed in a way that we have not seen. It may be down, so its place is not given away.
            ApiError::Stale { .. } => self.release_after(write, delay).await,
            _ => {
                self.set_pending(write, Some(PendingWrite::Refused));
                self.release_after(write, delay).await;
            }
        }
        Err(error)
    }

    /// The write may have landed, or may land later, so the node keeps its share of the budget until its
    /// version moves. A harmless write against the same version makes sure that it does.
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
                .wait_for(|fleet| !fleet.has_version(&write.node, &write.version))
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
        let _turn = self.requests.acquire().await;
        self.cluster
            .patch(
                &Endpoint::of::<v1::Node>(None),
                &write.node,
                &write.version,
                patch,
            )
            .await
    }

    fn set_pending(&self, write: &Write, pending: Option<PendingWrite>) {
        self.fleet
            .send_if_modified(|fleet| fleet.set_pending(&write.node, &write.version, pending));
    }
}
