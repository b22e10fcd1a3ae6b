//! The world's objects, and the ways to change them.

use std::collections::BTreeMap;

use super::autoscaler::Autoscaler;
use super::log::Log;
use crate::api::annotation::STATE;
use crate::api::{
    Api, ConfigEffect, NodeObject, PoolName, PoolObject, PoolObjects, Release, RenderedConfig,
    UpdateKind,
};
use crate::checker::{Checker, ReportedStatus};
use crate::controller::{Controller, WatchEvent};
use crate::host::Host;
use crate::story::Setup;

/// When every story begins: a Monday in 2027.
const START_TIME: i64 = 1_799_020_800;

pub(crate) struct World {
    pub(crate) api: Api,
    /// The host of every node that there has ever been, by name.
    pub(crate) hosts: BTreeMap<String, Host>,
    pub(crate) controller: Controller,
    pub(crate) autoscaler: Option<Autoscaler>,
    pub(crate) checker: Checker,
    /// Every start of a node so far, in order.
    pub(crate) starts: Vec<NodeStart>,
    /// Every start so far of a turn in which a node keeps its config, in order.
    pub(crate) turns_in_rounds: Vec<NodeStart>,
    /// The name of each node that the controller has cordoned so far, in order.
    pub(crate) drains: Vec<String>,
    /// The status of each pool in the latest decision.
    pub(crate) statuses: BTreeMap<PoolName, ReportedStatus>,
    pub(crate) log: Log,
    /// The last number that was given out as a resource version or a UID.
    last_id: u64,
    /// Whether a Node, a record or a host's update has changed since the last second ended.
    pub(super) has_changed: bool,
}

/// The controller has given a node a turn.
#[derive(Debug)]
pub(crate) struct NodeStart {
    pub(crate) node: String,
    pub(crate) config: String,
    pub(crate) time: i64,
}

impl World {
    /// A cluster whose nodes run config 0 of their pools, and whose controller has just started.
    pub(crate) fn new(setup: &Setup) -> Self {
        let api = api_without_nodes(setup);
        let mut world = Self {
            controller: Controller::start(&api),
            api,
            hosts: BTreeMap::new(),
            autoscaler: None,
            checker: Checker::default(),
            starts: Vec::new(),
            turns_in_rounds: Vec::new(),
            drains: Vec::new(),
            statuses: BTreeMap::new(),
            log: Log::default(),
            last_id: 0,
            has_changed: false,
        };
        for _ in 0..setup.masters {
            world.add_node(PoolName::Master, &PoolName::Master.config(0));
        }
        for _ in 0..setup.workers {
            world.add_node(PoolName::Worker, &PoolName::Worker.config(0));
        }
        world
    }

    /// A number that has not been used as a resource version or a UID.
    pub(crate) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Logs an event of the story.
    pub(crate) fn log_event(&mut self, text: impl AsRef<str>) {
        self.log.add(self.api.now - START_TIME, text.as_ref());
    }

    /// Logs something that the cluster did in reaction to the story's events.
    pub(super) fn log_reaction(&mut self, text: String) {
        self.log_event(format!("    {text}"));
    }

    pub(crate) fn restart_controller(&mut self) {
        self.controller = Controller::start(&self.api);
        self.checker.on_controller_restart(self.api.now);
    }

    pub(crate) fn objects_mut(&mut self, pool: PoolName) -> &mut PoolObjects {
        self.api.pools.get_mut(&pool).unwrap()
    }

    pub(crate) fn host_mut(&mut self, node: &str) -> &mut Host {
        self.hosts.get_mut(node).unwrap()
    }

    /// Changes a pool and gives it a new resource version, unless the pool is deleted.
    pub(crate) fn edit_pool(&mut self, name: PoolName, edit: impl FnOnce(&mut PoolObject)) {
        let resource_version = self.next_id();
        if let Some(pool) = &mut self.objects_mut(name).pool {
            edit(pool);
            pool.resource_version = resource_version;
        }
    }

    /// Adds a healthy node that runs `config`, and returns its name.
    pub(crate) fn add_node(&mut self, role: PoolName, config: &str) -> String {
        let (node, host) = self.make_node(role, config);
        let name = node.name.clone();
        self.hosts.insert(name.clone(), host);
        self.store_node(node);
        name
    }

    /// The next node and its host, which are not in the cluster yet.
    pub(super) fn make_node(&self, role: PoolName, config: &str) -> (NodeObject, Host) {
        let node = NodeObject::new(self.hosts.len(), role, config, self.api.now);
        (node, Host::new(config))
    }

    pub(crate) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut NodeObject)) {
        let mut node = self.api.nodes[name].clone();
        edit(&mut node);
        self.store_node(node);
    }

    /// Stores a Node unless it is unchanged, and tells the checker and the controller's watch.
    pub(super) fn store_node(&mut self, mut node: NodeObject) {
        if self.api.nodes.get(&node.name) == Some(&node) {
            return;
        }
        node.resource_version = self.next_id();
        node.is_new &= !node.is_open_to_workloads() && !node.is_treated_as_joined();
        let previous = self.api.nodes.insert(node.name.clone(), node.clone());

        let previous = previous.as_ref().unwrap_or(&node);
        self.checker.on_node_change(previous, &node, self.api.now);
        self.log_node_change(previous, &node);

        let event = WatchEvent::Changed(node);
        self.controller.undelivered.push_back(event);
        self.has_changed = true;
    }

    fn log_node_change(&mut self, previous: &NodeObject, node: &NodeObject) {
        let name = &node.name;
        if node.is_healthy() && !previous.is_healthy() {
            self.log_reaction(format!("{name} is healthy"));
        }
        if previous.is_healthy() && !node.is_healthy() {
            self.log_reaction(format!("{name} is unhealthy"));
        }

        let has_just_finished = node.is_done() && !previous.is_done();
        let has_just_failed = node.has_failed() && !previous.has_failed();
        if has_just_finished || has_just_failed {
            let state = node.annotation(STATE);
            self.log_reaction(format!("{name} is {state} with {}", node.desired_config()));
        }
    }

    pub(crate) fn delete_node(&mut self, name: &str) {
        let node = &self.api.nodes[name];
        self.checker.on_node_deletion(node, &self.api);
        self.api.nodes.remove(name);

        let event = WatchEvent::Deleted(name.to_owned());
        self.controller.undelivered.push_back(event);
        self.has_changed = true;
    }
}

fn api_without_nodes(setup: &Setup) -> Api {
    let first_release = Release {
        effect: ConfigEffect::Good,
        update: UpdateKind::Restart,
    };
    let mut api = Api {
        now: START_TIME,
        releases: vec![first_release],
        ..Api::default()
    };
    for name in PoolName::ALL {
        let pool = PoolObject {
            budget: setup.budget,
            ..PoolObject::default()
        };
        let objects = PoolObjects {
            pool: Some(pool),
            rendered: name.config(0),
            ..PoolObjects::default()
        };
        api.pools.insert(name, objects);

        let config = RenderedConfig {
            effect: ConfigEffect::Good,
            update: UpdateKind::Reboot,
            exists: true,
        };
        api.configs.insert(name.config(0), config);
    }
    api
}
