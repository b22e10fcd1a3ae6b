//! The quiet time after a change. Something that is deleted and made again within it changes nothing.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::cluster::after;
use crate::{Fleet, Rendering};

/// Whether a pool has been quiet for the settle time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settle {
    /// It has.
    Settled,
    /// Its MachineConfigs have just changed. No node starts, and the rollout under way is still judged.
    Inputs {
        /// When it will have settled.
        until: Timestamp,
    },
    /// The pool, its policy or one of its nodes has just come or gone. What is missing may be about
    /// to return, so no node starts or is drained, and nothing is judged.
    Objects {
        /// When it will have settled.
        until: Timestamp,
    },
}

impl Settle {
    pub(crate) fn until(self) -> Option<Timestamp> {
        match self {
            Self::Settled => None,
            Self::Inputs { until } | Self::Objects { until } => Some(until),
        }
    }

    pub(crate) fn objects_may_be_missing(self) -> bool {
        matches!(self, Self::Objects { .. })
    }
}

/// When each pool last changed. It is not stored: a controller that starts waits out the settle time.
#[derive(Clone, Debug)]
pub struct SettleTimers {
    length: SignedDuration,
    pools: BTreeMap<String, Timer>,
    /// When each pool last gained a node from another, or lost one. The empty name is for no pool.
    nodes_moved: BTreeMap<String, Timestamp>,
}

#[derive(Clone, Debug)]
struct Timer {
    uid: String,
    has_policy: bool,
    objects_changed: Timestamp,
    sources: u64,
    rendering: Rendering,
    inputs_changed: Timestamp,
}

impl SettleTimers {
    /// Timers of this length, for a controller that starts now.
    pub fn new(length: SignedDuration, now: Timestamp) -> Self {
        Self {
            length,
            pools: BTreeMap::new(),
            nodes_moved: BTreeMap::from([(String::new(), now)]),
        }
    }

    /// Notes the nodes that have changed pools, and forgets the pools that are gone. Call it first.
    pub fn observe_fleet(
        &mut self,
        fleet: &mut Fleet,
        pool_exists: impl Fn(&str) -> bool,
        now: Timestamp,
    ) {
        self.pools.retain(|name, _| pool_exists(name));
        self.nodes_moved
            .retain(|_, moved| after(*moved, self.length) > now);
        for pool in fleet.take_changed_pools() {
            self.nodes_moved.insert(pool.to_string(), now);
        }
    }

    /// Notes one pool. `sources` is any number that changes whenever the pool's MachineConfigs do.
    pub fn observe_pool(
        &mut self,
        name: &str,
        uid: &str,
        has_policy: bool,
        sources: u64,
        rendering: &Rendering,
        now: Timestamp,
    ) -> Settle {
        let timer = self.pools.entry(name.to_owned()).or_insert_with(|| Timer {
            uid: uid.to_owned(),
            has_policy,
            objects_changed: now,
            sources,
            rendering: rendering.clone(),
            inputs_changed: now,
        });
        if timer.uid != uid || timer.has_policy != has_policy {
            timer.uid = uid.to_owned();
            timer.has_policy = has_policy;
            timer.objects_changed = now;
        }
        if timer.sources != sources || timer.rendering != *rendering {
            timer.sources = sources;
            timer.rendering = rendering.clone();
            timer.inputs_changed = now;
        }
        if let Some(moved) = self.nodes_moved.get(name) {
            timer.objects_changed = timer.objects_changed.max(*moved);
        }

        let objects_settle = after(timer.objects_changed, self.length);
        let inputs_settle = after(timer.inputs_changed, self.length);
        if now < objects_settle {
            Settle::Objects {
                until: objects_settle,
            }
        } else if now < inputs_settle {
            Settle::Inputs {
                until: inputs_settle,
            }
        } else {
            Settle::Settled
        }
    }

    /// For the nodes that are in no pool, as they are while their pool is being replaced.
    pub fn poolless(&self, now: Timestamp) -> Settle {
        match self.nodes_moved.get("") {
            Some(moved) if now < after(*moved, self.length) => Settle::Objects {
                until: after(*moved, self.length),
            },
            _ => Settle::Settled,
        }
    }
}
