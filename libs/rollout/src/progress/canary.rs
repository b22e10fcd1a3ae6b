//! Chooses the canaries of a rollout or a round, and times their soak.

use itertools::Itertools;
use jiff::Timestamp;
use mco_crds::parsed::{CanarySettings, LabelRank, NodeSortKey, UpdateProgress};

use crate::pool::{Group, PoolContext, PoolNodes, Prioritizer, Priority};
use crate::record::{Phase, Record, Rollout};
use crate::time::{Deadlines, add_duration, round_up_to_second};

/// The record names each canary, and must stay small.
const MAX_CANARIES: usize = 200;

/// When a soak that began at `since` ends.
pub(crate) fn soak_end(since: Timestamp, settings: &CanarySettings) -> Timestamp {
    round_up_to_second(add_duration(since, settings.soak))
}

/// Why a node can be a canary. Nodes of an earlier variant are chosen first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Eligibility {
    /// The node has been sent to the target already, as when a rollout policy is created in the
    /// middle of a rollout.
    HasTarget,
    /// The node can take a turn, with this priority.
    CanStart(Priority),
    /// The node can take a turn, but has drifted, and so may not get all of the target.
    HasDrifted,
}

/// A node that can be a canary. The order of the fields is the order in which nodes are chosen.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EligibleNode<'a> {
    eligibility: Eligibility,
    rank: &'a LabelRank,
    sort_key: &'a NodeSortKey,
}

/// A rollout whose canaries have not passed yet.
pub(super) struct CanaryStage<'a> {
    nodes: &'a PoolNodes<'a>,
    rollout: &'a Rollout,
    prioritizer: Prioritizer<'a>,
    settings: &'a CanarySettings,
    /// Whether any node may be a canary, whatever the policy's selector says.
    ignores_selector: bool,
    now: Timestamp,
}

impl<'a> CanaryStage<'a> {
    pub(super) fn new(
        context: &'a PoolContext<'a>,
        record: &'a Record,
        rollout: &'a Rollout,
        settings: &'a CanarySettings,
    ) -> Self {
        let mut stage = Self {
            nodes: &context.nodes,
            rollout,
            prioritizer: Prioritizer {
                pool: context.pool.name,
                record,
                rollout,
            },
            settings,
            ignores_selector: false,
            now: context.now,
        };
        // Only a node that asks for a turn can be a round's canary, and the selector may match
        // none.
        stage.ignores_selector = rollout.is_round() && !stage.has_selected_node();
        stage
    }

    fn has_selected_node(&self) -> bool {
        let mut eligible = self.eligible_nodes();
        eligible.any(|node| self.matches_selector(node.sort_key.name()))
    }

    pub(super) fn next_phase(&self, deadlines: &mut Deadlines) -> Phase {
        let canaries = self.choose_canaries();
        let Some(since) = self.healthy_since(&canaries) else {
            return Phase::Canary { canaries };
        };
        if self.settings.soak.is_zero() || deadlines.has_passed(soak_end(since, self.settings)) {
            Phase::Soaked { canaries }
        } else {
            Phase::Soaking { canaries, since }
        }
    }

    /// Keeps the earlier canaries that can stay, and fills the remaining places.
    fn choose_canaries(&self) -> Vec<String> {
        let places = self.settings.count.min(MAX_CANARIES);
        let mut chosen = self.remaining_canaries(places);

        for node in self.eligible_nodes() {
            if chosen.len() >= places {
                break;
            }
            let name = node.sort_key.name();
            if self.matches_selector(name) && !chosen.iter().any(|canary| canary == name) {
                chosen.push(name.to_owned());
            }
        }
        chosen
    }

    /// The earlier canaries that stay. One that has been sent to the target stays even if the
    /// rollout policy now asks for fewer canaries, or for others.
    fn remaining_canaries(&self, places: usize) -> Vec<String> {
        let mut remaining = Vec::new();
        for name in self.rollout.phase.canaries() {
            let Some(group) = self.nodes.group_of(name) else {
                continue;
            };
            let stays = if self.has_target(group) {
                !has_dropped_out(self.rollout, group)
            } else {
                self.eligibility(group).is_some()
                    && self.matches_selector(name)
                    && remaining.len() < places
            };
            if stays {
                remaining.push(name.clone());
            }
        }
        remaining
    }

