//! A cache of the objects of one resource, which also writes to them.
//!
//! kube-runtime's `reflector` is not used, because a store has three properties that it lacks:
//!
//! - A store has no snapshot while its watch is stale. A reflector goes on serving old objects
//!   without saying so, and a decision made from those could take too many nodes down.
//! - A write through a store returns once the cache shows it. The next reconcile therefore does not
//!   decide from the state before that write.
//! - A store reduces each object to the caller's own small type as it arrives.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::change::Change;
use super::freshness::Freshness;
use super::watch::Watch;
use crate::api::cluster::Cluster;
use crate::api::endpoint::Endpoint;
use crate::api::error::ApiError;

/// How long a write waits for the cache to show it.
///
/// It is safe to give up, because each write names the resource version that it expects. The API
/// server refuses a second write that was decided from the outdated object.
const CACHE_UPDATE_DEADLINE: Duration = Duration::from_secs(2);

/// All the objects of a [`Store`] at one moment, by name.
pub type Snapshot<V> = Arc<BTreeMap<String, Arc<Stored<V>>>>;

/// What a [`Store`] keeps of one object. It dereferences to the reduced value.
#[derive(Debug)]
pub struct Stored<V> {
    name: String,
    /// The object's resource version.
    version: String,
    value: V,
}

impl<V> Stored<V> {
    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's resource version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The value that the object was reduced to.
    pub fn value(&self) -> &V {
        &self.value
    }

    /// Builds the snapshot that a store of this `kind` would hold, without an API server.
    ///
    /// Objects of other kinds, and objects that cannot be read, are left out.
    #[cfg(feature = "model")]
    pub fn snapshot<K: serde::de::DeserializeOwned>(
        objects: &[&Value],
        kind: &str,
        reduce: fn(K) -> V,
    ) -> Snapshot<V> {
        let mut snapshot = BTreeMap::new();
        for object in objects {
            if object["kind"] != kind {
                continue;
            }
            let Some(name) = object["metadata"]["name"].as_str() else {
                continue;
            };
            // The object goes through text, because a `Raw` keeps parts of its input as text.
            let Ok(parsed) = serde_json::from_str(&object.to_string()) else {
                continue;
            };

            let stored = Self {
                name: name.to_owned(),
                version: String::new(),
                value: reduce(parsed),
            };
            snapshot.insert(name.to_owned(), Arc::new(stored));
        }
        Arc::new(snapshot)
    }
}

impl<V> Deref for Stored<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.value
    }
}

/// A cache of the objects of one resource, each reduced to a `V`. Clones share the cache.
///
/// A write to an existing object takes the cached object that it was decided from, and fails with
/// [`ApiError::Stale`] if the object has changed since.
pub struct Store<V> {
    cluster: Cluster,
    endpoint: Endpoint,
    current: watch::Receiver<Option<Snapshot<V>>>,
    freshness: Freshness,
    /// Tells the watch of each write, after which it looks out for silence more closely.
    writes: Arc<Notify>,
}

// A derived `Clone` would require `V: Clone`.
impl<V> Clone for Store<V> {
    fn clone(&self) -> Self {
        Self {
            cluster: self.cluster.clone(),
            endpoint: self.endpoint.clone(),
            current: self.current.clone(),
            freshness: self.freshness.clone(),
            writes: self.writes.clone(),
        }
    }
}

impl<V> Store<V> {
    /// A store that shows the objects that `feed` is given by `watch`.
    pub(crate) fn new<K>(
        cluster: Cluster,
        endpoint: Endpoint,
        feed: &StoreFeed<K, V>,
        watch: &Watch<K>,
    ) -> Self {
        Self {
            cluster,
            endpoint,
            current: feed.current.subscribe(),
            freshness: watch.reporter.freshness(),
            writes: watch.writes.clone(),
        }
    }

