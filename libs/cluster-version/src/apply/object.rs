//! Applies, creates or deletes one object, as its manifest says.

use mco_common::{ApiError, Cluster, DiscoveredKind, Endpoint};
use mco_crds::names::label::FROM_RELEASE;
use mco_release::{Action, Digest, Manifest};
use serde_json::Value;

use super::errors;
use super::health;
use crate::decide::{FailureReason, Health, Mode};

/// What is remembered about one object from pass to pass.
#[derive(Clone, Default)]
pub(super) struct ObjectState {
    /// The object was done, and no watch has reported a change since. A pass skips such an object.
    pub(super) is_known_done: bool,
    /// The release deletes the object, and the object was still terminating when last read.
    pub(super) is_being_deleted: bool,
    delete_request: DeleteRequest,
    /// The [`fingerprint`] of the object as our last write left it.
    applied: Option<Digest>,
}

/// Whether this task has deleted the object. It does so only once, so an object that someone
/// creates afterwards stays. A task that starts anew during the update deletes the object again.
#[derive(Clone, Default, PartialEq)]
enum DeleteRequest {
    #[default]
    NotSent,
    Sent,
}

/// Brings an object in line with its manifest, and says whether it is done.
pub(super) async fn sync(
    cluster: &Cluster,
    manifest: &Manifest,
    kind: &DiscoveredKind,
    mode: Mode,
    state: &mut ObjectState,
) -> Health {
    let namespace = manifest.identity.namespace.as_str();
    let endpoint = if !kind.namespaced {
        Endpoint::discovered(&kind.resource, None)
    } else if !namespace.is_empty() {
        Endpoint::discovered(&kind.resource, Some(namespace))
    } else {
        return Err(errors::could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceInvalid,
            "it has no metadata.namespace; give it one",
        ));
    };

    let object = ObjectClient {
        cluster,
        endpoint,
        manifest,
    };
    match object.sync(mode, state).await {
        Ok(health) => health,
        Err(error) => Err(errors::from_api(manifest, &error)),
    }
}

/// Makes the API calls for one manifest's object.
struct ObjectClient<'a> {
    cluster: &'a Cluster,
    endpoint: Endpoint,
    manifest: &'a Manifest,
}

impl ObjectClient<'_> {
    /// Only an applied object has its health checked. For the other two actions, the object is done
    /// as soon as the requests have succeeded.
    async fn sync(&self, mode: Mode, state: &mut ObjectState) -> Result<Health, ApiError> {
        let live = self.get().await?;
        match self.manifest.action {
            Action::Apply => {
                let applied = self.apply(live, state).await?;
                return Ok(health::of_object(&self.manifest.identity, &applied));
            }
            Action::CreateOnly if live.is_none() => self.create().await?,
            Action::CreateOnly => {}
            Action::Delete => self.delete(live, mode, state).await?,
        }
        Ok(Ok(()))
    }

    fn name(&self) -> &str {
        &self.manifest.identity.name
    }

    async fn get(&self) -> Result<Option<Value>, ApiError> {
        self.cluster.get(&self.endpoint, self.name()).await
    }

    /// Applies the manifest, unless the object is as our last write left it. Returns the object.
    async fn apply(&self, live: Option<Value>, state: &mut ObjectState) -> Result<Value, ApiError> {
        let before = live.as_ref().map(fingerprint);
        if let Some(live) = live
            && before == state.applied
        {
            return Ok(live);
        }

        let body = request_body(self.manifest);
        let applied = self
            .cluster
            .apply(&self.endpoint, self.name(), &body)
            .await?;
        state.applied = Some(fingerprint(&applied));
        if state.applied != before {
            tracing::info!("applied {}", self.manifest.identity);
        }
        Ok(applied)
    }

    async fn create(&self) -> Result<(), ApiError> {
        let body = request_body(self.manifest);
        self.cluster
            .create(&self.endpoint, self.name(), &body)
            .await?;
        Ok(())
    }

    /// Deletes the object, but only during an update, and does not wait for it to go.
    async fn delete(
        &self,
        live: Option<Value>,
        mode: Mode,
        state: &mut ObjectState,
    ) -> Result<(), ApiError> {
        let Some(live) = live else {
            state.is_being_deleted = false;
            return Ok(());
        };
        let metadata = &live["metadata"];
        state.is_being_deleted = !metadata["deletionTimestamp"].is_null();
        if mode != Mode::Update
            || state.delete_request == DeleteRequest::Sent
            || state.is_being_deleted
        {
            return Ok(());
        }

        let version = metadata["resourceVersion"].as_str().unwrap_or_default();
        self.cluster
            .delete(&self.endpoint, self.name(), version)
            .await?;
        tracing::info!("deleted {}", self.manifest.identity);

        state.is_being_deleted = self.get().await?.is_some();
        state.delete_request = DeleteRequest::Sent;
        Ok(())
    }
}

/// The manifest's object with our label, and without the fields that an export from another
/// cluster leaves in it.
fn request_body(manifest: &Manifest) -> Value {
    let exported_fields = [
        "resourceVersion",
        "managedFields",
        "uid",
        "creationTimestamp",
    ];
    let mut body = stripped(&manifest.object, &exported_fields);
    body["metadata"]["labels"][FROM_RELEASE] = "true".into();
    body
}

/// A hash that covers every field that applying a manifest could set.
fn fingerprint(live: &Value) -> Digest {
    let settable = stripped(live, &["resourceVersion", "managedFields"]);
    Digest::of(settable.to_string())
}

/// A copy of an object without its status, and without these fields of its metadata.
fn stripped(object: &Value, metadata_fields: &[&str]) -> Value {
    let mut object = object.clone();
    if let Value::Object(fields) = &mut object {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !metadata_fields.contains(&field.as_str()));
    }
    object
}
