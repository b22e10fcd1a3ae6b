//! The controller's loops: they call the core, and write its decisions to the API server.

use mco_crds::parsed::NodeSummary;
use mco_rollout::{Decision, DrainStep, NodeAction, NodeWrite, PoolAnnotations, Record};
use serde_json::{Value, json};

use super::state::{NodeStart, World};
use crate::api::{PoolName, Tasks, annotation, timestamp};
use crate::checker::{CacheState, Disruption, Promise, ReportedStatus, Violation};

/// A controller that needs more decisions than this in one second is in an endless loop.
const MAX_DECISIONS_PER_SECOND: usize = 40;

/// Whether the controller may decide differently at once, without any change in the cluster.
#[derive(Clone, Copy, PartialEq)]
enum Finality {
    Final,
    /// A new reading of the health gates has arrived since the decision was made.
    Provisional,
}

impl World {
    /// Like the real controller, this decides only if a cache has changed, a health gate has been
    /// read, or the last decision has expired.
    pub(super) fn run_controller(&mut self) -> Result<(), Violation> {
        let mut is_due = match self.controller.decision_expires {
            Some(expires) => expires <= self.api.now,
            None => false,
        };
        for _ in 0..MAX_DECISIONS_PER_SECOND {
            is_due |= self.controller.sync_caches(&self.api);
            self.answer_drain_requests();
            is_due |= self.controller.sync_caches(&self.api);
            if !is_due {
                return Ok(());
            }

            let decision = self.controller.decide(&self.api);
            let has_new_reading = self.controller.read_health_gates(&decision, &self.api);
            let finality = if has_new_reading {
                Finality::Provisional
            } else {
                Finality::Final
            };
            self.carry_out(&decision, finality)?;
            is_due = has_new_reading;
        }
        Err(Promise::FleetComesToRest.broken("the controller goes on writing"))
    }

    fn carry_out(&mut self, decision: &Decision, finality: Finality) -> Result<(), Violation> {
        let caches = if self.controller.is_behind(&self.api) || self.outdates_itself(decision) {
            CacheState::Stale
        } else {
            CacheState::Current
        };

        self.statuses.clear();
        for name in PoolName::ALL {
            let Some(pool_decision) = decision.pools.get(name.as_str()) else {
                continue;
            };
            self.store_record(name, &pool_decision.record, caches)?;

            let status = ReportedStatus {
                state: pool_decision.status.state.as_str(),
                is_waiting: pool_decision.status.state.is_waiting(),
                message: pool_decision.status.message.clone(),
            };
            if finality == Finality::Final {
                self.checker.check_status(name, &status, &self.api)?;
            }
            self.checker.on_status(name, &status);
            self.statuses.insert(name, status);

            for write in &pool_decision.writes {
                self.write_to_node(write, caches)?;
            }
        }
        for write in &decision.poolless_writes {
            self.write_to_node(write, caches)?;
        }
        Ok(())
    }

    /// Whether one of the decision's own writes brings a node into a budget that the others were
    /// decided without. Such a node has never served, or the core could not see that it has.
    fn outdates_itself(&self, decision: &Decision) -> bool {
        let mut writes = decision.pools.values().flat_map(|pool| &pool.writes);
        writes.any(|write| self.fails_workload_check(write) || self.joins_out_of_service(write))
    }

    fn joins_out_of_service(&self, write: &NodeWrite) -> bool {
        let node = &self.api.nodes[&write.node];
        let is_finishing = matches!(write.action, NodeAction::FinishJoining(_)) && node.is_new;
        is_finishing && (node.cordoned || !node.is_healthy())
    }

    fn fails_workload_check(&self, write: &NodeWrite) -> bool {
        write.action.needs_empty_node() && self.hosts[&write.node].has_workloads
    }

    /// Writes a record to its pool, and then to the pool's ConfigMap.
    fn store_record(
        &mut self,
        name: PoolName,
        record: &Record,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let cached = &self.controller.pools[&name];
        let cached_pool = cached.objects.pool.as_ref().unwrap();
        let is_conflict = match &self.api.pools[&name].pool {
            Some(pool) => pool.resource_version != cached_pool.resource_version,
            None => true,
        };
        if is_conflict {
            return Ok(());
        }

        let annotations = PoolAnnotations::of(record);
        let has_new_target = cached_pool.target != record.target;
        if annotations == cached.annotations && !has_new_target {
            let backup = &mut self.objects_mut(name).backup;
            if backup.is_none() {
                *backup = Some(record.to_json());
            }
            return Ok(());
        }

        if has_new_target {
            self.log_reaction(format!("the target of {name} is {}", record.target));
        }
        let patch = json!({"metadata": {"annotations": annotations.to_patch()}});
        self.edit_pool(name, |pool| {
            annotation::merge(&mut pool.annotations, &patch);
            pool.target = record.target.clone();
        });
        self.objects_mut(name).backup = Some(record.to_json());
        self.has_changed = true;
        self.checker.on_record_stored(name, &self.api, caches)
    }

