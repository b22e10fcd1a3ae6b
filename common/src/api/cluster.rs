//! The client for the API server.
//!
//! It adds two rules to kube's client. Every request has a deadline, and every write first checks
//! that this process is still the leader and is not shutting down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Client;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::request::Error as BuildError;
use mco_kubeconfig::ClientFactory;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::connections::Connections;
use super::endpoint::Endpoint;
use super::error::{ApiError, retry_after};

const READ_DEADLINE: Duration = Duration::from_secs(10);

/// How long the API server may work on one of our writes. This is the most that it allows, and
/// leaves room for an admission webhook, which may take 30 seconds.
pub(crate) const WRITE_TIME_LIMIT: Duration = Duration::from_secs(34);

/// We wait for longer than the API server works, because hanging up cancels the write. A webhook
/// that hangs but may be ignored would otherwise block our writes for good.
pub(crate) const WRITE_DEADLINE: Duration = Duration::from_secs(40);

/// An HTTP request, or the reason why it could not be built.
type BuiltRequest = Result<http::Request<Vec<u8>>, BuildError>;

/// A connection to the API server. Clones share the connection.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    connections: Arc<Connections>,
    field_manager: &'static str,
    /// The time until which our Lease allows writes, or `None` if there is no election.
    lease_valid_until: Option<watch::Receiver<Instant>>,
    stop: CancellationToken,
}

/// The only part of the reply to a write that most callers need.
#[derive(Deserialize)]
struct Reply {
    metadata: ReplyMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyMetadata {
    resource_version: String,
}

/// Construction and reads.
impl Cluster {
    pub(crate) fn new(
        routes: Vec<ClientFactory>,
        field_manager: &'static str,
    ) -> kube::Result<Self> {
        let connections = Connections::new(routes)?;
        Ok(Self {
            client: connections.client(),
            connections,
            field_manager,
            lease_valid_until: None,
            stop: CancellationToken::new(),
        })
    }

    /// A copy that refuses to write once the Lease has run out or `stop` is cancelled.
    pub(crate) fn with_write_guard(
        &self,
        lease_valid_until: Option<watch::Receiver<Instant>>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            lease_valid_until,
            stop,
            ..self.clone()
        }
    }

    /// The URLs of the API server, for a message.
    pub(crate) fn address(&self) -> String {
        let addresses: Vec<_> = self.routes().iter().map(ClientFactory::address).collect();
        addresses.join(" or ")
    }

    /// One client factory for each address of the API server.
    pub(super) fn routes(&self) -> &[ClientFactory] {
        self.connections.routes()
    }

    /// Makes later requests use new connections, because the present ones may have gone silent.
    pub(crate) fn reconnect(&self) {
        self.connections.discard_pool();
    }

    /// The name of this program, under which the API server records its writes.
    pub(crate) fn field_manager(&self) -> &'static str {
        self.field_manager
    }

    /// The underlying client. Use it only for reads, since it does not check the Lease.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Awaits a read that was made with the underlying client, but not past the deadline.
    ///
    /// `action` completes the words "cannot ..." in the error message. If a busy API server asks
    /// us to wait, its error is returned only after that wait, so that no caller retries too soon.
    pub async fn call<T>(
        action: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        Self::call_within(READ_DEADLINE, action, call).await
    }

    /// Like [`Self::call`], for a caller that sets its own pace. Every error is returned at once.
    pub(crate) async fn call_without_pause<T>(
        action: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        match tokio::time::timeout(READ_DEADLINE, call).await {
            Ok(reply) => reply.map_err(|error| ApiError::new(action, &error)),
            Err(_elapsed) => Err(ApiError::unanswered(action, READ_DEADLINE)),
        }
    }

    /// Like [`Self::call`], with another deadline for the answer.
    pub(crate) async fn call_within<T>(
        deadline: Duration,
        action: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        match tokio::time::timeout(deadline, call).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error)) => {
                let wait = retry_after(&error);
                if !wait.is_zero() {
                    tokio::time::sleep(wait).await;
                }
                Err(ApiError::new(action, &error))
            }
            Err(_elapsed) => Err(ApiError::unanswered(action, deadline)),
        }
    }

    /// Gets an object of any kind. Returns `None` if it does not exist.
    pub async fn get(&self, endpoint: &Endpoint, name: &str) -> Result<Option<Value>, ApiError> {
        let request = endpoint.request().get(name, &GetParams::default());
        let get_if_exists = async {
            match self.send(request).await {
                Ok(object) => Ok(Some(object)),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                Err(error) => Err(error),
            }
        };
        Self::call(&endpoint.describe("get", name), get_if_exists).await
    }

    async fn send<T: DeserializeOwned>(&self, request: BuiltRequest) -> kube::Result<T> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        self.client.request(request).await
    }
}

/// Writes.
impl Cluster {
    /// Applies an object with server-side apply, and returns the object as it was stored.
    ///
    /// The apply is forced, so it takes over the fields that it sets from any other manager.
    pub async fn apply(
        &self,
        endpoint: &Endpoint,
        name: &str,
        object: &Value,
    ) -> Result<Value, ApiError> {
        let params = self.patch_params().force();
        let request = endpoint
            .request()
            .patch(name, &params, &Patch::Apply(object));
        self.write(&endpoint.describe("apply", name), request).await
    }

    /// Creates an object, and returns its resource version.
    pub async fn create(
        &self,
        endpoint: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let params = self.post_params();
        let request = to_json(object).and_then(|body| endpoint.request().create(&params, body));
        let action = endpoint.describe("create", name);
        self.write_for_version(&action, request).await
    }

