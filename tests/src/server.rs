//! A plain HTTP server on loopback, with which a test plays the part of some other service.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// An HTTP server that accepts connections until it is dropped.
pub struct Server {
    address: SocketAddr,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl Server {
    /// Starts a server on a free port. It reads each request in full and passes it to `answer`.
    pub async fn start<F>(
        answer: impl Fn(http::Request<Vec<u8>>) -> F + Clone + Send + Sync + 'static,
    ) -> anyhow::Result<Self>
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let routes = Router::new().fallback(move |request: Request| async move {
            answer(read_body(request).await).await
        });

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let task = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self {
            address,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// The address on which the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// A body that cannot be read to its end counts as empty.
async fn read_body(request: Request) -> http::Request<Vec<u8>> {
    let (parts, body) = request.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await;
    http::Request::from_parts(parts, bytes.unwrap_or_default().into())
}
