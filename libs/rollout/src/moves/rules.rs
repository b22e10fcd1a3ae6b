//! What keeps a node from starting, apart from the budget.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::Shut;

use super::Priority;
use crate::gates::Gates;
use crate::progress::holds::Holds;
use crate::{Cluster, NodeState, Phase, Pool, Record, Rendering, Rollout, Settle};

/// Why no node of a pool may start at all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stop {
    InvalidPolicy(String),
    InvalidSpec(String),
    UnknownConfigs,
    Paused,
    /// The target has been rejected, and the config to go back to is missing.
    NoWayBack,
    TargetMissing,
    VersionGate(String),
    NotRendered,
    Settling,
}

impl Stop {
    pub(crate) fn find(
        cluster: &Cluster,
        pool: &Pool,
        record: &Record,
        holds: &Holds,
    ) -> Option<Self> {
        if let Some(Err(fault)) = pool.policy {
            return Some(Self::InvalidPolicy(fault.to_string()));
        }
        if let Err(fault) = pool.spec.rollout_budget() {
            return Some(Self::InvalidSpec(fault.to_string()));
        }
        if !holds.unknown_configs.is_empty() {
            return Some(Self::UnknownConfigs);
        }
        if pool.spec.paused {
            return Some(Self::Paused);
        }
        if record.is_rejected(&record.target) {
            return Some(Self::NoWayBack);
        }
        if !pool.can_run(&record.target, cluster.configs) {
            return Some(Self::TargetMissing);
        }
        // A target other than the last render is a way back, which needs nothing rendered.
        let goes_back = record
            .rendered
            .as_ref()
            .is_some_and(|rendered| rendered.config != record.target);
        match &pool.rendering {
            _ if goes_back => {}
            Rendering::GateClosed { message, .. } => {
                return Some(Self::VersionGate(message.clone()));
            }
            Rendering::Pending => return Some(Self::NotRendered),
            Rendering::Rendered(rendered) if rendered.config != record.wanted => {
                return Some(Self::NotRendered);
            }
            Rendering::Rendered(_) | Rendering::Faulty => {}
        }
        (pool.settle != Settle::Settled).then_some(Self::Settling)
    }
}

/// Why one node may not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    Halt,
    MissingControlPlane,
    /// It is a last resort, and the target has yet to prove itself.
    TargetUnproven,
    /// It is no canary, and the canaries have not passed.
    Canaries,
    Window,
    Gates,
}

/// The rules of one pool at one moment.
pub(crate) struct Rules<'a> {
    pub(crate) rollout: &'a Rollout,
    pub(crate) is_halted: bool,
    pub(crate) control_plane_has_shrunk: bool,
    /// False if only nodes that are long unwell are left to take the target, or they use up the budget.
    pub(crate) can_prove_target: bool,
    pub(crate) closed_window: Option<Shut>,
    pub(crate) gates: Gates<'a>,
}

impl Rules<'_> {
    pub(crate) fn closed_window(pool: &Pool, rollout: &Rollout, now: Timestamp) -> Option<Shut> {
        if rollout.is_undoing() {
            return None;
        }
        pool.valid_policy()?.schedule.shut(now)
    }

    /// What holds back a node with this priority, if anything does.
    pub(crate) fn obstacle(
        &self,
        node: &NodeState,
        priority: Priority,
        is_canary: bool,
    ) -> Option<Obstacle> {
        // Moving a node that is in trouble already takes little or nothing more out of service.
        let is_in_trouble = priority <= Priority::Failed;
        let is_out_of_service = priority <= Priority::Unwell;
        let is_being_undone = is_in_trouble && self.rollout.is_undoing();

        if self.is_halted && !is_being_undone && !node.retry_requested {
            return Some(Obstacle::Halt);
        }
        if self.control_plane_has_shrunk && !is_in_trouble {
            return Some(Obstacle::MissingControlPlane);
        }
        if priority == Priority::LastResort
            && self.rollout.phase != Phase::Complete
            && self.can_prove_target
        {
            return Some(Obstacle::TargetUnproven);
        }
        let was_hurt = is_in_trouble && priority != Priority::UnderWay;
        if self.rollout.phase.is_trial() && !is_canary && !was_hurt {
            return Some(Obstacle::Canaries);
        }
        if self.closed_window.is_some() && (!is_out_of_service || priority == Priority::LastResort)
        {
            return Some(Obstacle::Window);
        }
        if self.waits_for_gates(priority) && !self.are_gates_open(priority) {
            return Some(Obstacle::Gates);
        }
        None
    }

    /// Whether a node with this priority starts only after a look at the gates.
    pub(crate) fn waits_for_gates(&self, priority: Priority) -> bool {
        let last_exempt = if self.rollout.is_undoing() {
            Priority::Failed
        } else {
            Priority::Unwell
        };
        priority > last_exempt && !matches!(self.gates, Gates::None)
    }

    fn are_gates_open(&self, priority: Priority) -> bool {
        match self.gates {
            Gates::None => true,
            Gates::Unread { .. } => false,
            Gates::Read { closed } => self.in_the_way(closed, priority).is_empty(),
        }
    }

    /// The sentences on the gates that were last seen closed to a node with this priority.
    pub(crate) fn closed_gates(&self, priority: Priority) -> Vec<&str> {
        match self.gates {
            Gates::Read { closed }
            | Gates::Unread {
                were_closed: Some(closed),
            } => self.in_the_way(closed, priority),
            _ => Vec::new(),
        }
    }

    fn in_the_way<'a>(
        &self,
        closed: &'a BTreeMap<String, String>,
        priority: Priority,
    ) -> Vec<&'a str> {
        // A waiver is for taking nodes off the suspect config, and not for moving the others.
        let is_waivable = priority < Priority::Routine || self.rollout.is_undoing();
        let mut sentences = Vec::new();
        for (gate, why) in closed {
            if !(is_waivable && self.rollout.waived_gates.contains(gate)) {
                sentences.push(why.as_str());
            }
        }
        sentences
    }
}
