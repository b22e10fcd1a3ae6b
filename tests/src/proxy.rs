//! Stands between one of our programs and the real API server, to cut it off after an exact number of writes.

use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Sandbox, Server};

/// It has no credentials of its own: requests carry those of their sender.
pub struct Proxy {
    kubeconfig: PathBuf,
    writes: watch::Sender<Writes>,
    _server: Server,
}

#[derive(Default)]
struct Writes {
    /// How many more may start.
    left: usize,
    /// The path of the last, once the API server has answered it.
    last: Option<String>,
}

impl Proxy {
    /// Passes on `writes` writes of `user`. The reply to the last is never delivered, and no later write is passed on.
    pub async fn cutting_after(sandbox: &Sandbox, user: &str, writes: usize) -> anyhow::Result<Self> {
        let original = std::fs::read_to_string(sandbox.plane.kubeconfig(user))?;
        let mut config =
            Config::from_custom_kubeconfig(Kubeconfig::from_yaml(&original)?, &KubeConfigOptions::default()).await?;
        (config.auth_info, config.proxy_url, config.default_retry) = (Default::default(), None, false);
        let (client, writes) = (Client::try_from(config)?, watch::Sender::new(Writes { left: writes, last: None }));
        let shared = writes.clone();
        let server = Server::start(move |request| forward(client.clone(), shared.clone(), request)).await?;

        let mut kubeconfig: Value = serde_json::from_str(&original)?;
        kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("http://{}", server.address())});
        Ok(Self { kubeconfig: sandbox.file("proxied.kubeconfig", kubeconfig.to_string())?, writes, _server: server })
    }

    /// What to start the program with.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The path of the last write, if it has been made.
    pub fn cut_at(&self) -> Option<String> {
        self.writes.borrow().last.clone()
    }
}

async fn forward(client: Client, writes: watch::Sender<Writes>, mut request: Request<Vec<u8>>) -> Response {
    let path = request.uri().path().to_owned();
    let is_write = request.method() != Method::GET && !path.ends_with("reviews") && !path.contains("/leases");
    let mut left = usize::MAX;
    if is_write {
        writes.send_modify(|writes| (left, writes.left) = (writes.left, writes.left.saturating_sub(1)));
    }
    if left == 0 {
        return std::future::pending().await;
    }
    request.headers_mut().remove(header::HOST);
    let reply = client.send(request.map(Into::into)).await;
    if left == 1 {
        writes.send_modify(|writes| writes.last = Some(path));
        return std::future::pending().await;
    }
    reply.map_or_else(|_| StatusCode::BAD_GATEWAY.into_response(), |reply| reply.map(Body::new))
}
