//! The loops' decisions for the model checker: from the objects that a loop has cached, to the writes that it would make.
//!
//! A write is a kind, a name, and a merge patch or else null for a deletion. Only the order of a pass is repeated here.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use mco_common::{Raw, Snapshot, Stored};
use mco_crds::names::{CONTROLLER_CONFIG, annotation};
use mco_crds::{ControllerConfig, PoolConfiguration, RenderedFrom, Revision};
use mco_render::Inputs;
use mco_rollout::{Decision, DrainStep, Fleet, PendingWrite, RenderOutcome, SettleTimers};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::configs::gate::Open;
use crate::configs::own::Own;
use crate::configs::retention::Retention;
use crate::configs::target::{ConfigWrite, PoolRender};
use crate::configs::{Templates, base, gate};
use crate::observe::{
    self, CachedConfig, CachedPolicy, CachedPool, PoolRenderResult, RenderResults,
};
use crate::rollout::record;
use crate::status;

/// See the module.
pub type Write = (&'static str, String, Value);

/// The model has no clock.
const NOW: Timestamp = Timestamp::constant(1, 0);

/// The verdicts, in the form in which the model keeps them between passes.
#[derive(Default, Serialize, Deserialize)]
struct KeptVerdicts {
    revision: Option<Revision>,
    pools: BTreeMap<String, (KeptRendering, Option<PoolConfiguration>)>,
}

#[derive(Serialize, Deserialize)]
enum KeptRendering {
    Pending,
    Rendered(RenderedFrom),
    Faulty,
    GateClosed(Option<String>),
}

impl KeptVerdicts {
    fn restore(&self) -> RenderResults {
        let mut pools = BTreeMap::new();
        for (name, (kept, configuration)) in &self.pools {
            let rendering = match kept {
                KeptRendering::Pending => RenderOutcome::Pending,
                KeptRendering::Rendered(from) => RenderOutcome::Rendered(from.clone()),
                KeptRendering::Faulty => RenderOutcome::Failed,
                KeptRendering::GateClosed(matching) => RenderOutcome::VersionGateClosed {
                    matching: matching.clone(),
                    message: "the gate is closed".into(),
                },
            };
            let verdict = PoolRenderResult {
                outcome: rendering,
                configuration: configuration.clone(),
                sources_version: 0,
                error: None,
                warnings: Vec::new(),
                runtime_configs: None,
            };
            pools.insert(name.clone(), verdict);
        }
        RenderResults {
            revision: self.revision.clone(),
            closed_gate: None,
            pools: Arc::new(pools),
        }
    }
}

/// What one controller sees.
pub struct View {
    version: String,
    controller_configs: Snapshot<Raw<ControllerConfig>>,
    view: observe::ClusterSnapshot,
    fleet: Fleet,
    verdicts: RenderResults,
    decision: Decision,
}

impl View {
    /// `verdicts` are from the last [`Self::configs`], and `pending` are the writes to nodes that the watch has not shown.
    pub fn new(
        version: &str,
        objects: &[&Value],
        verdicts: &Value,
        pending: &[(&str, &Value)],
    ) -> Self {
        let mut this = Self {
            version: version.into(),
            controller_configs: Stored::snapshot(objects, "ControllerConfig", |raw| raw),
            view: observe::ClusterSnapshot {
                pools: Stored::snapshot(objects, "MachineConfigPool", CachedPool::new),
                policies: Stored::snapshot(objects, "RolloutPolicy", CachedPolicy::new),
                configs: Stored::snapshot(objects, "MachineConfig", CachedConfig::new),
                backups: Arc::default(),
            },
            fleet: Fleet::default(),
            verdicts: KeptVerdicts::deserialize(verdicts)
                .unwrap_or_default()
                .restore(),
            decision: Decision::default(),
        };
        this.view.sort_fleet(&mut this.fleet);
        for object in objects.iter().filter(|object| object["kind"] == "Node") {
            if let Ok(node) = Deserialize::deserialize(*object) {
                this.fleet.observe(node, NOW);
            }
        }
        for (node, patch) in pending {
            this.fleet.set_pending(node, "", Some(pending_write(patch)));
        }
        let current = Some(&this.verdicts).filter(|verdicts| verdicts.revision == this.revision());
        let mut timers = SettleTimers::new(SignedDuration::ZERO, NOW);
        this.decision =
            this.view
                .decide(&mut this.fleet, &mut timers, current, &BTreeMap::new(), NOW);
        this
    }

    fn revision(&self) -> Option<Revision> {
        self.controller_configs
            .get(CONTROLLER_CONFIG)
            .map(|config| Revision::of(&config.metadata))
    }

    /// The next writes of the configs loop, and its new verdicts unless the pass ends before them.
    pub fn configs(&self) -> (Vec<Write>, Option<Value>) {
        let gate = gate::check(
            self.controller_configs
                .get(CONTROLLER_CONFIG)
                .map(|config| config.value()),
            &self.version,
        );
        if let Some(write) = gate
            .as_ref()
            .ok()
            .and_then(|open| self.next_base_config(open))
        {
            return (vec![write], None);
        }

        let configs = &self.view.configs;
        let mut writes = Vec::new();
        let mut kept = KeptVerdicts {
            revision: self.revision(),
            pools: BTreeMap::new(),
        };
        for (name, pool) in self.view.pools.iter() {
            let sources = configs.values().filter_map(|config| config.source());
            let render = PoolRender {
                name,
                pool,
                record: &self.view.load_record(pool).record,
                inputs: pool
                    .spec
                    .configs
                    .as_ref()
                    .map(|selector| Inputs::select(selector, sources)),
                lacks_generated_config: false,
                configs,
                overrides: &Default::default(),
            };
            let outcome = render.decide(&gate);
            let rendering = match outcome.rendering {
                _ if outcome.write.is_some() => KeptRendering::Pending,
                RenderOutcome::Rendered(from) => KeptRendering::Rendered(from),
                RenderOutcome::Failed => KeptRendering::Faulty,
                RenderOutcome::VersionGateClosed { matching, .. } => {
                    KeptRendering::GateClosed(matching)
                }
                _ => KeptRendering::Pending,
            };
            kept.pools
                .insert(name.clone(), (rendering, outcome.configuration));
            writes.extend(outcome.write.map(|write| match write {
                ConfigWrite::Whole(config) => (
                    "MachineConfig",
                    config.metadata.name.clone().unwrap_or_default(),
                    json!(config),
                ),
                ConfigWrite::Stamp { name, patch } => ("MachineConfig", name, patch),
            }));
        }
        if let Ok(open) = &gate
            && writes.is_empty()
        {
            writes = self.tidy(open, &kept.restore());
        }
        (writes, Some(json!(kept)))
    }

    fn next_base_config(&self, open: &Open) -> Option<Write> {
        base::ROLES.into_iter().find_map(|role| {
            let existing = self
                .view
                .configs
                .get(&base::name(role))
                .map(|config| config.value());
            match base::decide(role, open, &Templates::default(), existing) {
                (slot, Own::Write(config)) => Some(("MachineConfig", slot.name, json!(config))),
                _ => None,
            }
        })
    }

    fn tidy(&self, open: &Open, verdicts: &RenderResults) -> Vec<Write> {
        let retention = Retention {
            open,
            view: &self.view,
            fleet: &self.fleet,
            verdicts,

            now: NOW,
        };
        let mut writes = Vec::new();
        for (config, upkeep) in retention.decide() {
            writes.push((
                "MachineConfig",
                config.name().to_owned(),
                upkeep.patch(&config).unwrap_or_default(),
            ));
        }
        writes
    }

    /// The next writes of the rollout loop: each pool's record, and its first write to a node.
    pub fn rollout(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for ((name, pool), decided) in self.view.pools.iter().zip(self.decision.pools.values()) {
            if let Some(patch) = record::patch(pool, &decided.record, self.verdicts.for_pool(name))
            {
                writes.push(("MachineConfigPool", name.clone(), patch));
            }
            if let Some(write) = decided.writes.first()
                && let Some(node) = self.fleet.node(&write.node)
            {
                writes.push(("Node", write.node.clone(), write.action.patch(node, NOW)));
            }
        }
        writes
    }

    /// Those of the drain loop, on nodes with no pods.
    pub fn drain(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for node in self.fleet.nodes_with_handshake() {
            let step = match DrainStep::next(node, &self.fleet) {
                Some(DrainStep::Evict { .. }) => DrainStep::ReportDrained,
                Some(step) => step,
                None => continue,
            };
            writes.extend(
                step.patch(node, NOW)
                    .map(|patch| ("Node", node.turn.name().to_owned(), patch)),
            );
        }
        writes
    }

    /// Those of the status loop. A policy's status is left out, since nothing is decided from it.
    pub fn status(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for ((name, pool), decided) in self.view.pools.iter().zip(self.decision.pools.values()) {
            if !record::are_essentials_stored(pool, &decided.record) {
                continue;
            }
            let report = status::pool::PoolReport {
                name,
                pool,
                fleet: &self.fleet,
                verdicts: &self.verdicts,
                blocks: &Default::default(),
                decided,
                has_policy: self.view.policies.contains_key(name),
                record_fault: None,
                now: NOW,
            };
            // No decision reads this condition either, and its words would multiply the states.
            let mut status = report.status();
            status
                .conditions
                .remove(mco_crds::names::condition::ROLLOUT_WAITING);
            writes.push(("MachineConfigPool", name.clone(), json!({"status": status})));
        }
        writes
    }
}

fn pending_write(patch: &Value) -> PendingWrite {
    if patch["metadata"]["annotations"][annotation::DESIRED_CONFIG].is_string() {
        PendingWrite::Start
    } else if patch["spec"]["unschedulable"] == true {
        PendingWrite::Admission
    } else {
        PendingWrite::Harmless
    }
}
