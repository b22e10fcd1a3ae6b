//! Decides one pool's status.

use std::time::Duration;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use mco_common::{counted, listing};
use mco_crds::names::condition::{
    DEGRADED, DRAIN_BLOCKED, NODE_DEGRADED, NODES_CONTESTED, NODES_UNCLAIMED, RENDER_BLOCKED,
    RENDER_DEGRADED, ROLLOUT_WAITING, UPDATED, UPDATING,
};
use mco_crds::{Condition, Conditions, MachineConfigPoolStatus, Rollback};
use mco_render::pool::Progress;

use crate::configs::Verdicts;
use crate::drain::Blocks;
use crate::observe::{Fleet, Pool, Seat, Situation};
use crate::policy::Ruling;

/// A closed gate is a normal part of an upgrade, so it counts as degraded only after this long.
const BLOCKED_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// The daemon cuts its reason to this many characters; other writers may not.
const LONGEST_REASON: usize = 2000;

pub(crate) struct Facts<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a Pool,
    pub(crate) fleet: &'a Fleet,
    pub(crate) verdicts: &'a Verdicts,
    pub(crate) blocks: &'a Blocks,
    pub(crate) ruling: Option<&'a Ruling>,
    pub(crate) now: Timestamp,
}

impl Facts<'_> {
    pub(crate) fn status(&self) -> MachineConfigPoolStatus {
        let target = self.pool.spec.target.name.as_str();
        let updated = |node: &Situation| {
            node.seat == Seat::Member && node.progress == Progress::Done && *node.desired == *target
        };
        let counted = |also: &dyn Fn(&Situation) -> bool| {
            i32::try_from(self.count(|node| node.is_counted() && also(node))).unwrap_or(i32::MAX)
        };
        let mut status = self.pool.status.clone();
        status.observed_generation = self.pool.metadata.generation.unwrap_or_default();
        status.machine_count = counted(&|_| true);
        status.updated_machine_count = counted(&updated);
        status.ready_machine_count = counted(&|node| updated(node) && node.is_healthy());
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
        match self.ruling {
            Some(Ruling { state, status, .. }) => {
                let waiting = Condition::new(ROLLOUT_WAITING, state.is_waiting());
                conditions.set(
                    waiting.reason(&status.state).message(&status.message),
                    self.now,
                );
            }
            None => conditions.remove(ROLLOUT_WAITING),
        }
        status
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
        let Some(verdict) = self.verdicts.pools.get(self.name) else {
            return;
        };
        let closed = self.verdicts.closed.as_ref();
        let blocked = Condition::when(
            RENDER_BLOCKED,
            closed.map_or("", |closed| closed.reason),
            closed.map(|closed| closed.message.clone()),
        );
        conditions.set(blocked, self.now);

        let overdue = closed.filter(|_| blocked_grace_left(conditions, self.now).is_none());
        let (reason, cause) = match (overdue, &verdict.fault) {
            (Some(closed), _) => (closed.reason, Some(&closed.message)),
            (None, fault) => ("", fault.as_ref()),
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
        let pick = |node: &Situation| node.is_counted() && is_degraded(node);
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
                self.fleet.rivals(name).iter().join(" and ")
            ),
        };
        let reason = format!(
            "{} nodes are reporting degraded status on sync",
            self.count(pick)
        );
        Condition::when(NODE_DEGRADED, &reason, self.list(pick, describe))
    }

    fn degraded(&self, conditions: &Conditions) -> Condition {
        match (
            self.pool.spec.rollout_budget(),
            conditions
                .holding(NODE_DEGRADED)
                .or(conditions.holding(RENDER_DEGRADED)),
        ) {
            (Err(problem), _) => Condition::when(
                DEGRADED,
                "InvalidSpec",
                Some(format!(
                    "MachineConfigPool {} is held: {problem}",
                    self.name
                )),
            ),
            _ if let Some(Rollback { from, to, reason }) = &self.pool.rollback => {
                let remedy = format!(
                    "Change its MachineConfigs, or run `kubectl mco retry {}`",
                    self.name
                );
                let halt = self
                    .ruling
                    .filter(|ruling| ruling.state.is_degraded())
                    .map(|it| format!(". {}", it.status.message));
                let message = format!(
                    "Rolled back from {from} to {to}: {reason:.2000}. {remedy}{}",
                    halt.unwrap_or_default()
                );
                Condition::when(DEGRADED, "RolledBack", Some(message))
            }
            _ if let Some(Ruling { status, .. }) =
                self.ruling.filter(|ruling| ruling.state.is_degraded()) =>
            {
                Condition::when(DEGRADED, &status.state, Some(status.message.clone()))
            }
            (_, cause) => Condition::when(DEGRADED, "", cause.map(|cause| cause.message.clone())),
        }
    }

    fn unclaimed(&self) -> Condition {
        let pick =
            |node: &Situation| node.seat == Seat::Member && node.progress == Progress::Unclaimed;
        let message = self.list(pick, str::to_owned).map(|nodes| {
            format!(
                "{} with no daemon, outside the counts and the budget: {nodes}",
                counted(self.count(pick), "node")
            )
        });
        Condition::when(NODES_UNCLAIMED, "NoDaemon", message)
    }

    fn contested(&self) -> Condition {
        let describe =
            |name: &str| format!("{name} ({})", self.fleet.rivals(name).iter().join(", "));
        let contested = self.list(|node| node.seat == Seat::Contested, describe).map(|nodes| {
            format!("Several custom pools select these nodes, so none updates them; leave each node in one: {nodes}.")
        });
        let shared = self.list(|node| node.seat == Seat::Shared, str::to_owned);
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
            .handshakes()
            .filter(|(_, pool)| *pool == Some(self.name));
        let draining =
            own.filter_map(|(node, _)| Some((node.turn.name(), node.handshake.as_ref()?.started?)));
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

    fn count(&self, pick: impl Fn(&Situation) -> bool) -> usize {
        self.fleet.count(self.name, pick)
    }

    /// The first few of these nodes and the number of the rest, if there are any.
    fn list(
        &self,
        pick: impl Fn(&Situation) -> bool,
        describe: impl Fn(&str) -> String,
    ) -> Option<String> {
        let total = Some(self.count(&pick)).filter(|total| *total > 0)?;
        let groups = self
            .fleet
            .roster(self.name)
            .iter()
            .filter(|(situation, _)| pick(situation));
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
fn is_unavailable(node: &Situation) -> bool {
    !node.is_healthy()
        || node.progress == Progress::Updating
        || node.progress == Progress::Failed && node.arrived
}

fn is_degraded(node: &Situation) -> bool {
    node.progress.is_degraded() || node.seat == Seat::Contested
}

/// How long until a closed gate counts as degraded, if it is closed and does not yet.
pub(crate) fn blocked_grace_left(conditions: &Conditions, now: Timestamp) -> Option<Duration> {
    conditions.time_left(RENDER_BLOCKED, BLOCKED_GRACE, now)
}
