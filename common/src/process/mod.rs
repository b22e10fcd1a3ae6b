//! A process's life: connect, check, win the election, work, and hand over.

pub(crate) mod args;
mod connect;
pub(crate) mod context;
pub(crate) mod health;
mod lease;
mod logging;
pub(crate) mod metrics;
pub(crate) mod preflight;

use anyhow::bail;
use k8s_openapi::api::coordination::v1::Lease;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::health::Health;
use self::lease::Election;
use self::metrics::Metrics;
use crate::{Cluster, Context, Need, StartArgs};

/// One of our long-running programs.
pub trait Component {
    /// Its name, which is also that of its Lease and its field manager.
    const NAME: &'static str;

    /// Whether its copies share one job, and so elect a leader.
    const ELECTS: bool = true;

    /// The resources that it uses.
    fn needs(&self) -> Vec<Need>;

    /// Adds its own metrics.
    fn register(&self, _registry: &mut Registry) {}

    /// Starts its watches and loops. It is called again for each new term of leadership, so caches start fresh.
    fn start(&self, context: &mut Context);
}

/// Runs a component until SIGTERM or SIGINT. The first signal lets writes under way finish; a second does not wait.
pub fn run<C: Component>(args: &StartArgs, component: &C) -> anyhow::Result<()> {
    logging::init(args.log_format)?;
    // The work is waiting, not computing; more threads would only cost memory on a large machine.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let shutdown = CancellationToken::new();
        tokio::select! {
            biased;
            outcome = signals(&shutdown) => outcome,
            outcome = live(args, component, &shutdown) => outcome,
        }
    });
    runtime.shutdown_background();
    outcome
}

async fn signals(shutdown: &CancellationToken) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    loop {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        if shutdown.is_cancelled() {
            bail!(
                "stopped by a second signal; a successor may have to wait for the lease to expire"
            );
        }
        tracing::info!("shutting down");
        shutdown.cancel();
    }
}

async fn live<C: Component>(
    args: &StartArgs,
    component: &C,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let Some(prepared) = shutdown.run_until_cancelled(prepare(args, component)).await else {
        return Ok(());
    };
    let (cluster, health, metrics, starting) = prepared?;
    let context =
        |cluster| Context::new(cluster, health.clone(), metrics.clone(), shutdown.clone());
    let election =
        (C::ELECTS && args.leader_elect).then(|| Election::new(&cluster, &args.namespace, C::NAME));
    let mut starting = Some(starting);
    loop {
        if let Some(election) = &election {
            starting = None;
            match shutdown
                .run_until_cancelled(election.acquire(context(cluster.clone())))
                .await
            {
                Some(acquired) => acquired?,
                None => return Ok(()),
            }
        }
        let mut term = context(cluster.limited(
            election.as_ref().map(Election::valid_until),
            shutdown.clone(),
        ));
        component.start(&mut term);
        drop(starting.take());
        metrics.leader.set(1);
        tracing::info!(
            version = args.build_version(),
            "{}",
            if C::ELECTS { "leading" } else { "started" }
        );

        let Some(election) = &election else {
            return term.finished().await;
        };
        tokio::select! {
            finished = term.finished() => {
                finished?;
                election.release().await;
                return Ok(());
            }
            () = election.hold() => {
                metrics.leader.set(0);
                tracing::warn!("lost the lease; standing by");
            }
        }
    }
}

async fn prepare<C: Component>(
    args: &StartArgs,
    component: &C,
) -> anyhow::Result<(Cluster, Health, Metrics, health::Hold)> {
    let cluster =
        connect::connect(args.kubeconfig.as_deref(), C::NAME, args.build_version()).await?;
    let mut needs = component.needs();
    if C::ELECTS && args.leader_elect {
        needs.push(
            Need::of::<Lease>(&["list", "watch", "create", "patch"])
                .within(&args.namespace)
                .named(C::NAME),
        );
    }
    preflight::check(&cluster.client(), &cluster.address(), needs).await?;

    let (health, mut registry) = (Health::default(), Registry::default());
    let starting = health.hold();
    let metrics = Metrics::register(&mut registry, args.build_version());
    component.register(&mut registry);
    if let Some(address) = args.metrics_listen_address {
        health::serve(address, health.clone(), registry).await?;
    }
    Ok((cluster, health, metrics, starting))
}
