//! The cluster, its hosts and the controller, moving on in seconds under the checker's eye.

use std::collections::BTreeMap;

use mco_rollout::{Action, Decision, DrainStep, NodeWrite, PoolAnnotations, PoolDecision};
use serde_json::json;

use crate::api::*;
use crate::checker::{Broken, Checker, Disruption, Report};
use crate::controller::{Controller, NodeEvent};
use crate::host::Host;
use crate::story::Setup;

/// A Monday in 2027.
const START: i64 = 1_799_020_800;
/// A controller that needs more passes in one second is going round in circles.
const MOST_PASSES: usize = 40;

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) api: Api,
    pub(crate) hosts: BTreeMap<String, Host>,
    pub(crate) controller: Controller,
    pub(crate) checker: Checker,
    /// Every start of a node so far.
    pub(crate) starts: Vec<Start>,
    /// What each pool last said of itself.
    pub(crate) reports: BTreeMap<PoolName, Report>,
    /// `None` unless the story is being told to a person.
    pub(crate) log: Option<Vec<String>>,
    /// Gives out resource versions, UIDs and names.
    counter: u64,
    has_changed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) node: String,
    pub(crate) config: String,
    pub(crate) at: i64,
}

impl World {
    /// A cluster at rest, in which every pool has rolled out its config 0.
    pub(crate) fn new(setup: &Setup) -> Result<Self, Broken> {
        let mut api = Api {
            now: START,
            ..Api::default()
        };
        for name in PoolName::ALL {
            let pool = PoolObject {
                budget: setup.budget,
                ..PoolObject::default()
            };
            api.pools.insert(
                name,
                PoolObjects {
                    pool: Some(pool),
                    rendered: name.config(0),
                    ..PoolObjects::default()
                },
            );
            api.configs.insert(
                name.config(0),
                Config {
                    quality: Quality::Good,
                    needs_drain: true,
                    exists: true,
                },
            );
        }
        let mut world = Self {
            controller: Controller::start(&api),
            api,
            hosts: BTreeMap::new(),
            checker: Checker::default(),
            starts: Vec::new(),
            reports: BTreeMap::new(),
            log: None,
            counter: 0,
            has_changed: false,
        };
        for (role, count) in [
            (PoolName::Master, setup.masters),
            (PoolName::Worker, setup.workers),
        ] {
            for _ in 0..count {
                world.add_node(role, &role.config(0));
            }
        }
        world.pass_time(2 * SETTLE)?;
        world.objects(PoolName::Worker).policy = setup.policy;
        world.pass_time(2 * SETTLE)?;
        Ok(world)
    }

    pub(crate) fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(crate) fn say(&mut self, line: impl FnOnce() -> String) {
        if let Some(log) = &mut self.log {
            // The zeros in a config's name only get in the way.
            let line = line().replace("rendered-", "").replace(&"0".repeat(30), "");
            log.push(format!("{:>6}s  {line}", self.api.now - START));
        }
    }

    pub(crate) fn restart_controller(&mut self) {
        self.controller = Controller::start(&self.api);
        self.checker.controller_restarts(self.api.now);
    }

    pub(crate) fn objects(&mut self, pool: PoolName) -> &mut PoolObjects {
        self.api.pools.get_mut(&pool).unwrap()
    }

    pub(crate) fn edit_pool(&mut self, name: PoolName, edit: impl FnOnce(&mut PoolObject)) {
        let version = self.next_number();
        if let Some(pool) = &mut self.objects(name).pool {
            edit(pool);
            pool.version = version;
        }
    }

    pub(crate) fn add_node(&mut self, role: PoolName, config: &str) -> String {
        let number = self.hosts.len();
        let name = format!("node-{number}");
        let well = Condition {
            is_good: true,
            since: self.api.now,
        };
        let annotations = [(CURRENT, config), (DESIRED, config), (STATE, "Done")];
        self.hosts.insert(
            name.clone(),
            Host {
                config: config.into(),
                ..Host::default()
            },
        );
        self.store_node(NodeObject {
            name: name.clone(),
            version: 0,
            number,
            role,
            held: false,
            cordoned: false,
            taints: json!([]),
            annotations: annotations
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            ready: well,
            disk: well,
        });
        name
    }