    /// All the cached objects, or `None` while the watch is not known to be up to date.
    pub fn snapshot(&self) -> Option<Snapshot<V>> {
        if !self.freshness.is_fresh() {
            return None;
        }
        self.current.borrow().clone()
    }

    /// A channel that signals each change, for [`Triggers::on`](crate::Triggers::on).
    ///
    /// The objects in the channel may be stale. Decide from [`Self::snapshot`] instead.
    pub fn changes(&self) -> watch::Receiver<Option<Snapshot<V>>> {
        self.current.clone()
    }

    /// Creates an object.
    pub async fn create(&self, object: &(impl Resource + Serialize)) -> Result<(), ApiError> {
        let name = object.name_any();
        self.writer().create(&self.endpoint, &name, object).await?;
        self.wait_for_cache(&name, None).await;
        Ok(())
    }

    /// Replaces `old` with `object`.
    pub async fn replace<K: Resource + Serialize>(
        &self,
        old: &Stored<V>,
        mut object: K,
    ) -> Result<(), ApiError> {
        object.meta_mut().resource_version = Some(old.version.clone());
        let new_version = self
            .writer()
            .replace(&self.endpoint, &old.name, &object)
            .await?;
        self.wait_for_update(old, &new_version).await;
        Ok(())
    }

    /// Replaces the status of `old` with that of `object`.
    ///
    /// Unlike [`Self::patch_status`], this can store a null, which a merge patch reads as "remove".
    pub async fn replace_status<K: Resource + Serialize>(
        &self,
        old: &Stored<V>,
        mut object: K,
    ) -> Result<(), ApiError> {
        object.meta_mut().resource_version = Some(old.version.clone());
        let new_version = self
            .writer()
            .replace_status(&self.endpoint, &old.name, &object)
            .await?;
        self.wait_for_update(old, &new_version).await;
        Ok(())
    }

    /// Merges `patch` into `old`.
    pub async fn patch(&self, old: &Stored<V>, patch: Value) -> Result<(), ApiError> {
        let new_version = self
            .writer()
            .patch(&self.endpoint, &old.name, &old.version, patch)
            .await?;
        self.wait_for_update(old, &new_version).await;
        Ok(())
    }

    /// Merges `status` into the status of `old`.
    pub async fn patch_status(
        &self,
        old: &Stored<V>,
        status: &impl Serialize,
    ) -> Result<(), ApiError> {
        let new_version = self
            .writer()
            .patch_status(&self.endpoint, &old.name, &old.version, json!(status))
            .await?;
        self.wait_for_update(old, &new_version).await;
        Ok(())
    }

    /// Deletes `old`.
    pub async fn delete(&self, old: &Stored<V>) -> Result<(), ApiError> {
        self.writer()
            .delete(&self.endpoint, &old.name, &old.version)
            .await?;
        self.wait_for_cache(&old.name, Some(&old.version)).await;
        Ok(())
    }

    /// The client, for a write that is about to be sent.
    fn writer(&self) -> &Cluster {
        self.writes.notify_one();
        &self.cluster
    }

    async fn wait_for_update(&self, old: &Stored<V>, new_version: &str) {
        // A write that changes nothing keeps the resource version, and the watch never reports it.
        if new_version != old.version {
            self.wait_for_cache(&old.name, Some(&old.version)).await;
        }
    }

    /// Waits until the cached object is no longer at `old_version`, where `None` means absent.
    ///
    /// Without this wait, the next reconcile could see the old object and repeat the write.
    async fn wait_for_cache(&self, name: &str, old_version: Option<&str>) {
        let mut current = self.current.clone();
        let cache_has_moved_on = current.wait_for(|snapshot| match snapshot {
            Some(objects) => objects.get(name).map(|object| object.version()) != old_version,
            // The watch is starting over, and no reconcile can read the store until it has.
            None => true,
        });
        let _ = tokio::time::timeout(CACHE_UPDATE_DEADLINE, cache_has_moved_on).await;
    }
}

