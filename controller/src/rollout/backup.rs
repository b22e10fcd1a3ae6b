//! The second copy of each pool's record, in a ConfigMap of our namespace.
//!
//! Tools that replace a pool, or apply an old export of it, overwrite the copy on the pool. They have no
//! reason to touch this one, and it has no owner that could take it along.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ObjectMeta;
use mco_common::{ApiError, Context, Next, Reconciler, Snapshot, Store, Wake};
use mco_rollout::{Fleet, Record};
use tokio::sync::watch;

use crate::observe::{Backups, Caches};

const NAME_PREFIX: &str = "rollout-";
const KEY: &str = "record.json";
/// How often to look whether the last node has left a pool that is gone.
const LEFTOVER_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct BackupStore {
    /// Each ConfigMap of the namespace, with its record if it is a backup.
    config_maps: Store<Option<Record>>,
    /// The newest record of each pool that this process has seen anywhere.
    newest: Arc<Mutex<Backups>>,
}

impl BackupStore {
    pub(crate) fn open(context: &mut Context, namespace: &str) -> Self {
        let api = Api::namespaced(context.cluster().client(), namespace);
        let read = |map: ConfigMap| Record::parse(map.data?.get(KEY)?);
        Self {
            config_maps: context.store(api, None, read),
            newest: Arc::default(),
        }
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Option<Snapshot<Option<Record>>>> {
        self.config_maps.changes()
    }

    /// `None` while the watch is behind.
    pub(crate) fn newest(&self) -> Option<Backups> {
        for (name, stored) in self.config_maps.snapshot()?.iter() {
            if let (Some(pool), Some(record)) = (name.strip_prefix(NAME_PREFIX), &***stored) {
                self.remember(pool, record);
            }
        }
        Some(
            self.newest
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
        )
    }

    /// Notes a record that has been stored.
    pub(super) fn remember(&self, pool: &str, record: &Record) {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        if newest
            .get(pool)
            .is_none_or(|known| known.serial < record.serial)
        {
            Arc::make_mut(&mut newest).insert(pool.to_owned(), Arc::new(record.clone()));
        }
    }

    async fn save(&self, pool: &str, record: &Record) -> Result<(), ApiError> {
        let Some(all) = self.config_maps.snapshot() else {
            return Ok(());
        };
        let name = format!("{NAME_PREFIX}{pool}");
        let existing = all.get(&name);
        if existing.is_some_and(|stored| (***stored).as_ref() == Some(record)) {
            return Ok(());
        }
        let map = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name),
                ..ObjectMeta::default()
            },
            data: Some(BTreeMap::from([(KEY.to_owned(), record.to_json())])),
            ..ConfigMap::default()
        };
        match existing {
            Some(existing) => self.config_maps.replace(existing, map).await,
            None => self.config_maps.create(&map).await,
        }
    }

    async fn forget(&self, pool: &str) -> Result<(), ApiError> {
        let Some(all) = self.config_maps.snapshot() else {
            return Ok(());
        };
        if let Some(existing) = all.get(&format!("{NAME_PREFIX}{pool}")) {
            self.config_maps.delete(existing).await?;
        }
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::make_mut(&mut newest).remove(pool);
        Ok(())
    }
}

pub(super) fn start(context: &mut Context, caches: &Caches) {
    let wake = Wake::default()
        .on(caches.pools.changes())
        .on(caches.backups.changes())
        .on(caches.policies.changes())
        .on(caches.configs.changes());
    context.reconcile(
        Keeper {
            caches: caches.clone(),
            missing_since: BTreeMap::new(),
        },
        wake,
    );
}

/// The loop that keeps the backups current, and deletes those of pools that are gone for good.
struct Keeper {
    caches: Caches,
    missing_since: BTreeMap<String, Timestamp>,
}

impl Reconciler for Keeper {
    const NAME: &'static str = "backups";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let store = self.caches.backups.clone();
        let Some(pools) = self.caches.pools.snapshot() else {
            return Ok(Next::default());
        };
        for (name, pool) in pools.iter() {
            if let Some(record) = &pool.annotations.record {
                store.remember(name, record);
            }
        }
        let Some(newest) = store.newest() else {
            return Ok(Next::default());
        };

        let now = Timestamp::now();
        self.missing_since
            .retain(|pool, _| newest.contains_key(pool) && !pools.contains_key(pool));
        for pool in newest.keys().filter(|pool| !pools.contains_key(*pool)) {
            self.missing_since.entry(pool.clone()).or_insert(now);
        }
        let writes = newest
            .iter()
            .map(async |(pool, record): (&String, &Arc<Record>)| {
                if self.is_gone_for_good(pool, now) {
                    store.forget(pool).await
                } else {
                    store.save(pool, record).await
                }
            });
        join_all(writes.collect::<Vec<_>>())
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;

        let mut next = Next::default();
        next.at_latest = (!self.missing_since.is_empty()).then_some(LEFTOVER_PERIOD);
        Ok(next)
    }
}

impl Keeper {
    /// Whether a pool has been missing for the settle time, and no node has a config of it any more.
    fn is_gone_for_good(&self, pool: &str, now: Timestamp) -> bool {
        let has_settled = self
            .missing_since
            .get(pool)
            .is_some_and(|since| now.duration_since(*since) >= self.caches.settle);
        has_settled && !may_have_nodes(pool, &self.caches.fleet.borrow())
    }
}

fn may_have_nodes(pool: &str, fleet: &Fleet) -> bool {
    let is_of_pool = |config: &str| mco_render::pool_of(config) == Some(pool);
    !fleet.is_synced()
        || fleet
            .all_groups()
            .any(|(node, _)| is_of_pool(&node.current) || is_of_pool(&node.desired))
}
