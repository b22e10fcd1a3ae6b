//! An image registry on loopback, to which tests push releases.

mod in_memory;

use std::fs;
use std::future::ready;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use self::in_memory::InMemoryRegistry;
pub use self::in_memory::Reply;
use crate::control_plane::free_ports;
use crate::eventually::eventually;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;
use crate::server::Server;

/// An image registry that runs until it is dropped.
pub struct Registry {
    address: SocketAddr,
    backend: Backend,
}

enum Backend {
    /// The stand-in, which runs inside this process.
    InMemory {
        registry: InMemoryRegistry,
        _server: Server,
    },
    /// The program `docker-registry`.
    Real { _process: Process },
}

impl Registry {
    /// Starts a stand-in that keeps its images in memory.
    ///
    /// The stand-in needs no other program, and [`Self::serve`] can make it misbehave.
    pub async fn in_memory() -> anyhow::Result<Self> {
        let registry = InMemoryRegistry::default();
        let shared = registry.clone();
        let server = Server::start(move |request| ready(shared.answer(&request))).await?;
        Ok(Self {
            address: server.address(),
            backend: Backend::InMemory {
                registry,
                _server: server,
            },
        })
    }

    /// Starts the program `docker-registry`, with `auth` as that section of its settings.
    pub async fn real(sandbox: &Sandbox, auth: Value) -> anyhow::Result<Self> {
        let [port] = free_ports()?;
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        let storage_folder = sandbox.file("registry", "")?.with_extension("d");
        let settings = json!({
            "version": 0.1,
            "http": {"addr": address},
            "storage": {"filesystem": {"rootdirectory": storage_folder}},
            "auth": auth,
        });
        let settings_file = sandbox.file("registry.yaml", settings.to_string())?;

        let mut command = isolated(Path::new("docker-registry"), sandbox.plane.folder());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.arg("serve").arg(settings_file);
        let log = sandbox.file("registry.out", "")?;
        let process = Process::spawn(&mut command, log).context("install docker-registry")?;

        eventually("the registry to listen", async || {
            Ok(TcpStream::connect(address).await.ok())
        })
        .await?;
        Ok(Self {
            address,
            backend: Backend::Real { _process: process },
        })
    }

    /// The address on which the registry listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes the stand-in answer with `reply` for every path that ends in `/<name>`.
    ///
    /// Returns the reply that this one replaces. A real registry is not affected.
    pub fn serve(&self, name: &str, reply: Reply) -> Option<Reply> {
        match &self.backend {
            Backend::InMemory { registry, .. } => registry.insert(name, reply),
            Backend::Real { .. } => None,
        }
    }

    /// Pushes a release with `kubectl mco release new`, and returns its image by digest.
    ///
    /// Each of `files` is the name of a manifest, without `.yaml`, and the object in it.
    pub async fn release(
        &self,
        sandbox: &Sandbox,
        version: &str,
        files: &[(&str, Value)],
        flags: &[&str],
    ) -> anyhow::Result<String> {
        let folder = sandbox.file("release", "")?.with_extension("d");
        fs::create_dir(&folder)?;
        for (name, object) in files {
            fs::write(folder.join(format!("{name}.yaml")), object.to_string())?;
        }

        let image = format!("{}/release:{version}", self.address);
        let mut command = tokio::process::Command::from(sandbox.command("kubectl-mco")?);
        command.args(["release", "new", "--name", version, "--to-image", &image]);
        command.args(flags).arg("--from-dir").arg(folder);
        let output = command.kill_on_drop(true).output().await?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }
}