/// The end of a [`Store`] that a watch feeds with changes.
pub(crate) struct StoreFeed<K, V> {
    reduce: fn(K) -> V,
    /// The objects of a list that is not complete yet. Readers do not see these.
    partial_list: BTreeMap<String, Arc<Stored<V>>>,
    current: watch::Sender<Option<Snapshot<V>>>,
}

impl<K: Resource, V> StoreFeed<K, V> {
    pub(crate) fn new(reduce: fn(K) -> V) -> Self {
        Self {
            reduce,
            partial_list: BTreeMap::new(),
            current: watch::Sender::new(None),
        }
    }

    /// A task that wakes the store's readers whenever its snapshot may have become stale, or fresh
    /// again. The task never returns.
    pub(crate) fn signal_changes_of(
        &self,
        freshness: &Freshness,
    ) -> impl Future<Output = ()> + use<K, V> {
        let current = self.current.clone();
        let mut changes = freshness.changes();
        async move {
            while changes.changed().await.is_ok() {
                current.send_modify(|_| {});
            }
        }
    }

    pub(crate) fn apply(&mut self, change: Change<K>) {
        match change {
            Change::Lost => {
                self.partial_list.clear();
                self.current.send_replace(None);
            }
            Change::Listed(object) => {
                let stored = self.to_stored(object);
                self.partial_list.insert(stored.name.clone(), stored);
            }
            Change::Synced => {
                let complete_list = std::mem::take(&mut self.partial_list);
                self.current.send_replace(Some(Arc::new(complete_list)));
            }
            Change::Applied(object) => self.insert(self.to_stored(object)),
            Change::Deleted(object) => self.remove(&object.name_any()),
        }
    }

    fn to_stored(&self, object: K) -> Arc<Stored<V>> {
        Arc::new(Stored {
            name: object.name_any(),
            version: object.resource_version().unwrap_or_default(),
            value: (self.reduce)(object),
        })
    }

    fn insert(&self, stored: Arc<Stored<V>>) {
        self.current.send_modify(|snapshot| {
            if let Some(objects) = snapshot {
                // `make_mut` copies the map only if a reader still holds the last snapshot.
                Arc::make_mut(objects).insert(stored.name.clone(), stored);
            }
        });
    }

    fn remove(&self, name: &str) {
        self.current.send_modify(|snapshot| {
            if let Some(objects) = snapshot {
                Arc::make_mut(objects).remove(name);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;

    use super::*;

    fn node(name: &str) -> Node {
        let mut node = Node::default();
        node.metadata.name = Some(name.into());
        node
    }

    /// The names that a reader of the store sees.
    fn visible_names(feed: &StoreFeed<Node, ()>) -> Option<String> {
        let snapshot = feed.current.borrow().clone()?;
        let names: Vec<_> = snapshot.keys().cloned().collect();
        Some(names.join(","))
    }

    #[test]
    fn a_list_shows_only_once_it_is_complete_and_then_follows_the_watch() {
        let mut feed = StoreFeed::new(drop);

        feed.apply(Change::Listed(node("a")));
        assert_eq!(visible_names(&feed), None);

        feed.apply(Change::Synced);
        assert_eq!(visible_names(&feed).unwrap(), "a");

        feed.apply(Change::Applied(node("b")));
        feed.apply(Change::Deleted(node("a")));
        assert_eq!(visible_names(&feed).unwrap(), "b");
    }

    #[test]
    fn a_lost_watch_hides_everything_until_the_next_list_replaces_it() {
        let mut feed = StoreFeed::new(drop);
        feed.apply(Change::Listed(node("a")));
        feed.apply(Change::Synced);

        feed.apply(Change::Lost);
        assert_eq!(visible_names(&feed), None);

        feed.apply(Change::Listed(node("b")));
        feed.apply(Change::Synced);
        assert_eq!(visible_names(&feed).unwrap(), "b");
    }
}
