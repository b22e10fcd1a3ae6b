//! A connection to an API server, for commands that are not asynchronous themselves.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use mco_kubeconfig::{ClientFactory, read_file, read_from_env, read_from_home, select_context};
use tokio::runtime::Runtime;
use tokio::task::LocalSet;
use tokio::time::error::Elapsed;

use super::following::Following;
use crate::snapshot::Assumptions;

/// How long one page of a list may take, or one write with its retries.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The end of the remedy for a cluster that cannot be reached.
pub(super) const OFFLINE_HINT: &str = "or work offline with -f or --dump";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a read may take even after a command's deadline, so that the command can have a last look.
const LAST_READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Connection {
    /// This is set once a command follows the cluster.
    pub(super) following: RefCell<Option<Following>>,
    /// The tasks of the watches, which run whenever the command waits for anything.
    pub(super) watches: LocalSet,
    runtime: Runtime,
    client_factory: ClientFactory,
    pub(super) client: Client,
    /// The server's URL, for messages.
    pub(super) address: String,
    pub(super) assumptions: Assumptions,
    /// When the command gives up, if it has a timeout.
    deadline: Option<Instant>,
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

        let login = runtime.block_on(log_in(config));
        let (client_factory, client) = login.context("check the kubeconfig's credentials")?;

        Ok(Self {
            following: RefCell::new(None),
            watches: LocalSet::new(),
            runtime,
            client_factory,
            client,
            address,
            assumptions,
            deadline: None,
        })
    }

    /// Keeps a silent API server from holding the command for long after this moment.
    pub(crate) fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    /// How long the next object, or the next page of a list, may take.
    pub(super) fn read_timeout(&self) -> Duration {
        let Some(deadline) = self.deadline else {
            return REQUEST_TIMEOUT;
        };
        let time_left = deadline.saturating_duration_since(Instant::now());
        time_left.clamp(LAST_READ_TIMEOUT, REQUEST_TIMEOUT)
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
        let limited = async { tokio::time::timeout(timeout, future).await };
        self.watches.block_on(&self.runtime, limited)
    }

    /// Makes later requests use new connections.
    pub(super) fn reconnect(&mut self) {
        let _inside_runtime = self.runtime.enter();
        // The factory has made the first client from the same settings, so this is not expected to
        // fail. If it does, the old client still works once its dead connections have timed out.
        if let Ok(client) = self.client_factory.new_client() {
            self.client = client;
        }
    }
}

/// Why a request has failed, in the API server's own words if it has answered.
pub(super) fn innermost_cause(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => anyhow!("{}", status.message),
        _ => anyhow!("{}", error.root_cause()),
    }
}

async fn log_in(config: Config) -> anyhow::Result<(ClientFactory, Client)> {
    let factory = ClientFactory::new(config).await?;
    let client = factory.new_client()?;
    Ok((factory, client))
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
