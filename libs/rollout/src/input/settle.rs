//! The settle time: how long a pool must be unchanged before nodes act on a change.
//!
//! Thanks to it, configs that are applied together cost one update, and an object that is deleted
//! and created again within that time changes nothing.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::render_outcome::RenderOutcome;
use crate::fleet::{Fleet, NO_POOL};
use crate::time::add_duration;

/// Whether a pool has been unchanged for the settle time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettleState {
    /// Nothing has changed for the settle time.
    Settled,
    /// The pool's MachineConfigs have just changed. No node starts, but the rollout under way can
    /// still fail or complete.
    InputsChanged {
        /// When the pool will have settled.
        until: Timestamp,
    },
    /// The pool, its rollout policy or one of its nodes has just come or gone. Whatever is missing
    /// may be about to return, so no node starts or is drained, and the rollout under way neither
    /// advances nor is rolled back.
    ObjectsChanged {
        /// When the pool will have settled.
        until: Timestamp,
    },
}

impl SettleState {
    pub(crate) fn is_settled(self) -> bool {
        self == Self::Settled
    }

    pub(crate) fn until(self) -> Option<Timestamp> {
        match self {
            Self::Settled => None,
            Self::InputsChanged { until } | Self::ObjectsChanged { until } => Some(until),
        }
    }

    pub(crate) fn objects_may_be_missing(self) -> bool {
        matches!(self, Self::ObjectsChanged { .. })
    }
}

/// The facts about a pool whose change starts its settle time again.
#[derive(Clone, Copy, Debug)]
pub struct PoolObservation<'a> {
    /// The pool's name.
    pub name: &'a str,
    /// The pool's UID.
    pub uid: &'a str,
    /// Whether the pool has a RolloutPolicy.
    pub has_policy: bool,
    /// Any number that changes whenever the pool's MachineConfigs do.
    pub configs_version: u64,
    /// What the pool's MachineConfigs render to.
    pub render_outcome: &'a RenderOutcome,
}

/// Remembers when each pool last changed.
///
/// The timers are not stored, so a controller that has just started waits for the settle time.
#[derive(Clone, Debug)]
pub struct SettleTimers {
    settle_time: SignedDuration,
    /// Nothing counts as settled before this time.
    not_before: Timestamp,
    pools: BTreeMap<String, PoolTimer>,
    /// When each pool last gained a node from another pool, or lost one to another pool. The nodes
    /// that are in no pool have the entry [`NO_POOL`].
    membership_changed: BTreeMap<String, Timestamp>,
}

impl SettleTimers {
    /// The timers of a controller that starts at `now`.
    pub fn new(settle_time: SignedDuration, now: Timestamp) -> Self {
        Self {
            settle_time,
            not_before: Timestamp::MIN,
            pools: BTreeMap::new(),
            membership_changed: BTreeMap::from([(NO_POOL.to_owned(), now)]),
        }
    }

    /// Keeps every pool unsettled for `duration` from `now`, because changes that were set in
    /// motion earlier may still arrive until then.
    pub fn expect_late_changes(&mut self, duration: SignedDuration, now: Timestamp) {
        self.not_before = add_duration(now, duration);
    }

    /// Notes the nodes that have changed pools, and forgets the pools that are gone. Call this
    /// before the other methods, each time that a decision is prepared.
    pub fn observe_fleet(
        &mut self,
        fleet: &mut Fleet,
        pool_exists: impl Fn(&str) -> bool,
        now: Timestamp,
    ) {
        self.pools.retain(|name, _| pool_exists(name));
        self.membership_changed
            .retain(|_, changed| add_duration(*changed, self.settle_time) > now);
        for pool in fleet.take_changed_pools() {
            self.membership_changed.insert(pool.to_string(), now);
        }
    }

    /// Notes the present state of one pool, and returns whether the pool has settled.
    pub fn observe_pool(&mut self, pool: &PoolObservation, now: Timestamp) -> SettleState {
        let timer = self
            .pools
            .entry(pool.name.to_owned())
            .or_insert_with(|| PoolTimer::new(pool, now));
        timer.observe(pool, now);
        if let Some(changed) = self.membership_changed.get(pool.name) {
            timer.objects_changed = timer.objects_changed.max(*changed);
        }

        let until = add_duration(timer.objects_changed, self.settle_time).max(self.not_before);
        if now < until {
            return SettleState::ObjectsChanged { until };
        }
        let until = add_duration(timer.inputs_changed, self.settle_time);
        if now < until {
            return SettleState::InputsChanged { until };
        }
        SettleState::Settled
    }

    /// Whether the nodes that are in no pool have settled. A node is briefly in no pool while its
    /// pool is deleted and created again.
    pub fn poolless(&self, now: Timestamp) -> SettleState {
        let mut until = self.not_before;
        if let Some(changed) = self.membership_changed.get(NO_POOL) {
            until = until.max(add_duration(*changed, self.settle_time));
        }
        if now < until {
            return SettleState::ObjectsChanged { until };
        }
        SettleState::Settled
    }
}

/// The last observation of one pool, and when each half of it last changed.
#[derive(Clone, Debug)]
struct PoolTimer {
    uid: String,
    has_policy: bool,
    objects_changed: Timestamp,

    configs_version: u64,
    render_outcome: RenderOutcome,
    inputs_changed: Timestamp,
}

impl PoolTimer {
    fn new(pool: &PoolObservation, now: Timestamp) -> Self {
        Self {
            uid: pool.uid.to_owned(),
            has_policy: pool.has_policy,
            objects_changed: now,
            configs_version: pool.configs_version,
            render_outcome: pool.render_outcome.clone(),
            inputs_changed: now,
        }
    }

    fn observe(&mut self, pool: &PoolObservation, now: Timestamp) {
        if self.uid != pool.uid || self.has_policy != pool.has_policy {
            self.uid = pool.uid.to_owned();
            self.has_policy = pool.has_policy;
            self.objects_changed = now;
        }
        if self.configs_version != pool.configs_version
            || self.render_outcome != *pool.render_outcome
        {
            self.configs_version = pool.configs_version;
            self.render_outcome = pool.render_outcome.clone();
            self.inputs_changed = now;
        }
    }
}
