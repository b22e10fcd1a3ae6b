//! Decides which rendered configs are protected, and which are deleted. It writes nothing.
//!
//! - A config that a pool or a node refers to is *in use*, and is protected by our finalizer.
//! - A config that is only in a pool's history is kept.
//! - Any other config is *unused*. It loses the finalizer, and a later reconcile deletes it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use mco_common::Stored;
use mco_crds::names::{IN_USE, pool_of};
use mco_crds::parsed::UpdateProgress;
use mco_rollout::{Fleet, PendingWrite, Record, RenderOutcome};
use serde_json::{Value, json};

use super::owners::owner_references;
use crate::configs::version_gate::OpenVersionGate;
use crate::observe::{CachedConfig, CachedPool, ClusterSnapshot, RenderResults};

/// How many of a pool's newest unused configs are kept while any of its nodes is updating. A node
/// that was redirected to another config may still report the one that it was on its way to.
const UNUSED_KEPT_WHILE_UPDATING: usize = 10;

/// A restore of the whole cluster from a backup brings the objects back one by one. So a config
/// that we did not write is kept for this long, in case the record that lists it is still to come.
const RESTORE_GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(1);

type StoredConfig = Arc<Stored<CachedConfig>>;
type RecordsByPool<'a> = BTreeMap<&'a str, Record>;

/// A write that one rendered config needs.
pub(crate) struct RetentionWrite {
    pub(crate) config: StoredConfig,
    action: RetentionAction,
}

enum RetentionAction {
    AddFinalizer,
    RemoveFinalizer,
    /// The config needs these owners, for example because its pool was deleted and created again.
    SetOwners(Vec<OwnerReference>),
    Delete,
}

impl RetentionWrite {
    fn new(config: &StoredConfig, action: RetentionAction) -> Self {
        Self {
            config: config.clone(),
            action,
        }
    }

    /// The merge patch for the config, or `None` if the config is to be deleted.
    pub(crate) fn patch(&self) -> Option<Value> {
        let metadata = match &self.action {
            RetentionAction::AddFinalizer => {
                let mut finalizers = self.finalizers_of_others();
                finalizers.push(IN_USE.into());
                json!({"finalizers": finalizers})
            }
            RetentionAction::RemoveFinalizer => json!({"finalizers": self.finalizers_of_others()}),
            RetentionAction::SetOwners(owners) => json!({"ownerReferences": owners}),
            RetentionAction::Delete => return None,
        };
        Some(json!({"metadata": metadata}))
    }

    /// A merge patch replaces the whole list, so it has to repeat these.
    fn finalizers_of_others(&self) -> Vec<String> {
        let mut finalizers = self.config.metadata.finalizers.clone().unwrap_or_default();
        finalizers.retain(|finalizer| finalizer != IN_USE);
        finalizers
    }
}

/// Everything that the decision depends on.
pub(crate) struct Retention<'a> {
    pub(crate) gate: &'a OpenVersionGate,
    pub(crate) snapshot: &'a ClusterSnapshot,
    pub(crate) fleet: &'a Fleet,
    pub(crate) render_results: &'a RenderResults,
    pub(crate) now: Timestamp,
}

/// What a rendered config is still needed for.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    /// A pool or a node refers to the config.
    InUse,
    /// The config is not in use, but the history of its pool lists it.
    InHistory,
    /// Nothing needs the config, and its pool exists.
    Unused,
    /// Nothing needs the config. Its pool is missing or being deleted, but still has a record.
    PoolMayReturn,
    /// Nothing needs the config, and both its pool and that pool's record are gone.
    PoolGone,
}

