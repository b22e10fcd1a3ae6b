//! The controller's view of the cluster. Each object is reduced and checked once, as it arrives.

mod backups;
mod config;
mod pool;
mod verdict;
mod view;

use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use mco_common::{Change, Context, Raw, Snapshot, Store, Stored, Wake};
use mco_crds::parsed::Node;
use mco_crds::{
    ControllerConfig, MachineConfiguration, MachineConfigurationSpec, Revision,
    ValidationOverrides, names,
};
use mco_rollout::{Decision, Fleet, SettleTimers};
use serde::Deserialize;
use tokio::sync::watch;

pub(crate) use self::backups::{BackupStore, Backups};
pub(crate) use self::config::{Body, Config};
pub(crate) use self::pool::{Pool, PoolPolicy};
pub(crate) use self::verdict::{Closed, Verdict, Verdicts};
pub(crate) use self::view::{GateReadings, View};
use crate::generators::Generator;

#[derive(Clone)]
pub(crate) struct Caches {
    pub(crate) controller_configs: Store<Raw<ControllerConfig>>,
    pub(crate) configs: Store<Config>,
    pub(crate) pools: Store<Pool>,
    pub(crate) machine_configurations: Store<MachineConfigurationSpec>,
    pub(crate) kubelet_configs: Store<Generator>,
    pub(crate) runtime_configs: Store<Generator>,
    pub(crate) policies: Store<PoolPolicy>,
    pub(crate) backups: BackupStore,
    pub(crate) fleet: watch::Sender<Fleet>,
    /// From the configs loop.
    pub(crate) verdicts: watch::Sender<Verdicts>,
    /// From the gates loop.
    pub(crate) gate_readings: watch::Sender<GateReadings>,
    pub(crate) settle: SignedDuration,
    /// The pools and the policies that the fleet was last sorted by.
    sorted_by: Arc<Mutex<(Snapshot<Pool>, Snapshot<PoolPolicy>)>>,
    timers: Arc<Mutex<SettleTimers>>,
}

impl Caches {
    pub(crate) fn open(context: &mut Context, namespace: &str, settle: SignedDuration) -> Self {
        let client = context.cluster().client();
        Self {
            fleet: watch_nodes(context),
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
            policies: context.optional_store(PoolPolicy::new),
            backups: BackupStore::open(context, namespace),
            verdicts: watch::Sender::default(),
            gate_readings: watch::Sender::default(),
            settle,
            sorted_by: Arc::default(),
            timers: Arc::new(Mutex::new(SettleTimers::new(settle, Timestamp::now()))),
        }
    }

    /// Wakes a loop whenever [`Self::decide`] may come out differently, other than by the time.
    pub(crate) fn decision_changes(&self) -> Wake {
        Wake::default()
            .on(self.fleet.subscribe())
            .on(self.pools.changes())
            .on(self.configs.changes())
            .on(self.controller_configs.changes())
            .on(self.policies.changes())
            .on(self.backups.changes())
            .on(self.verdicts.subscribe())
            .on(self.gate_readings.subscribe())
    }

    /// The first-boot sections that may change; `None` while the watch is behind.
    pub(crate) fn overrides(&self) -> Option<ValidationOverrides> {
        let all = self.machine_configurations.snapshot()?;
        let spec = all.get(names::MACHINE_CONFIGURATION);
        Some(
            spec.map(|spec| spec.irreconcilable_validation_overrides.clone())
                .unwrap_or_default(),
        )
    }

    /// The KubeletConfigs and ContainerRuntimeConfigs that are not being deleted; `None` while a watch is behind.
    pub(crate) fn generators(&self) -> Option<Vec<Arc<Stored<Generator>>>> {
        let kubelet = self.kubelet_configs.snapshot()?;
        let runtime = self.runtime_configs.snapshot()?;
        let all = kubelet.values().chain(runtime.values());
        Some(
            all.filter(|generator| generator.metadata.deletion_timestamp.is_none())
                .cloned()
                .collect(),
        )
    }

    /// Whether the cache is current, and its ControllerConfig has this revision or, for `None`, is missing.
    pub(crate) fn is_at_revision(&self, revision: Option<&Revision>) -> bool {
        let Some(all) = self.controller_configs.snapshot() else {
            return false;
        };
        let current = all
            .get(names::CONTROLLER_CONFIG)
            .map(|config| Revision::of(&config.metadata));
        current.as_ref() == revision
    }

    /// `None` while a watch is behind.
    pub(crate) fn view(&self) -> Option<View> {
        Some(View {
            pools: self.pools.snapshot()?,
            policies: self.policies.snapshot()?,
            configs: self.configs.snapshot()?,
            backups: self.backups.newest()?,
        })
    }

    /// Calls `look` with a view and a fleet that is sorted by exactly that view, unless a watch is behind.
    ///
    /// What `look` changes in the fleet wakes nobody.
    pub(crate) fn with_fleet<T>(&self, look: impl FnOnce(View, &mut Fleet) -> T) -> Option<T> {
        let mut seen = None;
        self.fleet.send_if_modified(|fleet| {
            if let Some(view) = self.view().filter(|_| fleet.is_synced()) {
                self.sort(&view, fleet);
                seen = Some(look(view, fleet));
            }
            false
        });
        seen
    }

    /// Likewise with the rollout core's decision.
    pub(crate) fn decide<T>(
        &self,
        now: Timestamp,
        look: impl FnOnce(View, &mut Fleet, Decision) -> T,
    ) -> Option<T> {
        self.with_fleet(|view, fleet| {
            let verdicts = self.verdicts.borrow().clone();
            let current =
                Some(&verdicts).filter(|verdicts| self.is_at_revision(verdicts.revision.as_ref()));
            let mut timers = self.timers.lock().unwrap_or_else(PoisonError::into_inner);
            let decision = view.decide(
                fleet,
                &mut timers,
                current,
                &self.gate_readings.borrow(),
                now,
            );
            look(view, fleet, decision)
        })
    }

    fn sort(&self, view: &View, fleet: &mut Fleet) {
        let mut sorted_by = self
            .sorted_by
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (pools, policies) = &mut *sorted_by;
        if !Arc::ptr_eq(pools, &view.pools) || !Arc::ptr_eq(policies, &view.policies) {
            view.sort(fleet);
            pools.clone_from(&view.pools);
            policies.clone_from(&view.policies);
        }
    }
}

fn watch_nodes(context: &mut Context) -> watch::Sender<Fleet> {
    let sender = watch::Sender::<Fleet>::default();
    let index = sender.clone();
    let nodes = Api::<WatchedNode>::all(context.cluster().client());
    context.watch(nodes, None, move |change| {
        index.send_if_modified(|fleet| match change {
            Change::Lost => fleet.begin_list(),
            Change::Listed(watched) => {
                fleet.observe(watched.node, Timestamp::now()) && fleet.is_synced()
            }
            Change::Synced => fleet.end_list(),
            Change::Applied(watched) => fleet.observe(watched.node, Timestamp::now()),
            Change::Deleted(watched) => fleet.remove(watched.node.turn.name()),
        });
    });
    sender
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
