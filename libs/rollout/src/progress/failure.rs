//! Whether a rollout has failed. Only the nodes that it started can say so.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use mco_crds::AfterTimeout;
use mco_crds::parsed::{Node, Policy, Progress};
use mco_crds::text::listing;

use crate::cluster::{Alarm, after};
use crate::fleet::Member;
use crate::survey::Survey;
use crate::{Phase, Rollout, Setback};

/// One node may vanish for reasons of its own. This many are a pattern.
const VANISHED_FOR_FAILURE: usize = 2;
/// The most nodes of each kind, present and vanished, whose setback a record names.
const SETBACKS_KEPT: usize = 20;
/// In bytes.
const LONGEST_REASON: usize = 1000;

/// Why a rollout has failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    Reported { node: String, reason: String },
    NotBack { node: String, limit: SignedDuration },
    NotDrained { node: String, limit: SignedDuration },
    Vanished { nodes: Vec<String> },
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported { node, reason } => write!(f, "node {node} is reporting: {reason:?}"),
            Self::NotBack { node, limit } => {
                write!(f, "node {node} did not come back within {limit:#}")
            }
            Self::NotDrained { node, limit } => {
                write!(f, "node {node} was not drained within {limit:#}")
            }
            Self::Vanished { nodes } => {
                let names = listing(nodes, nodes.len(), ", ");
                write!(
                    f,
                    "these nodes became unwell with the update and were then deleted: {names}"
                )
            }
        }
    }
}

pub(crate) struct Evidence<'a> {
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) rollout: &'a Rollout,
    pub(crate) policy: Option<&'a Policy>,
}

