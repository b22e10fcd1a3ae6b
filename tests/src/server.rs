//! A plain HTTP server on loopback, for what a test must play itself.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use tokio_util::task::AbortOnDropHandle;

/// It takes no new connection once it is dropped.
pub struct Server {
    address: SocketAddr,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl Server {
    /// Answers each request, whose body has been read whole, with `answer`.
    pub async fn start<F>(
        answer: impl Fn(http::Request<Vec<u8>>) -> F + Clone + Send + Sync + 'static,
    ) -> anyhow::Result<Self>
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let handler = move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX)
                .await
                .unwrap_or_default();
            answer(http::Request::from_parts(parts, body.into())).await
        };
        let routes = Router::new().fallback(handler);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        Ok(Self {
            address,
            _task: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, routes).into_future(),
            )),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
