//! Judges the eight promises. It uses nothing of the core: it sees the true cluster, the controller's writes
//! and the stored record as plain JSON, and keeps a memory of its own.

mod budget;
mod consent;
mod evidence;
mod history;
mod rest;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::api::*;

/// A promise that was broken.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Broken {
    /// Its number; 0 for the promise that the fleet comes to rest on the right config.
    pub(crate) promise: u8,
    pub(crate) how: String,
}

impl Broken {
    pub(crate) fn rest(how: String) -> Self {
        Self { promise: 0, how }
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.promise {
            0 => write!(f, "the fleet does not come to rest: {}", self.how),
            number => write!(f, "promise {number} is broken: {}", self.how),
        }
    }
}

fn ensure(holds: bool, promise: u8, how: impl FnOnce() -> String) -> Result<(), Broken> {
    if holds {
        Ok(())
    } else {
        Err(Broken {
            promise,
            how: how(),
        })
    }
}

/// What a pool says of itself.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub(crate) state: &'static str,
    pub(crate) is_waiting: bool,
    pub(crate) message: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Disruption<'a> {
    /// The node is aimed at this config.
    Start(&'a str),
    Admission,
}

#[derive(Clone, Default)]
pub(crate) struct Checker {
    nodes: BTreeMap<String, NodeMemory>,
    pools: BTreeMap<PoolName, PoolMemory>,
    restarted_at: i64,
}

#[derive(Clone, Default)]
struct NodeMemory {
    /// The pool and the number of the rollout that last started it.
    started_by: Option<(PoolName, u64)>,
    was_unwell_at_start: bool,
    /// When it was started, or last got an answer from the controller.
    last_served: i64,
    /// It is unwell, and has not been well since its own update.
    is_hurt: bool,
    /// An autoscaler began to remove it while it was in no trouble.
    left_while_well: bool,
    /// The last time at which it was unwell or had failed.
    troubled_at: i64,
    /// Since when it has run its config and been healthy.
    well_since: Option<i64>,
}

#[derive(Clone, Default)]
struct PoolMemory {
    /// The record that was last stored.
    record: Value,
    /// The configs that an administrator has asked for again, and that may so leave the rejected ones.
    allowed_again: BTreeSet<String>,
    accepted: BTreeSet<String>,
    /// The largest odd size that the control plane has kept for a while since the last `accept`.
    control_plane_size: usize,
    /// What the pool's objects were when they last came or went or were rendered anew, and when that was.
    identity: Option<(u64, bool, String)>,
    changed_at: i64,
    shape: Shape,
    reshaped_at: i64,
    is_blamed: bool,
    /// The last time at which a node that the present rollout started gave it cause to fail.
    blamed_at: Option<i64>,
    /// The nodes of the present rollout that vanished in trouble: any such, and those that its config killed.
    vanished: usize,
    killed: usize,
}

/// What a pool's limits depend on.
#[derive(Clone, Default, PartialEq)]
struct Shape {
    budget: Option<usize>,
    timeout: i64,
    members: Vec<usize>,
}

impl PoolMemory {
    fn rollout(&self) -> Option<u64> {
        self.record["rollout"]["id"].as_u64()
    }

    fn is_complete(&self) -> bool {
        self.record["rollout"]["phase"]["name"] == "Complete"
    }

    fn is_undoing(&self) -> bool {
        self.record["rollout"]["cause"] != "Change" && !self.is_complete()
    }
}

impl Checker {
    fn pool(&mut self, pool: PoolName) -> &mut PoolMemory {
        self.pools.entry(pool).or_default()
    }

    fn was_started_by_present_rollout(&self, node: &NodeObject, pool: PoolName) -> bool {
        let memory = &self.pools[&pool];
        let is_aimed = memory.record["rollout"]["target"] == node.get(DESIRED);
        is_aimed && self.nodes[&node.name].started_by == memory.rollout().map(|id| (pool, id))
    }

