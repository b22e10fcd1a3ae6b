//! Stands between one of our programs and the real API server, and makes things go wrong on the way.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::{Method, Request, StatusCode, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::{Sandbox, Server};

/// What goes wrong. The default is nothing. Leases and the checks at start-up are always left alone.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The write of this number, from 1, is made but never answered, and no later one is made.
    pub cut_at: Option<usize>,
    /// The write of this number is made, and its reply is lost.
    pub lose_at: Option<usize>,
    /// Now and then a write is answered 409, 429 or 500 or loses its reply, and a watch ends with 410.
    pub noise: Option<fastrand::Rng>,
    /// The events of this resource come this late.
    pub slow_watch: Option<(&'static str, Duration)>,
}

/// It has no credentials of its own: requests carry those of their sender.
pub struct Proxy {
    kubeconfig: PathBuf,
    state: watch::Sender<State>,
    _server: Server,
}

#[derive(Default)]
struct State {
    faults: Faults,
    writes: usize,
    under_way: usize,
    /// The path of the write that was cut, once the API server has answered it.
    cut: Option<String>,
}

enum Fate {
    Answered,
    Refused(StatusCode),
    Unanswered,
    Cut,
    Dropped,
}

impl Proxy {
    /// For the `operator` or the `controller`.
    pub async fn start(sandbox: &Sandbox, program: &str) -> anyhow::Result<Self> {
        let original = std::fs::read_to_string(sandbox.plane.kubeconfig(program))?;
        let mut config = Config::from_custom_kubeconfig(
            Kubeconfig::from_yaml(&original)?,
            &KubeConfigOptions::default(),
        )
        .await?;
        (config.auth_info, config.proxy_url, config.default_retry) =
            (Default::default(), None, false);
        let (client, state) = (Client::try_from(config)?, watch::Sender::<State>::default());
        let shared = state.clone();
        let server =
            Server::start(move |request| forward(client.clone(), shared.clone(), request)).await?;

        let mut kubeconfig: Value = serde_json::from_str(&original)?;
        kubeconfig["clusters"][0]["cluster"] =
            json!({"server": format!("http://{}", server.address())});
        Ok(Self {
            kubeconfig: sandbox.file("proxied.kubeconfig", kubeconfig.to_string())?,
            state,
            _server: server,
        })
    }

    /// What to start the program with.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Replaces the faults, and counts writes anew.
    pub fn inject(&self, faults: Faults) {
        self.state.send_modify(|state| {
            *state = State {
                faults,
                under_way: state.under_way,
                ..State::default()
            }
        });
    }

    /// Lets writes pass again after a cut.
    pub fn mend_cut(&self) {
        self.state
            .send_modify(|state| (state.faults.cut_at, state.cut) = (None, None));
    }

    /// How many writes have come since [`Self::inject`].
    pub fn writes(&self) -> usize {
        self.state.borrow().writes
    }

    /// The path of the write that was cut, once it and all before it have been made.
    pub fn cut(&self) -> Option<String> {
        self.state.borrow().cut.clone().filter(|_| self.is_idle())
    }

    /// Whether the API server has answered every write that was passed on.
    pub fn is_idle(&self) -> bool {
        self.state.borrow().under_way == 0
    }
}

impl State {
    fn fate(&mut self) -> Fate {
        self.writes += 1;
        let fate = match (
            self.faults.cut_at,
            self.faults.noise.as_mut().map(|noise| noise.u8(..30)),
        ) {
            (Some(last), _) if self.writes > last => Fate::Dropped,
            (Some(last), _) if self.writes == last => Fate::Cut,
            _ if Some(self.writes) == self.faults.lose_at => Fate::Unanswered,
            (_, Some(0)) => Fate::Refused(StatusCode::CONFLICT),
            (_, Some(1)) => Fate::Refused(StatusCode::TOO_MANY_REQUESTS),
            (_, Some(2)) => Fate::Refused(StatusCode::INTERNAL_SERVER_ERROR),
            (_, Some(3)) => Fate::Unanswered,
            _ => Fate::Answered,
        };
        self.under_way += usize::from(!matches!(fate, Fate::Refused(_) | Fate::Dropped));
        fate
    }
}

fn failure(code: StatusCode) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "message": "an injected fault"})
}

async fn forward(
    client: Client,
    state: watch::Sender<State>,
    mut request: Request<Vec<u8>>,
) -> Response {
    request.headers_mut().remove(header::HOST);
    let (path, is_read) = (
        request.uri().path().to_owned(),
        request.method() == Method::GET,
    );
    let (is_watch, is_spared) = (
        request.uri().to_string().contains("watch=true"),
        path.ends_with("reviews") || path.contains("/leases"),
    );
    let send = async move {
        let reply = client.send(request.map(Into::into)).await;
        reply.map_or_else(
            |_| StatusCode::BAD_GATEWAY.into_response(),
            |reply| reply.map(Body::new),
        )
    };
    if is_read || is_spared {
        let reply = send.await;
        return if is_watch && !is_spared {
            reply.map(|events| disturb(events, path, state))
        } else {
            reply
        };
    }

    let mut fate = Fate::Answered;
    state.send_modify(|state| fate = state.fate());
    let cut = match fate {
        Fate::Refused(code) => return (code, failure(code).to_string()).into_response(),
        Fate::Dropped => return std::future::pending().await,
        Fate::Cut => Some(path),
        Fate::Answered | Fate::Unanswered => None,
    };
    // On a task of its own, so that it is made and counted even if its sender dies.
    let reply = tokio::spawn(async move {
        let reply = send.await;
        state.send_modify(|state| {
            (state.under_way, state.cut) = (state.under_way - 1, cut.or(state.cut.take()))
        });
        reply
    });
    match (reply.await, fate) {
        (Ok(reply), Fate::Answered) => reply,
        (_, Fate::Cut) => std::future::pending().await,
        _ => Body::from_stream(futures::stream::iter([Err::<Vec<u8>, _>(
            "the reply is lost",
        )]))
        .into_response(),
    }
}

/// Passes a watch on, one whole event at a time.
fn disturb(events: Body, path: String, state: watch::Sender<State>) -> Body {
    let (sender, receiver) = futures::channel::mpsc::unbounded();
    tokio::spawn(async move {
        let (mut chunks, mut buffer) = (events.into_data_stream(), Vec::new());
        while let Some(Ok(chunk)) = chunks.next().await {
            buffer.extend(chunk);
            let Some(end) = buffer.iter().rposition(|byte| *byte == b'\n') else {
                continue;
            };
            let (mut delay, mut has_expired) = (Duration::ZERO, false);
            state.send_modify(|State { faults, .. }| {
                delay = faults
                    .slow_watch
                    .filter(|(resource, _)| path.ends_with(resource))
                    .unwrap_or_default()
                    .1;
                has_expired = faults
                    .noise
                    .as_mut()
                    .is_some_and(|noise| noise.u8(..40) == 0);
            });
            let expiry = || {
                format!(
                    "{}\n",
                    json!({"type": "ERROR", "object": failure(StatusCode::GONE)})
                )
                .into_bytes()
            };
            let lines = if has_expired {
                expiry()
            } else {
                buffer.drain(..=end).collect()
            };
            if sender
                .unbounded_send((Instant::now() + delay, lines))
                .is_err()
                || has_expired
            {
                return;
            }
        }
    });
    Body::from_stream(receiver.then(async |(due, lines)| {
        tokio::time::sleep_until(due).await;
        anyhow::Ok(lines)
    }))
}