    /// Replaces an object, and returns its new resource version.
    pub async fn replace(
        &self,
        endpoint: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let params = self.post_params();
        let request =
            to_json(object).and_then(|body| endpoint.request().replace(name, &params, body));
        let action = endpoint.describe("replace", name);
        self.write_for_version(&action, request).await
    }

    /// Replaces an object's status with that of `object`, and returns its new resource version.
    pub(crate) async fn replace_status(
        &self,
        endpoint: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let params = self.post_params();
        let builder = endpoint.request();
        let request = to_json(object)
            .and_then(|body| builder.replace_subresource("status", name, &params, body));
        let action = endpoint.describe("update the status of", name);
        self.write_for_version(&action, request).await
    }

    /// Merges `patch` into an object if its resource version is still `version`, and returns its
    /// new resource version.
    pub async fn patch(
        &self,
        endpoint: &Endpoint,
        name: &str,
        version: &str,
        patch: Value,
    ) -> Result<String, ApiError> {
        let params = self.patch_params();
        let patch = merge_patch_at_version(version, patch);
        let request = endpoint.request().patch(name, &params, &patch);
        let action = endpoint.describe("update", name);
        self.write_for_version(&action, request).await
    }

    /// Merges `status` into an object's status if its resource version is still `version`, and
    /// returns its new resource version.
    pub async fn patch_status(
        &self,
        endpoint: &Endpoint,
        name: &str,
        version: &str,
        status: Value,
    ) -> Result<String, ApiError> {
        let params = self.patch_params();
        let patch = merge_patch_at_version(version, json!({"status": status}));
        let request = endpoint
            .request()
            .patch_subresource("status", name, &params, &patch);
        let action = endpoint.describe("update the status of", name);
        self.write_for_version(&action, request).await
    }

    /// Deletes an object if its resource version is still `version`.
    pub async fn delete(
        &self,
        endpoint: &Endpoint,
        name: &str,
        version: &str,
    ) -> Result<(), ApiError> {
        let params = DeleteParams::background().preconditions(Preconditions {
            resource_version: Some(version.into()),
            uid: None,
        });
        let request = endpoint.request().delete(name, &params);
        let action = endpoint.describe("delete", name);
        self.write::<IgnoredAny>(&action, request).await?;
        Ok(())
    }

    /// Evicts a pod. The UID makes sure that a newer pod of the same name is left alone.
    pub async fn evict(&self, endpoint: &Endpoint, name: &str, uid: &str) -> Result<(), ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let params = self.post_params();
        let builder = endpoint.request();
        let request = to_json(&eviction)
            .and_then(|body| builder.create_subresource("eviction", name, &params, body));
        let action = endpoint.describe("evict", name);
        self.write::<IgnoredAny>(&action, request).await?;
        Ok(())
    }

    /// Sends a write, and returns the resource version that it produced.
    async fn write_for_version(
        &self,
        action: &str,
        request: BuiltRequest,
    ) -> Result<String, ApiError> {
        let request = request.map(with_metadata_reply);
        let reply: Reply = self.write(action, request).await?;
        Ok(reply.metadata.resource_version)
    }

    /// Sends a write, unless this process must no longer write.
    async fn write<T: DeserializeOwned>(
        &self,
        action: &str,
        request: BuiltRequest,
    ) -> Result<T, ApiError> {
        if self.stop.is_cancelled() || self.has_lease_run_out() {
            return Err(ApiError::Stopped);
        }
        let request = request.and_then(with_time_limit);
        Self::call_within(WRITE_DEADLINE, action, self.send(request)).await
    }

    /// Reads the clock instead of relying on a timer. A process that was frozen past the end of
    /// its Lease could otherwise write in the moment before its timers fire.
    fn has_lease_run_out(&self) -> bool {
        match &self.lease_valid_until {
            Some(valid_until) => Instant::now() >= *valid_until.borrow(),
            None => false,
        }
    }

    fn post_params(&self) -> PostParams {
        PostParams {
            field_manager: Some(self.field_manager.into()),
            ..PostParams::default()
        }
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            field_manager: Some(self.field_manager.into()),
            ..PatchParams::default()
        }
    }
}

/// Has the API server count [`WRITE_TIME_LIMIT`] from the write's arrival. By itself it would not
/// count the time that the write spends in its queue.
fn with_time_limit(mut request: http::Request<Vec<u8>>) -> BuiltRequest {
    // The URL of each of kube's writes has a query, if only an empty one.
    let url = format!("{}&timeout={}s", request.uri(), WRITE_TIME_LIMIT.as_secs());
    let url = http::Uri::try_from(url).map_err(|error| BuildError::BuildRequest(error.into()))?;
    *request.uri_mut() = url;
    Ok(request)
}

/// Asks for a reply without the object's spec, which may be large.
fn with_metadata_reply(mut request: http::Request<Vec<u8>>) -> http::Request<Vec<u8>> {
    let accepted = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
    let accepted = http::HeaderValue::from_static(accepted);
    request.headers_mut().insert(http::header::ACCEPT, accepted);
    request
}

fn to_json(object: &impl Serialize) -> Result<Vec<u8>, BuildError> {
    serde_json::to_vec(object).map_err(BuildError::SerializeBody)
}

/// A merge patch that the API server refuses unless the object is still at `version`.
fn merge_patch_at_version(version: &str, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = version.into();
    Patch::Merge(patch)
}
