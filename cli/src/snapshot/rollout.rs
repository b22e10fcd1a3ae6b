//! Passes a snapshot's pools and nodes to the rollout core, to learn what the controller would do.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::{NodeSummary, ValidatedPoolSpec, ValidatedRolloutPolicy};
use mco_crds::{RefreshStage, RenderedFrom, Revision};
use mco_manifests::Kind;
use mco_render::{Diagnostic, HostConfig};
use mco_rollout::{
    Cluster, ControllerKind, Decision, Fleet, LoadedRecord, PoolDecision, PoolDuties, PoolForecast,
    RenderOutcome, RenderedConfigs, Request, SettleState, StartupTaints, UpdateTaint,
};

use super::objects::Snapshot;
use super::pool::Pool;
use super::turn_causes::{Causes, NextPatchRound, causes_by_node};

/// A snapshot in the form that the rollout core takes. The `assume_` methods alter this form only,
/// to ask what would happen.
pub(crate) struct RolloutInputs<'a> {
    snapshot: &'a Snapshot,
    pools: BTreeMap<String, PoolInputs>,
    /// All nodes, sorted into their pools.
    pub(crate) fleet: Fleet,
    controller: ControllerKind,
    /// Whether a rendered config that the snapshot lacks is really missing from the cluster. This
    /// is false if the configs were not read, or if a dump leaves some out.
    can_tell_missing_configs: bool,
    now: Timestamp,
}

struct PoolInputs {
    spec: ValidatedPoolSpec,
    policy: Option<Result<ValidatedRolloutPolicy, Diagnostic>>,
    loaded: LoadedRecord,
    /// The config that the pool's MachineConfigs would render to after a change.
    new_config: Option<String>,
}

impl<'a> RolloutInputs<'a> {
    /// The inputs for a cluster as it is.
    pub(crate) fn new(snapshot: &'a Snapshot) -> Self {
        Self::after_change(snapshot, snapshot)
    }

    /// The inputs for a cluster that has been changed from `before` to `after`.
    pub(crate) fn after_change(before: &Snapshot, after: &'a Snapshot) -> Self {
        let now = Timestamp::now();

        let mut pools = BTreeMap::new();
        for pool in after.pools() {
            pools.insert(pool.name().to_owned(), PoolInputs::new(pool, before, after));
        }
        let fleet = build_fleet(after, &pools, now);

        let controller = if before.is_openshift() {
            ControllerKind::OpenShift
        } else {
            ControllerKind::McoRs
        };
        let can_tell_missing_configs = controller == ControllerKind::McoRs
            && (after.has_all_configs || has_every_target(after, &pools));

        Self {
            snapshot: after,
            pools,
            fleet,
            controller,
            can_tell_missing_configs,
            now,
        }
    }

    /// Assumes that a pool's MachineConfigs render to this config.
    pub(crate) fn assume_rendered(&mut self, pool_name: &str, config: &str) {
        if let Some(pool) = self.pools.get_mut(pool_name) {
            pool.new_config = Some(config.to_owned());
        }
    }

    /// Assumes that an administrator has made this request.
    pub(crate) fn assume_request(&mut self, pool_name: &str, request: Request) {
        if let Some(pool) = self.pools.get_mut(pool_name) {
            pool.loaded.request = Some(request);
        }
    }

    /// Assumes that a node's daemon has asked for a refresh.
    pub(crate) fn assume_refresh_requested(&mut self, node_name: &str) {
        self.edit_node(node_name, |node| {
            node.refresh.get_or_insert(RefreshStage::Requested);
        });
    }

