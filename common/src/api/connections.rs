//! The pool of connections under the client, which is replaced when it may have gone silent.
//!
//! When a load balancer or a firewall forgets its connections, it often tells neither end. Each
//! idle connection in the pool would then cost one request its whole deadline. One unanswered
//! request therefore discards them all.
//!
//! The API server may have several addresses. Each new pool goes to the next one in turn, so the
//! client stays with an address for as long as it answers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::{Request, Response};
use kube::Client;
use kube::client::Body;
use mco_kubeconfig::ClientFactory;

use super::throttling::move_retry_after_into_body;

/// A request that is given up after this long without an answer casts doubt on the whole pool.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(3);

/// The connections to one API server.
pub(super) struct Connections {
    /// One factory for each address, with the preferred one first. There is at least one.
    routes: Vec<ClientFactory>,
    default_namespace: String,
    pool: Mutex<Pool>,
}

struct Pool {
    /// How many pools have been discarded before this one.
    number: usize,
    /// Each of kube's clients has a pool of its own. This is `None` until a request needs it.
    client: Option<Client>,
}

impl Connections {
    pub(super) fn new(routes: Vec<ClientFactory>) -> kube::Result<Arc<Self>> {
        let client = routes[0].new_client()?;
        Ok(Arc::new(Self {
            routes,
            default_namespace: client.default_namespace().to_owned(),
            pool: Mutex::new(Pool {
                number: 0,
                client: Some(client),
            }),
        }))
    }

    pub(super) fn routes(&self) -> &[ClientFactory] {
        &self.routes
    }

    /// A client that sends each request through whichever pool is in use at the time.
    pub(super) fn client(self: &Arc<Self>) -> Client {
        let connections = self.clone();
        let service = tower::service_fn(move |request| connections.clone().send(request));
        Client::new(service, &self.default_namespace)
    }

    /// Makes later requests use new connections. The requests that are under way go on.
    pub(super) fn discard_pool(&self) {
        let number = self.lock_pool().number;
        self.discard(number);
    }

    /// Several requests can fail on one pool, and only the first of them replaces it.
    fn discard(&self, number: usize) {
        let mut pool = self.lock_pool();
        if pool.number == number {
            pool.number += 1;
            pool.client = None;
        }
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (pool_number, client) = self.current_pool()?;
        let mut waiting = WaitingRequest {
            connections: &self,
            pool_number,
            unanswered_since: Some(Instant::now()),
        };
        let outcome = client.send(request).await;
        waiting.unanswered_since = None;

        match outcome {
            Ok(response) => move_retry_after_into_body(response).await,
            Err(error) => {
                self.discard(pool_number);
                Err(error)
            }
        }
    }

    fn current_pool(&self) -> kube::Result<(usize, Client)> {
        let mut pool = self.lock_pool();
        if let Some(client) = &pool.client {
            return Ok((pool.number, client.clone()));
        }
        let route = &self.routes[pool.number % self.routes.len()];
        let client = route.new_client()?;
        pool.client = Some(client.clone());
        Ok((pool.number, client))
    }

    fn lock_pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Notices that a request is given up, which its sender does by dropping it.
struct WaitingRequest<'a> {
    connections: &'a Connections,
    pool_number: usize,
    unanswered_since: Option<Instant>,
}

impl Drop for WaitingRequest<'_> {
    fn drop(&mut self) {
        if let Some(since) = self.unanswered_since
            && since.elapsed() >= SUSPICIOUS_SILENCE
        {
            self.connections.discard(self.pool_number);
        }
    }
}
