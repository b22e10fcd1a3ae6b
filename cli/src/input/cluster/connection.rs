//! A connection to an API server, for commands that are not asynchronous themselves.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tokio::runtime::Runtime;
use tokio::time::error::Elapsed;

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
    poll_started: Instant,
}

impl Connection {
    pub(crate) fn open(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        install_crypto_provider();

        let mut config = runtime.block_on(load_config(kubeconfig, context))?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let address = config.cluster_url.to_string();

        // Creating a client spawns a task, so it has to happen inside the runtime.
        let client = runtime.block_on(async { Client::try_from(config) });
        let client = client.context("check the kubeconfig's credentials")?;

        Ok(Self {
            runtime,
            client,
            address,
            poll_started: Instant::now(),
        })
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

fn install_crypto_provider() {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and the alternative is far heavier to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Loads the named kubeconfig. If none is named, tries the usual ones and then a pod's account.
async fn load_config(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    let kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };

    match kubeconfig {
        Ok(kubeconfig) => {
            let options = KubeConfigOptions {
                context: context.map(str::to_owned),
                ..KubeConfigOptions::default()
            };
            let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
            config.with_context(|| format!("check --context, {OFFLINE_HINT}"))
        }
        Err(KubeconfigError::ReadConfig(error, unreadable_path)) => {
            if path.is_none()
                && let Ok(config) = Config::incluster()
            {
                return Ok(config);
            }
            bail!(
                "cannot read the kubeconfig {unreadable_path:?}: {error}; \
                 pass --kubeconfig, {OFFLINE_HINT}"
            )
        }
        // The parser's message is left out, because it quotes the file, which holds credentials.
        Err(_) => {
            bail!("the kubeconfig is not valid; check it with kubectl config view, {OFFLINE_HINT}")
        }
    }
}