impl Retention<'_> {
    pub(crate) fn decide(&self) -> Vec<RetentionWrite> {
        let records = self.load_records();
        let in_use = self.configs_in_use(&records);

        let mut writes = Vec::new();
        let mut unused_by_pool = BTreeMap::<&str, Vec<&StoredConfig>>::new();
        for config in self.snapshot.configs.values() {
            let is_rendered = config.source().is_none();
            if !is_rendered {
                continue;
            }

            let usage = self.usage(config, &records, &in_use);
            if usage == Usage::Unused && !config.is_being_deleted() {
                let unused = unused_by_pool.entry(pool_name(config)).or_default();
                unused.push(config);
            } else if let Some(action) = self.action_for(config, usage) {
                writes.push(RetentionWrite::new(config, action));
            }
        }

        for (pool, unused) in unused_by_pool {
            if self.may_prune(pool, &records) {
                writes.extend(self.prune(pool, unused));
            }
        }
        writes
    }

    /// The records of all pools, including the backup of a pool that is missing and may come back.
    fn load_records(&self) -> RecordsByPool<'_> {
        let mut records = BTreeMap::new();
        for (name, backup) in self.snapshot.backups.iter() {
            if !self.snapshot.pools.contains_key(name) {
                records.insert(name.as_str(), Record::clone(backup));
            }
        }
        for (name, pool) in self.snapshot.pools.iter() {
            records.insert(name.as_str(), self.snapshot.load_record(pool).record);
        }
        records
    }

    /// The names of the configs that a node, a pool, a record or a pool's last render refers to.
    fn configs_in_use<'a>(&'a self, records: &'a RecordsByPool) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::<&str>::new();
        for (node, _) in self.fleet.all_groups() {
            names.insert(&node.current);
            names.insert(&node.desired);
        }

        for (&pool_name, record) in records {
            if let Some(pool) = self.snapshot.pools.get(pool_name) {
                // The deletion of a pool may be waiting for that of its configs, so such a pool
                // must not keep them in use.
                if pool.is_being_deleted() {
                    continue;
                }
                names.insert(&pool.spec.target.name);
                names.insert(&pool.status.configuration.name);
            }

            names.extend(record.configs_in_use());
            if let Some(result) = self.render_results.for_pool(pool_name)
                && let Some(configuration) = &result.configuration
            {
                names.insert(&configuration.name);
            }
        }
        names
    }

    fn usage(
        &self,
        config: &StoredConfig,
        records: &RecordsByPool,
        in_use: &BTreeSet<&str>,
    ) -> Usage {
        let name = config.name();
        let record = records.get(pool_name(config));

        if in_use.contains(name) {
            Usage::InUse
        } else if let Some(record) = record
            && record.history.iter().any(|entry| entry.config == name)
        {
            Usage::InHistory
        } else if self.live_pool_of(config).is_some() {
            Usage::Unused
        } else if record.is_some() {
            Usage::PoolMayReturn
        } else {
            Usage::PoolGone
        }
    }

    /// The action that a config needs by itself. The unused configs of a pool are instead decided
    /// together, in [`Self::prune`].
    fn action_for(&self, config: &StoredConfig, usage: Usage) -> Option<RetentionAction> {
        if config.is_being_deleted() {
            if has_our_finalizer(config) && self.may_finish_deletion(config, usage) {
                return Some(RetentionAction::RemoveFinalizer);
            }
            return None;
        }

        match usage {
            Usage::InUse if !has_our_finalizer(config) => Some(RetentionAction::AddFinalizer),
            Usage::InUse | Usage::InHistory => self.correct_owners(config),
            Usage::Unused | Usage::PoolMayReturn => None,
            Usage::PoolGone if has_our_finalizer(config) => Some(RetentionAction::RemoveFinalizer),
            Usage::PoolGone if self.is_ours(config) => Some(RetentionAction::Delete),
            // The cluster may be in the middle of a restore, with the config's pool still to come.
            Usage::PoolGone => None,
        }
    }

    /// Whether a config that someone has deleted may disappear now.
    fn may_finish_deletion(&self, config: &StoredConfig, usage: Usage) -> bool {
        if self.would_be_rendered_again(config) {
            return true;
        }
        usage != Usage::InUse && !self.has_start_in_flight(pool_name(config))
    }

    /// Whether the pool's sources would render this very config again. It is then created again as
    /// soon as it is gone, so its deletion does not have to wait for the nodes to leave it.
    fn would_be_rendered_again(&self, config: &StoredConfig) -> bool {
        let pool = pool_name(config);
        let Some(result) = self.render_results.for_pool(pool) else {
            return false;
        };
        let RenderOutcome::Rendered(rendered) = &result.outcome else {
            return false;
        };
        let Some(target) = config.target() else {
            return false;
        };

        // A name that upstream's controller gave would not come back.
        rendered.config == config.name() && target.digest().name_for(pool) == config.name()
    }

    /// Whether a write that starts a node of the pool has yet to show in the cache. Until it does,
    /// we cannot see which config that node refers to.
    fn has_start_in_flight(&self, pool: &str) -> bool {
        let starting_nodes = self
            .fleet
            .count(pool, |node| node.pending == Some(PendingWrite::Start));
        starting_nodes > 0
    }

    fn correct_owners(&self, config: &StoredConfig) -> Option<RetentionAction> {
        let pool = self.live_pool_of(config)?;
        let owners = owner_references(pool, self.gate);
        if config.metadata.owner_references.as_ref() == Some(&owners) {
            return None;
        }
        Some(RetentionAction::SetOwners(owners))
    }

    /// The pool that the config was rendered for, unless it is missing or being deleted.
    fn live_pool_of(&self, config: &StoredConfig) -> Option<&CachedPool> {
        let pool = self.snapshot.pools.get(pool_name(config))?;
        if pool.is_being_deleted() {
            return None;
        }
        Some(pool)
    }

    /// Whether this installation has rendered or adopted the config. A config that came back in a
    /// restore of the cluster is not owned by the present ControllerConfig.
    fn is_ours(&self, config: &CachedConfig) -> bool {
        let Some(our_uid) = &self.gate.controller_config().metadata.uid else {
            return false;
        };
        let mut owners = config.metadata.owner_references.iter().flatten();
        owners.any(|owner| owner.uid == *our_uid)
    }

    /// A pool is pruned only when all that it needs is known. That takes a record that has been
    /// stored at least once, and no start in flight.
    fn may_prune(&self, pool: &str, records: &RecordsByPool) -> bool {
        let Some(record) = records.get(pool) else {
            return false;
        };
        record.serial > 0 && !self.has_start_in_flight(pool)
    }

    /// The writes that get rid of a pool's unused configs.
    fn prune(&self, pool: &str, mut unused: Vec<&StoredConfig>) -> Vec<RetentionWrite> {
        let updating_nodes = self
            .fleet
            .count(pool, |node| node.progress == UpdateProgress::Updating);
        let newest_to_keep = if updating_nodes > 0 {
            UNUSED_KEPT_WHILE_UPDATING
        } else {
            0
        };
        unused.sort_by_key(|config| Reverse(config.created()));

        let mut writes = Vec::new();
        for config in unused.into_iter().skip(newest_to_keep) {
            // The finalizer goes first, because it can be added again and a deletion is final.
            if has_our_finalizer(config) {
                writes.push(RetentionWrite::new(
                    config,
                    RetentionAction::RemoveFinalizer,
                ));
            } else if !self.may_be_part_of_a_restore(config) {
                writes.push(RetentionWrite::new(config, RetentionAction::Delete));
            }
        }
        writes
    }

    /// A config that has just been restored may be in the history of a record that is restored
    /// next.
    fn may_be_part_of_a_restore(&self, config: &CachedConfig) -> bool {
        let Some(created) = config.created() else {
            return false;
        };
        self.now.duration_since(created) < RESTORE_GRACE_PERIOD && !self.is_ours(config)
    }
}

/// The pool that a rendered config's name refers to, or an empty string if it refers to none.
fn pool_name(config: &StoredConfig) -> &str {
    pool_of(config.name()).unwrap_or_default()
}

fn has_our_finalizer(config: &CachedConfig) -> bool {
    let mut finalizers = config.metadata.finalizers.iter().flatten();
    finalizers.any(|finalizer| finalizer == IN_USE)
}
