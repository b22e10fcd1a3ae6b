//! Runs a long-lived program: connect, check the cluster, win the election, work, and hand over.

use std::time::Instant;

use anyhow::bail;
use mco_kubeconfig::ServerAddress;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::access::RequiredAccess;
use super::args::StartArgs;
use super::context::Context;
use super::lease::Election;
use super::{connect, logging, preflight, server};
use crate::api::cluster::Cluster;
use crate::cache::pace::Pace;
use crate::metrics::Metrics;
use crate::readiness::Readiness;

/// The programs mostly wait for the API server, so more threads would only cost memory on a machine
/// with many cores.
const WORKER_THREADS: usize = 2;

/// One of our long-running programs.
pub trait Component {
    /// The program's name, which is also the name of its Lease and of its field manager.
    const NAME: &'static str;

    /// Whether the program's replicas share one job, and so must elect a leader.
    ///
    /// A leader's caches are never more than 10 seconds old. A program that does not elect runs on
    /// every node, so it spares the API server, and its caches may be 70 seconds old.
    const ELECTS: bool = true;

    /// The resources and permissions that the program needs. They are checked at start-up.
    fn needs(&self) -> Vec<RequiredAccess>;

    /// An address of the API server that needs no kube-proxy, if the program knows one.
    ///
    /// In a pod, it is tried before the Service `kubernetes`, with the pod's own credentials.
    fn direct_address(&self) -> Option<ServerAddress> {
        None
    }

    /// Registers the program's own metrics.
    fn register(&self, _registry: &mut Registry) {}

    /// Starts the program's watches and loops.
    ///
    /// This is called again for each new term of leadership, so every term has fresh caches.
    fn start(&self, context: &mut Context);
}

/// Runs a component until SIGTERM or SIGINT.
///
/// The first signal lets the writes that are under way finish. A second signal stops at once.
pub fn run<C: Component>(args: &StartArgs, component: &C) -> anyhow::Result<()> {
    logging::init(args.log_format)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .enable_all()
        .build()?;

    let outcome = runtime.block_on(async {
        let shutdown = CancellationToken::new();
        tokio::select! {
            // Polling in this order installs the signal handlers before any work starts.
            biased;
            outcome = handle_signals(&shutdown) => outcome,
            outcome = run_until_shutdown(args, component, &shutdown) => outcome,
        }
    });

    // Dropping the runtime would wait for its blocking tasks, however long they take.
    runtime.shutdown_background();
    outcome
}

/// Cancels `shutdown` at the first signal, and returns an error at the second.
async fn handle_signals(shutdown: &CancellationToken) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    loop {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        if shutdown.is_cancelled() {
            bail!(
                "stopped by a second signal; a successor may have to wait for the lease to expire"
            );
        }
        tracing::info!("shutting down");
        shutdown.cancel();
    }
}

async fn run_until_shutdown<C: Component>(
    args: &StartArgs,
    component: &C,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let readiness = Readiness::default();
    let starting_up = readiness.block();

    let start_up = Process::start_up(args, component, readiness, shutdown.clone());
    let Some(process) = shutdown.run_until_cancelled(start_up).await else {
        return Ok(());
    };
    let process = process?;

    if uses_election::<C>(args) {
        // A standby counts as ready, so start-up is over before the election is won.
        drop(starting_up);
        return process.work_while_leader().await;
    }

    let mut context = process.start_work(None, None);
    // The component's watches exist now, and they hold back readiness until they have synced.
    drop(starting_up);
    process.announce_work();
    context.finished().await
}

fn uses_election<C: Component>(args: &StartArgs) -> bool {
    C::ELECTS && args.leader_elect
}

/// A process that is connected to its cluster and has passed the start-up checks.
struct Process<'a, C> {
    args: &'a StartArgs,
    component: &'a C,
    cluster: Cluster,
    readiness: Readiness,
    metrics: Metrics,
    shutdown: CancellationToken,
}

impl<'a, C: Component> Process<'a, C> {
    /// Connects, checks the cluster, and starts to serve metrics.
    async fn start_up(
        args: &'a StartArgs,
        component: &'a C,
        readiness: Readiness,
        shutdown: CancellationToken,
    ) -> anyhow::Result<Self> {
        let kubeconfig = args.kubeconfig.as_deref();
        let direct_address = || component.direct_address();
        let version = args.build_version();
        let cluster = connect::connect(kubeconfig, direct_address, C::NAME, version).await?;

        let mut required = component.needs();
        if uses_election::<C>(args) {
            required.push(Election::required_access(&args.namespace, C::NAME));
        }
        preflight::check(&cluster, required).await?;

        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry, args.build_version());
        component.register(&mut registry);
        if let Some(address) = args.metrics_listen_address {
            server::start(address, readiness.clone(), registry).await?;
        }

        Ok(Self {
            args,
            component,
            cluster,
            readiness,
            metrics,
            shutdown,
        })
    }

    /// Alternates between standing by and leading, until shutdown.
    async fn work_while_leader(&self) -> anyhow::Result<()> {
        let mut election = Election::new(&self.cluster, &self.args.namespace, C::NAME);
        loop {
            let acquire = election.acquire(self.new_context(self.cluster.clone()));
            let late_writes_until = match self.shutdown.run_until_cancelled(acquire).await {
                Some(acquired) => acquired?,
                None => return Ok(()),
            };

            // Dropping this context at the end of the term aborts all of the component's tasks.
            let mut context = self.start_work(Some(&election), late_writes_until);
            self.announce_work();

            tokio::select! {
                finished = context.finished() => {
                    finished?;
                    // Releasing the Lease tells the successor that no write is under way. If an
                    // earlier leader's write may still arrive, the Lease is left to expire, so
                    // that the successor waits for that write too.
                    if context.time_left_for_late_writes().is_zero() {
                        election.release().await;
                    }
                    return Ok(());
                }
                () = election.renew_until_lost() => {
                    self.metrics.leader.set(0);
                    tracing::warn!("lost the lease; standing by");
                }
            }
        }
    }

    /// Starts the component's tasks, with a client that writes only while that is allowed.
    fn start_work(
        &self,
        election: Option<&Election>,
        late_writes_until: Option<Instant>,
    ) -> Context {
        let lease_valid_until = election.map(Election::valid_until);
        let cluster = self
            .cluster
            .with_write_guard(lease_valid_until, self.shutdown.clone());

        let mut context = self.new_context(cluster);
        context.late_writes_until = late_writes_until;
        self.component.start(&mut context);
        context
    }

    fn announce_work(&self) {
        self.metrics.leader.set(1);
        let message = if C::ELECTS { "leading" } else { "started" };
        tracing::info!(version = self.args.build_version(), "{message}");
    }

    fn new_context(&self, cluster: Cluster) -> Context {
        let pace = if C::ELECTS {
            Pace::STRICT
        } else {
            Pace::RELAXED
        };
        Context::new(
            cluster,
            self.readiness.clone(),
            self.metrics.clone(),
            self.shutdown.clone(),
            pace,
        )
    }
}
