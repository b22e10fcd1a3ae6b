//! The caches that the loops share, and the one place where the rollout core is run on them.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use kube::Api;
use mco_common::{Context, Freshness, Raw, Snapshot, Store, Triggers};
use mco_crds::names::{CONTROLLER_CONFIG, MACHINE_CONFIGURATION};
use mco_crds::parsed::MaxUnavailable;
use mco_crds::{
    ControllerConfig, MachineConfiguration, MachineConfigurationSpec, Revision, ValidationOverrides,
};
use mco_rollout::{Decision, Fleet, SettleTimers, StartupTaints, UpdateTaint};
use tokio::sync::watch;

use super::backups::BackupStore;
use super::config::CachedConfig;
use super::generator::CachedGenerator;
use super::node_config::NodeConfigStores;
use super::nodes::watch_nodes;
use super::policy::CachedPolicy;
use super::pool::CachedPool;
use super::render_inputs::RenderInputs;
use super::render_results::RenderResults;
use super::snapshot::{ClusterSnapshot, HealthGateReadings};

/// The controller's flags that concern rollouts.
pub(crate) struct RolloutSettings {
    /// How long a pool's inputs must stay unchanged before its nodes start on a new config.
    pub(crate) settle: SignedDuration,
    pub(crate) startup_taints: StartupTaints,
    /// The budget over all pools together.
    pub(crate) max_unavailable: Option<MaxUnavailable>,
    pub(crate) update_taint: UpdateTaint,
}

/// The cluster's objects, and what the loops publish for each other. Clones share all of it.
#[derive(Clone)]
pub(crate) struct Caches {
    pub(crate) controller_configs: Store<Raw<ControllerConfig>>,
    pub(crate) configs: Store<CachedConfig>,
    pub(crate) kubelet_configs: Store<CachedGenerator>,
    pub(crate) runtime_configs: Store<CachedGenerator>,
    pub(crate) node_configs: NodeConfigStores,
    pub(crate) pools: Store<CachedPool>,
    pub(crate) machine_configurations: Store<MachineConfigurationSpec>,
    pub(crate) policies: Store<CachedPolicy>,
    pub(crate) backups: BackupStore,
    /// All nodes, indexed by pool and state, with the writes to them that are still pending.
    pub(crate) fleet: watch::Sender<Fleet>,
    /// Nothing may be decided from the fleet while this is stale.
    pub(crate) fleet_freshness: Freshness,
    /// The freshness of all of the controller's watches together, including those of other caches.
    overall_freshness: Freshness,
    /// Published by the configs loop.
    pub(crate) render_results: watch::Sender<RenderResults>,
    /// What `render_results` were made from. The configs loop publishes this just after them.
    pub(crate) last_render_inputs: watch::Sender<Option<RenderInputs>>,
    /// Published by the health gates loop.
    pub(crate) health_gate_readings: watch::Sender<HealthGateReadings>,
    /// The value of `--settle`.
    pub(crate) settle: SignedDuration,
    update_taint: UpdateTaint,
    fleet_sorted_by: Arc<Mutex<SortInputs>>,
    settle_timers: Arc<Mutex<SettleTimers>>,
}

/// The objects that decide which pool each node is in, and in which order a pool's nodes update.
#[derive(Default)]
struct SortInputs {
    pools: Snapshot<CachedPool>,
    policies: Snapshot<CachedPolicy>,
}

