//! Sends one write of a pool's record and target.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mco_common::{ApiError, Cluster, Endpoint, Event, Snapshot, Stored};
use mco_crds::MachineConfigPool;
use mco_rollout::Record;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use crate::observe::{CachedPool, Caches};
use crate::rollout::not_stored::not_stored_error;

/// How long a write waits for the cache to show it.
///
/// It is safe to give up, because each write names the resource version that it expects.
const CACHE_UPDATE_DEADLINE: Duration = Duration::from_secs(2);

/// For each pool whose record cannot be stored, the last error. The pool's status shows it.
pub(crate) type RecordErrors = BTreeMap<String, ApiError>;

/// A write with everything that it needs to run as a task of its own.
pub(crate) struct RecordWrite {
    pub(super) caches: Caches,
    pub(super) cluster: Cluster,
    pub(super) errors: watch::Sender<RecordErrors>,
    /// Limits how many writes are sent at once.
    pub(super) queue: Arc<Semaphore>,
    /// The version of the pool that the write was decided from.
    pub(super) pool: Arc<Stored<CachedPool>>,
    pub(super) record: Record,
    pub(super) patch: Value,
    /// What to publish if the write succeeds.
    pub(super) events: Vec<Event>,
    pub(super) retry_delay: Duration,
}

impl RecordWrite {
    /// Sends the write. After a failure, this returns only when it makes sense to try again.
    pub(crate) async fn send(self) -> Result<(), ApiError> {
        if let Err(error) = self.patch_pool().await {
            self.recover_from(&error).await;
            return Err(error);
        }

        self.caches.backups.remember(self.pool.name(), &self.record);
        self.wait_for_new_version(CACHE_UPDATE_DEADLINE).await;
        for event in self.events {
            self.cluster.publish(event).await;
        }
        Ok(())
    }

    async fn patch_pool(&self) -> Result<(), ApiError> {
        let _permit = self.queue.acquire().await;
        let pools = Endpoint::of::<MachineConfigPool>(None);
        let name = self.pool.name();
        let old_version = self.pool.version();

        let new_version = self
            .cluster
            .patch(&pools, name, old_version, self.patch.clone())
            .await?;
        if new_version == old_version {
            return Err(not_stored_error(format!("update MachineConfigPool {name}")));
        }
        Ok(())
    }

    async fn recover_from(&self, error: &ApiError) {
        match error {
            ApiError::Stopped => {}
            ApiError::Stale { .. } => self.wait_for_new_version(self.retry_delay).await,
            _ => {
                tracing::warn!("{error}");
                self.errors.send_modify(|errors| {
                    errors.insert(self.pool.name().to_owned(), error.clone());
                });
                tokio::time::sleep(self.retry_delay).await;
            }
        }
    }

    /// Waits until the cache no longer has the version of the pool that the write was decided from.
    async fn wait_for_new_version(&self, timeout: Duration) {
        let mut pools = self.caches.pools.changes();
        let changed = pools.wait_for(|pools| !has_same_version(pools.as_ref(), &self.pool));
        let _ = tokio::time::timeout(timeout, changed).await;
    }
}

fn has_same_version(cache: Option<&Snapshot<CachedPool>>, pool: &Stored<CachedPool>) -> bool {
    if let Some(pools) = cache
        && let Some(cached) = pools.get(pool.name())
    {
        return cached.version() == pool.version();
    }
    false
}
