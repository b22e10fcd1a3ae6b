//! The client. Every call has a deadline, and every write checks first that we still lead.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, Patch, PatchParams, PostParams,
    Preconditions,
};
use kube::core::Request;
use kube::{Client, Config, Resource};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::ApiError;

const DEADLINE: Duration = Duration::from_secs(10);

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Where the objects of one kind live.
#[derive(Clone, Debug)]
pub struct Endpoint {
    kind: String,
    path: String,
}

impl Endpoint {
    /// The objects of kind `K`, in a namespace if it has them.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self {
            kind: K::kind(&()).into(),
            path: K::url_path(&(), namespace),
        }
    }

    /// Likewise for a kind that was found by discovery.
    pub fn discovered(resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            kind: resource.kind.clone(),
            path: DynamicObject::url_path(resource, namespace),
        }
    }
}

/// A connection to the API server.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    config: Arc<Config>,
    manager: &'static str,
    /// Until when our lease lets us write; `None` when there is no election.
    lease: Option<watch::Receiver<Instant>>,
    stop: CancellationToken,
}

#[derive(Deserialize)]
struct Reply {
    metadata: ReplyMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyMetadata {
    resource_version: String,
}

impl Cluster {
    pub(crate) fn new(config: Config, manager: &'static str) -> kube::Result<Self> {
        let client = config.clone().try_into()?;
        Ok(Self {
            client,
            config: config.into(),
            manager,
            lease: None,
            stop: CancellationToken::new(),
        })
    }

    pub(crate) fn address(&self) -> String {
        self.config.cluster_url.to_string()
    }

    /// Asks the API server something over a new connection. An open one can outlive a change that blocks new ones.
    pub async fn probe(&self) -> Result<(), ApiError> {
        let ask = async {
            Client::try_from(Config::clone(&self.config))?
                .list_core_api_versions()
                .await
        };
        Self::call("reach the API server", ask).await.map(drop)
    }

    /// A copy that refuses to write once the lease has run out or `stop` is cancelled.
    pub(crate) fn limited(
        &self,
        lease: Option<watch::Receiver<Instant>>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            lease,
            stop,
            ..self.clone()
        }
    }

