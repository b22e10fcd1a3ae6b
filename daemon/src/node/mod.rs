//! The loop between one Node and its host.

mod annotations;
mod decide;
mod metrics;
#[cfg(feature = "model")]
pub mod model;
mod progress;
mod update;
mod watcher;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use kube::Api;
use mco_common::{
    ApiError, Cluster, Context, Event, Next, Reconciler, Store, Stored, Wake, listing,
};

use self::annotations::{Node, State};
use self::decide::{Step, decide};
pub(crate) use self::metrics::Metrics;
use self::progress::Phase;
use self::watcher::Watcher;
use crate::checkpoint::checkpoint;
use crate::host::{Host, Status};

/// For the drift that raises no event, such as a mount over a managed path.
const RESYNC: Duration = Duration::from_secs(300);
/// Bounds the work that a busy file can cause.
const CALM: Duration = Duration::from_millis(200);
const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

pub(crate) struct Options {
    pub(crate) node: String,
    pub(crate) undo_after: Duration,
    pub(crate) repair_drift: bool,
}

pub(crate) fn start(
    context: &mut Context,
    host: Arc<Host>,
    options: Arc<Options>,
    metrics: Metrics,
) {
    let cluster = context.cluster().clone();
    let nodes = context.store(Api::all(cluster.client()), Some(&options.node), Node::new);
    let (watcher, file_changes) = Watcher::new();
    let wake = Wake::default().on(nodes.changes()).on(file_changes);
    context.reconcile(
        Daemon {
            host,
            options,
            cluster,
            nodes,
            watcher,
            metrics,
            retry: None,
            reboot_asked: None,
        },
        wake,
    );
}

struct Daemon {
    host: Arc<Host>,
    options: Arc<Options>,
    cluster: Cluster,
    nodes: Store<Node>,
    watcher: Watcher,
    metrics: Metrics,
    retry: Option<Retry>,
    reboot_asked: Option<Instant>,
}

/// When a failed update is tried again.
struct Retry {
    config: String,
    forced: bool,
    at: Instant,
    delay: Duration,
}

/// Why a pass ended early.
enum Stop {
    Api(ApiError),
    /// It becomes the node's state and reason.
    Host(State, String),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Host(State::Degraded, format!("{error:#}"))
    }
}

/// How long until the next pass, if nothing happens.
type Pass = Result<Duration, Stop>;

impl Reconciler for Daemon {
    const NAME: &'static str = "node";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let aim = |daemon: &Self| daemon.node().map(|node| node.desired.clone());
        let before = aim(self);
        let wait = match self.pass().await {
            Ok(wait) => wait,
            Err(Stop::Api(error)) => return Err(error),
            // It would be taken for a failure of the new config. If it is one, the next pass fails too.
            Err(Stop::Host(_, reason)) if aim(self) != before => {
                tracing::warn!("{reason}");
                Duration::ZERO
            }
            Err(Stop::Host(state, reason)) => self.fail(state, &reason).await?,
        };
        let mut next = Next::default();
        next.at_latest = Some(wait);
        if self.node().is_some_and(|node| node.current == node.desired) {
            next.not_before = CALM;
        }
        Ok(next)
    }
}

impl Daemon {
    async fn pass(&mut self) -> Pass {
        let status = self.on_host(Host::status).await?;
        // The journal needs no Node: a host must not stay half written while the API server is away.
        if status.updating_to.is_some() {
            return self.carry_on(&status).await;
        }
        let Some(node) = self.node() else {
            if self.nodes.snapshot().is_some() {
                tracing::warn!(
                    "waiting for Node {:?}, which does not exist; check --node-name",
                    self.options.node
                );
            }
            return Ok(RESYNC);
        };
        let drift = self.drift(&node).await?;
        let step = decide(&node, &status, drift.as_deref(), Timestamp::now());
        let wait = match step {
            Step::Update { forced } => return self.update(&node, &status, forced).await,
            Step::Rest | Step::Retry => {
                self.on_host(Host::rest).await?;
                self.retry = None;
                RESYNC
            }
            Step::AwaitDrain { patience } => patience.unwrap_or(RESYNC),
            _ => RESYNC,
        };
        let (report, phase) = step.report(&node, &status.current);
        self.report(&node, report, phase).await?;
        Ok(wait)
    }

    /// The watches are set first, so that no change falls between them and the check.
    async fn drift(&mut self, node: &Node) -> Result<Option<String>, Stop> {
        let paths = self.on_host(Host::watched_paths).await?;
        self.watcher.watch(self.host.root().path(), &paths);
        if self.options.repair_drift {
            match self.on_host(Host::repair).await {
                Ok(paths) if paths.is_empty() => {}
                Ok(paths) => {
                    let message = format!(
                        "Put back {}",
                        listing(
                            paths.iter().map(|path| format!("{path:?}")),
                            paths.len(),
                            ", "
                        )
                    );
                    self.cluster
                        .publish(Event::warning::<v1::Node>(
                            &node.identity,
                            "ConfigDriftRepaired",
                            message,
                        ))
                        .await;
                }
                Err(error) => tracing::warn!("cannot repair drift: {error:#}"),
            }
        }
        Ok(self.on_host(Host::drift).await?)
    }

    /// Reports a failure, and returns how long to wait before the next try.
    async fn fail(&mut self, state: State, reason: &str) -> Result<Duration, ApiError> {
        let status = self.on_host(Host::status).await.ok();
        let Some(node) = self.node() else {
            tracing::warn!("{reason}");
            return Ok(RETRY.1);
        };
        let earlier = self
            .retry
            .take()
            .filter(|retry| retry.config == node.desired);
        let delay = earlier.map_or(RETRY.0, |retry| (retry.delay * 2).min(RETRY.1));
        let Status {
            current, forced, ..
        } = status.unwrap_or_else(|| Status {
            current: node.current.clone(),
            ..Status::default()
        });
        self.retry = Some(Retry {
            config: node.desired.clone(),
            forced,
            at: Instant::now() + delay,
            delay,
        });
        self.report(
            &node,
            node.saying(&current, state, reason),
            Phase::AsAnnotated,
        )
        .await?;
        Ok(delay)
    }

    /// Writes what differs, to the Node and then to the MachineConfigNode.
    async fn report(&self, old: &Stored<Node>, new: Node, phase: Phase) -> Result<(), ApiError> {
        if let Some(patch) = new.patch_from(old) {
            self.nodes.patch(old, patch).await?;
            checkpoint("annotated the node");
            let state = new.state.map_or("", State::as_str);
            tracing::info!(
                state,
                current = new.current,
                desired = new.desired,
                request = new.handshake.wanted,
                "reported"
            );
            if !new.reason.is_empty() && new.reason != old.reason {
                let kind = match phase {
                    _ if new.drifted => "ConfigDriftDetected",
                    Phase::Draining => "FailedToDrain",
                    _ => "UpdateFailed",
                };
                self.cluster
                    .publish(Event::warning::<v1::Node>(
                        &new.identity,
                        kind,
                        new.reason.clone(),
                    ))
                    .await;
            }
        }
        self.metrics.set(&new);
        match progress::report(&self.cluster, &new, phase).await {
            Err(error) if !error.is_routine() => tracing::warn!("{error}"),
            _ => {}
        }
        Ok(())
    }

    fn node(&self) -> Option<Arc<Stored<Node>>> {
        self.nodes.snapshot()?.get(&self.options.node).cloned()
    }

    async fn on_host<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Host) -> T + Send + 'static,
    ) -> T {
        let host = self.host.clone();
        let done = tokio::task::spawn_blocking(move || work(&host)).await;
        done.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }
}
