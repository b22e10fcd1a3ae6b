//! Just enough of the OCI distribution protocol to push and pull a release.
//!
//! Blobs and manifests share one map, whose key is the last segment of a request's path: a tag or
//! a digest. Repositories are not told apart.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::{Method, Request, StatusCode, header};
use sha2::{Digest, Sha256};

/// What the stand-in registry answers for one tag or digest.
#[derive(Clone)]
pub enum Reply {
    /// A complete response with these bytes.
    Whole(Bytes),
    /// A response that sends these bytes and then never ends.
    Stalling(Bytes),
}

/// The contents of a stand-in registry. Clones share them.
#[derive(Clone, Default)]
pub(super) struct InMemoryRegistry {
    replies: Arc<Mutex<BTreeMap<String, Reply>>>,
}

impl InMemoryRegistry {
    /// Sets the reply for a tag or digest, and returns the previous one.
    pub(super) fn insert(&self, name: &str, reply: Reply) -> Option<Reply> {
        self.replies().insert(name.to_owned(), reply)
    }

    pub(super) fn answer(&self, request: &Request<Vec<u8>>) -> Response {
        let name = request.uri().path().rsplit('/').next().unwrap_or_default();
        match *request.method() {
            // A POST opens the upload of a blob, and the client then sends the blob with a PUT.
            Method::POST => (StatusCode::ACCEPTED, [(header::LOCATION, "/upload")]).into_response(),
            Method::PUT => self.push(name, request.body()),
            _ => self.pull(name),
        }
    }

    fn push(&self, name: &str, body: &[u8]) -> Response {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(body)));
        let reply = Reply::Whole(Bytes::copy_from_slice(body));
        self.insert(&digest, reply.clone());
        self.insert(name, reply);
        StatusCode::CREATED.into_response()
    }

    fn pull(&self, name: &str) -> Response {
        let reply = self.replies().get(name).cloned();
        match reply {
            None => StatusCode::NOT_FOUND.into_response(),
            Some(Reply::Whole(bytes)) => bytes.into_response(),
            Some(Reply::Stalling(bytes)) => {
                let chunks = stream::iter([anyhow::Ok(bytes)]).chain(stream::pending());
                Body::from_stream(chunks).into_response()
            }
        }
    }

    fn replies(&self) -> MutexGuard<'_, BTreeMap<String, Reply>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
