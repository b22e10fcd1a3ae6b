//! The handle with which a component starts its watches and loops.

use std::fmt::Debug;

use kube::runtime::watcher;
use kube::{Api, Resource};
use prometheus_client::metrics::counter::Counter;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::api::cluster::Cluster;
use crate::api::endpoint::Endpoint;
use crate::cache::optional_kind::watch_optional_kind;
use crate::cache::store::{Store, StoreFeed};
use crate::cache::watch::{Change, Watch};
use crate::metrics::Metrics;
use crate::readiness::Readiness;
use crate::reconciler::{Reconciler, Triggers, run_loop};

/// Starts watches and loops, and owns their tasks.
///
/// A context lasts for one term of leadership. Dropping it aborts all of its tasks at once.
pub struct Context {
    cluster: Cluster,
    readiness: Readiness,
    metrics: Metrics,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl Context {
    pub(super) fn new(
        cluster: Cluster,
        readiness: Readiness,
        metrics: Metrics,
        stop: CancellationToken,
    ) -> Self {
        Self {
            cluster,
            readiness,
            metrics,
            stop,
            tasks: JoinSet::new(),
        }
    }

    /// The client for the API server.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Returns a token that is cancelled at shutdown. Calling this stops nothing.
    ///
    /// Once the token is cancelled, a task should finish the writes that it has under way, and
    /// return.
    pub fn stop(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// The counter of failed reconciles, for a loop that is not a [`Reconciler`].
    pub fn errors_of(&self, name: &'static str) -> Counter {
        self.metrics.for_reconciler(name).errors
    }

    /// Caches the objects of `api`, and keeps only what `reduce` makes of each.
    ///
    /// If `only` gives a name, the store holds just the object of that name.
    pub fn store<K, V>(&mut self, api: Api<K>, only: Option<&str>, reduce: fn(K) -> V) -> Store<V>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
        V: Send + Sync + 'static,
    {
        let mut feed = StoreFeed::new(reduce);
        let endpoint = Endpoint::of::<K>(api.namespace());
        let store = Store::new(self.cluster.clone(), endpoint, &feed);

        self.watch(api, only, move |change| feed.apply(change));
        store
    }

    /// Like [`Self::store`], for a cluster-scoped kind whose CRD does not have to be installed.
    ///
    /// While the CRD is missing, the store is empty.
    pub fn optional_store<K, V>(&mut self, reduce: fn(K) -> V) -> Store<V>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
        V: Send + Sync + 'static,
    {
        let mut feed = StoreFeed::new(reduce);
        let store = Store::new(self.cluster.clone(), Endpoint::of::<K>(None), &feed);

        let cluster = self.cluster.clone();
        let readiness = self.readiness.clone();
        let watch = watch_optional_kind(cluster, readiness, move |change| feed.apply(change));
        self.spawn_until_stopped(watch);
        store
    }

    /// Passes each change of the objects of `api` to `sink`, for a caller with its own index.
    ///
    /// If `only` gives a name, just the object of that name is watched.
    pub fn watch<K>(
        &mut self,
        api: Api<K>,
        only: Option<&str>,
        sink: impl FnMut(Change<K>) + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut selection = watcher::Config::default();
        if let Some(name) = only {
            selection = selection.fields(&format!("metadata.name={name}"));
        }

        let watch = Watch::new(api, &K::plural(&()), selection, self.readiness.clone());
        self.spawn_until_stopped(watch.run(sink));
    }

    /// Runs a reconciler now, and again whenever one of its `triggers` changes.
    pub fn reconcile<R: Reconciler>(&mut self, reconciler: R, triggers: Triggers) {
        let metrics = self.metrics.for_reconciler(R::NAME);
        self.spawn(run_loop(reconciler, triggers, self.stop.clone(), metrics));
    }

    /// Runs a task, which must return soon after [`Self::stop`] is cancelled.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Runs a task that never returns by itself, and drops it at shutdown.
    fn spawn_until_stopped(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stoppable_task = self.stop.clone().run_until_cancelled_owned(task);
        self.spawn(async {
            stoppable_task.await;
        });
    }

    /// Waits until every task has returned. Fails as soon as one of them panics.
    pub(super) async fn finished(&mut self) -> anyhow::Result<()> {
        while let Some(outcome) = self.tasks.join_next().await {
            outcome?;
        }
        Ok(())
    }
}
