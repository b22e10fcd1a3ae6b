//! The loops' decisions for the model checker: from the objects that a loop has cached, to the writes that it would make.
//!
//! A write is a kind, a name, and a merge patch or else null for a deletion. Only the order of a pass is repeated here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use mco_common::{Raw, Snapshot, Stored};
use mco_crds::names::{CONTROLLER_CONFIG, IN_USE, annotation};
use mco_crds::{ControllerConfig, Revision};
use mco_render::Inputs;
use serde_json::{Value, json};

use crate::configs::own::Own;
use crate::configs::retention::{self, Care};
use crate::configs::target::{self, ConfigWrite};
use crate::configs::{Templates, Verdict, Verdicts, base, gate};
use crate::drain::decide::{self as drain, Move};
use crate::observe::{Config, Fleet, Pending, Pool};
use crate::policy::{self, Rules, Ruling};
use crate::{rollout, status};

/// See the module.
pub type Write = (&'static str, String, Value);

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// What one controller sees.
pub struct View {
    version: String,
    controller_configs: Snapshot<Raw<ControllerConfig>>,
    configs: Snapshot<Config>,
    pools: Snapshot<Pool>,
    policies: Snapshot<Rules>,
    fleet: Fleet,
    verdicts: Verdicts,
}

impl View {
    /// `verdicts` are from the last [`Self::configs`], and `pending` are the writes to nodes that the watch has not shown.
    pub fn new(
        version: &str,
        objects: &[&Value],
        verdicts: &Value,
        pending: &[(&str, &Value)],
    ) -> Self {
        let pools = Stored::snapshot(objects, "MachineConfigPool", Pool::new);
        let mut fleet = Fleet::default();
        fleet.sort_by(
            pools
                .iter()
                .map(|(name, pool)| (name.as_str(), pool.spec.nodes.clone().ok()))
                .collect(),
        );
        for node in objects
            .iter()
            .filter(|object| object["kind"] == "Node")
            .flat_map(|node| serde::Deserialize::deserialize(*node))
        {
            fleet.observe(node);
        }
        for (node, patch) in pending {
            let is_start = patch["metadata"]["annotations"][annotation::DESIRED_CONFIG].is_string();
            fleet.set_pending(
                node,
                "",
                Some(if is_start {
                    Pending::Start
                } else {
                    Pending::Taint
                }),
            );
        }
        let (revision, aims): (Option<Revision>, BTreeMap<String, Option<String>>) =
            serde::Deserialize::deserialize(verdicts).unwrap_or_default();
        Self {
            version: version.into(),
            controller_configs: Stored::snapshot(objects, "ControllerConfig", |raw| raw),
            configs: Stored::snapshot(objects, "MachineConfig", Config::new),
            policies: Stored::snapshot(objects, "RolloutPolicy", Rules::new),
            verdicts: Self::verdicts(revision, aims),
            pools,
            fleet,
        }
    }

    fn verdicts(revision: Option<Revision>, aims: BTreeMap<String, Option<String>>) -> Verdicts {
        let pools = aims.into_iter().map(|(pool, aim)| {
            (
                pool,
                Verdict {
                    aim,
                    changed: Instant::now(),
                    fault: None,
                },
            )
        });
        Verdicts {
            revision,
            closed: None,
            pools: pools.collect(),
        }
    }

    fn revision(&self) -> Option<Revision> {
        self.controller_configs
            .get(CONTROLLER_CONFIG)
            .map(|config| Revision::of(&config.metadata))
    }

    fn ruling(&self, name: &str) -> Option<Ruling> {
        let (rules, pool) = (self.policies.get(name)?, self.pools.get(name)?);
        let can_go_back = self.configs.contains_key(&rules.status.rollout.last_good);
        Some(
            policy::Facts {
                name,
                rules,
                pool,
                fleet: &self.fleet,
                reading: None,
                can_go_back,
                now: NOW,
            }
            .decide(),
        )
    }

    /// The next writes of the configs loop, and its new verdicts unless the pass ends before them.
    pub fn configs(&self) -> (Vec<Write>, Option<Value>) {
        let gate = gate::check(
            self.controller_configs
                .get(CONTROLLER_CONFIG)
                .map(|config| &***config),
            &self.version,
        );
        let bases = gate
            .iter()
            .flat_map(|open| base::ROLES.map(|role| (open, role)))
            .filter_map(|(open, role)| {
                let existing = self.configs.get(&base::name(role)).map(|config| &***config);
                let (slot, Own::Write(config)) =
                    base::decide(role, open, &Templates::default(), existing)
                else {
                    return None;
                };
                Some(("MachineConfig", slot.name, json!(config)))
            });
        let mut writes: Vec<_> = bases.take(1).collect();
        if !writes.is_empty() {
            return (writes, None);
        }

        let mut aims = BTreeMap::new();
        for (name, pool) in self.pools.iter() {
            let sources = self.configs.values().filter_map(|config| config.source());
            let inputs = pool
                .spec
                .configs
                .as_ref()
                .map(|selector| Inputs::select(selector, sources));
            let decision = target::Facts {
                name,
                pool,
                inputs,
                configs: &self.configs,
                overrides: &Default::default(),
            }
            .decide(&gate);
            writes.extend(match decision.write {
                Some(ConfigWrite::Whole(config)) => config
                    .metadata
                    .name
                    .clone()
                    .map(|name| ("MachineConfig", name, json!(config))),
                Some(ConfigWrite::Stamp { name, patch }) => Some(("MachineConfig", name, patch)),
                None => decision
                    .pool_patch
                    .map(|patch| ("MachineConfigPool", name.clone(), patch)),
            });
            aims.insert(name.clone(), decision.aim);
        }
        if writes.is_empty() && gate.is_ok() {
            writes = self.tidy(&Self::verdicts(self.revision(), aims.clone()));
        }
        (writes, Some(json!((self.revision(), aims))))
    }

    fn tidy(&self, verdicts: &Verdicts) -> Vec<Write> {
        let Self {
            configs,
            pools,
            policies,
            fleet,
            ..
        } = self;
        let write = |(config, care): (Arc<Stored<Config>>, _)| {
            let finalizers = Vec::from_iter((care == Care::Protect).then_some(IN_USE));
            let patch = if care == Care::Delete {
                Value::Null
            } else {
                json!({"metadata": {"finalizers": finalizers}})
            };
            ("MachineConfig", config.name().into(), patch)
        };
        retention::Facts {
            configs,
            pools,
            policies,
            fleet,
            verdicts,
        }
        .decide()
        .into_iter()
        .map(write)
        .collect()
    }

    /// The next write of the rollout loop.
    pub fn rollout(&self) -> Vec<Write> {
        let rulings: BTreeMap<_, _> = self
            .pools
            .keys()
            .filter_map(|name| Some((name, self.ruling(name)?)))
            .collect();
        let pools = self
            .pools
            .iter()
            .filter(|_| self.revision() == self.verdicts.revision);
        let orders = pools.filter_map(|(name, pool)| {
            let permit = rulings.get(name).map(|ruling| &ruling.permit);
            Some((
                name.as_str(),
                rollout::orders(pool, self.verdicts.pools.get(name)?, &self.configs, permit)?,
            ))
        });
        let actions = rollout::decide::decide(&self.fleet, &orders.collect(), 1).into_iter();
        actions
            .filter_map(|(name, action)| {
                Some((
                    "Node",
                    name.clone(),
                    rollout::write::patch(self.fleet.node(&name)?, &action, NOW),
                ))
            })
            .collect()
    }

    /// Those of the drain loop, on nodes with no pods.
    pub fn drain(&self) -> Vec<Write> {
        let write = |(node, _): (&mco_render::pool::Node, _)| {
            let handshake = node.handshake.as_deref()?;
            let next = drain::decide(handshake, node.cordoned, self.fleet.is_single())?;
            let next = if matches!(next, Move::Evict { .. }) {
                Move::Answer
            } else {
                next
            };
            Some(("Node", node.turn.name().into(), next.patch(handshake, NOW)?))
        };
        self.fleet.handshakes().filter_map(write).collect()
    }

    /// Those of the status loop.
    pub fn status(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for (name, pool) in self.pools.iter() {
            let (
                ruling,
                Self {
                    fleet, verdicts, ..
                },
            ) = (self.ruling(name), self);
            let facts = status::pool::Facts {
                name,
                pool,
                fleet,
                verdicts,
                blocks: &Default::default(),
                ruling: ruling.as_ref(),
                now: NOW,
            };
            let patch = match ruling.as_ref().and_then(|ruling| ruling.rollback.as_ref()) {
                Some(rollback) => {
                    json!({"metadata": {"annotations": {annotation::ROLLBACK: json!(rollback).to_string()}}})
                }
                None => json!({"status": facts.status()}),
            };
            writes.push(("MachineConfigPool", name.clone(), patch));
            writes.extend(ruling.map(|ruling| {
                (
                    "RolloutPolicy",
                    name.clone(),
                    json!({"status": ruling.status}),
                )
            }));
        }
        writes
    }
}
