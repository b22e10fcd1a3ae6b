//! The backups of the pools' records: one ConfigMap for each pool, in the controller's namespace.
//!
//! A record's first copy is an annotation on its pool. A tool that replaces the pool, or applies an
//! old export of it, overwrites that copy. Such a tool has no reason to touch the backup. The
//! backup has no owner reference either, so the garbage collector does not delete it with the pool.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ObjectMeta;
use mco_common::{ApiError, Context, Snapshot, Store};
use mco_rollout::Record;
use tokio::sync::watch;

/// A backup's name is this prefix and the name of its pool.
const NAME_PREFIX: &str = "rollout-";
const RECORD_KEY: &str = "record.json";

/// Records by the name of their pool.
pub(crate) type RecordsByPool = Arc<BTreeMap<String, Arc<Record>>>;

/// Reads and writes the backups. Clones share their state.
#[derive(Clone)]
pub(crate) struct BackupStore {
    /// Every ConfigMap of the namespace, reduced to the record that it holds, if any.
    config_maps: Store<Option<Record>>,
    /// The newest record of each pool that this process has seen, in a backup or on the pool.
    newest: Arc<Mutex<RecordsByPool>>,
}

impl BackupStore {
    pub(super) fn open(context: &mut Context, namespace: &str) -> Self {
        let api = Api::namespaced(context.cluster().client(), namespace);
        Self {
            config_maps: context.store(api, None, parse_backup),
            newest: Arc::default(),
        }
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Option<Snapshot<Option<Record>>>> {
        self.config_maps.changes()
    }

    /// The newest known record of each pool, or `None` while the watch is behind.
    pub(crate) fn newest_records(&self) -> Option<RecordsByPool> {
        let config_maps = self.config_maps.snapshot()?;
        for (name, config_map) in config_maps.iter() {
            if let Some(pool) = name.strip_prefix(NAME_PREFIX)
                && let Some(record) = config_map.value()
            {
                self.remember(pool, record);
            }
        }
        Some(self.lock_newest().clone())
    }

    /// Keeps `record` in memory if it is the pool's newest. Pass only a record that has already
    /// been stored in the cluster, because the rollout core may start nodes on the strength of it.
    pub(crate) fn remember(&self, pool: &str, record: &Record) {
        let mut newest = self.lock_newest();
        if let Some(known) = newest.get(pool)
            && known.serial >= record.serial
        {
            return;
        }
        Arc::make_mut(&mut newest).insert(pool.to_owned(), Arc::new(record.clone()));
    }

    /// Makes the pool's backup hold `record`. Does nothing while the watch is behind.
    pub(crate) async fn save(&self, pool: &str, record: &Record) -> Result<(), ApiError> {
        let Some(config_maps) = self.config_maps.snapshot() else {
            return Ok(());
        };

        let Some(existing) = config_maps.get(&backup_name(pool)) else {
            return self.config_maps.create(&new_backup(pool, record)).await;
        };
        if existing.value().as_ref() == Some(record) {
            return Ok(());
        }
        let backup = new_backup(pool, record);
        self.config_maps.replace(existing, backup).await
    }

    /// Deletes the pool's backup, and forgets its record. Does nothing while the watch is behind.
    pub(crate) async fn delete(&self, pool: &str) -> Result<(), ApiError> {
        let Some(config_maps) = self.config_maps.snapshot() else {
            return Ok(());
        };

        if let Some(existing) = config_maps.get(&backup_name(pool)) {
            self.config_maps.delete(existing).await?;
        }
        Arc::make_mut(&mut self.lock_newest()).remove(pool);
        Ok(())
    }

    fn lock_newest(&self) -> MutexGuard<'_, RecordsByPool> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn backup_name(pool: &str) -> String {
    format!("{NAME_PREFIX}{pool}")
}

fn parse_backup(config_map: ConfigMap) -> Option<Record> {
    let data = config_map.data?;
    Record::parse(data.get(RECORD_KEY)?)
}

fn new_backup(pool: &str, record: &Record) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(backup_name(pool)),
            ..ObjectMeta::default()
        },
        data: Some(BTreeMap::from([(RECORD_KEY.to_owned(), record.to_json())])),
        ..ConfigMap::default()
    }
}