impl Caches {
    /// Starts the watches that fill the caches.
    pub(crate) fn open(context: &mut Context, namespace: &str, settings: &RolloutSettings) -> Self {
        let settle = settings.settle;
        let client = context.cluster().client();
        let mut fleet = Fleet::new(settings.startup_taints.clone());
        fleet.set_max_unavailable(settings.max_unavailable);
        let (fleet, fleet_freshness) = watch_nodes(context, fleet);
        Self {
            fleet,
            fleet_freshness,
            overall_freshness: context.freshness(),
            controller_configs: context.store(
                Api::all(client.clone()),
                Some(CONTROLLER_CONFIG),
                std::convert::identity,
            ),
            configs: context.store(Api::all(client.clone()), None, CachedConfig::new),
            kubelet_configs: context.store(
                Api::all(client.clone()),
                None,
                CachedGenerator::from_kubelet_config,
            ),
            runtime_configs: context.store(
                Api::all(client.clone()),
                None,
                CachedGenerator::from_runtime_config,
            ),
            machine_configurations: context.store(
                Api::all(client.clone()),
                Some(MACHINE_CONFIGURATION),
                machine_configuration_spec,
            ),
            pools: context.store(Api::all(client), None, CachedPool::new),
            policies: context.optional_store(CachedPolicy::new),
            node_configs: NodeConfigStores::open(context, namespace),
            backups: BackupStore::open(context, namespace),
            render_results: watch::Sender::default(),
            last_render_inputs: watch::Sender::default(),
            health_gate_readings: watch::Sender::default(),
            settle,
            update_taint: settings.update_taint,
            fleet_sorted_by: Arc::default(),
            settle_timers: Arc::new(Mutex::new(new_settle_timers(context, settle))),
        }
    }

    /// Every input of the rollout core's decision, apart from the time.
    pub(crate) fn decision_triggers(&self) -> Triggers {
        Triggers::default()
            .on(self.overall_freshness.changes())
            .on(self.fleet.subscribe())
            .on(self.pools.changes())
            .on(self.configs.changes())
            .on(self.controller_configs.changes())
            .on(self.policies.changes())
            .on(self.backups.changes())
            .on(self.render_results.subscribe())
            .on(self.health_gate_readings.subscribe())
    }

    /// The changes that the MachineConfiguration allows although only a newly installed node would
    /// apply them, or `None` while its watch is behind.
    pub(crate) fn validation_overrides(&self) -> Option<ValidationOverrides> {
        let machine_configurations = self.machine_configurations.snapshot()?;
        match machine_configurations.get(MACHINE_CONFIGURATION) {
            Some(spec) => Some(spec.irreconcilable_validation_overrides.clone()),
            None => Some(ValidationOverrides::default()),
        }
    }

    /// Whether the ControllerConfig is known to be at `revision`, where `None` means that it does
    /// not exist. Nothing is known while its watch is behind.
    pub(crate) fn is_at_revision(&self, revision: Option<&Revision>) -> bool {
        let Some(controller_configs) = self.controller_configs.snapshot() else {
            return false;
        };
        let controller_config = controller_configs.get(CONTROLLER_CONFIG);
        let current = controller_config.map(|config| Revision::of(&config.metadata));
        current.as_ref() == revision
    }

    /// The deadline for sending a decision's node writes, or `None` if none may be sent because a
    /// watch is behind, or because the render is behind the watches.
    ///
    /// Call this before deciding, so that the decision's render is no older than the one checked.
    pub(crate) fn deadline_for_node_writes(&self) -> Option<Instant> {
        let deadline = self.overall_freshness.deadline()?;
        let present = self.present_render_inputs()?;
        let rendered = self.last_render_inputs.borrow().clone()?;
        rendered.is_same_as(&present).then_some(deadline)
    }

    /// Returns `None` while a watch is behind.
    pub(crate) fn present_render_inputs(&self) -> Option<RenderInputs> {
        Some(RenderInputs {
            configs: self.configs.snapshot()?,
            kubelet_configs: self.kubelet_configs.snapshot()?,
            runtime_configs: self.runtime_configs.snapshot()?,
            node_configs: self.node_configs.snapshot()?,
            pools: self.pools.snapshot()?,
        })
    }

    /// Returns `None` while a watch is behind.
    pub(crate) fn snapshot(&self) -> Option<ClusterSnapshot> {
        Some(ClusterSnapshot {
            pools: self.pools.snapshot()?,
            policies: self.policies.snapshot()?,
            configs: self.configs.snapshot()?,
            backups: self.backups.newest_records()?,
        })
    }