    pub(crate) fn node_changed(
        &mut self,
        before: Option<&NodeObject>,
        node: &NodeObject,
        now: i64,
    ) {
        let memory = self.nodes.entry(node.name.clone()).or_default();
        let before = before.unwrap_or(node);
        let is_touched = |node: &NodeObject| node.is_drained_by_us() && !node.is_done();
        let was_updated =
            is_touched(before) || is_touched(node) || before.get(CURRENT) != node.get(CURRENT);
        memory.is_hurt = !node.is_well() && (memory.is_hurt || was_updated);
        if node.is_well() && memory.was_unwell_at_start {
            memory.was_unwell_at_start = false;
            memory.last_served = now;
        }
        if before.has_open_request() && !node.has_open_request() {
            memory.last_served = now;
        }
        if node.is_leaving() && !before.is_leaving() {
            memory.left_while_well = before.is_well() && !before.has_failed();
        }
        if !before.is_well() || before.has_failed() {
            memory.troubled_at = now;
        }
        let is_proving = node.is_done() && node.is_well() && !node.cordoned;
        memory.well_since = memory.well_since.or(Some(now)).filter(|_| is_proving);
    }

    /// Called in every second in which anything may have changed, before the controller acts.
    pub(crate) fn observe(&mut self, api: &Api) {
        for pool in PoolName::ALL {
            self.note_changes(pool, api);
            self.note_blame(pool, api);
        }
    }

    /// The controller is about to start a node or to cordon it. `is_behind` says that its caches are stale.
    pub(crate) fn disrupts(
        &mut self,
        name: &str,
        disruption: Disruption,
        api: &Api,
        is_behind: bool,
    ) -> Result<(), Broken> {
        let node = &api.nodes[name];
        let Some(pool) = api.pool_of(node) else {
            let has_settled = api.now - self.pools[&node.role].changed_at >= SETTLE;
            return ensure(is_behind || has_settled, 6, || {
                format!("{name} is disrupted while its pool is missing")
            });
        };
        self.check_budget(node, pool, disruption, api, is_behind)?;
        if let Disruption::Start(config) = disruption {
            if !is_behind {
                self.check_consent(node, pool, api)?;
                self.check_not_rejected(node, pool, config)?;
                self.check_no_killer_spreads(node, pool)?;
            }
            let owner = PoolName::ALL
                .into_iter()
                .find(|pool| config.contains(pool.as_str()))
                .unwrap_or(pool);
            let started_by = self.pools[&owner].rollout().map(|id| (owner, id));
            let memory = self.nodes.get_mut(name).unwrap();
            memory.started_by = started_by;
            memory.last_served = api.now;
            memory.was_unwell_at_start = false;
        }
        self.nodes.get_mut(name).unwrap().was_unwell_at_start |= !node.is_well();
        Ok(())
    }

    pub(crate) fn record_stored(
        &mut self,
        pool: PoolName,
        api: &Api,
        is_behind: bool,
    ) -> Result<(), Broken> {
        let stored = &api.pools[&pool].pool.as_ref().unwrap().annotations[RECORD];
        let new: Value = serde_json::from_str(stored).unwrap();
        self.check_nothing_is_lost(pool, &new)?;
        self.check_rejections(pool, &new, api)?;
        if !is_behind {
            self.check_last_good(pool, &new, api)?;
        }
        let memory = self.pool(pool);
        if memory.record["rollout"]["id"] != new["rollout"]["id"] {
            memory.blamed_at = None;
            memory.is_blamed = false;
            memory.vanished = 0;
            memory.killed = 0;
        }
        memory.record = new;
        Ok(())
    }

    pub(crate) fn allows_again(&mut self, pool: PoolName, config: &str) {
        self.pool(pool).allowed_again.insert(config.into());
    }

    pub(crate) fn accepts(&mut self, pool: PoolName, configs: &BTreeSet<String>) {
        let memory = self.pool(pool);
        memory.accepted.extend(configs.iter().cloned());
        memory.control_plane_size = 0;
    }

    pub(crate) fn controller_restarts(&mut self, now: i64) {
        self.restarted_at = now;
    }

    pub(crate) fn forgets_the_installation(&mut self) {
        for memory in self.pools.values_mut() {
            *memory = PoolMemory::default();
        }
        for memory in self.nodes.values_mut() {
            memory.started_by = None;
        }
    }
}
