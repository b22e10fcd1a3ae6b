//! The HTTP server for `/metrics`, `/healthz` and `/readyz`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::readiness::Readiness;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct ServerState {
    readiness: Readiness,
    registry: Registry,
}

/// Starts to serve on `address`. The server runs in the background until the process ends.
pub(super) async fn start(
    address: SocketAddr,
    readiness: Readiness,
    registry: Registry,
) -> anyhow::Result<()> {
    let listener = listen(address).await.with_context(|| {
        format!("choose another --metrics-listen-address: cannot listen on {address}")
    })?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics and health");

    let state = ServerState {
        readiness,
        registry,
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readyz))
        .with_state(Arc::new(state));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

async fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let mut candidates = vec![address];

    // Listening on all IPv6 addresses covers IPv4 too, but a kernel may lack IPv6.
    if address.ip().is_unspecified() {
        candidates.push(SocketAddr::from((Ipv4Addr::UNSPECIFIED, address.port())));
    }
    TcpListener::bind(candidates.as_slice()).await
}

async fn metrics(State(state): State<Arc<ServerState>>) -> Response {
    let mut body = String::new();
    match prometheus_client::encoding::text::encode(&mut body, &state.registry) {
        Ok(()) => ([(header::CONTENT_TYPE, OPENMETRICS)], body).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn readyz(State(state): State<Arc<ServerState>>) -> Response {
    if state.readiness.is_ready() {
        return "ok\n".into_response();
    }
    let message = "not in sync with the API server\n";
    (StatusCode::SERVICE_UNAVAILABLE, message).into_response()
}