    pub(crate) fn manager(&self) -> &'static str {
        self.manager
    }

    /// The underlying client, for reads.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Awaits a call, with the deadline. `action` completes "cannot ...".
    pub async fn call<T>(
        action: &str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        match tokio::time::timeout(DEADLINE, call).await {
            Ok(outcome) => outcome.map_err(|error| ApiError::new(action, &error)),
            Err(_) => Err(ApiError::Unknown {
                action: action.into(),
                message: format!("no answer in {DEADLINE:?}"),
            }),
        }
    }

    /// Where a kind is served, and whether it has namespaces; `None` if the cluster lacks it in that version.
    pub async fn discover(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<(ApiResource, bool)>, ApiError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let action = format!("list the kinds in {api_version}");
        let listed = match group {
            "" => Self::call(&action, self.client.list_core_api_resources(api_version)).await,
            _ => Self::call(&action, self.client.list_api_group_resources(api_version)).await,
        };
        let all = match listed {
            Err(ApiError::Refused { code: 404, .. }) => Vec::new(),
            listed => listed?.resources,
        };
        let found = all
            .into_iter()
            .find(|resource| resource.kind == kind && !resource.name.contains('/'));
        let name = kube::core::GroupVersionKind::gvk(group, version, kind);
        Ok(found.map(|found| {
            (
                ApiResource::from_gvk_with_plural(&name, &found.name),
                found.namespaced,
            )
        }))
    }

    /// An object of any kind, if it exists.
    pub async fn get(&self, at: &Endpoint, name: &str) -> Result<Option<Value>, ApiError> {
        let get = async {
            let request = Request::new(&at.path)
                .get(name, &GetParams::default())
                .map_err(kube::Error::BuildRequest)?;
            match self.client.request(request).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                found => found.map(Some),
            }
        };
        Self::call(&format!("get {} {name}", at.kind), get).await
    }

    /// Applies an object on the server, taking over the fields that it sets, and returns the result.
    pub async fn apply(
        &self,
        at: &Endpoint,
        name: &str,
        object: &Value,
    ) -> Result<Value, ApiError> {
        let request =
            Request::new(&at.path).patch(name, &self.patch_params().force(), &Patch::Apply(object));
        self.send("apply", at, name, request).await
    }

    /// Creates an object, and returns its resource version.
    pub async fn create(
        &self,
        at: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let request =
            encode(object).and_then(|body| Request::new(&at.path).create(&self.post(), body));
        self.write("create", at, name, request).await
    }

    /// Replaces an object, and returns its resource version.
    pub async fn replace(
        &self,
        at: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let request = encode(object)
            .and_then(|body| Request::new(&at.path).replace(name, &self.post(), body));
        self.write("replace", at, name, request).await
    }

    /// Replaces the status of `object`, and returns its resource version.
    pub(crate) async fn replace_status(
        &self,
        at: &Endpoint,
        name: &str,
        object: &impl Serialize,
    ) -> Result<String, ApiError> {
        let request = encode(object).and_then(|body| {
            Request::new(&at.path).replace_subresource("status", name, &self.post(), body)
        });
        self.write("update the status of", at, name, request).await
    }

    /// Merges `patch` into an object if it is still at `version`, and returns its new resource version.
    pub async fn patch(
        &self,
        at: &Endpoint,
        name: &str,
        version: &str,
        patch: Value,
    ) -> Result<String, ApiError> {
        let request = Request::new(&at.path).patch_metadata(
            name,
            &self.patch_params(),
            &only_at(version, patch),
        );
        self.write("update", at, name, request).await
    }

    /// Likewise for the status.
    pub async fn patch_status(
        &self,
        at: &Endpoint,
        name: &str,
        version: &str,
        status: Value,
    ) -> Result<String, ApiError> {
        let patch = only_at(version, serde_json::json!({"status": status}));
        let request =
            Request::new(&at.path).patch_subresource("status", name, &self.patch_params(), &patch);
        self.write("update the status of", at, name, request).await
    }

    /// Deletes an object if it is still at `version`.
    pub async fn delete(&self, at: &Endpoint, name: &str, version: &str) -> Result<(), ApiError> {
        let only = Preconditions {
            resource_version: Some(version.into()),
            uid: None,
        };
        let request =
            Request::new(&at.path).delete(name, &DeleteParams::background().preconditions(only));
        self.send::<IgnoredAny>("delete", at, name, request)
            .await
            .map(drop)
    }

    /// Evicts the pod with this UID, and never a successor of the same name.
    pub async fn evict(&self, at: &Endpoint, name: &str, uid: &str) -> Result<(), ApiError> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let request = encode(&eviction).and_then(|body| {
            Request::new(&at.path).create_subresource("eviction", name, &self.post(), body)
        });
        self.send::<IgnoredAny>("evict", at, name, request)
            .await
            .map(drop)
    }

    async fn write(
        &self,
        verb: &str,
        at: &Endpoint,
        name: &str,
        request: Built,
    ) -> Result<String, ApiError> {
        Ok(self
            .send::<Reply>(verb, at, name, request)
            .await?
            .metadata
            .resource_version)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        verb: &str,
        at: &Endpoint,
        name: &str,
        request: Built,
    ) -> Result<T, ApiError> {
        // The clock is read here, not in a timer: a process that was frozen must not write before its timers fire.
        if self.stop.is_cancelled()
            || self
                .lease
                .as_ref()
                .is_some_and(|until| Instant::now() >= *until.borrow())
        {
            return Err(ApiError::Stopped);
        }
        let send = async {
            self.client
                .request(request.map_err(kube::Error::BuildRequest)?)
                .await
        };
        Self::call(&format!("{verb} {} {name}", at.kind), send).await
    }

    fn post(&self) -> PostParams {
        PostParams {
            field_manager: Some(self.manager.into()),
            ..PostParams::default()
        }
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            field_manager: Some(self.manager.into()),
            ..PatchParams::default()
        }
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, kube::core::request::Error> {
    serde_json::to_vec(object).map_err(kube::core::request::Error::SerializeBody)
}

fn only_at(version: &str, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = version.into();
    Patch::Merge(patch)
}
