//! A connection to an API server, for commands that are not asynchronous themselves.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use mco_kubeconfig::{ClientFactory, read_file, read_from_env, read_from_home, select_context};
use tokio::runtime::Runtime;
use tokio::time::error::Elapsed;

use crate::snapshot::Assumptions;

/// How long one page of a list may take, or one write with its retries.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The end of the remedy for a cluster that cannot be reached.
pub(super) const OFFLINE_HINT: &str = "or work offline with -f or --dump";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a poll is this many times as long as that poll took.
const POLL_PAUSE_FACTOR: u32 = 4;
const MIN_POLL_PAUSE: Duration = Duration::from_millis(500);
const MAX_POLL_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    runtime: Runtime,
    pub(super) client: Client,
    /// The server's URL, for messages.
    pub(super) address: String,
    pub(super) assumptions: Assumptions,
    poll_started: Instant,
}

impl Connection {
    pub(crate) fn open(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        assumptions: Assumptions,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;

        let mut config = find_config(kubeconfig, context).map_err(|error| {
            anyhow!("{error:#}; check --kubeconfig and --context, {OFFLINE_HINT}")
        })?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let address = config.cluster_url.to_string();

        let client = runtime.block_on(new_client(config));
        let client = client.context("check the kubeconfig's credentials")?;

        Ok(Self {
            runtime,
            client,
            address,
            assumptions,
            poll_started: Instant::now(),
        })
    }

    /// Runs a future that has time limits of its own.
    pub(super) fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Runs a future until it ends or the time is up.
    pub(super) fn run_with_timeout<T>(
        &self,
        timeout: Duration,
        future: impl Future<Output = T>,
    ) -> Result<T, Elapsed> {
        self.runtime
            .block_on(async { tokio::time::timeout(timeout, future).await })
    }

    /// Pauses between two polls. A large cluster takes longer to read, and so is read less often.
    pub(crate) fn wait_for_next_poll(&mut self) {
        let pause = self.poll_started.elapsed() * POLL_PAUSE_FACTOR;
        let pause = pause.clamp(MIN_POLL_PAUSE, MAX_POLL_PAUSE);
        self.runtime
            .block_on(async { tokio::time::sleep(pause).await });
        self.poll_started = Instant::now();
    }
}

async fn new_client(config: Config) -> anyhow::Result<Client> {
    Ok(ClientFactory::new(config).await?.new_client()?)
}

/// Uses the named kubeconfig. If none is named, tries the usual ones and then a pod's account.
fn find_config(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    let kubeconfig = read_kubeconfig(path)?;

    let names_a_cluster =
        path.is_some() || context.is_some() || kubeconfig.current_context.is_some();
    if !names_a_cluster && let Ok(config) = Config::incluster() {
        return Ok(config);
    }
    select_context(&kubeconfig, context)
}

fn read_kubeconfig(path: Option<&Path>) -> anyhow::Result<Kubeconfig> {
    match path {
        Some(path) => read_file(path).with_context(|| format!("cannot read {path:?}")),
        None => read_from_env().unwrap_or_else(read_from_home),
    }
}
