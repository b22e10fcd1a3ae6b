//! Decides one pool's status.

use std::time::Duration;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use mco_common::{counted, listing};
use mco_crds::names::condition::{
    DEGRADED, DRAIN_BLOCKED, NODE_DEGRADED, NODES_CONTESTED, NODES_UNCLAIMED, RENDER_BLOCKED,
    RENDER_DEGRADED, ROLLOUT_WAITING, UPDATED, UPDATING,
};
use mco_crds::parsed::Progress;
use mco_crds::{Condition, Conditions, MachineConfigPoolStatus};
use mco_rollout::{Fleet, NodeState, PoolDecision, PoolRelation};

use crate::drain::Blocks;
use crate::observe::{CachedPool, RenderResults};

/// A closed gate is a normal part of an upgrade, so it counts as degraded only after this long.
const BLOCKED_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// The daemon cuts its reason to this many characters; other writers may not.
const LONGEST_REASON: usize = 2000;

pub(crate) struct PoolReport<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a CachedPool,
    pub(crate) fleet: &'a Fleet,
    pub(crate) verdicts: &'a RenderResults,
    pub(crate) blocks: &'a Blocks,
    pub(crate) decided: &'a PoolDecision,
    pub(crate) has_policy: bool,
    /// Why the pool's record and target cannot be stored.
    pub(crate) record_fault: Option<&'a str>,
    pub(crate) now: Timestamp,
}

