//! The vocabulary in which scenarios are written.

use serde_json::Value;

use crate::api::PoolName::Worker;
use crate::api::{ConfigEffect, NodeObject, PolicySpec, Release, UpdateKind, annotation};
use crate::simulation::Simulation;
use crate::story::{Event, NodeChoice, NodeEvent, Setup};
use crate::world::World;

pub(super) const MINUTE: i64 = 60;
pub(super) const HOUR: i64 = 60 * MINUTE;

/// A rollout policy with one canary, which rolls back a failure.
pub(super) const CANARY_AND_ROLLBACK: PolicySpec = PolicySpec {
    canaries: 1,
    ..ROLLBACK
};

/// A rollout policy without canaries, which rolls back a failure.
pub(super) const ROLLBACK: PolicySpec = PolicySpec {
    canaries: 0,
    has_canary_selector: false,
    rolls_back: true,
    has_health_gate: false,
    is_frozen: false,
    one_zone_at_a_time: false,
    has_drain_timeout: false,
    is_invalid: false,
    reboots_when_required: false,
    patching: None,
    has_pause: false,
};

/// A cluster that has only the pool `worker`.
pub(super) struct Workers {
    pub(super) nodes: usize,
    pub(super) budget: usize,
    pub(super) policy: Option<PolicySpec>,
}

/// A simulation that a test drives. Unless a method is given a pool, it is about `worker`.
///
/// Nodes and configs go by their numbers. The nodes begin on config 0, and each push adds the next
/// config. Even nodes are in one zone and odd nodes in another, so their order is 0, 2, 4, 1, 3, 5.
pub(super) struct Scenario {
    pub(super) simulation: Simulation,
}

/// Acting.
impl Scenario {
    pub(super) fn new(workers: Workers) -> Self {
        Self::with_setup(&Setup {
            masters: 0,
            workers: workers.nodes,
            budget: workers.budget,
            policy: workers.policy,
        })
    }

    pub(super) fn with_setup(setup: &Setup) -> Self {
        Self {
            simulation: Simulation::new(setup).unwrap(),
        }
    }

    #[track_caller]
    pub(super) fn apply(&mut self, event: Event) -> &mut Self {
        self.simulation.apply(&event).unwrap();
        self
    }

    #[track_caller]
    pub(super) fn push(&mut self, effect: ConfigEffect) -> &mut Self {
        self.apply(Event::push(Worker, effect))
    }

    /// Publishes a release after which the OS asks for a reboot.
    #[track_caller]
    pub(super) fn publish(&mut self, effect: ConfigEffect) -> &mut Self {
        let update = UpdateKind::Reboot;
        self.apply(Event::Publish(Release { effect, update }))
    }

    #[track_caller]
    pub(super) fn set_policy(&mut self, policy: PolicySpec) -> &mut Self {
        self.apply(Event::SetPolicy(Worker, Some(policy)))
    }

    #[track_caller]
    pub(super) fn on_all_nodes(&mut self, event: NodeEvent) -> &mut Self {
        self.apply(Event::AllNodes(Worker, event))
    }

    /// Changes the output of every node's templates, in a way that needs a reboot.
    #[track_caller]
    pub(super) fn relabel_all(&mut self, effect: ConfigEffect) -> &mut Self {
        self.apply(Event::ChangeAllOutputs(Worker, effect, UpdateKind::Reboot))
    }

    /// The same for one node.
    #[track_caller]
    pub(super) fn relabel(&mut self, index: usize, effect: ConfigEffect) -> &mut Self {
        self.on_node(index, NodeEvent::ChangeOutput(effect, UpdateKind::Reboot))
    }

    #[track_caller]
    pub(super) fn on_node(&mut self, index: usize, event: NodeEvent) -> &mut Self {
        self.apply(Event::Node(NodeChoice::Index(index), event))
    }

    #[track_caller]
    pub(super) fn on_last_started_node(&mut self, event: NodeEvent) -> &mut Self {
        self.apply(Event::Node(NodeChoice::LastStarted, event))
    }

    /// Lets this many seconds pass, and fails the test if a promise is broken meanwhile.
    #[track_caller]
    pub(super) fn wait(&mut self, seconds: i64) {
        if let Err(violation) = self.world_mut().pass_time(seconds) {
            panic!("{violation}\n{}", self.world().log);
        }
    }

    pub(super) fn world_mut(&mut self) -> &mut World {
        &mut self.simulation.world
    }
}

/// Observing.
impl Scenario {
    pub(super) fn world(&self) -> &World {
        &self.simulation.world
    }

    /// The nodes that have been sent to a config, in their order.
    pub(super) fn nodes_sent_to(&self, config: usize) -> Vec<&str> {
        let mut names = Vec::new();
        for start in &self.world().starts {
            if start.config == Worker.config(config) {
                names.push(start.node.as_str());
            }
        }
        names
    }

    /// The nodes that have been given a turn in which they keep their config, in their order.
    pub(super) fn nodes_started_in_rounds(&self) -> Vec<&str> {
        let turns = self.world().turns_in_rounds.iter();
        turns.map(|start| start.node.as_str()).collect()
    }

    /// How often each node has been drained, in the order of the nodes' names.
    pub(super) fn drains(&self) -> Vec<usize> {
        let world = self.world();
        let count = |name| world.drains.iter().filter(|other| *other == name).count();
        world.hosts.keys().map(count).collect()
    }

    /// How often each host has rebooted, in the same order.
    pub(super) fn reboots(&self) -> Vec<usize> {
        let hosts = self.world().hosts.values();
        hosts.map(|host| host.reboots).collect()
    }

    /// The release that each host has installed, in the same order.
    pub(super) fn releases(&self) -> Vec<usize> {
        let hosts = self.world().hosts.values();
        hosts.map(|host| host.os.release).collect()
    }

    pub(super) fn message(&self) -> &str {
        &self.world().statuses[&Worker].message
    }

    /// Whether every node runs this config, is healthy, and asks for no refresh.
    pub(super) fn all_run(&self, config: usize) -> bool {
        let config = Worker.config(config);
        let mut nodes = self.world().api.members(Worker);
        nodes.all(|node| node.is_up_to_date(&config) && node.is_healthy())
    }

    pub(super) fn state(&self) -> &str {
        self.world().statuses[&Worker].state
    }

    pub(super) fn record(&self) -> Value {
        let pool = self.world().api.pool(Worker);
        serde_json::from_str(&pool.annotations[annotation::RECORD]).unwrap()
    }

    pub(super) fn node(&self, number: usize) -> &NodeObject {
        &self.world().api.nodes[&format!("node-{number}")]
    }
}
