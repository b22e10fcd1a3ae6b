//! The cached objects at one moment, and how they become the input of the rollout core.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mco_common::{Snapshot, Stored};
use mco_render::Target;
use mco_rollout::{
    ControllerKind, Decision, ExistingConfig, Fleet, HealthGateReading, LoadedRecord,
    PoolObservation, RenderOutcome, RenderedConfigs, SettleTimers, StoredPool, UpdateTaint,
};

use super::backups::RecordsByPool;
use super::config::CachedConfig;
use super::policy::CachedPolicy;
use super::pool::CachedPool;
use super::render_results::{PoolRenderResult, RenderResults};

/// The latest reading of each pool's health gates, by pool name.
pub(crate) type HealthGateReadings = BTreeMap<String, HealthGateReading>;

/// The objects that a rollout depends on, apart from the nodes, which are in the [`Fleet`].
pub(crate) struct ClusterSnapshot {
    pub(crate) pools: Snapshot<CachedPool>,
    pub(crate) policies: Snapshot<CachedPolicy>,
    pub(crate) configs: Snapshot<CachedConfig>,
    /// The newest known record of each pool. It is used if the pool's own copy is older or gone.
    pub(crate) backups: RecordsByPool,
}

impl ClusterSnapshot {
    /// Loads a pool's record, together with any request to change it.
    pub(crate) fn load_record(&self, pool: &Stored<CachedPool>) -> LoadedRecord {
        let policy = self.policies.get(pool.name());
        let stored = StoredPool {
            annotations: &pool.annotations,
            target: &pool.spec.target.name,
            status: &pool.status,
            policy_status: policy.map(|policy| &policy.status.rollout),
            backup: self.backups.get(pool.name()).map(Arc::as_ref),
        };
        stored.load(|| self.rendered_configs_of(pool.name()))
    }

    /// Advances the settle timers, and runs the rollout core on all pools.
    ///
    /// Pass `None` for `render_results` if they were made under another ControllerConfig than the
    /// present one. Every pool then counts as not yet rendered.
    pub(crate) fn decide(
        &self,
        fleet: &mut Fleet,
        settle_timers: &mut SettleTimers,
        render_results: Option<&RenderResults>,
        health_gate_readings: &HealthGateReadings,
        update_taint: UpdateTaint,
        now: Timestamp,
    ) -> Decision {
        settle_timers.observe_fleet(fleet, |pool| self.pools.contains_key(pool), now);

        let mut pools = Vec::new();
        for (name, pool) in self.pools.iter() {
            let render_result = render_results.and_then(|results| results.for_pool(name));
            let gate_reading = health_gate_readings.get(name);
            pools.push(self.pool_input(pool, render_result, gate_reading, settle_timers, now));
        }

        fleet.set_duties(mco_rollout::PoolDuties::of_pools(&pools));
        mco_rollout::decide(&mco_rollout::Cluster {
            pools: &pools,
            fleet,
            configs: self,
            poolless_settle: settle_timers.poolless(now),
            controller: ControllerKind::McoRs,
            update_taint,
            now,
        })
    }

    /// Gathers what the rollout core needs to know of one pool.
    fn pool_input<'a>(
        &'a self,
        pool: &'a Stored<CachedPool>,
        render_result: Option<&'a PoolRenderResult>,
        gate_reading: Option<&'a HealthGateReading>,
        settle_timers: &mut SettleTimers,
        now: Timestamp,
    ) -> mco_rollout::Pool<'a> {
        let name = pool.name();
        let policy = self.policies.get(name);
        let render_outcome = match render_result {
            Some(result) => result.outcome.clone(),
            None => RenderOutcome::Pending,
        };

        let observation = PoolObservation {
            name,
            uid: pool.metadata.uid.as_deref().unwrap_or_default(),
            has_policy: policy.is_some(),
            configs_version: render_result.map_or(0, |result| result.sources_version),
            render_outcome: &render_outcome,
        };
        let settle = settle_timers.observe_pool(&observation, now);

        mco_rollout::Pool {
            name,
            spec: &pool.spec,
            policy: policy.map(|policy| &policy.spec),
            policy_version: policy.map_or(0, |policy| policy.spec_version),
            loaded: self.load_record(pool),
            runtime_configs: render_result.and_then(|result| result.runtime_configs.as_ref()),
            settle,
            render_outcome,
            gate_reading,
        }
    }

    /// Assigns the fleet's nodes to these pools, and orders them as these policies say.
    pub(crate) fn sort_fleet(&self, fleet: &mut Fleet) {
        let selectors = self
            .pools
            .iter()
            .map(|(name, pool)| (name.as_str(), pool.spec.nodes.clone().ok()));
        fleet.set_selectors(selectors.collect());

        let mut orders = BTreeMap::new();
        for (name, policy) in self.policies.iter() {
            if let Ok(spec) = &policy.spec {
                orders.insert(name.clone(), spec.order.clone());
            }
        }
        fleet.set_orders(orders);
    }

    fn rendered_configs_of(&self, pool: &str) -> Vec<ExistingConfig> {
        let mut rendered_configs = Vec::new();
        for (name, config) in self.configs.iter() {
            if let Some(target) = config.target()
                && target.is_for(pool)
            {
                rendered_configs.push(ExistingConfig {
                    name: name.clone(),
                    created: config.created(),
                });
            }
        }
        rendered_configs
    }

    fn rendered_config(&self, name: &str) -> Option<&Target> {
        self.configs.get(name)?.target()
    }
}

impl RenderedConfigs for ClusterSnapshot {
    fn exists(&self, name: &str) -> bool {
        self.rendered_config(name).is_some()
    }

    fn is_empty(&self, name: &str) -> bool {
        self.rendered_config(name).is_some_and(Target::is_empty)
    }
}
