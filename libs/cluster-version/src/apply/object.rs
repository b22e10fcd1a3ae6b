//! Brings one object to what its manifest says.

use mco_common::{ApiError, Cluster, Endpoint};
use mco_crds::names::label::FROM_RELEASE;
use mco_release::{Action, Digest, Manifest};
use serde_json::Value;

use super::health::{self, Health};
use super::kinds::Served;
use crate::decide::progress::{Cause, Mode};

/// What is remembered of one object between passes, so that a settled release costs no request.
#[derive(Clone, Default)]
pub(super) struct Memory {
    /// It was done, and no watch has told of it since.
    pub(super) is_settled: bool,
    /// A deletion was sent, and is not sent again for an object that someone has made since.
    was_deleted: bool,
    pub(super) is_deleting: bool,
    /// The object as our last write left it.
    applied: Option<Digest>,
}

pub(super) async fn converge(
    cluster: &Cluster,
    manifest: &Manifest,
    Served {
        resource,
        is_namespaced,
    }: &Served,
    mode: Mode,
    memory: &mut Memory,
) -> Health {
    let (identity, name) = (&manifest.identity, &manifest.identity.name);
    if *is_namespaced && identity.namespace.is_empty() {
        return Err(failure(
            manifest,
            "UpdatePayloadResourceInvalid",
            "it has no metadata.namespace; give it one",
        ));
    }
    let at = Endpoint::discovered(resource, is_namespaced.then_some(&identity.namespace));
    let refused = |error| refusal(manifest, &error);
    let live = match (
        manifest.action,
        cluster.get(&at, name).await.map_err(refused)?,
    ) {
        (Action::Delete, live) => {
            let metadata = live.as_ref().map(|live| &live["metadata"]);
            memory.is_deleting =
                metadata.is_some_and(|metadata| !metadata["deletionTimestamp"].is_null());
            if let Some(metadata) = metadata
                .filter(|_| mode == Mode::Update && !memory.was_deleted && !memory.is_deleting)
            {
                cluster
                    .delete(
                        &at,
                        name,
                        metadata["resourceVersion"].as_str().unwrap_or_default(),
                    )
                    .await
                    .map_err(refused)?;
                tracing::info!("deleted {identity}");
                (memory.was_deleted, memory.is_deleting) = (
                    true,
                    cluster.get(&at, name).await.map_err(refused)?.is_some(),
                );
            }
            return Ok(());
        }
        (Action::CreateOnly, Some(_)) => return Ok(()),
        (Action::CreateOnly, None) => {
            return cluster
                .create(&at, name, &body(manifest))
                .await
                .map(drop)
                .map_err(refused);
        }
        (Action::Apply, Some(live)) if memory.applied == Some(fingerprint(&live)) => live,
        (Action::Apply, before) => {
            let live = cluster
                .apply(&at, name, &body(manifest))
                .await
                .map_err(refused)?;
            memory.applied = Some(fingerprint(&live));
            if memory.applied != before.as_ref().map(fingerprint) {
                tracing::info!("applied {identity}");
            }
            live
        }
    };
    health::of_object(identity, &live)
}

/// The manifest with our label, and without what an export from another cluster leaves in it.
fn body(manifest: &Manifest) -> Value {
    let mut object = without(
        &manifest.object,
        &[
            "resourceVersion",
            "managedFields",
            "uid",
            "creationTimestamp",
        ],
    );
    object["metadata"]["labels"][FROM_RELEASE] = "true".into();
    object
}

/// It changes with all that applying could set.
fn fingerprint(live: &Value) -> Digest {
    Digest::of(without(live, &["resourceVersion", "managedFields"]).to_string())
}

/// An object without its status and these fields of its metadata.
fn without(object: &Value, fields: &[&str]) -> Value {
    let mut object = object.clone();
    object.as_object_mut().map(|all| all.remove("status"));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !fields.contains(&&**field));
    }
    object
}

pub(super) fn failure(manifest: &Manifest, reason: &'static str, why: &str) -> (Cause, String) {
    (
        Cause::Failed(reason),
        format!(
            "Could not update {} ({}): {why:.1000}",
            manifest.identity, manifest.file
        ),
    )
}

pub(super) fn refusal(manifest: &Manifest, error: &ApiError) -> (Cause, String) {
    match error {
        ApiError::Refused {
            code: 404, message, ..
        } => {
            let missing = message.split(';').next().unwrap_or(message);
            failure(
                manifest,
                "UpdatePayloadResourceNotFound",
                &format!("{missing}; put that earlier in the release"),
            )
        }
        ApiError::Refused {
            code: 401 | 403,
            message,
            ..
        } => failure(manifest, "UpdatePayloadResourceForbidden", message),
        ApiError::Refused { message, .. } if error.is_lasting() => {
            failure(manifest, "UpdatePayloadResourceInvalid", message)
        }
        _ if error.is_routine() => (Cause::Pending, "it changed meanwhile".into()),
        _ => failure(manifest, "UpdatePayloadClusterError", &error.to_string()),
    }
}
