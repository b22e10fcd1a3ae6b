//! An image registry on loopback.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, ensure};
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, header};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::process::isolated;
use crate::{Process, Sandbox, Server, eventually};

/// What the stand-in answers for one tag or digest.
#[derive(Clone)]
pub enum Reply {
    /// These bytes.
    Whole(Bytes),
    /// These bytes, and then silence.
    Stalling(Bytes),
}

/// Stopped when dropped.
pub struct Registry {
    address: SocketAddr,
    replies: watch::Sender<BTreeMap<String, Reply>>,
    _running: (Option<Process>, Option<Server>),
}

impl Registry {
    /// A stand-in that keeps what is pushed in memory. It needs no program, and can be made to misbehave.
    pub async fn stand_in() -> anyhow::Result<Self> {
        let replies = watch::Sender::default();
        let shared = replies.clone();
        let server =
            Server::start(move |request| std::future::ready(answer(&shared, &request))).await?;
        Ok(Self {
            address: server.address(),
            replies,
            _running: (None, Some(server)),
        })
    }

    /// The program `docker-registry`, with this `auth` section in its settings.
    pub async fn real(sandbox: &Sandbox, auth: Value) -> anyhow::Result<Self> {
        let [port] = crate::control_plane::free_ports()?;
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        let storage = json!({"filesystem": {"rootdirectory": sandbox.file("registry", "")?.with_extension("d")}});
        let settings =
            json!({"version": 0.1, "http": {"addr": address}, "storage": storage, "auth": auth});
        let mut command = isolated(Path::new("docker-registry"), sandbox.plane.folder());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .arg("serve")
            .arg(sandbox.file("registry.yaml", settings.to_string())?);
        let process = Process::spawn(&mut command, sandbox.file("registry.out", "")?)
            .context("install docker-registry")?;
        eventually("the registry to listen", async || {
            Ok(tokio::net::TcpStream::connect(address).await.ok())
        })
        .await?;
        Ok(Self {
            address,
            replies: watch::Sender::default(),
            _running: (Some(process), None),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Has the stand-in answer so for every path that ends in `/<name>`, and returns what it would have answered.
    pub fn serve(&self, name: &str, reply: Reply) -> Option<Reply> {
        let mut before = None;
        self.replies
            .send_modify(|replies| before = replies.insert(name.into(), reply));
        before
    }

    /// Runs `kubectl mco release new` on these files, and returns the release's name by digest.
    pub async fn release(
        &self,
        sandbox: &Sandbox,
        version: &str,
        files: &[(&str, Value)],
        flags: &[&str],
    ) -> anyhow::Result<String> {
        let folder = sandbox.file("release", "")?.with_extension("d");
        std::fs::create_dir(&folder)?;
        files.iter().try_for_each(|(name, object)| {
            std::fs::write(folder.join(format!("{name}.yaml")), object.to_string())
        })?;
        let mut command = sandbox.command("kubectl-mco")?;
        command.args([
            "release",
            "new",
            "--name",
            version,
            "--to-image",
            &format!("{}/release:{version}", self.address),
        ]);
        command.args(flags).arg("--from-dir").arg(folder);
        let output = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }
}

fn answer(
    replies: &watch::Sender<BTreeMap<String, Reply>>,
    request: &Request<Vec<u8>>,
) -> Response {
    let (method, name) = (
        request.method(),
        request.uri().path().rsplit('/').next().unwrap_or_default(),
    );
    if method == Method::POST {
        return (StatusCode::ACCEPTED, [(header::LOCATION, "/upload")]).into_response();
    } else if method == Method::PUT {
        let body = Bytes::from(request.body().clone());
        let digest = format!(
            "sha256:{}",
            hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&body))
        );
        replies.send_modify(|all| {
            all.extend([digest, name.into()].map(|name| (name, Reply::Whole(body.clone()))))
        });
        return StatusCode::CREATED.into_response();
    }
    match replies.borrow().get(name).cloned() {
        None => StatusCode::NOT_FOUND.into_response(),
        Some(Reply::Whole(bytes)) => bytes.into_response(),
        Some(Reply::Stalling(bytes)) => {
            let chunks = futures::StreamExt::chain(
                futures::stream::iter([anyhow::Ok(bytes)]),
                futures::stream::pending(),
            );
            Body::from_stream(chunks).into_response()
        }
    }
}
