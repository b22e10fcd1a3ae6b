//! The loop that answers the daemons' drain requests, with one task for each node that has something to do.
//!
//! The rollout loop admits a drain against the budget, by cordoning the node. This loop does the rest.
//! Everything that a drain must remember is in the node's annotations, so another leader just carries on.

mod evict;
mod pods;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use kube::Api;
use kube::api::ObjectMeta;
use mco_common::{ApiError, Backoff, Cluster, Context, Endpoint, Event, Store};
use mco_crds::parsed::{Handshake, Node};
use mco_rollout::{DrainStep, Fleet};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Semaphore, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

pub(crate) use self::pods::ControllerPods;
use crate::metrics::Metrics;
use crate::observe::{CachedPolicy, Caches};

const REQUESTS_AT_ONCE: usize = 16;

/// For each node on which evictions have been tried: what holds its drain back, if anything does.
pub(crate) type Blocks = BTreeMap<String, Option<String>>;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    controller_pods: ControllerPods,
    metrics: &Metrics,
) -> watch::Receiver<Blocks> {
    let (blocks, receiver) = watch::channel(Blocks::new());
    let drainer = Arc::new(Drainer {
        cluster: context.cluster().clone(),
        fleet: caches.fleet.subscribe(),
        policies: caches.policies.clone(),
        controller_pods,
        requests: Semaphore::new(REQUESTS_AT_ONCE),
        blocks,
        metrics: metrics.clone(),
        errors: context.errors_of("drain"),
    });
    context.spawn(drainer.supervise(context.stop()));
    receiver
}

struct Drainer {
    cluster: Cluster,
    fleet: watch::Receiver<Fleet>,
    policies: Store<CachedPolicy>,
    controller_pods: ControllerPods,
    requests: Semaphore,
    blocks: watch::Sender<Blocks>,
    metrics: Metrics,
    errors: Counter,
}

/// A step, and the handshake that it was decided from.
#[derive(Clone, PartialEq)]
struct Job {
    step: DrainStep,
    handshake: Handshake,
}

impl Job {
    fn of(node: &Node, fleet: &Fleet) -> Option<Self> {
        Some(Self {
            step: DrainStep::next(node, fleet)?,
            handshake: node.handshake.as_deref()?.clone(),
        })
    }
}

impl Drainer {
    /// A task lives for as long as its job is the one to do.
    async fn supervise(self: Arc<Self>, stop: CancellationToken) {
        let (mut fleet, mut tasks) = (self.fleet.clone(), JoinSet::new());
        let mut running = BTreeMap::<String, (Job, AbortHandle)>::new();
        loop {
            let jobs: BTreeMap<_, _> = {
                let fleet = fleet.borrow_and_update();
                let nodes = fleet.nodes_with_handshake().filter(|_| fleet.is_synced());
                nodes
                    .filter_map(|node| Some((node.turn.name().to_owned(), Job::of(node, &fleet)?)))
                    .collect()
            };
            for (node, (_, task)) in
                running.extract_if(.., |node, (job, _)| jobs.get(node) != Some(job))
            {
                task.abort();
                self.metrics.failed_drains.remove(&[("node", node.clone())]);
                self.blocks
                    .send_if_modified(|blocks| blocks.remove(&node).is_some());
            }
            for (node, job) in jobs {
                running
                    .entry(node.clone())
                    .or_insert_with(|| (job.clone(), tasks.spawn(self.clone().work(node, job))));
            }
            tokio::select! {
                _ = fleet.changed() => {}
                Some(Err(failed)) = tasks.join_next() => {
                    if let Ok(panic) = failed.try_into_panic() {
                        std::panic::resume_unwind(panic);
                    }
                }
                () = stop.cancelled() => return,
            }
        }
    }

    /// Never returns: the write's echo ends the job. If someone undoes the write before we see it, it is made again.
    async fn work(self: Arc<Self>, node: String, job: Job) {
        let request = &job.handshake.wanted;
        if job.step == DrainStep::RefuseUnknownRequest {
            return tracing::warn!(node, request, "{}", job.step.log_message());
        }
        let mut backoff = Backoff::default();
        loop {
            let step = match job.step {
                DrainStep::Evict { since } => {
                    self.empty(&node, since).await;
                    DrainStep::ReportDrained
                }
                other => other,
            };
            match self.write(&node, &job, step).await {
                Ok(()) => tracing::info!(node, request, "{}", step.log_message()),
                Err(error) if error.is_routine() => {}
                Err(error) => {
                    tracing::warn!("{error}");
                    self.errors.inc();
                }
            }
            tokio::time::sleep(backoff.fail()).await;
        }
    }

    /// Writes a step to the latest version of the node, if that still calls for this job.
    async fn write(&self, name: &str, job: &Job, step: DrainStep) -> Result<(), ApiError> {
        let _turn = self.requests.acquire().await;
        let (version, patch) = {
            let fleet = self.fleet.borrow();
            let node = fleet
                .node(name)
                .filter(|node| Job::of(node, &fleet).as_ref() == Some(job));
            let node = node.ok_or(ApiError::Stopped)?;
            (
                node.resource_version.clone(),
                step.patch(node, Timestamp::now())
                    .ok_or(ApiError::Stopped)?,
            )
        };
        self.cluster
            .patch(&Endpoint::of::<v1::Node>(None), name, &version, patch)
            .await?;
        Ok(())
    }

    fn report(&self, node: &str, cause: Option<String>, failed: bool) {
        if failed {
            self.metrics
                .failed_drains
                .get_or_create(&[("node", node.into())])
                .set(1);
        }
        self.blocks
            .send_if_modified(|blocks| blocks.insert(node.into(), cause.clone()) != Some(cause));
    }

    async fn warn(&self, node: &str, reason: &'static str, since: Timestamp, message: String) {
        // The fleet keeps no UIDs, and this is rare.
        let found = Cluster::call(
            "read a Node",
            Api::<v1::Node>::all(self.cluster.client()).get_metadata(node),
        )
        .await;
        let about = found.map_or_else(
            |_| ObjectMeta {
                name: Some(node.into()),
                ..Default::default()
            },
            |node| node.metadata,
        );
        let key = format!("{}-{}", reason.to_lowercase(), since.as_second());
        self.cluster
            .publish(Event::warning::<v1::Node>(&about, reason, message).once_per(key))
            .await;
    }
}

/// A standby must not go on serving the drains from when it led.
impl Drop for Drainer {
    fn drop(&mut self) {
        self.metrics.failed_drains.clear();
    }
}
