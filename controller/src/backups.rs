//! The loop that keeps the backup of each pool's record up to date.
//!
//! A backup outlives its pool for a while, because a pool that is deleted and created again should
//! carry on with its rollout. The backups themselves are described in `observe::backups`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Reconciler, Requeue, Snapshot, Triggers};
use mco_crds::names::pool_of;
use mco_rollout::Record;

use crate::observe::{CachedPool, Caches};

const MAX_CONCURRENT_WRITES: usize = 2;

/// How often to check whether the last node has left a deleted pool. Changes to nodes do not
/// trigger this loop.
const DELETED_POOL_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn start(context: &mut Context, caches: &Caches) {
    let triggers = Triggers::default()
        .on(caches.pools.changes())
        .on(caches.backups.changes())
        .on(caches.policies.changes())
        .on(caches.configs.changes());
    let reconciler = BackupReconciler {
        caches: caches.clone(),
        missing_since: BTreeMap::new(),
    };
    context.reconcile(reconciler, triggers);
}

struct BackupReconciler {
    caches: Caches,
    /// For each pool that has a record but does not exist, when we first found it missing.
    missing_since: BTreeMap<String, Timestamp>,
}

enum BackupAction<'a> {
    /// Write the record, unless the backup already holds it.
    Save {
        pool: &'a str,
        record: &'a Record,
    },
    Delete {
        pool: &'a str,
    },
}

impl Reconciler for BackupReconciler {
    const NAME: &'static str = "backups";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let mut requeue = Requeue::default();
        let Some(pools) = self.caches.pools.snapshot() else {
            return Ok(requeue);
        };
        self.remember_records_on(&pools);
        let Some(records) = self.caches.backups.newest_records() else {
            return Ok(requeue);
        };

        let now = Timestamp::now();
        self.track_missing_pools(&pools, &records, now);
        let actions = self.decide(&records, now);
        self.write_all(actions).await?;

        if !self.missing_since.is_empty() {
            requeue.at_latest = Some(DELETED_POOL_POLL_INTERVAL);
        }
        Ok(requeue)
    }
}

impl BackupReconciler {
    fn remember_records_on(&self, pools: &Snapshot<CachedPool>) {
        for (name, pool) in pools.iter() {
            if let Some(record) = &pool.annotations.record {
                self.caches.backups.remember(name, record);
            }
        }
    }

    fn track_missing_pools(
        &mut self,
        pools: &Snapshot<CachedPool>,
        records: &BTreeMap<String, Arc<Record>>,
        now: Timestamp,
    ) {
        self.missing_since
            .retain(|pool, _| records.contains_key(pool) && !pools.contains_key(pool));

        for pool in records.keys() {
            if !pools.contains_key(pool) {
                self.missing_since.entry(pool.clone()).or_insert(now);
            }
        }
    }

    fn decide<'a>(
        &self,
        records: &'a BTreeMap<String, Arc<Record>>,
        now: Timestamp,
    ) -> Vec<BackupAction<'a>> {
        let mut actions = Vec::new();
        for (pool, record) in records {
            if self.is_gone_for_good(pool, now) {
                actions.push(BackupAction::Delete { pool });
            } else {
                actions.push(BackupAction::Save { pool, record });
            }
        }
        actions
    }

    /// Whether the pool has been missing for the settle time, and no node uses a config of it.
    fn is_gone_for_good(&self, pool: &str, now: Timestamp) -> bool {
        let Some(&missing_since) = self.missing_since.get(pool) else {
            return false;
        };
        let has_settled = now.duration_since(missing_since) >= self.caches.settle;
        has_settled && !may_have_nodes(pool, &self.caches)
    }

    /// Tries every write, even if some fail, and returns the first error.
    async fn write_all(&self, actions: Vec<BackupAction<'_>>) -> Result<(), ApiError> {
        let mut writes = Vec::new();
        for action in actions {
            writes.push(self.write(action));
        }

        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(MAX_CONCURRENT_WRITES)
            .collect()
            .await;
        outcomes.into_iter().collect()
    }

    async fn write(&self, action: BackupAction<'_>) -> Result<(), ApiError> {
        match action {
            BackupAction::Save { pool, record } => self.caches.backups.save(pool, record).await,
            BackupAction::Delete { pool } => self.caches.backups.delete(pool).await,
        }
    }
}

/// Whether some node's current or desired config may be one of this pool's. While the nodes' watch
/// is behind, that cannot be ruled out.
fn may_have_nodes(pool: &str, caches: &Caches) -> bool {
    let fleet = caches.fleet.borrow();
    if !caches.fleet_freshness.is_fresh() || !fleet.is_synced() {
        return true;
    }
    fleet.all_groups().any(|(state, _)| {
        pool_of(&state.current) == Some(pool) || pool_of(&state.desired) == Some(pool)
    })
}
