//! The handle with which a component starts its watches and loops.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use kube::{Api, Resource};
use prometheus_client::metrics::counter::Counter;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::api::cluster::Cluster;
use crate::api::endpoint::Endpoint;
use crate::cache::change::Change;
use crate::cache::freshness::Freshness;
use crate::cache::optional_kind::watch_optional_kind;
use crate::cache::pace::Pace;
use crate::cache::source::{Selection, Source};
use crate::cache::store::{Store, StoreFeed};
use crate::cache::watch::{Recovery, Watch};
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
    pace: Pace,
    freshness: Freshness,
    /// The time until which a write of an earlier leader may still take effect.
    pub(super) late_writes_until: Option<Instant>,
    tasks: JoinSet<()>,
}

impl Context {
    pub(super) fn new(
        cluster: Cluster,
        readiness: Readiness,
        metrics: Metrics,
        stop: CancellationToken,
        pace: Pace,
    ) -> Self {
        Self {
            cluster,
            readiness,
            metrics,
            stop,
            pace,
            freshness: Freshness::default(),
            late_writes_until: None,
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

    /// The freshness of all of this context's stores and watches together, including later ones.
    pub fn freshness(&self) -> Freshness {
        self.freshness.clone()
    }

    /// For how much longer a write of an earlier leader may be missing from the caches.
    ///
    /// This is zero if that leader released its Lease. If it did not, it may have left a write in
    /// the hands of a slow admission webhook.
    pub fn time_left_for_late_writes(&self) -> Duration {
        let Some(until) = self.late_writes_until else {
            return Duration::ZERO;
        };
        // A cache that counts as fresh may lack what happened this long ago.
        let surely_cached = until + self.pace.max_age();
        surely_cached.saturating_duration_since(Instant::now())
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
        let endpoint = Endpoint::of::<K>(api.namespace());
        let mut watch = self.new_watch(api, only);
        let mut feed = StoreFeed::new(reduce);
        let store = Store::new(self.cluster.clone(), endpoint, &feed, &watch);

        self.spawn_until_stopped(feed.signal_changes_of(&self.freshness));
        self.spawn_until_stopped(async move { watch.run(|change| feed.apply(change)).await });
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
        self.store_while_served::<K, K, V>(Api::all(self.cluster.client()), reduce)
    }

    /// Like [`Self::store`], for objects that are needed only while the CRD of `Optional` is
    /// installed. Until it is, the store is empty and needs no permission.
    pub fn store_while_served<Optional, K, V>(
        &mut self,
        api: Api<K>,
        reduce: fn(K) -> V,
    ) -> Store<V>
    where
        Optional: Resource<DynamicType = ()> + 'static,
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
        V: Send + Sync + 'static,
    {
        let cluster = self.cluster.clone();
        let endpoint = Endpoint::of::<K>(api.namespace());
        let watch = self.new_watch(api, None);
        let mut feed = StoreFeed::new(reduce);
        let store = Store::new(cluster.clone(), endpoint, &feed, &watch);
        self.spawn_until_stopped(feed.signal_changes_of(&self.freshness));

        let apply = move |change| feed.apply(change);
        self.spawn_until_stopped(watch_optional_kind::<Optional, K>(cluster, watch, apply));
        store
    }

    /// Passes each change of the objects of `api` to `sink`, for a caller with its own index.
    ///
    /// The watch resumes after most failures without telling `sink`. The caller must therefore act
    /// on its index only while the returned [`Freshness`] allows that.
    #[must_use]
    pub fn resuming_watch<K>(
        &mut self,
        api: Api<K>,
        sink: impl FnMut(Change<K>) + Send + 'static,
    ) -> Freshness
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut watch = self.new_watch(api, None);
        let freshness = watch.reporter.freshness();
        self.spawn_until_stopped(async move { watch.run(sink).await });
        freshness
    }

    /// Like [`Self::resuming_watch`], but every failure gives [`Change::Lost`] and a new list.
    ///
    /// If `only` gives a name, just the object of that name is watched. Our own programs resume,
    /// and this is kept for existing callers.
    pub fn watch<K>(
        &mut self,
        api: Api<K>,
        only: Option<&str>,
        sink: impl FnMut(Change<K>) + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut watch = self.new_watch(api, only);
        watch.recovery = Recovery::ListAgain;
        self.spawn_until_stopped(async move { watch.run(sink).await });
    }

    /// Prepares a watch. The process is not ready from this call on, even before the watch runs.
    fn new_watch<K>(&self, api: Api<K>, only: Option<&str>) -> Watch<K>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let selection = match only {
            Some(name) => Selection::Fields(format!("metadata.name={name}")),
            None => Selection::All,
        };
        let source = Source::new(api, &K::plural(&()), selection);
        let reporter = self.freshness.add_watch(self.readiness.clone());
        Watch::new(source, self.pace, reporter)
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
