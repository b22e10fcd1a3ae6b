//! The cluster at one moment, and how it becomes the input of the rollout core.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mco_common::{Snapshot, Stored};
use mco_rollout::{
    Cluster, ControllerKind, Decision, ExistingConfig, Fleet, HealthGateReading, LoadedRecord,
    PoolObservation, RenderOutcome, RenderedConfigs, SettleTimers, StoredPool,
};

use super::{Backups, Config, Pool, PoolPolicy, Verdicts};

/// The latest reading of each pool's gates.
pub(crate) type GateReadings = BTreeMap<String, HealthGateReading>;

pub(crate) struct View {
    pub(crate) pools: Snapshot<Pool>,
    pub(crate) policies: Snapshot<PoolPolicy>,
    pub(crate) configs: Snapshot<Config>,
    pub(crate) backups: Backups,
}

impl View {
    /// A pool's record, and any request to change it.
    pub(crate) fn load(&self, pool: &Stored<Pool>) -> LoadedRecord {
        let stored = StoredPool {
            annotations: &pool.annotations,
            target: &pool.spec.target.name,
            status: &pool.status,
            policy_status: self
                .policies
                .get(pool.name())
                .map(|policy| &policy.status.rollout),
            backup: self.backups.get(pool.name()).map(Arc::as_ref),
        };
        stored.load(|| self.rendered_configs_of(pool.name()))
    }

    /// Runs the rollout core. `verdicts` is `None` while they are about another ControllerConfig.
    pub(crate) fn decide(
        &self,
        fleet: &mut Fleet,
        timers: &mut SettleTimers,
        verdicts: Option<&Verdicts>,
        gate_readings: &GateReadings,
        now: Timestamp,
    ) -> Decision {
        timers.observe_fleet(fleet, |pool| self.pools.contains_key(pool), now);
        let mut pools = Vec::new();
        for (name, pool) in self.pools.iter() {
            let policy = self.policies.get(name);
            let verdict = verdicts.and_then(|verdicts| verdicts.pools.get(name));
            let rendering =
                verdict.map_or(RenderOutcome::Pending, |verdict| verdict.rendering.clone());
            let sources = verdict.map_or(0, |verdict| verdict.sources);
            let uid = pool.metadata.uid.as_deref().unwrap_or_default();
            let observation = PoolObservation {
                name,
                uid,
                has_policy: policy.is_some(),
                configs_version: sources,
                render_outcome: &rendering,
            };
            pools.push(mco_rollout::Pool {
                name,
                spec: &pool.spec,
                policy: policy.map(|policy| &policy.policy),
                policy_version: policy.map_or(0, |policy| policy.spec_version),
                loaded: self.load(pool),
                runtime_configs: verdict.and_then(|verdict| verdict.runtime_configs.as_ref()),
                settle: timers.observe_pool(&observation, now),
                render_outcome: rendering,
                gate_reading: gate_readings.get(name),
            });
        }
        mco_rollout::decide(&Cluster {
            pools: &pools,
            fleet,
            configs: self,
            poolless_settle: timers.poolless(now),
            controller: ControllerKind::McoRs,
            now,
        })
    }

    /// Sorts a fleet into these pools, in the orders of these policies.
    pub(crate) fn sort(&self, fleet: &mut Fleet) {
        let selectors = self
            .pools
            .iter()
            .map(|(name, pool)| (name.as_str(), pool.spec.nodes.clone().ok()));
        fleet.set_selectors(selectors.collect());

        let mut orders = BTreeMap::new();
        for (name, stored) in self.policies.iter() {
            if let Ok(policy) = &stored.policy {
                orders.insert(name.clone(), policy.order.clone());
            }
        }
        fleet.set_orders(orders);
    }

    fn rendered_configs_of(&self, pool: &str) -> Vec<ExistingConfig> {
        let mut own = Vec::new();
        for (name, config) in self.configs.iter() {
            if config.target().is_some_and(|target| target.is_for(pool)) {
                own.push(ExistingConfig {
                    name: name.clone(),
                    created: config.created(),
                });
            }
        }
        own
    }
}

impl RenderedConfigs for View {
    fn exists(&self, name: &str) -> bool {
        self.configs
            .get(name)
            .is_some_and(|config| config.target().is_some())
    }

    fn is_empty(&self, name: &str) -> bool {
        let target = self.configs.get(name).and_then(|config| config.target());
        target.is_some_and(mco_render::Target::is_empty)
    }
}