impl Evidence<'_> {
    /// The started nodes that are in trouble now, and those that vanished while they were.
    pub(super) fn setbacks(&self) -> BTreeMap<String, Setback> {
        let mut setbacks = BTreeMap::new();
        let troubled = self.survey.managed().filter(|group| {
            self.rollout.has_started(group.state)
                && (!group.state.ready || group.state.progress == Progress::Failed)
        });
        for name in troubled.flat_map(|group| group.names()) {
            if setbacks.len() == SETBACKS_KEPT {
                break;
            }
            if let Some(setback) = self.member(name).and_then(|member| self.setback(&member)) {
                setbacks.insert(name.to_owned(), setback);
            }
        }
        if self.rollout.phase != Phase::Complete {
            for name in self.vanished().into_iter().take(SETBACKS_KEPT) {
                setbacks.insert(name, Setback::Vanished);
            }
        }
        setbacks
    }

    fn vanished(&self) -> Vec<String> {
        let fleet = self.survey.fleet;
        // Where this controller saw the deletion, it knows the node's last state better than the record.
        let mut was_in_trouble = BTreeMap::new();
        for member in fleet.departed(self.survey.pool) {
            if self.rollout.has_started(&member.state) {
                was_in_trouble.insert(member.node.turn.name(), self.setback(&member).is_some());
            }
        }
        for (name, setback) in &self.rollout.setbacks {
            if *setback == Setback::Vanished {
                was_in_trouble.insert(name, true);
            } else if fleet.node(name).is_none() {
                was_in_trouble.entry(name).or_insert(true);
            }
        }

        let mut vanished = Vec::new();
        for (name, in_trouble) in was_in_trouble {
            // A Node that was restored from a backup still has its mark. One that registered anew does not.
            let is_back = self
                .member(name)
                .is_some_and(|member| self.rollout.has_started(&member.state));
            if in_trouble && !is_back {
                vanished.push(name.to_owned());
            }
        }
        vanished
    }

    /// The trouble of a started node, if the rollout may be to blame for it.
    fn setback(&self, member: &Member) -> Option<Setback> {
        if self.is_merely_being_removed(member) {
            None
        } else if member.state.progress == Progress::Failed && !is_waiting_for_us(member.node) {
            Some(Setback::Failed)
        } else {
            self.unwell_since(member).map(|_| Setback::Unwell)
        }
    }

    /// An autoscaler takes a node down as it removes it. That counts only if the node was in trouble first.
    fn is_merely_being_removed(&self, member: &Member) -> bool {
        let was_unwell_first = member
            .illness
            .is_some_and(|illness| illness.came_before_removal);
        let is_on_record = self.rollout.setbacks.contains_key(member.node.turn.name());
        member.state.leaving && !was_unwell_first && !is_on_record
    }

    /// Since when a node has been unwell, if that began during its update or soon after.
    fn unwell_since(&self, member: &Member) -> Option<Timestamp> {
        let since = member.illness?.since;
        if member.state.mark.was_unwell || member.state.awaits_admission() {
            return None;
        }
        let is_in_update = matches!(member.state.progress, Progress::Updating | Progress::Failed);
        let is_soon_after = since < after(self.clock_start(member.node), self.survey.node_timeout);
        let is_on_trial =
            self.rollout.phase.is_trial() && self.rollout.is_canary(member.node.turn.name());
        let is_suspect = is_in_update || is_soon_after || is_on_trial;
        (is_suspect && self.rollout.phase != Phase::Complete).then_some(since)
    }

    /// The first failure. Without a policy only vanished nodes are one, since the rest use up the budget.
    pub(super) fn failure(&self, alarm: &mut Alarm) -> Option<Failure> {
        let vanished = self.rollout.vanished();
        if vanished.len() >= VANISHED_FOR_FAILURE {
            return Some(Failure::Vanished {
                nodes: vanished.into_iter().map(str::to_owned).collect(),
            });
        }
        let policy = self.policy?;
        let unfinished = self.survey.managed().filter(|group| {
            let node = group.state;
            let is_in_update = matches!(node.progress, Progress::Updating | Progress::Failed);
            self.rollout.has_started(node) && !node.is_starting() && (is_in_update || !node.ready)
        });
        let names = unfinished.flat_map(|group| group.names());
        names
            .filter_map(|name| self.member(name))
            .find_map(|member| self.failure_of(&member, policy, alarm))
    }

    fn failure_of(&self, member: &Member, policy: &Policy, alarm: &mut Alarm) -> Option<Failure> {
        if self.is_merely_being_removed(member) {
            return None;
        }
        let node = || member.node.turn.name().to_owned();
        let clock_start = self.clock_start(member.node);
        let draining_since = member
            .node
            .handshake
            .as_ref()
            .and_then(|handshake| handshake.started);

        // The daemon reports any drain of over an hour as a failure, but here the policy's limit decides.
        if let (Some(since), Some((limit, after_timeout))) = (draining_since, policy.drain) {
            let can_fail = after_timeout == AfterTimeout::Fail && member.state.is_drained_by_us();
            let is_over = can_fail && alarm.has_passed(after(since.max(clock_start), limit));
            return is_over.then(|| Failure::NotDrained {
                node: node(),
                limit,
            });
        }
        if member.state.progress == Progress::Failed {
            let reason = &member.node.reason;
            let reason = reason[..reason.floor_char_boundary(LONGEST_REASON)].to_owned();
            return Some(Failure::Reported {
                node: node(),
                reason,
            });
        }
        if is_waiting_for_us(member.node) || member.state.mark.was_unwell {
            return None;
        }
        let counts_from = match member.state.progress {
            Progress::Updating => clock_start,
            _ => self.unwell_since(member)?.max(clock_start),
        };
        let limit = policy.node_timeout;
        alarm
            .has_passed(after(counts_from, limit))
            .then(|| Failure::NotBack {
                node: node(),
                limit,
            })
    }

    fn clock_start(&self, node: &Node) -> Timestamp {
        node.started.unwrap_or(self.rollout.started)
    }

    fn member(&self, name: &str) -> Option<Member<'_>> {
        self.survey.fleet.member(self.survey.pool, name)
    }
}

/// Whether the node has asked for a drain or an uncordon that we still owe it.
pub(crate) fn is_waiting_for_us(node: &Node) -> bool {
    let Some(handshake) = node.handshake.as_deref() else {
        return false;
    };
    let is_for_this_turn = handshake.wanted.ends_with(&*node.desired);
    (handshake.is_open() && is_for_this_turn) || handshake.started.is_some()
}
