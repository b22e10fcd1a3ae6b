//! The second copy of each pool's record, in a ConfigMap of our namespace.
//!
//! Tools that replace a pool, or apply an old export of it, overwrite the copy on the pool. They have no
//! reason to touch this one, and it has no owner that could take it along.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ObjectMeta;
use mco_common::{ApiError, Context, Snapshot, Store};
use mco_rollout::Record;
use tokio::sync::watch;

const NAME_PREFIX: &str = "rollout-";
const KEY: &str = "record.json";

/// By pool, the newest copy of its record that is known apart from the pool's own.
pub(crate) type Backups = Arc<BTreeMap<String, Arc<Record>>>;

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
            if let (Some(pool), Some(record)) = (name.strip_prefix(NAME_PREFIX), stored.value()) {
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
    pub(crate) fn remember(&self, pool: &str, record: &Record) {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        if newest
            .get(pool)
            .is_none_or(|known| known.serial < record.serial)
        {
            Arc::make_mut(&mut newest).insert(pool.to_owned(), Arc::new(record.clone()));
        }
    }

    pub(crate) async fn save(&self, pool: &str, record: &Record) -> Result<(), ApiError> {
        let Some(all) = self.config_maps.snapshot() else {
            return Ok(());
        };
        let name = format!("{NAME_PREFIX}{pool}");
        let existing = all.get(&name);
        if existing.is_some_and(|stored| stored.value().as_ref() == Some(record)) {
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

    pub(crate) async fn forget(&self, pool: &str) -> Result<(), ApiError> {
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
