//! The controller's view of the cluster. Each object is reduced and checked once, as it arrives.

mod config;
mod fleet;
mod pool;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use mco_common::{Change, Context, Raw, Snapshot, Store, Stored};
use mco_crds::{
    ControllerConfig, MachineConfiguration, MachineConfigurationSpec, ValidationOverrides, names,
};
use mco_render::pool::Node;
use serde::Deserialize;
use tokio::sync::watch;

pub(crate) use self::config::{Body, Config};
pub(crate) use self::fleet::{Fleet, Pending, Seat, Situation};
pub(crate) use self::pool::Pool;
use crate::generators::Generator;
use crate::policy::gates::Readings;
use crate::policy::{self, Rules, Ruling};

/// By pool.
pub(crate) type Rulings = BTreeMap<String, (Arc<Stored<Rules>>, Ruling)>;

#[derive(Clone)]
pub(crate) struct Caches {
    pub(crate) controller_configs: Store<Raw<ControllerConfig>>,
    pub(crate) configs: Store<Config>,
    pub(crate) pools: Store<Pool>,
    pub(crate) machine_configurations: Store<MachineConfigurationSpec>,
    pub(crate) kubelet_configs: Store<Generator>,
    pub(crate) runtime_configs: Store<Generator>,
    pub(crate) policies: Store<Rules>,
    pub(crate) fleet: watch::Sender<Fleet>,
    pub(crate) readings: watch::Sender<Readings>,
    /// The pools whose selectors, and the policies whose orders, the fleet was last sorted by.
    sorted_by: Arc<Mutex<(Snapshot<Pool>, Snapshot<Rules>)>>,
}

impl Caches {
    pub(crate) fn open(context: &mut Context) -> Self {
        let client = context.cluster().client();
        let fleet = watch::Sender::<Fleet>::default();
        let index = fleet.clone();
        context.watch(
            Api::<WatchedNode>::all(client.clone()),
            None,
            move |change| {
                index.send_if_modified(|fleet| match change {
                    Change::Lost => fleet.begin_list(),
                    Change::Listed(watched) => fleet.observe(watched.node) && fleet.is_synced(),
                    Change::Synced => fleet.end_list(),
                    Change::Applied(watched) => fleet.observe(watched.node),
                    Change::Deleted(watched) => fleet.remove(watched.node.turn.name()),
                });
            },
        );
        Self {
            controller_configs: context.store(
                Api::all(client.clone()),
                Some(names::CONTROLLER_CONFIG),
                |raw| raw,
            ),
            configs: context.store(Api::all(client.clone()), None, Config::new),
            // An unreadable one allows nothing, which is the safe side.
            machine_configurations: context.store(
                Api::all(client.clone()),
                Some(names::MACHINE_CONFIGURATION),
                |raw: Raw<MachineConfiguration>| raw.spec().unwrap_or_default(),
            ),
            kubelet_configs: context.store(Api::all(client.clone()), None, Generator::kubelet),
            runtime_configs: context.store(Api::all(client.clone()), None, Generator::runtime),
            pools: context.store(Api::all(client), None, Pool::new),
            policies: context.optional_store(Rules::new),
            fleet,
            readings: watch::Sender::default(),
            sorted_by: Arc::default(),
        }
    }

    /// The first-boot sections that may change; `None` while the watch is behind.
    pub(crate) fn overrides(&self) -> Option<ValidationOverrides> {
        let all = self.machine_configurations.snapshot()?;
        Some(
            all.get(names::MACHINE_CONFIGURATION)
                .map(|spec| spec.irreconcilable_validation_overrides.clone())
                .unwrap_or_default(),
        )
    }

    /// The KubeletConfigs and ContainerRuntimeConfigs that are not being deleted; `None` while a watch is behind.
    pub(crate) fn generators(&self) -> Option<Vec<Arc<Stored<Generator>>>> {
        let (kubelet, runtime) = (
            self.kubelet_configs.snapshot()?,
            self.runtime_configs.snapshot()?,
        );
        let all = kubelet.values().chain(runtime.values());
        Some(
            all.filter(|generator| generator.metadata.deletion_timestamp.is_none())
                .cloned()
                .collect(),
        )
    }

    /// Calls `look` with the pools and a fleet that is sorted into exactly those, unless a watch is behind.
    ///
    /// What `look` changes in the fleet wakes nobody.
    pub(crate) fn with_fleet<T>(
        &self,
        look: impl FnOnce(&Snapshot<Pool>, &mut Fleet) -> T,
    ) -> Option<T> {
        let mut seen = None;
        self.fleet.send_if_modified(|fleet| {
            if let Some((pools, policies)) = self
                .pools
                .snapshot()
                .zip(self.policies.snapshot())
                .filter(|_| fleet.is_synced())
            {
                let mut sorted_by = self
                    .sorted_by
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner);
                if !Arc::ptr_eq(&sorted_by.0, &pools) {
                    fleet.sort_by(
                        pools
                            .iter()
                            .map(|(name, pool)| (name.as_str(), pool.spec.nodes.clone().ok()))
                            .collect(),
                    );
                    sorted_by.0.clone_from(&pools);
                }
                if !Arc::ptr_eq(&sorted_by.1, &policies) {
                    let orders = policies.iter().filter_map(|(name, it)| {
                        Some((name.clone(), it.policy.as_ref().ok()?.order.clone()))
                    });
                    fleet.order_by(
                        orders
                            .filter(|(_, order)| *order != Default::default())
                            .collect(),
                    );
                    sorted_by.1 = policies;
                }
                drop(sorted_by);
                seen = Some(look(&pools, fleet));
            }
            false
        });
        seen
    }

    /// The ruling on each pool that has a policy, for use within [`Self::with_fleet`]; `None` while a watch is behind.
    pub(crate) fn rulings(
        &self,
        pools: &Snapshot<Pool>,
        fleet: &Fleet,
        now: Timestamp,
    ) -> Option<Rulings> {
        // Those that the fleet is sorted by, and not any that have come since.
        let policies = self
            .sorted_by
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .1
            .clone();
        let (configs, readings) = (self.configs.snapshot()?, self.readings.borrow());
        let rule = |(name, rules): (&String, &Arc<Stored<Rules>>)| {
            let last_good = configs
                .get(&rules.status.rollout.last_good)
                .and_then(|config| config.target());
            let (reading, can_go_back) = (
                readings.get(name),
                last_good.is_some_and(|target| target.is_for(name)),
            );
            let facts = policy::Facts {
                name,
                rules,
                pool: pools.get(name)?,
                fleet,
                reading,
                can_go_back,
                now,
            };
            Some((name.clone(), (rules.clone(), facts.decide())))
        };
        Some(policies.iter().filter_map(rule).collect())
    }
}

/// A [`Node`] with the little metadata that the watcher itself reads.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = v1::Node)]
#[serde(from = "Node")]
struct WatchedNode {
    metadata: ObjectMeta,
    node: Node,
}

impl From<Node> for WatchedNode {
    fn from(node: Node) -> Self {
        Self {
            metadata: ObjectMeta {
                resource_version: Some(node.resource_version.to_string()),
                ..ObjectMeta::default()
            },
            node,
        }
    }
}