    fn write_to_node(&mut self, write: &NodeWrite, caches: CacheState) -> Result<(), Violation> {
        let name = &write.node;
        let mut action = &write.action;
        let has_workloads = self.fails_workload_check(write);
        let now = timestamp(self.api.now);
        let fleet = &mut self.controller.fleet;
        let cached = fleet.node(name).unwrap();
        let version = cached.resource_version.clone();
        let mut patch = write.patch(fleet, now).unwrap();
        if has_workloads {
            action = &NodeAction::NoteJoined;
            patch = action.patch(cached, now);
        }
        fleet.set_pending(name, &version, Some(write.action.as_pending()));

        // The API server refuses a patch that names an outdated resource version.
        if !self.api.has_node_version(name, &version) {
            return Ok(());
        }
        let tasks = patch["metadata"]["annotations"][annotation::TASKS].as_str();
        self.check_tasks(name, action, tasks, caches)?;
        self.check_write(name, action, tasks.is_some(), caches)?;
        self.patch_node(name, &patch);
        Ok(())
    }

    /// Logs the tasks that a write gives, and has the checker verify those of each turn.
    fn check_tasks(
        &mut self,
        name: &str,
        action: &NodeAction,
        tasks: Option<&str>,
        caches: CacheState,
    ) -> Result<(), Violation> {
        if let Some(tasks) = tasks {
            self.log_reaction(format!("the controller gives {name} the tasks {tasks}"));
        }
        if *action == NodeAction::WithdrawTasks {
            self.log_reaction(format!("the controller withdraws the tasks of {name}"));
        }
        let is_start = matches!(
            action,
            NodeAction::Start { .. } | NodeAction::StartInRound { .. }
        );
        if !is_start && tasks.is_none() {
            return Ok(());
        }
        let tasks = tasks.and_then(Tasks::parse);
        self.checker
            .on_turn(name, tasks.as_ref(), &self.api, caches)
    }

    /// Logs a write that disturbs a node or opens it to workloads, and has the checker verify it.
    fn check_write(
        &mut self,
        name: &str,
        action: &NodeAction,
        gives_tasks: bool,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let disruption = match action {
            NodeAction::Start { target, .. } => {
                self.note_start(name, target);
                Disruption::Start { config: target }
            }
            NodeAction::StartInRound { .. } => {
                self.note_turn_in_round(name);
                Disruption::TurnInRound { gives_tasks }
            }
            NodeAction::ExtendTurn => {
                self.note_turn_in_round(name);
                return self.checker.on_extended_turn(name, &self.api, caches);
            }
            NodeAction::AdmitDrain { .. } => {
                self.log_reaction(format!("the controller cordons {name}"));
                self.drains.push(name.to_owned());
                Disruption::Drain
            }
            NodeAction::Configure { config } => {
                self.note_start(name, config);
                return self
                    .checker
                    .on_first_config(name, config, &self.api, caches);
            }
            NodeAction::WaiveDrain => {
                self.log_reaction(format!("the controller waives the drain of {name}"));
                return self.checker.on_waived_drain(name, &self.api, caches);
            }
            NodeAction::FinishJoining(_) => {
                self.log_reaction(format!("the controller opens {name} to workloads"));
                return self.checker.on_lifted_taint(name, &self.api, caches);
            }
            _ => return Ok(()),
        };
        self.checker
            .on_disruption(name, disruption, &self.api, caches)
    }

    fn note_start(&mut self, name: &str, config: &str) {
        self.log_reaction(format!("the controller sends {name} to {config}"));
        self.starts.push(NodeStart {
            node: name.to_owned(),
            config: config.to_owned(),
            time: self.api.now,
        });
    }

    fn note_turn_in_round(&mut self, name: &str) {
        self.log_reaction(format!("the controller starts {name} in a round"));
        self.turns_in_rounds.push(NodeStart {
            node: name.to_owned(),
            config: self.api.nodes[name].desired_config().to_owned(),
            time: self.api.now,
        });
    }

    /// Takes the next step in the drain handshake of every node.
    fn answer_drain_requests(&mut self) {
        let handshakes = self.controller.fleet.nodes_with_handshake();
        let cached_nodes: Vec<NodeSummary> = handshakes.cloned().collect();
        for cached in &cached_nodes {
            let name = cached.name();
            if let Some(step) = self.next_drain_step(cached)
                && self.api.has_node_version(name, &cached.resource_version)
                && let Some(patch) = step.patch(cached, timestamp(self.api.now))
            {
                self.patch_node(name, &patch);
            }
        }
    }

    /// The simulator has no pods, so the evictions end at once unless the story blocks the drain.
    fn next_drain_step(&self, cached: &NodeSummary) -> Option<DrainStep> {
        let step = DrainStep::next(cached, &self.controller.fleet)?;
        let is_blocked = self.hosts[cached.name()].drain_blocked_until > self.api.now;
        match step {
            DrainStep::Evict { .. } if is_blocked => None,
            DrainStep::Evict { .. } => Some(DrainStep::ReportDrained),
            _ => Some(step),
        }
    }

    fn patch_node(&mut self, name: &str, patch: &Value) {
        self.edit_node(name, |node| node.apply_patch(patch));
    }
}
