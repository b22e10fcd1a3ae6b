//! Decides which rendered configs are protected, and which are pruned.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use mco_common::Stored;
use mco_crds::names::IN_USE;
use mco_crds::names::pool_of;
use mco_crds::parsed::Progress;
use mco_rollout::{Fleet, PendingWrite, Record, RenderOutcome};
use serde_json::{Value, json};

use super::gate::Open;
use super::target::owners;
use crate::observe::{CachedConfig, CachedPool, ClusterSnapshot, RenderResults};

/// A node that was turned round may yet report the config that it was on its way to. So while a pool's
/// nodes move, this many of its newest unused configs stay.
const SPARED: usize = 10;

/// How long a restore from a backup may take.
const RESTORE_TIME: SignedDuration = SignedDuration::from_hours(1);

/// What a rendered config needs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Upkeep {
    /// Add our finalizer.
    Protect,
    /// Remove it.
    Release,
    /// Give it these owners, as after its pool was made again.
    Adopt(Vec<OwnerReference>),
    Delete,
}

impl Upkeep {
    /// The merge patch; `None` for a deletion.
    pub(crate) fn patch(&self, config: &CachedConfig) -> Option<Value> {
        let mut finalizers = config.metadata.finalizers.clone().unwrap_or_default();
        finalizers.retain(|finalizer| finalizer != IN_USE);
        match self {
            Self::Delete => return None,
            Self::Adopt(owners) => return Some(json!({"metadata": {"ownerReferences": owners}})),
            Self::Protect => finalizers.push(IN_USE.into()),
            Self::Release => {}
        }
        Some(json!({"metadata": {"finalizers": finalizers}}))
    }
}

pub(crate) struct Retention<'a> {
    pub(crate) open: &'a Open,
    pub(crate) view: &'a ClusterSnapshot,
    pub(crate) fleet: &'a Fleet,
    pub(crate) verdicts: &'a RenderResults,
    pub(crate) now: Timestamp,
}

type StoredConfig = Arc<Stored<CachedConfig>>;

