//! etcd and kube-apiserver on loopback, in a temporary folder.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::isolated;
use crate::programs::Programs;
use crate::{Process, eventually};

/// Each has a kubeconfig. All but `nobody` may do anything, and `standby` has its writes counted.
const USERS: [&str; 3] = ["admin", "standby", "nobody"];
/// Before the name of one of our programs, it is that program's user.
const ACCOUNT: &str = "system:serviceaccount:machine-config-system:machine-config-";

/// Stopped and deleted when dropped.
pub struct ControlPlane {
    // Dropped in this order.
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    flags: Vec<String>,
    folder: TempDir,
    programs: Programs,
    etcd_url: String,
    address: SocketAddr,
    client: Client,
}

/// A write that one of our programs sent, from the audit log.
#[derive(Clone, Debug)]
pub struct Write {
    /// `operator`, `controller`, `daemon` or `standby`.
    pub user: String,
    /// The resource, with its subresource after a slash.
    pub resource: String,
    /// The object's name.
    pub name: String,
}

impl ControlPlane {
    /// Starts one, installing the programs first if need be.
    pub async fn start() -> anyhow::Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST.into()).await
    }

    /// Likewise with the API server on this address, which should be that of a private network.
    pub async fn start_on(ip: IpAddr) -> anyhow::Result<Self> {
        Self::start_with(ip, &[]).await
    }

    pub(crate) async fn start_with(ip: IpAddr, flags: &[&str]) -> anyhow::Result<Self> {
        let programs = tokio::task::spawn_blocking(Programs::get).await??;
        let mut attempts = 1;
        loop {
            // Someone else can take a port between our finding it free and the server's binding it.
            match Self::try_start(programs.clone(), ip, flags).await {
                Err(error)
                    if attempts < 3 && format!("{error:#}").contains("address already in use") =>
                {
                    attempts += 1
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_start(programs: Programs, ip: IpAddr, flags: &[&str]) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("mco-rs-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let [etcd_port, peer_port, port] = free_ports()?;
        let address = SocketAddr::new(ip, port);
        write_identity(folder.path(), address)?;

        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let mut etcd = isolated(&programs.etcd, folder.path());
        etcd.args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"),
        ]);
        etcd.args([
            "--listen-client-urls",
            &etcd_url,
            "--advertise-client-urls",
            &etcd_url,
        ]);
        // etcd 3.4 refuses to start on Arm without this, and later versions ignore it.
        etcd.envs(cfg!(target_arch = "aarch64").then_some(("ETCD_UNSUPPORTED_ARCH", "arm64")));
        let etcd = Process::spawn(&mut etcd, folder.path().join("etcd.out"))?;

        let kubeconfig = Kubeconfig::read_from(folder.path().join("admin.kubeconfig"))?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        let flags = flags.iter().map(|flag| (*flag).into()).collect();
        let plane = Self {
            api_server: None.into(),
            etcd: etcd.into(),
            flags,
            folder,
            programs,
            etcd_url,
            address,
            client: config.try_into()?,
        };
        plane.start_api_server().await?;
        Ok(plane)
    }

    /// Kills the API server. etcd and its data stay.
    pub fn stop_api_server(&self) {
        *self
            .api_server
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Starts the API server, and waits until it is ready.
    pub async fn start_api_server(&self) -> anyhow::Result<()> {
        let mut command = isolated(&self.programs.api_server, self.folder());
        command
            .args([
                format!("--etcd-servers={}", self.etcd_url),
                format!("--secure-port={}", self.address.port()),
            ])
            .args([
                &format!("--bind-address={}", self.address.ip()),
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
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.jsonl",
            ]);
        // Collecting garbage less often takes a good part off the start-up, which every test pays.
        command.args(&self.flags).env("GOGC", "400");
        let mut api_server =
            Process::spawn(&mut command, self.folder().join("kube-apiserver.out"))?;
        let ready = eventually("the API server to be ready", async || {
            let is_alive = |name, process: &mut Process| match process.exit_status() {
                Some(status) => bail!("{name} ended with {status}:\n{}", process.log_tail()),
                None => Ok(()),
            };
            is_alive(
                "etcd",
                &mut self.etcd.lock().unwrap_or_else(PoisonError::into_inner),
            )?;
            is_alive("kube-apiserver", &mut api_server)?;
            // Events go to `default`, which the server creates a moment after it says that it is ready.
            for path in ["/readyz", "/api/v1/namespaces/default"] {
                if self
                    .client
                    .request_text(http::Request::get(path).body(Vec::new())?)
                    .await
                    .is_err()
                {
                    return Ok(None);
                }
            }
            Ok(Some(()))
        });
        ready.await?;
        *self
            .api_server
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(api_server);
        Ok(())
    }

    /// Starts kube-controller-manager with only these controllers.
    pub fn start_controllers(&self, controllers: &str) -> anyhow::Result<Process> {
        let mut command = isolated(&self.programs.controller_manager()?, self.folder());
        command.args([
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=server.crt",
            "--service-account-private-key-file=accounts.key",
            "--controllers",
            controllers,
        ]);
        Process::spawn(
            &mut command,
            self.folder().join("kube-controller-manager.out"),
        )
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

    /// A program from the folder that the API server is in.
    pub fn sibling(&self, name: &str) -> anyhow::Result<PathBuf> {
        let path = self.programs.api_server.with_file_name(name);
        path.is_file()
            .then_some(path)
            .with_context(|| format!("put {name} beside {:?}", self.programs.api_server))
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// An administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The temporary folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The kubeconfig of `admin`, `standby` or `nobody`, and once their accounts are installed, of `operator` or `controller`.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.folder().join(format!("{user}.kubeconfig"))
    }

    /// `oc`, or `kubectl` where there is none.
    pub fn client_program(&self) -> &Path {
        &self.programs.client
    }

    /// Every write of our programs so far, in the order in which they finished.
    pub fn writes(&self) -> anyhow::Result<Vec<Write>> {
        let log =
            fs::read(self.folder().join("audit.jsonl")).context("cannot read the audit log")?;
        let entries = serde_json::Deserializer::from_slice(&log)
            .into_iter::<Value>()
            .flatten();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let write = |entry: Value| {
            let object = &entry["objectRef"];
            let resource = [&object["resource"], &object["subresource"]]
                .into_iter()
                .filter_map(Value::as_str);
            Write {
                user: text(&entry["user"]["username"]).replace(ACCOUNT, ""),
                resource: resource.collect::<Vec<_>>().join("/"),
                name: text(&object["name"]),
            }
        };
        Ok(entries.map(write).collect())
    }
}

pub(crate) fn free_ports<const N: usize>() -> anyhow::Result<[u16; N]> {
    let listeners = (0..N)
        .map(|_| TcpListener::bind("127.0.0.1:0"))
        .collect::<Result<Vec<_>, _>>()?;
    let mut ports = [0; N];
    for (port, listener) in ports.iter_mut().zip(&listeners) {
        *port = listener.local_addr()?.port();
    }
    Ok(ports)
}

/// Keys, tokens, kubeconfigs and the audit policy.
fn write_identity(folder: &Path, address: SocketAddr) -> anyhow::Result<()> {
    let write = |name: &str, text: String| fs::write(folder.join(name), text);
    let server = rcgen::generate_simple_self_signed([
        "127.0.0.1".to_owned(),
        "10.0.0.1".to_owned(),
        address.ip().to_string(),
    ])?;
    write("server.crt", server.cert.pem())?;
    write("server.key", server.signing_key.serialize_pem())?;
    let accounts = rcgen::KeyPair::generate()?;
    write("accounts.key", accounts.serialize_pem())?;
    write("accounts.pub", accounts.public_key_pem())?;

    let mut tokens = String::new();
    for user in USERS {
        // Any local user can reach the port, so the token comes from a source of real randomness.
        let token = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(format!(
            "{user}{}",
            accounts.serialize_pem()
        )));
        tokens += &format!(
            "{token},{user},{user},{}\n",
            if user == "nobody" {
                "nobody"
            } else {
                "system:masters"
            }
        );
        let cluster = json!({"server": format!("https://{address}"), "certificate-authority": folder.join("server.crt")});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
        });
        write(&format!("{user}.kubeconfig"), kubeconfig.to_string())?;
    }
    write("tokens.csv", tokens)?;

    let users = ["operator", "controller", "daemon"].map(|program| format!("{ACCOUNT}{program}"));
    let users = [&users[..], &["standby".into()]].concat();
    let rules = json!([
        {"level": "None", "resources": [{"group": "authorization.k8s.io"}]},
        {"level": "Metadata", "users": users, "verbs": ["create", "update", "patch", "delete"]},
    ]);
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules});
    Ok(write("audit-policy.json", policy.to_string())?)
}