impl PoolReport<'_> {
    pub(crate) fn status(&self) -> MachineConfigPoolStatus {
        let target = self.pool.spec.target.name.as_str();
        let updated = |node: &NodeState| {
            node.relation == PoolRelation::Member
                && node.progress == Progress::Done
                && *node.desired == *target
        };
        let counted = |also: &dyn Fn(&NodeState) -> bool| {
            i32::try_from(self.count(|node| node.is_counted() && also(node))).unwrap_or(i32::MAX)
        };
        let mut status = self.pool.status.clone();
        status.observed_generation = self.pool.metadata.generation.unwrap_or_default();
        status.machine_count = counted(&|_| true);
        status.updated_machine_count = counted(&updated);
        status.ready_machine_count =
            counted(&|node| updated(node) && node.is_healthy_and_schedulable());
        status.unavailable_machine_count = counted(&is_unavailable);
        status.degraded_machine_count = counted(&is_degraded);

        let finished = !target.is_empty() && status.ready_machine_count == status.machine_count;
        if finished {
            status.configuration.clone_from(&self.pool.spec.target);
        }
        let conditions = &mut status.conditions;
        conditions.set(
            Condition::when(
                UPDATED,
                "",
                finished.then(|| format!("All nodes are updated with MachineConfig {target}")),
            ),
            self.now,
        );
        conditions.set(self.updating(finished), self.now);
        self.set_render_conditions(conditions);
        conditions.set(self.node_degraded(), self.now);
        conditions.set(self.degraded(conditions), self.now);
        conditions.set(self.unclaimed(), self.now);
        conditions.set(self.contested(), self.now);
        if let Some(blocked) = self.drain_blocked() {
            conditions.set(blocked, self.now);
        }
        match self.rollout_waiting() {
            Some(waiting) => conditions.set(waiting, self.now),
            None => conditions.remove(ROLLOUT_WAITING),
        }
        status
    }

    /// Without a policy, the condition is there only while the pool waits.
    fn rollout_waiting(&self) -> Option<Condition> {
        let status = &self.decided.status;
        let is_waiting = status.state.is_waiting();
        let condition = Condition::new(ROLLOUT_WAITING, is_waiting)
            .reason(status.state.as_str())
            .message(&status.message);
        (is_waiting || self.has_policy).then_some(condition)
    }

    fn updating(&self, finished: bool) -> Condition {
        let target = &self.pool.spec.target.name;
        if finished || target.is_empty() {
            Condition::new(UPDATING, false)
        } else if self.pool.spec.paused {
            Condition::new(UPDATING, false).message(format!(
                "Pool is paused; will not update to MachineConfig {target}"
            ))
        } else {
            Condition::new(UPDATING, true)
                .message(format!("All nodes are updating to MachineConfig {target}"))
        }
    }

    fn set_render_conditions(&self, conditions: &mut Conditions) {
        // Until the render loop has looked at the pool, what the last leader wrote stands.
        let Some(verdict) = self.verdicts.for_pool(self.name) else {
            return;
        };
        let closed = self.verdicts.closed_gate.as_ref();
        let blocked = Condition::when(
            RENDER_BLOCKED,
            closed.map_or("", |closed| closed.reason.as_str()),
            closed.map(|closed| closed.message.clone()),
        );
        conditions.set(blocked, self.now);

        let overdue = closed.filter(|_| blocked_grace_left(conditions, self.now).is_none());
        let error = verdict.error.as_ref().map(ToString::to_string);
        let (reason, cause) = match (overdue, &error) {
            (Some(closed), _) => (closed.reason.as_str(), Some(closed.message.as_str())),
            (None, fault) => ("", fault.as_deref().or(self.record_fault)),
        };
        let message = cause.map(|cause| {
            format!(
                "Failed to render configuration for pool {}: {cause}",
                self.name
            )
        });
        conditions.set(Condition::when(RENDER_DEGRADED, reason, message), self.now);
    }

    fn node_degraded(&self) -> Condition {
        let pick = |node: &NodeState| node.is_counted() && is_degraded(node);
        let describe = |name: &str| match self
            .fleet
            .node(name)
            .filter(|node| node.progress.is_degraded())
        {
            Some(node) => format!(
                "Node {name} is reporting: {:?}",
                &node.reason[..node.reason.floor_char_boundary(LONGEST_REASON)]
            ),
            None => format!(
                "Node {name} is in the custom pools {}, so none updates it",
                self.fleet.other_selecting_pools(name).iter().join(" and ")
            ),
        };
        let reason = format!(
            "{} nodes are reporting degraded status on sync",
            self.count(pick)
        );
        Condition::when(NODE_DEGRADED, &reason, self.list(pick, describe))
    }

    fn degraded(&self, conditions: &Conditions) -> Condition {
        let degraded =
            |reason: &str, message: String| Condition::when(DEGRADED, reason, Some(message));
        if let Err(problem) = self.pool.spec.rollout_budget() {
            return degraded(
                "InvalidSpec",
                format!("MachineConfigPool {} is held: {problem}", self.name),
            );
        }
        let status = &self.decided.status;
        if let Some(rollback) = self.decided.record.active_rollback() {
            let mut message = format!(
                "Rolled back from {} to {}: {:.2000}. Change its MachineConfigs, or run `kubectl mco retry {}`",
                rollback.from, rollback.to, rollback.reason, self.name
            );
            if status.state.is_degraded() {
                message += &format!(". {}", status.message);
            }
            return degraded("RolledBack", message);
        }
        if status.state.is_degraded() {
            return degraded(status.state.as_str(), status.message.clone());
        }
        let cause = conditions
            .holding(NODE_DEGRADED)
            .or(conditions.holding(RENDER_DEGRADED));
        Condition::when(DEGRADED, "", cause.map(|cause| cause.message.clone()))
    }

    fn unclaimed(&self) -> Condition {
        let pick = |node: &NodeState| {
            node.relation == PoolRelation::Member && node.progress == Progress::Unclaimed
        };
        let message = self.list(pick, str::to_owned).map(|nodes| {
            format!(
                "{} with no daemon, outside the counts and the budget: {nodes}",
                counted(self.count(pick), "node")
            )
        });
        Condition::when(NODES_UNCLAIMED, "NoDaemon", message)
    }

    fn contested(&self) -> Condition {
        let describe = |name: &str| {
            format!(
                "{name} ({})",
                self.fleet.other_selecting_pools(name).iter().join(", ")
            )
        };
        let contested = self.list(|node| node.relation == PoolRelation::Contested, describe).map(|nodes| {
            format!("Several custom pools select these nodes, so none updates them; leave each node in one: {nodes}.")
        });
        let shared = self.list(
            |node| node.relation == PoolRelation::InMaster,
            str::to_owned,
        );
        let reason = if contested.is_some() {
            "MultipleCustomPools"
        } else {
            "ControlPlaneNode"
        };
        let message = contested
            .into_iter()
            .chain(shared.map(|nodes| format!("These nodes stay in pool master: {nodes}.")))
            .join(" ");
        Condition::when(
            NODES_CONTESTED,
            reason,
            Some(message).filter(|message| !message.is_empty()),
        )
    }

    /// `None` while a drain has not been tried yet, so that what the last leader wrote stands.
    fn drain_blocked(&self) -> Option<Condition> {
        let own = self
            .fleet
            .nodes_with_handshake()
            .filter(|node| self.fleet.pool_of(node.turn.name()) == Some(self.name));
        let draining =
            own.filter_map(|node| Some((node.turn.name(), node.handshake.as_ref()?.started?)));
        let (mut blocked, mut untried) = (Vec::new(), false);
        for (node, started) in draining {
            match self.blocks.get(node) {
                Some(Some(cause)) => {
                    blocked.push(format!("Node {node}, draining since {started}: {cause}"))
                }
                Some(None) => {}
                None => untried = true,
            }
        }
        let message = (!blocked.is_empty()).then(|| listing(&blocked, blocked.len(), "\n"));
        (message.is_some() || !untried)
            .then(|| Condition::when(DRAIN_BLOCKED, "PodsRemain", message))
    }

    fn count(&self, pick: impl Fn(&NodeState) -> bool) -> usize {
        self.fleet.count(self.name, pick)
    }

    /// The first few of these nodes and the number of the rest, if there are any.
    fn list(
        &self,
        pick: impl Fn(&NodeState) -> bool,
        describe: impl Fn(&str) -> String,
    ) -> Option<String> {
        let total = Some(self.count(&pick)).filter(|total| *total > 0)?;
        let groups = self
            .fleet
            .groups(self.name)
            .filter(|(state, _)| pick(state));
        Some(listing(
            groups
                .map(|(_, nodes)| nodes)
                .kmerge()
                .map(|node| describe(node.name())),
            total,
            ", ",
        ))
    }
}

/// As upstream counts it: a node that failed on its way to a config, but still serves, is not unavailable.
fn is_unavailable(node: &NodeState) -> bool {
    !node.is_healthy_and_schedulable()
        || node.progress == Progress::Updating
        || node.progress == Progress::Failed && node.current == node.desired
}

fn is_degraded(node: &NodeState) -> bool {
    node.progress.is_degraded() || node.relation == PoolRelation::Contested
}

/// How long until a closed gate counts as degraded, if it is closed and does not yet.
pub(crate) fn blocked_grace_left(conditions: &Conditions, now: Timestamp) -> Option<Duration> {
    conditions.time_left(RENDER_BLOCKED, BLOCKED_GRACE, now)
}
