//! The loops' decisions for the model checker: cached objects go in, and the writes that each loop
//! would make come out.
//!
//! The decisions are made by the same functions that the real loops call. Only the order of the
//! steps in a reconcile is repeated here, and it must be kept in step with the loops.

mod configs;
mod saved_results;
mod write;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use mco_common::{Raw, Stored};
use mco_crds::names::condition::ROLLOUT_WAITING;
use mco_crds::names::{CONTROLLER_CONFIG, annotation};
use mco_crds::parsed::NodeSummary;
use mco_crds::{ControllerConfig, Revision};
use mco_rollout::{Decision, DrainStep, Fleet, PendingWrite, SettleTimers, UpdateTaint};
use serde::Deserialize;
use serde_json::{Value, json};

use self::configs::ConfigsLoop;
use self::saved_results::SavedRenderResults;
pub use self::write::Write;
use self::write::{node_write, pool_write};
use crate::drain::DrainReports;
use crate::observe::{
    CachedConfig, CachedPolicy, CachedPool, ClusterSnapshot, HealthGateReadings, RenderResults,
};
use crate::rollout::{are_essentials_stored, record_patch};
use crate::status::{PoolStatusInput, pool_status};

/// The model has no clock, so every decision is made at this time.
const NOW: Timestamp = Timestamp::constant(1, 0);

/// What one controller has in its caches, and what the rollout core decides from that.
pub struct View {
    version: String,
    controller_config: Option<Arc<Stored<Raw<ControllerConfig>>>>,
    revision: Option<Revision>,
    snapshot: ClusterSnapshot,
    fleet: Fleet,
    render_results: RenderResults,
    decision: Decision,
}

impl View {
    /// Fills the caches of a controller of this `version` with `objects`.
    ///
    /// `render_results` is what [`Self::configs`] last returned. `pending` holds the name of the
    /// node and the patch of each write to a node that the watch has not shown yet.
    pub fn new(
        version: &str,
        objects: &[&Value],
        render_results: &Value,
        pending: &[(&str, &Value)],
    ) -> Self {
        let controller_configs =
            Stored::<Raw<ControllerConfig>>::snapshot(objects, "ControllerConfig", |raw| raw);
        let controller_config = controller_configs.get(CONTROLLER_CONFIG).cloned();
        let revision = controller_config
            .as_ref()
            .map(|config| Revision::of(&config.metadata));

        let snapshot = ClusterSnapshot {
            pools: Stored::snapshot(objects, "MachineConfigPool", CachedPool::new),
            policies: Stored::snapshot(objects, "RolloutPolicy", CachedPolicy::new),
            configs: Stored::snapshot(objects, "MachineConfig", CachedConfig::new),
            backups: Arc::default(),
        };
        let mut fleet = build_fleet(&snapshot, objects, pending);

        let saved_results = SavedRenderResults::deserialize(render_results).unwrap_or_default();
        let render_results = saved_results.restore();
        let decision = decide(&snapshot, &mut fleet, &render_results, revision.as_ref());

        Self {
            version: version.into(),
            controller_config,
            revision,
            snapshot,
            fleet,
            render_results,
            decision,
        }
    }

    /// The next writes of the configs loop, and its new render results. There are no results if the
    /// reconcile ends before it renders.
    pub fn configs(&self) -> (Vec<Write>, Option<Value>) {
        let configs_loop = ConfigsLoop {
            version: &self.version,
            controller_config: self.controller_config.as_deref().map(Stored::value),
            revision: self.revision.as_ref(),
            snapshot: &self.snapshot,
            fleet: &self.fleet,
            now: NOW,
        };
        let outcome = configs_loop.reconcile();
        (outcome.writes, outcome.results.map(|saved| json!(saved)))
    }

    /// The next writes of the rollout loop: each pool's record, and its first write to a node.
    pub fn rollout(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for (name, pool) in self.snapshot.pools.iter() {
            let Some(decision) = self.decision.pools.get(name) else {
                continue;
            };

            let render_result = self.render_results.for_pool(name);
            if let Some(patch) = record_patch(pool, &decision.record, render_result) {
                writes.push(pool_write(name, patch));
            }
            if let Some(write) = decision.writes.first()
                && let Some(patch) = write.patch(&self.fleet, NOW)
            {
                writes.push(node_write(&write.node, patch));
            }
        }
        writes
    }

    /// The next writes of the drain loop. The model's nodes have no pods to evict.
    pub fn drain(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for node in self.fleet.nodes_with_handshake() {
            let step = match DrainStep::next(node, &self.fleet) {
                Some(DrainStep::Evict { .. }) => DrainStep::ReportDrained,
                Some(step) => step,
                None => continue,
            };
            if let Some(patch) = step.patch(node, NOW) {
                writes.push(node_write(node.name(), patch));
            }
        }
        writes
    }

    /// The next writes of the status loop.
    ///
    /// The status of rollout policies and the `RolloutWaiting` condition are left out. No decision
    /// depends on them, and their messages would multiply the model's states.
    pub fn status(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for (name, pool) in self.snapshot.pools.iter() {
            let Some(decision) = self.decision.pools.get(name) else {
                continue;
            };
            if !are_essentials_stored(pool, &decision.record) {
                continue;
            }

            let mut status = pool_status(&PoolStatusInput {
                name,
                pool,
                fleet: &self.fleet,
                decision,
                render_results: &self.render_results,
                drain_reports: &DrainReports::new(),
                has_policy: self.snapshot.policies.contains_key(name),
                record_error: None,
                now: NOW,
            });
            status.conditions.remove(ROLLOUT_WAITING);
            writes.push(pool_write(name, json!({"status": status})));
        }
        writes
    }
}

fn build_fleet(
    snapshot: &ClusterSnapshot,
    objects: &[&Value],
    pending: &[(&str, &Value)],
) -> Fleet {
    let mut fleet = Fleet::default();
    snapshot.sort_fleet(&mut fleet);

    for &object in objects {
        if object["kind"] == "Node"
            && let Ok(node) = NodeSummary::deserialize(object)
        {
            fleet.observe(node, NOW);
        }
    }

    // The model's objects have no resource versions.
    for (node, patch) in pending {
        fleet.set_pending(node, "", Some(classify_pending_patch(patch)));
    }
    fleet
}

fn classify_pending_patch(patch: &Value) -> PendingWrite {
    if patch["metadata"]["annotations"][annotation::DESIRED_CONFIG].is_string() {
        PendingWrite::Start
    } else if patch["spec"]["unschedulable"] == true {
        PendingWrite::Admission
    } else {
        PendingWrite::Harmless
    }
}

/// Runs the rollout core with no settle time, and with no readings of health gates.
fn decide(
    snapshot: &ClusterSnapshot,
    fleet: &mut Fleet,
    render_results: &RenderResults,
    revision: Option<&Revision>,
) -> Decision {
    let current_results = if render_results.revision.as_ref() == revision {
        Some(render_results)
    } else {
        None
    };
    let mut settle_timers = SettleTimers::new(SignedDuration::ZERO, NOW);
    let readings = HealthGateReadings::new();
    snapshot.decide(
        fleet,
        &mut settle_timers,
        current_results,
        &readings,
        UpdateTaint::On,
        NOW,
    )
}
