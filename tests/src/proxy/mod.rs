//! A proxy between one of our programs and the real API server, which injects faults.
//!
//! `faults` decides what goes wrong, `forward` handles a request, `watches` disturbs the events of
//! a watch, and `relay` silences whole connections.

mod faults;
mod forward;
mod relay;
mod watches;

use std::path::{Path, PathBuf};
use std::time::Instant;

use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use self::faults::SharedInjector;
pub use self::faults::{Faults, RETRY_AFTER};
use self::forward::forward;
use self::relay::Relay;
use crate::sandbox::Sandbox;
use crate::server::Server;

/// A proxy for one program. It has no credentials: each request carries those of its sender.
pub struct Proxy {
    kubeconfig: PathBuf,
    injector: SharedInjector,
    relay: Relay,
    _server: Server,
}

impl Proxy {
    /// Starts a proxy for the `operator` or the `controller`, with no faults yet.
    pub async fn start(sandbox: &Sandbox, program: &str) -> anyhow::Result<Self> {
        Self::in_front_of(sandbox, &sandbox.plane.kubeconfig(program)).await
    }

    /// Starts a proxy for the user of this kubeconfig, with no faults yet.
    pub async fn in_front_of(sandbox: &Sandbox, kubeconfig: &Path) -> anyhow::Result<Self> {
        let direct_kubeconfig = std::fs::read_to_string(kubeconfig)?;
        let client = pass_through_client(&direct_kubeconfig).await?;

        let injector = SharedInjector::default();
        let shared = injector.clone();
        let server =
            Server::start(move |request| forward(client.clone(), shared.clone(), request)).await?;
        let relay = Relay::start(server.address()).await?;

        let mut kubeconfig: Value = serde_json::from_str(&direct_kubeconfig)?;
        let url = format!("http://{}", relay.address());
        kubeconfig["clusters"][0]["cluster"] = json!({"server": url});
        Ok(Self {
            kubeconfig: sandbox.file("proxied.kubeconfig", kubeconfig.to_string())?,
            injector,
            relay,
            _server: server,
        })
    }

    /// The kubeconfig that sends the program's requests through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Replaces the faults, and starts to count writes from zero again.
    pub fn inject(&self, faults: Faults) {
        self.injector.lock().replace_faults(faults);
    }

    /// Makes every connection that is open now go silent for good. New connections work.
    pub fn silence_open_connections(&self) {
        self.relay.silence_open_connections();
    }

    /// Answers each request whose URL contains `part` as an overloaded API server does, with 429
    /// and [`RETRY_AFTER`]. Requests for leases are spared.
    pub fn throttle(&self, part: &'static str) {
        self.injector.lock().throttled_part = Some(part);
    }

    /// Ends what [`Self::throttle`] began.
    pub fn stop_throttling(&self) {
        self.injector.lock().throttled_part = None;
    }

    /// When each request arrived whose URL contains `part`.
    pub fn times_of_requests(&self, part: &str) -> Vec<Instant> {
        self.injector.lock().times_of_requests(part)
    }

    /// Cancels [`Faults::cut_at`], so that writes pass again.
    pub fn cancel_cut(&self) {
        self.injector.lock().cancel_cut();
    }

    /// How many writes have arrived since the last call of [`Self::inject`].
    pub fn writes(&self) -> usize {
        self.injector.lock().writes()
    }

    /// The path of the write at [`Faults::cut_at`], once it and all earlier writes have been made.
    pub fn cut_path(&self) -> Option<String> {
        self.injector.lock().cut_path()
    }

    /// Whether the API server has answered every write that the proxy passed on.
    pub fn is_idle(&self) -> bool {
        self.injector.lock().is_idle()
    }
}

/// A client for the API server that adds no credentials and repeats no request.
async fn pass_through_client(kubeconfig: &str) -> anyhow::Result<Client> {
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.auth_info = AuthInfo::default();
    config.proxy_url = None;
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}
