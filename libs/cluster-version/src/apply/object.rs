//! Applies, creates or deletes one object, as its manifest says.

use std::time::{Duration, Instant};

use mco_common::{ApiError, Cluster, DiscoveredKind, Endpoint};
use mco_crds::names::label::FROM_RELEASE;
use mco_release::{Action, Digest, Manifest};
use serde_json::{Value, json};

use super::health::{self, Rollout};
use super::workload::{self, WorkloadKind};
use super::{dropped_fields, errors};
use crate::decide::{Cause, FailureReason, Health, Mode};

/// A rollout changes its workload's status many times a second. Its pods are listed less often.
const POD_LIST_INTERVAL: Duration = Duration::from_secs(3);

/// What all the objects of one pass have in common.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) mode: Mode,
    /// The name of the update that applies this release.
    pub(super) update: &'a str,
}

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
    /// When the pods of this workload were last listed.
    pods_listed_at: Option<Instant>,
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
    pass: Pass<'_>,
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
        pass,
    };
    match object.sync(state).await {
        Ok(health) => health,
        Err(error) => Err(errors::from_api(manifest, &error)),
    }
}

/// Makes the API calls for one manifest's object.
struct ObjectClient<'a> {
    cluster: &'a Cluster,
    endpoint: Endpoint,
    manifest: &'a Manifest,
    pass: Pass<'a>,
}

impl ObjectClient<'_> {
    /// Only an applied object has its health checked. For the other two actions, the object is done
    /// as soon as the requests have succeeded.
    async fn sync(&self, state: &mut ObjectState) -> Result<Health, ApiError> {
        let live = self.get().await?;
        match self.manifest.action {
            Action::Apply => {
                let applied = self.apply(live, state).await?;
                return Ok(self.health(&applied, state).await);
            }
            Action::CreateOnly if live.is_none() => self.create().await?,
            Action::CreateOnly => {}
            Action::Delete => self.delete(live, state).await?,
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
        let live = match live {
            Some(live) if before == state.applied => return Ok(live),
            live => live.unwrap_or_default(),
        };

        let mut body = request_body(self.manifest);
        if WorkloadKind::of(&self.manifest.identity).is_some() {
            workload::mark_change(&mut body, &live, self.pass.update);
        }
        self.disown_dropped_fields(&live, &body).await?;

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

    async fn disown_dropped_fields(&self, live: &Value, body: &Value) -> Result<(), ApiError> {
        let Some(managed_fields) = dropped_fields::without_dropped(live, body) else {
            return Ok(());
        };
        let version = live["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default();
        let patch = json!({"metadata": {"managedFields": managed_fields}});
        self.cluster
            .patch(&self.endpoint, self.name(), version, patch)
            .await?;
        Ok(())
    }

    async fn health(&self, object: &Value, state: &mut ObjectState) -> Health {
        let identity = &self.manifest.identity;
        let is_awaited = match self.pass.mode {
            Mode::Install => true,
            Mode::Update => workload::was_changed_by(object, self.pass.update),
            Mode::Reconcile => false,
        };
        if !is_awaited {
            return health::of_object(identity, object, Rollout::NotAwaited);
        }

        // The pods are listed only if the workload's own status says that some are behind.
        let health = health::of_object(identity, object, Rollout::Awaited { excused_pods: 0 });
        let is_pending = matches!(&health, Err(problem) if problem.cause == Cause::Pending);
        if !is_pending {
            return health;
        }
        let excused_pods = self.count_excused_pods(object, state).await;
        health::of_object(identity, object, Rollout::Awaited { excused_pods })
    }

    /// If the pods cannot be listed now, none is excused, and a later pass looks again.
    async fn count_excused_pods(&self, object: &Value, state: &mut ObjectState) -> i64 {
        let identity = &self.manifest.identity;
        let Some(kind) = WorkloadKind::of(identity) else {
            return 0;
        };
        if state
            .pods_listed_at
            .is_some_and(|time| time.elapsed() < POD_LIST_INTERVAL)
        {
            return 0;
        }
        state.pods_listed_at = Some(Instant::now());

        match workload::count_excused_pods(self.cluster, kind, object).await {
            Ok(count) => count,
            Err(error) => {
                tracing::warn!("{identity} waits for all its pods: {error}");
                0
            }
        }
    }

    async fn create(&self) -> Result<(), ApiError> {
        let body = request_body(self.manifest);
        self.cluster
            .create(&self.endpoint, self.name(), &body)
            .await?;
        Ok(())
    }

    /// Deletes the object, but only during an update, and does not wait for it to go.
    async fn delete(&self, live: Option<Value>, state: &mut ObjectState) -> Result<(), ApiError> {
        let Some(live) = live else {
            state.is_being_deleted = false;
            return Ok(());
        };
        let metadata = &live["metadata"];
        state.is_being_deleted = !metadata["deletionTimestamp"].is_null();
        if self.pass.mode != Mode::Update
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
