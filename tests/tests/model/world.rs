//! One state of a small cluster: the API server's objects, the programs' memory, and the hosts.

use mco_tests::invariants::{RUNNING_CONTROLLER, Violation};
use serde_json::{Value, json};

use crate::cache::{Program, StaleCache};
use crate::json::Json;
use crate::objects::{ObjectKey, Objects, Write};
use crate::safety;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct World {
    pub(crate) objects: Objects,
    pub(crate) operator: OperatorState,
    pub(crate) controller: ControllerState,
    pub(crate) hosts: Vec<Host>,
    /// At most one cache is stale at a time.
    pub(crate) stale_cache: Option<StaleCache>,
    /// The invariant that the last write broke, if it broke one.
    pub(crate) violation: Option<Violation>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct OperatorState {
    /// The operator's version. In a cluster with a ClusterVersion, this is its `--release-image`.
    pub(crate) version: &'static str,
    /// The revision of the ControllerConfig that the sync loop last found up to date, or null.
    pub(crate) synced_revision: Json,
    pub(crate) release_tasks: ReleaseTasks,
}

/// The background tasks of the ClusterVersion controller, which runs inside the operator.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct ReleaseTasks {
    /// The cached objects of the pass that last gave the tasks their inputs.
    pub(crate) requested_from: Vec<Json>,
    pub(crate) has_retrieved: bool,
    pub(crate) has_applied: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ControllerState {
    pub(crate) version: &'static str,
    /// The outcome of each pool's render, as the configs loop last published it, or null.
    pub(crate) render_results: Json,
}

/// The machine behind one Node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Host {
    pub(crate) node: &'static str,
    pub(crate) current_config: &'static str,
    /// The config of the last update, if that update failed and was undone.
    pub(crate) failed_config: Option<&'static str>,
}

impl OperatorState {
    fn at_start(version: &'static str) -> Self {
        Self {
            version,
            synced_revision: Json::NULL,
            release_tasks: ReleaseTasks::default(),
        }
    }
}

impl ControllerState {
    fn at_start(version: &'static str) -> Self {
        Self {
            version,
            render_results: Json::NULL,
        }
    }
}

impl World {
    /// A cluster with these objects, in which both programs have just started as `version`.
    pub(crate) fn new(version: &'static str, initial_objects: &[Write]) -> Self {
        let mut objects = Objects::default();
        let mut hosts = Vec::new();
        for write in initial_objects {
            objects.set(write.key, write.apply_to(Json::NULL));
            if write.key.kind == "Node" {
                hosts.push(Host {
                    node: write.key.name,
                    current_config: "none",
                    failed_config: None,
                });
            }
        }

        Self {
            objects,
            operator: OperatorState::at_start(version),
            controller: ControllerState::at_start(version),
            hosts,
            stale_cache: None,
            violation: None,
        }
    }

    /// Returns the object as the API server has it, or null if it does not exist.
    pub(crate) fn get(&self, kind: &'static str, name: &'static str) -> Json {
        self.objects.get(ObjectKey { kind, name })
    }

    /// Returns the objects of one kind as the API server has them.
    pub(crate) fn list(&self, kind: &str) -> Vec<&'static Value> {
        let mut objects = Vec::new();
        for (key, object) in self.objects.iter() {
            if key.kind == kind {
                objects.push(object.value());
            }
        }
        objects
    }

    /// Returns the objects of these kinds as `program` has them in its caches.
    pub(crate) fn cached_objects(&self, program: Program, kinds: &[&str]) -> Vec<Json> {
        let stale = self.stale_cache_of(program);
        let stale_kind = stale.map(|stale| stale.cache.kind);

        let mut objects = Vec::new();
        for (key, object) in self.objects.iter() {
            if kinds.contains(&key.kind) && Some(key.kind) != stale_kind {
                objects.push(*object);
            }
        }
        if let Some(stale) = stale
            && kinds.contains(&stale.cache.kind)
        {
            for (_, object) in stale.objects.iter() {
                objects.push(*object);
            }
        }
        objects
    }

    /// Makes a write that has no precondition, and checks the invariants.
    pub(crate) fn write(&mut self, write: Write) {
        let before = self.objects.get(write.key);
        let after = write.apply_to(before);
        if before == after {
            return;
        }

        self.objects.set(write.key, after);
        if let Some(stale) = &mut self.stale_cache
            && stale.cache.kind == write.key.kind
        {
            stale.outdated.insert(write.key);
        }
        self.violation = safety::find_violation(before, after, &self.objects);
    }

    /// Returns the world after a write that names the resource version in `program`'s cache.
    ///
    /// If that version is outdated, the API server refuses the write, and nothing changes.
    pub(crate) fn after_write_by(&self, program: Program, write: Write) -> Self {
        let mut next = self.clone();
        match self.stale_cache_of(program) {
            Some(stale) if stale.outdated.contains(&write.key) => {}
            _ => next.write(write),
        }
        next
    }

    /// Restarts a program, which loses its memory and gets fresh caches.
    pub(crate) fn restart(&mut self, program: Program) {
        match program {
            Program::Operator => self.operator = OperatorState::at_start(self.operator.version),
            Program::Controller => {
                self.controller = ControllerState::at_start(self.controller.version);
            }
        }
        if self.stale_cache_of(program).is_some() {
            self.stale_cache = None;
        }
    }

    /// Restarts a program as another version.
    pub(crate) fn deploy(&mut self, program: Program, version: &'static str) {
        self.restart(program);
        match program {
            Program::Operator => self.operator.version = version,
            Program::Controller => {
                self.controller.version = version;

                // The invariants learn from this object which controller is running.
                let marker = json!({"metadata": {"labels": {"version": version}}});
                self.write(Write::new("ClusterOperator", RUNNING_CONTROLLER, marker));
            }
        }
    }

    fn stale_cache_of(&self, program: Program) -> Option<&StaleCache> {
        let stale = self.stale_cache.as_ref();
        stale.filter(|stale| stale.cache.program == program)
    }
}
