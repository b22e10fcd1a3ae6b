//! A cache of one resource, each object reduced as it arrives, whose writes return once the cache shows them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::{ApiError, Change, Cluster, Endpoint};

/// After this we go on without the echo. That is safe, since every write names the version that it expects.
const ECHO_DEADLINE: Duration = Duration::from_secs(2);

/// All objects by name, at one moment.
pub type Snapshot<V> = Arc<BTreeMap<String, Arc<Stored<V>>>>;

/// What was kept of one object.
#[derive(Debug)]
pub struct Stored<V> {
    name: String,
    version: String,
    value: V,
}

impl<V> Stored<V> {
    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A snapshot of those of these objects that have this kind.
    #[cfg(feature = "model")]
    pub fn snapshot<K: serde::de::DeserializeOwned>(
        objects: &[&Value],
        kind: &str,
        reduce: fn(K) -> V,
    ) -> Snapshot<V> {
        let entry = |object: &&Value| {
            let (name, value) = (
                object["metadata"]["name"].as_str()?.to_owned(),
                serde_json::from_str(&object.to_string()).ok()?,
            );
            Some((
                name.clone(),
                Arc::new(Self {
                    name,
                    version: String::new(),
                    value: reduce(value),
                }),
            ))
        };
        Arc::new(
            objects
                .iter()
                .filter(|object| object["kind"] == kind)
                .filter_map(entry)
                .collect(),
        )
    }

    /// What was kept of it.
    pub fn value(&self) -> &V {
        &self.value
    }

    /// Its resource version.
    pub fn version(&self) -> &str {
        &self.version
    }
}

impl<V> Deref for Stored<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.value
    }
}

/// A cache of one resource. Clones share it.
pub struct Store<V> {
    cluster: Cluster,
    endpoint: Endpoint,
    state: watch::Receiver<Option<Snapshot<V>>>,
}

impl<V> Clone for Store<V> {
    fn clone(&self) -> Self {
        Self {
            cluster: self.cluster.clone(),
            endpoint: self.endpoint.clone(),
            state: self.state.clone(),
        }
    }
}

impl<V> Store<V> {
    /// The store, and the sink that a watch fills it through.
    pub(crate) fn new<K: Resource, F: Fn(K) -> V>(
        cluster: Cluster,
        endpoint: Endpoint,
        reduce: F,
    ) -> (Self, impl FnMut(Change<K>) + use<K, V, F>) {
        let (sender, state) = watch::channel(None::<Snapshot<V>>);
        let entry = move |object: K| {
            let (name, version) = (
                object.name_any(),
                object.resource_version().unwrap_or_default(),
            );
            (
                name.clone(),
                Arc::new(Stored {
                    name,
                    version,
                    value: reduce(object),
                }),
            )
        };
        let mut listed = BTreeMap::new();
        let sink = move |change| match change {
            Change::Lost => {
                listed.clear();
                sender.send_replace(None);
            }
            Change::Listed(object) => listed.extend([entry(object)]),
            Change::Synced => {
                drop(sender.send_replace(Some(Arc::new(std::mem::take(&mut listed)))))
            }
            Change::Applied(object) => {
                let (name, stored) = entry(object);
                sender.send_modify(|state| {
                    drop(
                        state
                            .as_mut()
                            .map(|all| Arc::make_mut(all).insert(name, stored)),
                    )
                });
            }
            Change::Deleted(object) => {
                sender.send_modify(|state| {
                    drop(
                        state
                            .as_mut()
                            .map(|all| Arc::make_mut(all).remove(&object.name_any())),
                    )
                });
            }
        };
        (
            Self {
                cluster,
                endpoint,
                state,
            },
            sink,
        )
    }

    /// Everything in the cache; `None` while the watch is not current.
    pub fn snapshot(&self) -> Option<Snapshot<V>> {
        self.state.borrow().clone()
    }

    /// For [`Wake::on`](crate::Wake::on).
    pub fn changes(&self) -> watch::Receiver<Option<Snapshot<V>>> {
        self.state.clone()
    }

    /// Creates an object.
    pub async fn create(&self, object: &(impl Resource + Serialize)) -> Result<(), ApiError> {
        let name = object.name_any();
        self.echo(
            &name,
            None,
            self.cluster.create(&self.endpoint, &name, object).await,
        )
        .await
    }

    /// Replaces `old`, unless it has changed.
    pub async fn replace<K: Resource + Serialize>(
        &self,
        old: &Stored<V>,
        mut object: K,
    ) -> Result<(), ApiError> {
        object.meta_mut().resource_version = Some(old.version.clone());
        self.echo(
            &old.name,
            Some(old),
            self.cluster
                .replace(&self.endpoint, &old.name, &object)
                .await,
        )
        .await
    }

    /// Replaces the status of `old` with that of `object`, unless it has changed. Unlike a merge, this can write null.
    pub async fn replace_status<K: Resource + Serialize>(
        &self,
        old: &Stored<V>,
        mut object: K,
    ) -> Result<(), ApiError> {
        object.meta_mut().resource_version = Some(old.version.clone());
        self.echo(
            &old.name,
            Some(old),
            self.cluster
                .replace_status(&self.endpoint, &old.name, &object)
                .await,
        )
        .await
    }

    /// Merges `patch` into `old`, unless it has changed.
    pub async fn patch(&self, old: &Stored<V>, patch: Value) -> Result<(), ApiError> {
        self.echo(
            &old.name,
            Some(old),
            self.cluster
                .patch(&self.endpoint, &old.name, &old.version, patch)
                .await,
        )
        .await
    }

    /// Merges `status` into that of `old`, unless it has changed.
    pub async fn patch_status(
        &self,
        old: &Stored<V>,
        status: &impl Serialize,
    ) -> Result<(), ApiError> {
        let written = self
            .cluster
            .patch_status(
                &self.endpoint,
                &old.name,
                &old.version,
                serde_json::json!(status),
            )
            .await;
        self.echo(&old.name, Some(old), written).await
    }

    /// Deletes `old`, unless it has changed.
    pub async fn delete(&self, old: &Stored<V>) -> Result<(), ApiError> {
        let deleted = self
            .cluster
            .delete(&self.endpoint, &old.name, &old.version)
            .await;
        self.echo(&old.name, Some(old), deleted.map(|()| String::new()))
            .await
    }

    /// Waits until the cache has moved on from `old`, so that the next pass does not make the same write again.
    async fn echo(
        &self,
        name: &str,
        old: Option<&Stored<V>>,
        written: Result<String, ApiError>,
    ) -> Result<(), ApiError> {
        let before = old.map(Stored::version);
        if written
            .as_ref()
            .is_ok_and(|after| Some(after.as_str()) != before)
        {
            let mut state = self.state.clone();
            let moved = state.wait_for(|all| {
                all.as_ref()
                    .is_none_or(|all| all.get(name).map(|now| now.version()) != before)
            });
            let _ = tokio::time::timeout(ECHO_DEADLINE, moved).await;
        }
        written.map(drop)
    }
}
