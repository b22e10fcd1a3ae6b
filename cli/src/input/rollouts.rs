//! A state's pools and nodes, in the form that the rollout core takes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::{Policy, Spec};
use mco_crds::{RenderedFrom, Revision};
use mco_manifests::Kind;
use mco_render::{Diagnostic, HostConfig};
use mco_rollout::{
    Cluster, ControllerKind, Decision, Fleet, LoadedRecord, PoolForecast, RenderOutcome,
    RenderedConfigs, Request, SettleState,
};

use super::State;

pub(crate) struct Rollouts<'a> {
    state: &'a State,
    pools: BTreeMap<String, PoolInputs>,
    pub(crate) fleet: Fleet,
    controller: ControllerKind,
    /// False if the rendered configs were not read, or a dump lacks some. Then none counts as missing.
    knows_all_configs: bool,
    now: Timestamp,
}

struct PoolInputs {
    spec: Spec,
    policy: Option<Result<Policy, Diagnostic>>,
    loaded: LoadedRecord,
    /// The config that a change would make the pool's MachineConfigs render to.
    new_config: Option<String>,
}

impl<'a> Rollouts<'a> {
    /// Those of a cluster as it is.
    pub(crate) fn of(state: &'a State) -> Self {
        Self::after_change(state, state)
    }

    /// Those of a changed cluster. The records are the ones from `before`, since no file can replace them.
    pub(crate) fn after_change(before: &State, state: &'a State) -> Self {
        let now = Timestamp::now();
        let mut pools = BTreeMap::new();
        let mut orders = BTreeMap::new();
        for pool in state.pools() {
            let name = pool.name().to_owned();
            let policy = state
                .manifests
                .get(Kind::RolloutPolicy, &name)
                .map(|object| Policy::read(&object.spec()));
            if let Some(Ok(policy)) = &policy {
                orders.insert(name.clone(), policy.order.clone());
            }
            let loaded = match before.pool(&name) {
                Ok(earlier) => before.record(&earlier),
                Err(_) => state.record(&pool),
            };
            pools.insert(
                name,
                PoolInputs {
                    spec: pool.spec,
                    policy,
                    loaded,
                    new_config: None,
                },
            );
        }

        let mut fleet = Fleet::default();
        fleet.set_selectors(state.node_selectors());
        fleet.set_orders(orders);
        for node in state.nodes.iter() {
            fleet.observe(node.clone(), now);
        }
        fleet.end_list();

        let is_openshift = before.is_openshift();
        let has_target = |inputs: &PoolInputs| {
            let target = &inputs.loaded.record.target;
            target.is_empty() || state.manifests.get(Kind::MachineConfig, target).is_some()
        };
        Self {
            knows_all_configs: !is_openshift
                && (state.has_all_configs || pools.values().all(has_target)),
            controller: if is_openshift {
                ControllerKind::OpenShift
            } else {
                ControllerKind::McoRs
            },
            state,
            pools,
            fleet,
            now,
        }
    }

    /// Supposes that a pool's MachineConfigs render to this config.
    pub(crate) fn suppose_rendered(&mut self, pool: &str, config: &str) {
        if let Some(inputs) = self.pools.get_mut(pool) {
            inputs.new_config = Some(config.to_owned());
        }
    }

    pub(crate) fn suppose_request(&mut self, pool: &str, request: Request) {
        if let Some(inputs) = self.pools.get_mut(pool) {
            inputs.loaded.request = Some(request);
        }
    }

    /// Supposes that no pool is paused. Returns whether any was.
    pub(crate) fn suppose_unpaused(&mut self) -> bool {
        let mut was_paused = false;
        for inputs in self.pools.values_mut() {
            was_paused |= std::mem::take(&mut inputs.spec.paused);
        }
        was_paused
    }

    /// What the controller decides now, as far as that can be told without reading the gates.
    pub(crate) fn decide(&self) -> Decision {
        self.with_cluster(mco_rollout::decide)
    }

    pub(crate) fn forecast(&self) -> BTreeMap<String, PoolForecast> {
        self.with_cluster(mco_rollout::forecast)
    }

    fn with_cluster<T>(&self, run: impl FnOnce(&Cluster) -> T) -> T {
        let mut pools = Vec::new();
        for (name, inputs) in &self.pools {
            let rendering = match &inputs.new_config {
                Some(config) => RenderOutcome::Rendered(RenderedFrom {
                    config: config.clone(),
                    controller_config: Revision::default(),
                }),
                // A pool that renders nothing new keeps its target, as one with a faulty config does.
                None => RenderOutcome::Failed,
            };
            pools.push(mco_rollout::Pool {
                name,
                spec: &inputs.spec,
                policy: inputs.policy.as_ref(),
                policy_version: 0,
                loaded: inputs.loaded.clone(),
                render_outcome: rendering,
                runtime_configs: None,
                settle: SettleState::Settled,
                gate_reading: None,
            });
        }
        run(&Cluster {
            pools: &pools,
            fleet: &self.fleet,
            configs: self,
            poolless_settle: SettleState::Settled,
            controller: self.controller,
            now: self.now,
        })
    }
}

impl RenderedConfigs for Rollouts<'_> {
    fn exists(&self, name: &str) -> bool {
        let is_new = self
            .pools
            .values()
            .any(|inputs| inputs.new_config.as_deref() == Some(name));
        !self.knows_all_configs
            || is_new
            || self
                .state
                .manifests
                .get(Kind::MachineConfig, name)
                .is_some()
    }

    fn is_empty(&self, name: &str) -> bool {
        self.state
            .stored(name)
            .is_some_and(|host| host.digest() == HostConfig::default().digest())
    }
}