    pub(crate) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut NodeObject)) {
        let mut node = self.api.nodes[name].clone();
        edit(&mut node);
        if node != self.api.nodes[name] {
            self.store_node(node);
        }
    }

    fn store_node(&mut self, mut node: NodeObject) {
        node.version = self.next_number();
        let before = self.api.nodes.insert(node.name.clone(), node.clone());
        self.checker
            .node_changed(before.as_ref(), &node, self.api.now);
        if let Some(before) = before {
            if before.is_well() != node.is_well() {
                self.say(|| {
                    format!(
                        "    {} is {}",
                        node.name,
                        if node.is_well() { "well" } else { "unwell" }
                    )
                });
            }
            if (before.is_done(), before.has_failed()) != (node.is_done(), node.has_failed())
                && node.get(STATE) != "Working"
                && (node.is_done() || node.has_failed())
            {
                self.say(|| {
                    format!(
                        "    {} is {} with {}",
                        node.name,
                        node.get(STATE),
                        node.get(DESIRED)
                    )
                });
            }
        }
        self.controller
            .node_events
            .push_back(NodeEvent::Changed(node));
        self.has_changed = true;
    }

    pub(crate) fn delete_node(&mut self, name: &str) {
        self.checker.node_deleted(&self.api.nodes[name], &self.api);
        self.api.nodes.remove(name);
        self.controller
            .node_events
            .push_back(NodeEvent::Deleted(name.into()));
        self.has_changed = true;
    }

    /// Runs for this long, and jumps over the times in which nothing is due.
    pub(crate) fn pass_time(&mut self, seconds: i64) -> Result<(), Broken> {
        let end = self.api.now + seconds;
        while self.api.now < end {
            let is_active = self.tick()?;
            let next = if is_active {
                self.api.now + 1
            } else {
                self.next_timer().unwrap_or(end)
            };
            self.api.now = next.min(end);
        }
        Ok(())
    }

    fn next_timer(&self) -> Option<i64> {
        let of_hosts = self
            .api
            .nodes
            .values()
            .flat_map(|node| self.hosts[&node.name].timers(node));
        let of_caches = [
            self.controller.nodes_stale_until,
            self.controller.pools_stale_until,
        ];
        of_hosts
            .chain(of_caches)
            .chain(self.controller.alarm)
            .filter(|time| *time > self.api.now)
            .min()
    }

    /// One second. Returns whether anything happened in it.
    fn tick(&mut self) -> Result<bool, Broken> {
        self.step_hosts();
        self.checker.observe(&self.api);
        self.run_controller()?;
        let is_active = std::mem::take(&mut self.has_changed);
        if !is_active && !self.controller.is_behind(&self.api) {
            self.checker.at_rest(&self.api, &self.reports)?;
        }
        Ok(is_active)
    }

    fn step_hosts(&mut self) {
        for name in self.api.nodes.keys().cloned().collect::<Vec<_>>() {
            let host = self.hosts.get_mut(&name).unwrap();
            if host.deleted_at.is_some_and(|time| time <= self.api.now) {
                self.say(|| format!("    the autoscaler deletes {name}"));
                self.delete_node(&name);
                continue;
            }
            let was_updating = host.update.is_some();
            let mut node = self.api.nodes[&name].clone();
            host.step(&mut node, &self.api);
            self.has_changed |= was_updating != host.update.is_some();
            if node != self.api.nodes[&name] {
                self.store_node(node);
            }
        }
    }

    /// The controller decides only when a cache has changed or its alarm rings, as the real one does.
    pub(crate) fn run_controller(&mut self) -> Result<(), Broken> {
        let mut is_due = self
            .controller
            .alarm
            .is_some_and(|alarm| alarm <= self.api.now);
        for _ in 0..MOST_PASSES {
            is_due |= self.controller.catch_up(&self.api);
            self.answer_handshakes();
            is_due |= self.controller.catch_up(&self.api);
            if !is_due {
                return Ok(());
            }
            let decision = self.controller.decide(&self.api);
            is_due = self.controller.read_gates(&decision, &self.api);
            self.carry_out(&decision, is_due)?;
        }
        Err(Broken::rest("the controller goes on writing".into()))
    }

    fn carry_out(&mut self, decision: &Decision, is_provisional: bool) -> Result<(), Broken> {
        let is_behind = self.controller.is_behind(&self.api);
        self.reports.clear();
        for name in PoolName::ALL {
            let Some(decided) = decision.pools.get(name.as_str()) else {
                continue;
            };
            self.store_record(name, decided, is_behind)?;
            let report = Report {
                state: decided.status.state.as_str(),
                is_waiting: decided.status.state.is_waiting(),
                message: decided.status.message.clone(),
            };
            if !is_provisional {
                self.checker.reported(name, &report, &self.api)?;
            }
            self.reports.insert(name, report);
            for write in &decided.writes {
                self.write_to_node(write, is_behind)?;
            }
        }
        for write in &decision.poolless_writes {
            self.write_to_node(write, is_behind)?;
        }
        Ok(())
    }

    fn store_record(
        &mut self,
        name: PoolName,
        decided: &PoolDecision,
        is_behind: bool,
    ) -> Result<(), Broken> {
        let cached = &self.controller.pools[&name];
        let annotations = PoolAnnotations::of(&decided.record);
        let seen = cached.objects.pool.as_ref().unwrap();
        let is_stored = annotations == cached.annotations && seen.target == decided.record.target;
        let is_conflict = self.api.pools[&name]
            .pool
            .as_ref()
            .is_none_or(|pool| pool.version != seen.version);
        if is_conflict {
            return Ok(());
        }
        if is_stored {
            self.objects(name)
                .backup
                .get_or_insert_with(|| decided.record.to_json());
            return Ok(());
        }
        if seen.target != decided.record.target {
            self.say(|| format!("    the target of {name} is {}", decided.record.target));
        }
        self.edit_pool(name, |pool| {
            merge_annotations(
                &mut pool.annotations,
                &json!({"metadata": {"annotations": annotations.to_patch()}}),
            );
            pool.target = decided.record.target.clone();
        });
        self.objects(name).backup = Some(decided.record.to_json());
        self.has_changed = true;
        self.checker.record_stored(name, &self.api, is_behind)
    }

    fn write_to_node(&mut self, write: &NodeWrite, is_behind: bool) -> Result<(), Broken> {
        let name = &write.node;
        let seen = self.controller.fleet.node(name).unwrap();
        let version = seen.resource_version.clone();
        let patch = write.action.patch(seen, timestamp(self.api.now));
        self.controller
            .fleet
            .set_pending(name, &version, Some(write.action.as_pending()));
        if self
            .api
            .nodes
            .get(name)
            .is_none_or(|node| node.version.to_string() != *version)
        {
            return Ok(());
        }
        match &write.action {
            Action::Start { target, .. } => {
                self.say(|| format!("    the controller aims {name} at {target}"));
                self.checker
                    .disrupts(name, Disruption::Start(target), &self.api, is_behind)?;
                self.starts.push(Start {
                    node: name.clone(),
                    config: target.clone(),
                    at: self.api.now,
                });
            }
            Action::Admit => {
                self.say(|| format!("    the controller cordons {name}"));
                self.checker
                    .disrupts(name, Disruption::Admission, &self.api, is_behind)?;
            }
            _ => {}
        }
        self.edit_node(name, |node| node.merge(&patch));
        Ok(())
    }

    fn answer_handshakes(&mut self) {
        let fleet = &self.controller.fleet;
        let mut patches = Vec::new();
        for seen in fleet.with_handshake() {
            let name = seen.turn.name();
            let step = match DrainStep::next(seen, fleet) {
                Some(DrainStep::Evict { .. })
                    if self.hosts[name].drain_blocked_until > self.api.now =>
                {
                    continue;
                }
                Some(DrainStep::Evict { .. }) => DrainStep::Answer,
                Some(step) => step,
                None => continue,
            };
            if self
                .api
                .nodes
                .get(name)
                .is_some_and(|node| node.version.to_string() == *seen.resource_version)
            {
                patches.extend(
                    step.patch(seen, timestamp(self.api.now))
                        .map(|patch| (name.to_owned(), patch)),
                );
            }
        }
        for (name, patch) in patches {
            self.edit_node(&name, |node| node.merge(&patch));
        }
    }
}
