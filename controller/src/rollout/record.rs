//! Stores each pool's record on the pool, in one patch with its target.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_common::{ApiError, Backoff, Cluster, Endpoint, Event, Stored};
use mco_crds::{MachineConfigPool, PoolConfiguration};
use mco_render::Diagnostic;
use mco_rollout::{PoolAnnotations, PoolDecision, Record};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

use crate::observe::{CachedPool, Caches, PoolRenderResult};

/// Changes that lead no node anywhere, such as who is rebooting, are stored at most this often.
const MINOR_CHANGE_PERIOD: Duration = Duration::from_secs(1);

/// After this we go on without seeing our own write. That is safe, since each names the version that it expects.
const ECHO_DEADLINE: Duration = Duration::from_secs(2);

/// For each of the two queues.
const WRITES_AT_ONCE: usize = 4;

/// By pool, why its record cannot be stored.
pub(crate) type RecordFaults = BTreeMap<String, String>;

/// The patch that puts this record on a pool, unless it is there already.
pub(crate) fn patch(
    pool: &CachedPool,
    record: &Record,
    verdict: Option<&PoolRenderResult>,
) -> Option<Value> {
    let annotations = PoolAnnotations::of(record);
    let configuration = configuration(pool, &record.target, verdict);
    let is_stored = annotations == pool.annotations && configuration == pool.spec.target;
    if is_stored || pool.is_being_deleted() || has_nothing_to_remember(pool, record) {
        return None;
    }
    let mut patch = json!({"metadata": {"annotations": annotations.to_patch()}});
    if configuration != pool.spec.target {
        patch["spec"] = json!({"configuration": configuration});
    }
    Some(patch)
}

/// The target with its sources, where anything still knows them.
fn configuration(
    pool: &CachedPool,
    target: &str,
    verdict: Option<&PoolRenderResult>,
) -> PoolConfiguration {
    if target.is_empty() {
        return pool.spec.target.clone();
    }
    let rendered = verdict.and_then(|verdict| verdict.configuration.as_ref());
    let mut known = rendered
        .into_iter()
        .chain([&pool.spec.target, &pool.status.configuration]);
    match known.find(|configuration| configuration.name == target) {
        Some(configuration) => configuration.clone(),
        None => PoolConfiguration::new(target, []),
    }
}

/// Whether the pool shows all of this record that moves nodes or that people wait for.
pub(crate) fn are_essentials_stored(pool: &CachedPool, record: &Record) -> bool {
    let stored = pool.annotations.record.as_ref();
    let has_target = record.target.is_empty() || pool.spec.target.name == record.target;
    has_nothing_to_remember(pool, record)
        || (has_target && stored.is_some_and(|stored| stored.has_same_effect_on_nodes(record)))
}

fn unreadable_request(pool: &CachedPool) -> Option<String> {
    let key = pool.annotations.unreadable_key?;
    Some(format!(
        "Its annotation {key} could not be read, and was put back; use `kubectl mco rollback`, `retry` or `accept`"
    ))
}

/// A new pool's record begins with its first target.
fn has_nothing_to_remember(pool: &CachedPool, record: &Record) -> bool {
    record.target.is_empty() && pool.annotations.record.is_none()
}

/// Paces the writes: one at a time for each pool, so that a pool whose writes fail holds up no other.
pub(super) struct RecordWriter {
    caches: Caches,
    cluster: Cluster,
    faults: watch::Sender<RecordFaults>,
    pools: BTreeMap<String, Pace>,
    /// A new target has a queue of its own, since many pools may begin their rollouts in the same moment.
    target_queue: Arc<Semaphore>,
    other_queue: Arc<Semaphore>,
}

#[derive(Default)]
struct Pace {
    is_writing: bool,
    last_write: Option<Instant>,
    backoff: Backoff,
}

pub(super) enum Due {
    Now(Box<RecordWrite>),
    After(Duration),
    Nothing,
}

pub(super) struct RecordWrite {
    caches: Caches,
    cluster: Cluster,
    faults: watch::Sender<RecordFaults>,
    pool: Arc<Stored<CachedPool>>,
    record: Record,
    patch: Value,
    /// The renderer's warnings about the new target.
    warnings: Vec<Diagnostic>,
    /// Why a request that this write removes was not carried out.
    refusal: Option<String>,
    delay_after_failure: Duration,
    queue: Arc<Semaphore>,
}

impl RecordWriter {
    pub(super) fn new(
        caches: Caches,
        cluster: Cluster,
        faults: watch::Sender<RecordFaults>,
    ) -> Self {
        Self {
            caches,
            cluster,
            faults,
            pools: BTreeMap::new(),
            target_queue: Arc::new(Semaphore::new(WRITES_AT_ONCE)),
            other_queue: Arc::new(Semaphore::new(WRITES_AT_ONCE)),
        }
    }

    pub(super) fn keep_only(&mut self, exists: impl Fn(&str) -> bool) {
        self.pools
            .retain(|pool, pace| pace.is_writing || exists(pool));
    }

