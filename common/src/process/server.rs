//! Readiness, and the server for `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Context;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::registry::Registry;

/// The process is ready while nobody holds it back. A standby is ready, or a Deployment could never roll.
#[derive(Clone, Default)]
pub(crate) struct Health {
    holds: Arc<AtomicUsize>,
}

/// Keeps the process unready until it is dropped.
pub(crate) struct Hold(Health);

impl Health {
    pub(crate) fn hold(&self) -> Hold {
        self.holds.fetch_add(1, Ordering::Relaxed);
        Hold(self.clone())
    }

    fn is_ready(&self) -> bool {
        self.holds.load(Ordering::Relaxed) == 0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) async fn serve(
    address: SocketAddr,
    health: Health,
    registry: Registry,
) -> anyhow::Result<()> {
    // All of IPv6 takes in all of IPv4, but a kernel may lack IPv6.
    let fallback = address
        .ip()
        .is_unspecified()
        .then(|| SocketAddr::from(([0, 0, 0, 0], address.port())));
    let listener = tokio::net::TcpListener::bind(&[address, fallback.unwrap_or(address)][..])
        .await
        .with_context(|| {
            format!("choose another --metrics-listen-address: cannot listen on {address}")
        })?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics and health");

    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut body = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut body, &registry);
        let content_type = (
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        );
        encoded
            .map(|()| ([content_type], body))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let ready = async move || match health.is_ready() {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "not in sync with the API server\n",
        ),
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready));
    tokio::spawn(async { axum::serve(listener, routes).await });
    Ok(())
}