    /// Calls `action` with a snapshot, and with the fleet's nodes sorted into the pools of exactly
    /// that snapshot. While a watch is behind, this returns `None` instead.
    ///
    /// The fleet is locked during the call, so no node changes while `action` looks at it. Changes
    /// that `action` makes to the fleet trigger no loop.
    pub(crate) fn with_fleet<T>(
        &self,
        action: impl FnOnce(ClusterSnapshot, &mut Fleet) -> T,
    ) -> Option<T> {
        let mut result = None;
        self.fleet.send_if_modified(|fleet| {
            if let Some(snapshot) = self.snapshot()
                && self.fleet_freshness.is_fresh()
                && fleet.is_synced()
            {
                self.sort_fleet_if_needed(&snapshot, fleet);
                result = Some(action(snapshot, fleet));
            }
            // Reporting a modification would trigger the calling loop again, without end.
            false
        });
        result
    }

    /// Like [`Self::with_fleet`], and `action` also gets the rollout core's decision.
    ///
    /// Every loop gets its decision here, so they all follow the same rules and settle timers.
    pub(crate) fn with_decision<T>(
        &self,
        now: Timestamp,
        action: impl FnOnce(ClusterSnapshot, &mut Fleet, Decision) -> T,
    ) -> Option<T> {
        self.with_fleet(|snapshot, fleet| {
            let decision = self.decide(&snapshot, fleet, now);
            action(snapshot, fleet, decision)
        })
    }

    fn decide(&self, snapshot: &ClusterSnapshot, fleet: &mut Fleet, now: Timestamp) -> Decision {
        let render_results = self.current_render_results();
        let mut settle_timers = self
            .settle_timers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        snapshot.decide(
            fleet,
            &mut settle_timers,
            render_results.as_ref(),
            &self.health_gate_readings.borrow(),
            self.update_taint,
            now,
        )
    }

    /// The published render results, unless the ControllerConfig may have changed since.
    fn current_render_results(&self) -> Option<RenderResults> {
        let results = self.render_results.borrow().clone();
        if !self.is_at_revision(results.revision.as_ref()) {
            return None;
        }
        Some(results)
    }

    fn sort_fleet_if_needed(&self, snapshot: &ClusterSnapshot, fleet: &mut Fleet) {
        let mut sorted_by = self
            .fleet_sorted_by
            .lock()
            .unwrap_or_else(PoisonError::into_inner);

        // While we hold a store's snapshot, any change to the store gives it a new `Arc`.
        let is_sorted = Arc::ptr_eq(&sorted_by.pools, &snapshot.pools)
            && Arc::ptr_eq(&sorted_by.policies, &snapshot.policies);
        if is_sorted {
            return;
        }

        snapshot.sort_fleet(fleet);
        *sorted_by = SortInputs {
            pools: snapshot.pools.clone(),
            policies: snapshot.policies.clone(),
        };
    }
}

/// An earlier leader may have sent the start of a node, or its cordon, which is not stored yet. No
/// cache can show that write, so the pools wait until it has either arrived or failed.
fn new_settle_timers(context: &Context, settle: SignedDuration) -> SettleTimers {
    let now = Timestamp::now();
    let mut timers = SettleTimers::new(settle, now);

    let time_left = context.time_left_for_late_writes();
    if !time_left.is_zero() {
        let seconds = time_left.as_secs();
        tracing::info!(
            seconds,
            "no node starts until the last leader's writes have ended"
        );
        timers.expect_late_changes(time_left.try_into().unwrap_or(SignedDuration::MAX), now);
    }
    timers
}

/// An unreadable spec counts as an empty one. That is safe, because an empty spec allows nothing.
fn machine_configuration_spec(raw: Raw<MachineConfiguration>) -> MachineConfigurationSpec {
    raw.parse_spec().unwrap_or_default()
}