    /// Assumes that a node has this request for a reboot.
    pub(crate) fn assume_reboot_requested(&mut self, node_name: &str, request: &str) {
        self.edit_node(node_name, |node| node.reboot_request = Some(request.into()));
    }

    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut NodeSummary)) {
        let Some(mut node) = self.fleet.node(name).cloned() else {
            return;
        };
        edit(&mut node);
        // The fleet ignores a node whose version it has seen already.
        node.resource_version = format!("{}-assumed", node.resource_version).into();
        self.fleet.observe(node, self.now);
    }

    /// Assumes that no pool is paused.
    pub(crate) fn assume_resumed(&mut self) {
        for pool in self.pools.values_mut() {
            pool.spec.paused = false;
        }
    }

    pub(crate) fn has_paused_pool(&self) -> bool {
        self.pools.values().any(|pool| pool.spec.paused)
    }

    /// What the controller decides now, as far as that is known without reading the health gates.
    pub(crate) fn decide(&self) -> Decision {
        let pools = self.core_pools();
        mco_rollout::decide(&self.core_cluster(&pools))
    }

    /// `decision` is this pool's part of [`Self::decide`].
    pub(crate) fn next_patch_round(
        &self,
        pool_name: &str,
        decision: &PoolDecision,
    ) -> NextPatchRound {
        match self.pools.get(pool_name) {
            Some(pool) => NextPatchRound::of(&pool.loaded.record, decision, self.now),
            None => NextPatchRound::NotDue,
        }
    }

    /// What the turn of each node of a pool is for, by the node's name. `decision` is that pool's
    /// part of [`Self::decide`].
    pub(crate) fn turn_causes(
        &self,
        pool_name: &str,
        decision: &PoolDecision,
    ) -> BTreeMap<String, Causes> {
        let next_round = self.next_patch_round(pool_name, decision);
        causes_by_node(&self.fleet, pool_name, &decision.record.target, next_round)
    }

    /// How each pool's rollout would go from here, by the pool's name.
    pub(crate) fn forecast(&self) -> BTreeMap<String, PoolForecast> {
        let pools = self.core_pools();
        mco_rollout::forecast(&self.core_cluster(&pools))
    }

    /// The controller also passes in what it learns over time, which a snapshot cannot show. Here
    /// every pool has stopped changing, and no health gate has been read.
    fn core_pools(&self) -> Vec<mco_rollout::Pool<'_>> {
        let mut pools = Vec::new();
        for (name, pool) in &self.pools {
            pools.push(mco_rollout::Pool {
                name,
                spec: &pool.spec,
                policy: pool.policy.as_ref(),
                policy_version: 0,
                loaded: pool.loaded.clone(),
                render_outcome: pool.render_outcome(),
                runtime_configs: None,
                settle: SettleState::Settled,
                gate_reading: None,
            });
        }
        pools
    }

    fn core_cluster<'b>(&'b self, pools: &'b [mco_rollout::Pool<'b>]) -> Cluster<'b> {
        Cluster {
            pools,
            fleet: &self.fleet,
            configs: self,
            poolless_settle: SettleState::Settled,
            controller: self.controller,
            // The taint makes no difference to which nodes move.
            update_taint: UpdateTaint::On,
            now: self.now,
        }
    }
}

impl RenderedConfigs for RolloutInputs<'_> {
    /// A config that may merely not have been read counts as existing, so that it holds no pool.
    fn exists(&self, name: &str) -> bool {
        if !self.can_tell_missing_configs || self.snapshot.machine_config(name).is_some() {
            return true;
        }
        let mut pools = self.pools.values();
        pools.any(|pool| pool.new_config.as_deref() == Some(name))
    }

    fn is_empty(&self, name: &str) -> bool {
        match self.snapshot.host_config(name) {
            Some(config) => config.digest() == HostConfig::default().digest(),
            None => false,
        }
    }
}

impl PoolInputs {
    fn new(pool: Pool, before: &Snapshot, after: &Snapshot) -> Self {
        let policy_object = after.manifests.get(Kind::RolloutPolicy, pool.name());
        let policy = policy_object.map(|object| ValidatedRolloutPolicy::read(&object.spec()));

        // An existing pool keeps its record, because no file can replace that.
        let loaded = match before.find_pool(pool.name()) {
            Some(pool_before) => before.load_record(&pool_before),
            None => after.load_record(&pool),
        };

        Self {
            spec: pool.spec,
            policy,
            loaded,
            new_config: None,
        }
    }

    fn render_outcome(&self) -> RenderOutcome {
        match &self.new_config {
            Some(config) => RenderOutcome::Rendered(RenderedFrom {
                config: config.clone(),
                controller_config: Revision::default(),
            }),
            // A pool with nothing new must keep its target, which is what a failed render does.
            None => RenderOutcome::Failed,
        }
    }
}

fn build_fleet(snapshot: &Snapshot, pools: &BTreeMap<String, PoolInputs>, now: Timestamp) -> Fleet {
    let mut orders = BTreeMap::new();
    let mut startup_taints = Vec::new();
    let mut duties = BTreeMap::new();
    let mut max_unavailable = None;
    for (name, pool) in pools {
        startup_taints.extend(pool.loaded.record.startup_taints.iter().cloned());
        max_unavailable = max_unavailable.or(pool.loaded.record.cluster_max_unavailable());
        let policy = pool.policy.as_ref().and_then(|policy| policy.as_ref().ok());
        duties.insert(name.clone(), PoolDuties::new(policy, &pool.loaded.record));
        if let Some(Ok(policy)) = &pool.policy {
            orders.insert(name.clone(), policy.order.clone());
        }
    }

    let mut fleet = Fleet::new(StartupTaints::with(startup_taints));
    fleet.set_selectors(snapshot.node_selectors());
    fleet.set_orders(orders);
    fleet.set_duties(duties);
    fleet.set_max_unavailable(max_unavailable);
    for node in snapshot.nodes.iter() {
        fleet.observe(node.clone(), now);
    }
    // This tells the fleet that it has seen every node.
    fleet.end_list();
    fleet
}

/// Whether the snapshot has the rendered config of every pool that has a target.
fn has_every_target(snapshot: &Snapshot, pools: &BTreeMap<String, PoolInputs>) -> bool {
    pools.values().all(|pool| {
        let target = &pool.loaded.record.target;
        target.is_empty() || snapshot.machine_config(target).is_some()
    })
}
