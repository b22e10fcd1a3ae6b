//! A real Kubernetes control plane on loopback, in a temporary folder.
//!
//! `servers` runs etcd and kube-apiserver with the files from `credentials` and `audit`. `reuse`
//! gives them to a later test, once `baseline` has removed what the earlier test left in `etcd`.

mod audit;
mod baseline;
mod credentials;
mod etcd;
mod reuse;
mod servers;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::ensure;
use kube::Client;

pub use self::audit::Write;
use self::servers::Servers;
pub(crate) use self::servers::free_ports;
use crate::process::{Process, isolated};
use crate::programs::Programs;

/// The folder in which `oc` caches discovery. It is kept when the control plane is reused.
const CLIENT_CACHE: &str = "client-cache";

/// etcd and kube-apiserver, and an administrator's client for them.
pub struct ControlPlane {
    servers: Arc<Servers>,
    client: Client,
    /// How many writes in the audit log belong to earlier tests.
    earlier_writes: usize,
}

impl ControlPlane {
    /// Starts a new control plane with the API server on `ip`, which must be loopback or private.
    ///
    /// The programs are installed first if need be.
    pub(crate) async fn start(ip: IpAddr, api_server_flags: &[&str]) -> anyhow::Result<Self> {
        let servers = Servers::start(ip, api_server_flags).await?;
        std::fs::create_dir(servers.folder().join(CLIENT_CACHE))?;
        Self::connect(Arc::new(servers)).await
    }

    /// A control plane that an earlier test passed on, as it was at [`Self::pass_on_after_test`].
    /// Returns `None` if no such control plane is idle on `ip`.
    pub(crate) async fn reuse(ip: IpAddr) -> anyhow::Result<Option<Self>> {
        match reuse::take(ip).await {
            Some(servers) => Ok(Some(Self::connect(servers).await?)),
            None => Ok(None),
        }
    }

    /// Lets later tests reuse this control plane, in the state that it has now.
    pub(crate) async fn pass_on_after_test(&self) -> anyhow::Result<()> {
        reuse::add_after_test(Arc::clone(&self.servers)).await
    }

    async fn connect(servers: Arc<Servers>) -> anyhow::Result<Self> {
        Ok(Self {
            client: servers.admin_client().await?,
            earlier_writes: audit::read_writes(servers.folder())?.len(),
            servers,
        })
    }

    /// Kills the API server. etcd and its data stay.
    pub fn stop_api_server(&self) {
        self.servers.stop_api_server();
    }

    /// Starts the API server again, and waits until it is ready.
    pub async fn start_api_server(&self) -> anyhow::Result<()> {
        self.servers.start_api_server().await
    }

    /// Starts kube-controller-manager with only these controllers, separated by commas.
    pub fn start_controllers(&self, controllers: &str) -> anyhow::Result<Process> {
        let mut command = isolated(&self.programs().controller_manager()?, self.folder());
        command.args([
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=server.crt",
            "--service-account-private-key-file=accounts.key",
            "--controllers",
            controllers,
        ]);
        let log = self.folder().join("kube-controller-manager.out");
        Process::spawn(&mut command, log)
    }

    /// Starts kube-scheduler.
    pub fn start_scheduler(&self) -> anyhow::Result<Process> {
        let mut command = isolated(&self.sibling("kube-scheduler")?, self.folder());
        command.args([
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        Process::spawn(&mut command, self.folder().join("kube-scheduler.out"))
    }

    /// The path of a program that is installed beside kube-apiserver.
    pub fn sibling(&self, name: &str) -> anyhow::Result<PathBuf> {
        let api_server = &self.programs().api_server;
        let path = api_server.with_file_name(name);
        ensure!(path.is_file(), "put {name} beside {api_server:?}");
        Ok(path)
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.servers.address
    }

    /// An administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The temporary folder. Tests may add their own files to it.
    pub fn folder(&self) -> &Path {
        self.servers.folder()
    }

    /// The kubeconfig of the user `admin`, `standby` or `nobody`.
    ///
    /// Once the manifests are installed, `operator` and `controller` have one too.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        credentials::kubeconfig_path(self.folder(), user)
    }

    /// The path of `oc`, or of `kubectl` where there is no `oc`.
    pub fn client_program(&self) -> &Path {
        &self.programs().client
    }

    /// A command that runs [`Self::client_program`] as the administrator.
    pub(crate) fn client_command(&self) -> Command {
        let mut command = isolated(self.client_program(), self.folder());
        command.env("KUBECONFIG", self.kubeconfig("admin"));
        command.env("KUBECACHEDIR", self.folder().join(CLIENT_CACHE));
        // The client lives for a fraction of a second, so collecting its garbage only costs time.
        command.env("GOGC", "off").env("GOMAXPROCS", "1");
        command
    }

    /// Every write of our programs so far, in the order in which they finished.
    pub fn writes(&self) -> anyhow::Result<Vec<Write>> {
        let mut writes = audit::read_writes(self.folder())?;
        Ok(writes.split_off(self.earlier_writes))
    }

    fn programs(&self) -> &Programs {
        &self.servers.programs
    }
}
