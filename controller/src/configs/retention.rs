//! Decides which rendered configs are protected, and which are pruned.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mco_common::{Snapshot, Stored};
use mco_crds::names::IN_USE;
use mco_render::pool::Progress;
use mco_render::pool_of;

use super::Verdicts;
use crate::observe::{Config, Fleet, Pending, Pool};
use crate::policy::Rules;

/// A node that was turned round may yet report the config that it was on its way to. So while a pool's nodes move,
/// this many of its newest unused configs stay.
const SPARED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Care {
    /// Add our finalizer.
    Protect,
    /// Remove it.
    Release,
    Delete,
}

pub(crate) struct Facts<'a> {
    pub(crate) configs: &'a Snapshot<Config>,
    pub(crate) pools: &'a Snapshot<Pool>,
    pub(crate) policies: &'a Snapshot<Rules>,
    pub(crate) fleet: &'a Fleet,
    pub(crate) verdicts: &'a Verdicts,
}

impl Facts<'_> {
    pub(crate) fn decide(&self) -> Vec<(Arc<Stored<Config>>, Care)> {
        let in_use = self.in_use();
        // A start that is under way does not show where it leads.
        let is_certain = self
            .fleet
            .situations()
            .all(|node| node.pending != Some(Pending::Start));
        let (mut cares, mut unused) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for config in self
            .configs
            .values()
            .filter(|config| config.source().is_none())
        {
            let (name, is_protected) = (config.name(), is_protected(config));
            let pool = pool_of(name)
                .and_then(|pool| self.pools.get(pool))
                .filter(|it| it.metadata.deletion_timestamp.is_none());
            let is_deleted = config.metadata.deletion_timestamp.is_some();
            let care =
                match pool {
                    Some(pool) if is_deleted && self.comes_back(config, pool) => {
                        is_protected.then_some(Care::Release)
                    }
                    _ if in_use.contains(name) => {
                        (!is_protected && !is_deleted).then_some(Care::Protect)
                    }
                    _ if !is_certain => None,
                    Some(pool) if !is_deleted => {
                        if pool.history.as_ref().is_some_and(|kept| {
                            kept.entries().iter().all(|entry| entry.config != name)
                        }) {
                            unused.entry(pool.name()).or_default().push(config);
                        }
                        None
                    }
                    // The garbage collector deletes those of a pool that is gone.
                    _ => is_protected.then_some(Care::Release),
                };
            cares.extend(care.map(|care| (config.clone(), care)));
        }
        for (pool, mut configs) in unused {
            configs.sort_by_key(|config| Reverse(&config.metadata.creation_timestamp));
            let spared = if self
                .fleet
                .count(pool, |node| node.progress == Progress::Updating)
                > 0
            {
                SPARED
            } else {
                0
            };
            // Releasing comes first, since it can be taken back.
            let care = |config: &Config| {
                if is_protected(config) {
                    Care::Release
                } else {
                    Care::Delete
                }
            };
            cares.extend(
                configs
                    .into_iter()
                    .skip(spared)
                    .map(|config| (config.clone(), care(config))),
            );
        }
        cares
    }

    fn in_use(&self) -> BTreeSet<&str> {
        let mut names: BTreeSet<&str> = self
            .fleet
            .situations()
            .flat_map(|node| [&*node.current, &*node.desired])
            .collect();
        for (name, pool) in self
            .pools
            .iter()
            .filter(|(_, pool)| pool.metadata.deletion_timestamp.is_none())
        {
            names.extend([&*pool.spec.target.name, &*pool.status.configuration.name]);
            names.extend(pool.rendered_from.iter().map(|from| &*from.config));
            names.extend(
                pool.rollback
                    .iter()
                    .flat_map(|rollback| [&*rollback.from, &*rollback.to]),
            );
            names.extend(
                self.verdicts
                    .pools
                    .get(name)
                    .and_then(|verdict| verdict.aim.as_deref()),
            );
            let record = self.policies.get(name).map(|rules| &rules.status.rollout);
            names.extend(record.map(|record| {
                if record.finished {
                    &*record.target
                } else {
                    &*record.last_good
                }
            }));
        }
        names
    }

    /// Whether the pool's inputs would render this very config again, so that its deletion need not hang.
    fn comes_back(&self, config: &Stored<Config>, pool: &Stored<Pool>) -> bool {
        let verdict = self
            .verdicts
            .pools
            .get(pool.name())
            .filter(|it| it.fault.is_none() && pool.rollback.is_none());
        verdict.is_some_and(|verdict| verdict.aim.as_deref() == Some(config.name()))
            && config
                .target()
                .is_some_and(|target| target.digest().name_for(pool.name()) == config.name())
    }
}

fn is_protected(config: &Config) -> bool {
    config
        .metadata
        .finalizers
        .iter()
        .flatten()
        .any(|finalizer| finalizer == IN_USE)
}