    /// The nodes that can be canaries, best first. Each group is sorted already, so merging them
    /// lazily visits only as many nodes as the caller takes.
    fn eligible_nodes(&self) -> impl Iterator<Item = EligibleNode<'a>> {
        let mut queues = Vec::new();
        for group in self.nodes.in_rollouts() {
            let Some(eligibility) = self.eligibility(group) else {
                continue;
            };
            queues.push(group.sort_keys().map(move |sort_key| EligibleNode {
                eligibility,
                rank: &group.state.rank,
                sort_key,
            }));
        }
        queues.into_iter().kmerge()
    }

    fn eligibility(&self, group: &Group) -> Option<Eligibility> {
        if self.has_target(group) {
            if self.can_prove_target(group) && !has_dropped_out(self.rollout, group) {
                return Some(Eligibility::HasTarget);
            }
            return None;
        }

        if self.rollout.is_round() && !group.state.needs_round(&self.rollout.target) {
            return None;
        }
        let priority = self.prioritizer.priority(group)?;
        if !group.state.healthy && priority != Priority::Redirect {
            return None;
        }
        if group.state.progress == UpdateProgress::Drifted {
            return Some(Eligibility::HasDrifted);
        }
        Some(Eligibility::CanStart(priority))
    }

    fn has_target(&self, group: &Group) -> bool {
        self.rollout.has_reached(group.state)
    }

    /// Whether a node that has been sent to the target can show how good the target is. If an
    /// earlier rollout sent it there, it can do so only if it is done and in service.
    fn can_prove_target(&self, group: &Group) -> bool {
        let node = group.state;
        let was_started_healthy = self.rollout.has_started(node) && !node.mark.was_unhealthy;
        let is_in_service = node.runs(&node.desired) && node.is_healthy_and_schedulable();
        was_started_healthy || node.has_pending_start() || is_in_service
    }

    fn matches_selector(&self, name: &str) -> bool {
        match self.nodes.fleet.node(name) {
            Some(node) => self.ignores_selector || self.settings.is_eligible(node),
            None => false,
        }
    }

    /// Since when all canaries have run the target and been healthy, or `None` if one of them does
    /// not or is not.
    fn healthy_since(&self, canaries: &[String]) -> Option<Timestamp> {
        if canaries.is_empty() {
            return None;
        }
        let mut since = self.soak_start(canaries);
        for name in canaries {
            let canary = self.nodes.details(name)?;
            let state = &canary.state;
            if !state.has_taken(&self.rollout.target) || !state.is_healthy_and_schedulable() {
                return None;
            }
            // A round's canary has yet to try what it asks for.
            if self.rollout.is_round() && state.asks_for_turn {
                return None;
            }
            // If the canary was unhealthy while no controller was watching, the transition time of
            // its condition still shows that.
            if let Some(changed) = canary.node.health_changed
                && changed <= self.now
            {
                since = since.max(changed);
            }
        }
        Some(since)
    }

    /// A soak under way goes on, unless a node has joined the canaries.
    fn soak_start(&self, canaries: &[String]) -> Timestamp {
        if let Phase::Soaking {
            canaries: soaking,
            since,
        } = &self.rollout.phase
            && canaries.iter().all(|name| soaking.contains(name))
        {
            return *since;
        }
        round_up_to_second(self.now)
    }
}

/// Whether a canary can no longer say anything about the target, for reasons that are not the
/// target's fault.
pub(super) fn has_dropped_out(rollout: &Rollout, group: &Group) -> bool {
    let node = group.state;
    if rollout.is_round() {
        // A node that has drifted may have given its turn back.
        let cannot_take_next_turn = node.asks_for_turn && node.held;
        if node.progress == UpdateProgress::Drifted || cannot_take_next_turn {
            return true;
        }
    }
    group.is_unhealthy_since_before_turn() || node.leaving
}