    pub(super) fn due(
        &mut self,
        pool: &Arc<Stored<CachedPool>>,
        decided: &PoolDecision,
        verdict: Option<&PoolRenderResult>,
    ) -> Due {
        let record = &decided.record;
        let pace = self.pools.entry(pool.name().to_owned()).or_default();
        if pace.is_writing {
            return Due::Nothing;
        }
        let Some(patch) = patch(pool, record, verdict) else {
            self.faults
                .send_if_modified(|faults| faults.remove(pool.name()).is_some());
            return Due::Nothing;
        };
        let is_minor = are_essentials_stored(pool, record)
            && pool.annotations.request.is_none()
            && patch["spec"].is_null();
        let rest = pace
            .last_write
            .and_then(|last| MINOR_CHANGE_PERIOD.checked_sub(last.elapsed()));
        if let Some(rest) = rest.filter(|_| is_minor) {
            return Due::After(rest);
        }
        pace.is_writing = true;
        pace.last_write = Some(Instant::now());
        let queue = if record.target == pool.spec.target.name {
            &self.other_queue
        } else {
            &self.target_queue
        };
        Due::Now(Box::new(RecordWrite {
            queue: queue.clone(),
            caches: self.caches.clone(),
            cluster: self.cluster.clone(),
            faults: self.faults.clone(),
            pool: pool.clone(),
            record: record.clone(),
            patch,
            warnings: verdict
                .map(|verdict| verdict.warnings.clone())
                .unwrap_or_default(),
            refusal: decided
                .request_error
                .as_ref()
                .map(ToString::to_string)
                .or_else(|| unreadable_request(pool)),
            delay_after_failure: pace.backoff.fail(),
        }))
    }

    pub(super) fn finish(&mut self, pool: &str, has_succeeded: bool) {
        if let Some(pace) = self.pools.get_mut(pool) {
            pace.is_writing = false;
            if has_succeeded {
                pace.backoff = Backoff::default();
            }
        }
    }
}

impl RecordWrite {
    /// After a failure it returns only when another try makes sense.
    pub(super) async fn send(self) -> Result<(), ApiError> {
        let name = self.pool.name();
        let outcome = self.write().await;
        match &outcome {
            Ok(()) => {
                self.caches.backups.remember(name, &self.record);
                self.wait_for_the_pool_to_change(ECHO_DEADLINE).await;
                self.announce().await;
            }
            Err(ApiError::Stopped) => {}
            Err(ApiError::Stale { .. }) => {
                self.wait_for_the_pool_to_change(self.delay_after_failure)
                    .await
            }
            Err(error) => {
                tracing::warn!("{error}");
                self.faults
                    .send_modify(|faults| drop(faults.insert(name.to_owned(), error.to_string())));
                tokio::time::sleep(self.delay_after_failure).await;
            }
        }
        outcome
    }

    async fn write(&self) -> Result<(), ApiError> {
        let _turn = self.queue.acquire().await;
        let (name, version) = (self.pool.name(), self.pool.version());
        let pools = Endpoint::of::<MachineConfigPool>(None);
        if self
            .cluster
            .patch(&pools, name, version, self.patch.clone())
            .await?
            == version
        {
            return Err(super::not_stored(format!(
                "update MachineConfigPool {name}"
            )));
        }
        Ok(())
    }

    async fn wait_for_the_pool_to_change(&self, at_most: Duration) {
        let mut pools = self.caches.pools.changes();
        let changed = pools.wait_for(|pools| {
            let cached = pools.as_ref().and_then(|pools| pools.get(self.pool.name()));
            cached.is_none_or(|cached| cached.version() != self.pool.version())
        });
        let _ = tokio::time::timeout(at_most, changed).await;
    }

    /// Publishes the events for a refused request and for a new target.
    async fn announce(&self) {
        let about = &self.pool.metadata;
        if let Some(refusal) = &self.refusal {
            self.cluster
                .publish(Event::warning::<MachineConfigPool>(
                    about,
                    "RequestRefused",
                    refusal.clone(),
                ))
                .await;
        }
        let target = &self.record.target;
        if target.is_empty() || *target == self.pool.spec.target.name {
            return;
        }
        let is_rendered = self
            .record
            .rendered
            .as_ref()
            .is_some_and(|rendered| rendered.config == *target);
        let (reason, message) = match self.record.active_rollback() {
            Some(rollback) => (
                "RolledBack",
                format!(
                    "Rolled back from {} to {target}: {}",
                    rollback.from, rollback.reason
                ),
            ),
            None if is_rendered => (
                "RenderedConfigGenerated",
                format!("{target} successfully generated"),
            ),
            None => (
                "RolledBack",
                format!("Rolled back to {target} while the version gate is closed"),
            ),
        };
        self.cluster
            .publish(Event::normal::<MachineConfigPool>(about, reason, message))
            .await;
        for warning in self.warnings.iter().filter(|_| is_rendered) {
            self.cluster
                .publish(Event::warning::<MachineConfigPool>(
                    about,
                    "ConfigWarning",
                    warning.to_string(),
                ))
                .await;
        }
    }
}
