//! What a process builds its work from. It lasts for one term of leadership.

use std::fmt::Debug;

use kube::runtime::watcher;
use kube::{Api, Resource};
use prometheus_client::metrics::counter::Counter;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::health::Health;
use super::metrics::Metrics;
use crate::api::watch::{follow, follow_while_served};
use crate::{Change, Cluster, Endpoint, Reconciler, Store, Wake, reconciler};

/// Starts watches and loops. Dropping it ends them all at once.
pub struct Context {
    cluster: Cluster,
    health: Health,
    metrics: Metrics,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl Context {
    pub(super) fn new(
        cluster: Cluster,
        health: Health,
        metrics: Metrics,
        stop: CancellationToken,
    ) -> Self {
        Self {
            cluster,
            health,
            metrics,
            stop,
            tasks: JoinSet::new(),
        }
    }

    /// The client.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Cancelled when a task should finish the writes that it has under way, and return.
    pub fn stop(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// The error counter for a loop that is not a [`Reconciler`].
    pub fn errors_of(&self, name: &'static str) -> Counter {
        self.metrics.of(name).errors
    }

    /// Caches the objects of `api`, or `only` the one of that name, keeping what `reduce` makes of each.
    pub fn store<K, V>(&mut self, api: Api<K>, only: Option<&str>, reduce: fn(K) -> V) -> Store<V>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
        V: Send + Sync + 'static,
    {
        let (store, sink) = Store::new(
            self.cluster.clone(),
            Endpoint::of::<K>(api.namespace()),
            reduce,
        );
        self.watch(api, only, sink);
        store
    }

    /// Likewise for a cluster-scoped kind whose CRD need not be installed. While it is not, the store is empty.
    pub fn optional_store<K, V>(&mut self, reduce: fn(K) -> V) -> Store<V>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
        V: Send + Sync + 'static,
    {
        let (store, sink) = Store::new(self.cluster.clone(), Endpoint::of::<K>(None), reduce);
        let watch = self.stop().run_until_cancelled_owned(follow_while_served(
            self.cluster.clone(),
            self.health.clone(),
            sink,
        ));
        self.spawn(async { watch.await.unwrap_or_default() });
        store
    }

    /// Feeds the objects of `api` to an index of the caller's own.
    pub fn watch<K>(
        &mut self,
        api: Api<K>,
        only: Option<&str>,
        sink: impl FnMut(Change<K>) + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let field_selector = only.map(|name| format!("metadata.name={name}"));
        let selection = watcher::Config {
            field_selector,
            ..watcher::Config::default()
        };
        let (health, first_list) = (self.health.clone(), self.health.hold());
        let watch =
            async move { follow(api, &K::plural(&()), selection, health, first_list, sink).await };
        let watch = self.stop().run_until_cancelled_owned(watch);
        self.spawn(async { watch.await.unwrap_or_default() });
    }

    /// Runs a reconciler now, and whenever `wake` fires.
    pub fn reconcile<R: Reconciler>(&mut self, reconciler: R, wake: Wake) {
        self.spawn(reconciler::drive(
            reconciler,
            wake,
            self.stop(),
            self.metrics.of(R::NAME),
        ));
    }

    /// Runs a task, which must return soon after [`Self::stop`] is cancelled.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Waits until every task has returned, or one has panicked.
    pub(super) async fn finished(&mut self) -> anyhow::Result<()> {
        while let Some(outcome) = self.tasks.join_next().await {
            outcome?;
        }
        Ok(())
    }
}
