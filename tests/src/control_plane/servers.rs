//! The processes of a control plane: etcd and kube-apiserver, with their temporary folder.

use std::fs::Permissions;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::bail;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tempfile::TempDir;

use super::{audit, credentials};
use crate::eventually::eventually;
use crate::process::{Process, isolated};
use crate::programs::Programs;
use crate::watchdog::Watchdog;

const START_ATTEMPTS: usize = 3;

/// etcd and kube-apiserver. Dropping this kills them and removes their folder.
///
/// It holds no client, because a client works only in the Tokio runtime that created it.
pub(super) struct Servers {
    // Fields are dropped in this order, so the processes end before their folder is removed.
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    folder: TempDir,
    _folder_watchdog: Watchdog,
    extra_api_server_flags: Vec<String>,
    pub(super) programs: Programs,
    pub(super) etcd_url: String,
    pub(super) address: SocketAddr,
}

impl Servers {
    /// Starts both servers, and waits until the API server is ready on `ip`.
    pub(super) async fn start(ip: IpAddr, api_server_flags: &[&str]) -> anyhow::Result<Self> {
        let programs = tokio::task::spawn_blocking(Programs::get).await??;

        // Another process can take a port after we have found it free and before a server binds it.
        // The servers report that only in their logs, which the error quotes.
        for _ in 1..START_ATTEMPTS {
            match Self::start_once(&programs, ip, api_server_flags).await {
                Err(error) if format!("{error:#}").contains("address already in use") => {}
                result => return result,
            }
        }
        Self::start_once(&programs, ip, api_server_flags).await
    }

    async fn start_once(
        programs: &Programs,
        ip: IpAddr,
        api_server_flags: &[&str],
    ) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("mco-rs-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let [etcd_port, etcd_peer_port, api_server_port] = free_ports()?;
        let address = SocketAddr::new(ip, api_server_port);
        credentials::write_all(folder.path(), address)?;
        audit::write_policy(folder.path())?;

        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let etcd = start_etcd(programs, folder.path(), &etcd_url, etcd_peer_port)?;

        let servers = Self {
            api_server: Mutex::new(None),
            etcd: Mutex::new(etcd),
            _folder_watchdog: Watchdog::removing(folder.path())?,
            folder,
            extra_api_server_flags: api_server_flags.iter().map(ToString::to_string).collect(),
            programs: programs.clone(),
            etcd_url,
            address,
        };
        servers.start_api_server().await?;
        Ok(servers)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A new client for the user `admin`.
    pub(super) async fn admin_client(&self) -> anyhow::Result<Client> {
        let path = credentials::kubeconfig_path(self.folder(), "admin");
        let kubeconfig = Kubeconfig::read_from(path)?;
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        // Ignore any proxy in the environment.
        config.proxy_url = None;
        Ok(config.try_into()?)
    }

    pub(super) fn stop_api_server(&self) {
        *lock(&self.api_server) = None;
    }

    /// Starts the API server, and waits until it is ready.
    pub(super) async fn start_api_server(&self) -> anyhow::Result<()> {
        let log = self.folder().join("kube-apiserver.out");
        let mut api_server = Process::spawn(&mut self.api_server_command(), log)?;

        let client = self.admin_client().await?;
        eventually("the API server to be ready", async || {
            ensure_running("etcd", &mut lock(&self.etcd))?;
            ensure_running("kube-apiserver", &mut api_server)?;
            Ok(check_ready(&client).await.ok())
        })
        .await?;

        *lock(&self.api_server) = Some(api_server);
        Ok(())
    }

    fn api_server_command(&self) -> Command {
        let mut command = isolated(&self.programs.api_server, self.folder());
        command.args([
            format!("--etcd-servers={}", self.etcd_url),
            format!("--bind-address={}", self.address.ip()),
            format!("--secure-port={}", self.address.port()),
            format!("--audit-policy-file={}", audit::POLICY_FILE),
            format!("--audit-log-path={}", audit::LOG_FILE),
        ]);
        command.args([
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--allow-privileged",
            // The log would be rotated at 100 MB, and the largest benchmarks write more than that.
            "--audit-log-maxsize=10000",
        ]);
        command.args(&self.extra_api_server_flags);
        // The server starts much sooner if Go collects garbage less often.
        command.env("GOGC", "400");
        limit_to_one_core(&mut command);
        command
    }
}

/// Fails unless the API server is ready for a test.
pub(super) async fn check_ready(client: &Client) -> anyhow::Result<()> {
    // Events go to the namespace `default`, which the server creates a moment after it is ready.
    for path in ["/readyz", "/api/v1/namespaces/default"] {
        let request = http::Request::get(path).body(Vec::new())?;
        client.request_text(request).await?;
    }
    Ok(())
}

fn start_etcd(
    programs: &Programs,
    folder: &Path,
    client_url: &str,
    peer_port: u16,
) -> anyhow::Result<Process> {
    let mut command = isolated(&programs.etcd, folder);
    command.args(["--data-dir=etcd", "--unsafe-no-fsync"]);
    command.args([
        format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"),
        format!("--listen-client-urls={client_url}"),
        format!("--advertise-client-urls={client_url}"),
    ]);
    if cfg!(target_arch = "aarch64") {
        // etcd 3.4 refuses to start on Arm without this, and later versions ignore it.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    limit_to_one_core(&mut command);
    Process::spawn(&mut command, folder.join("etcd.out"))
}

/// Several control planes share the machine during the tests, and a Go program wastes less time on
/// handing work between threads if it has only one. The benchmark is an optimised build, and its
/// servers keep every core.
fn limit_to_one_core(go_program: &mut Command) {
    if cfg!(debug_assertions) {
        go_program.env("GOMAXPROCS", "1");
    }
}

fn ensure_running(name: &str, process: &mut Process) -> anyhow::Result<()> {
    if let Some(status) = process.exit_status() {
        bail!("{name} ended with {status}:\n{}", process.log_tail());
    }
    Ok(())
}

/// Locks a mutex, even one that a failing test has poisoned.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Different loopback ports that nothing listens on.
pub(crate) fn free_ports<const N: usize>() -> anyhow::Result<[u16; N]> {
    let mut ports = [0; N];
    // Each listener stays open until the end, so that no port is given out twice.
    let mut listeners = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok(ports)
}