impl Retention<'_> {
    pub(crate) fn decide(&self) -> Vec<(StoredConfig, Upkeep)> {
        let records = self.records();
        let in_use = self.in_use(&records);
        let mut needs = Vec::new();
        let mut unused = BTreeMap::<&str, Vec<&StoredConfig>>::new();
        for config in self
            .view
            .configs
            .values()
            .filter(|config| config.source().is_none())
        {
            let pool_name = pool_of(config.name()).unwrap_or_default();
            let pool = self
                .view
                .pools
                .get(pool_name)
                .filter(|pool| !pool.is_being_deleted());
            let record = records.get(pool_name);
            let is_in_history = record.is_some_and(|record| {
                record
                    .history
                    .iter()
                    .any(|entry| entry.config == config.name())
            });

            let need = if config.is_being_deleted() {
                let may_go = self.would_be_rendered_again(config)
                    || (!in_use.contains(config.name()) && self.has_no_start_in_flight(pool_name));
                (may_go && is_protected(config)).then_some(Upkeep::Release)
            } else if in_use.contains(config.name()) && !is_protected(config) {
                Some(Upkeep::Protect)
            } else if in_use.contains(config.name()) || is_in_history {
                pool.and_then(|pool| self.adoption(config, pool))
            } else if pool.is_some() {
                unused.entry(pool_name).or_default().push(config);
                None
            } else if record.is_none() {
                self.leftover(config)
            } else {
                None
            };
            needs.extend(need.map(|need| (config.clone(), need)));
        }
        for (pool, configs) in unused {
            if records.get(pool).is_some_and(|record| record.serial > 0)
                && self.has_no_start_in_flight(pool)
            {
                needs.extend(self.prune(pool, configs));
            }
        }
        needs
    }

    /// Those of all pools, also of a pool that is missing and may come back.
    fn records(&self) -> BTreeMap<&str, Record> {
        let mut records = BTreeMap::new();
        for (name, backup) in self.view.backups.iter() {
            if !self.view.pools.contains_key(name) {
                records.insert(name.as_str(), Record::clone(backup));
            }
        }
        for (name, pool) in self.view.pools.iter() {
            records.insert(name.as_str(), self.view.load_record(pool).record);
        }
        records
    }

    fn in_use<'a>(&'a self, records: &'a BTreeMap<&str, Record>) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        for (node, _) in self.fleet.all_groups() {
            names.extend([&*node.current, &*node.desired]);
        }
        for (name, record) in records {
            match self.view.pools.get(*name) {
                // Its deletion may be waiting for that of its configs.
                Some(pool) if pool.is_being_deleted() => continue,
                Some(pool) => {
                    names.extend([&*pool.spec.target.name, &*pool.status.configuration.name])
                }
                None => {}
            }
            names.extend(record.configs_in_use());
            if let Some(configuration) = self
                .verdicts
                .for_pool(name)
                .and_then(|verdict| verdict.configuration.as_ref())
            {
                names.insert(&configuration.name);
            }
        }
        names
    }

    /// False while a node of the pool is being started, since a write in flight does not show where it leads.
    fn has_no_start_in_flight(&self, pool: &str) -> bool {
        self.fleet
            .count(pool, |node| node.pending == Some(PendingWrite::Start))
            == 0
    }

    /// Whether the pool's inputs would render this very config again, so that its deletion need not hang.
    fn would_be_rendered_again(&self, config: &Stored<CachedConfig>) -> bool {
        let pool = pool_of(config.name()).unwrap_or_default();
        let rendering = self.verdicts.for_pool(pool).map(|verdict| &verdict.outcome);
        let is_rendered = matches!(rendering, Some(RenderOutcome::Rendered(from)) if from.config == config.name());
        is_rendered
            && config
                .target()
                .is_some_and(|target| target.digest().name_for(pool) == config.name())
    }

    fn adoption(&self, config: &CachedConfig, pool: &CachedPool) -> Option<Upkeep> {
        let owners = owners(pool, self.open);
        (config.metadata.owner_references.as_ref() != Some(&owners))
            .then_some(Upkeep::Adopt(owners))
    }

    /// For an unused config whose pool is gone for good.
    fn leftover(&self, config: &CachedConfig) -> Option<Upkeep> {
        if is_protected(config) {
            return Some(Upkeep::Release);
        }
        // The pool of one from a backup may be the next thing to be restored.
        self.is_ours(config).then_some(Upkeep::Delete)
    }

    /// Whether this installation rendered or adopted it. One from a backup has lost that owner.
    fn is_ours(&self, config: &CachedConfig) -> bool {
        let mut owners = config.metadata.owner_references.iter().flatten();
        owners.any(|owner| Some(&owner.uid) == self.open.config().metadata.uid.as_ref())
    }

    fn prune(&self, pool: &str, mut unused: Vec<&StoredConfig>) -> Vec<(StoredConfig, Upkeep)> {
        unused.sort_by_key(|config| Reverse(config.created()));
        let has_moving_nodes = self
            .fleet
            .count(pool, |node| node.progress == Progress::Updating)
            > 0;
        let spared = if has_moving_nodes { SPARED } else { 0 };
        let mut needs = Vec::new();
        for config in unused.into_iter().skip(spared) {
            // Releasing comes first, since it can be taken back.
            if is_protected(config) {
                needs.push((config.clone(), Upkeep::Release));
            } else if !self.may_be_awaited(config) {
                needs.push((config.clone(), Upkeep::Delete));
            }
        }
        needs
    }

    /// A config that has just been restored may be in the history of a record that is restored next.
    fn may_be_awaited(&self, config: &CachedConfig) -> bool {
        let is_recent = config
            .created()
            .is_some_and(|created| self.now.duration_since(created) < RESTORE_TIME);
        is_recent && !self.is_ours(config)
    }
}

fn is_protected(config: &CachedConfig) -> bool {
    config
        .metadata
        .finalizers
        .iter()
        .flatten()
        .any(|finalizer| finalizer == IN_USE)
}
