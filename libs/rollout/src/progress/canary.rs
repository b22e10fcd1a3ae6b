//! Chooses the canaries, and times their soak.

use itertools::Itertools;
use jiff::Timestamp;
use mco_crds::parsed::Canaries;

use crate::Phase;
use crate::cluster::{Alarm, after, whole_second};
use crate::moves::{Priorities, Priority};
use crate::survey::{Group, Survey};

/// The record names each canary, and must stay small.
const MOST_CANARIES: usize = 200;

pub(super) struct Trial<'a> {
    pub(super) survey: &'a Survey<'a>,
    pub(super) priorities: Priorities<'a>,
    pub(super) canaries: &'a Canaries,
    pub(super) now: Timestamp,
}

/// Why a node may be a canary. Earlier kinds are chosen first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    /// It has the target already, as when a policy comes in the middle of a rollout.
    Started,
    CanStart(Priority),
}

impl Trial<'_> {
    pub(super) fn next_phase(&self, alarm: &mut Alarm) -> Phase {
        let canaries = self.choose();
        let Some(since) = self.healthy_since(&canaries) else {
            return Phase::Canary { canaries };
        };
        if self.canaries.soak.is_zero() || alarm.has_passed(soak_end(since, self.canaries)) {
            Phase::Soaked { canaries }
        } else {
            Phase::Soaking { canaries, since }
        }
    }

    fn choose(&self) -> Vec<String> {
        let wanted = self.canaries.count.min(MOST_CANARIES);
        let earlier = self.priorities.rollout.phase.canaries();
        let mut chosen: Vec<String> = Vec::new();
        for name in earlier {
            let stays = match self.survey.group_of(name) {
                Some(group) if self.has_the_target(group) => !self.has_dropped_out(group),
                Some(group) => {
                    self.fitness(group).is_some() && self.is_selected(name) && chosen.len() < wanted
                }
                None => false,
            };
            if stays {
                chosen.push(name.clone());
            }
        }

        let mut queues = Vec::new();
        for group in self.survey.managed() {
            if let Some(fitness) = self.fitness(group) {
                queues.push(
                    group
                        .places()
                        .map(move |place| (fitness, &group.state.rank, place)),
                );
            }
        }
        for (_, _, place) in queues.into_iter().kmerge() {
            if chosen.len() >= wanted {
                break;
            }
            let name = place.name();
            if self.is_selected(name) && !chosen.iter().any(|other| other == name) {
                chosen.push(name.to_owned());
            }
        }
        chosen
    }

    fn fitness(&self, group: &Group) -> Option<Fitness> {
        let node = group.state;
        if self.has_the_target(group) {
            // An earlier rollout may have left it with the target, and then it must be well to prove anything.
            let is_in_trial = self.priorities.rollout.has_started(node) && !node.mark.was_unwell;
            let is_fit = is_in_trial
                || node.is_starting()
                || (node.runs(&node.desired) && node.is_healthy());
            return (is_fit && !self.has_dropped_out(group)).then_some(Fitness::Started);
        }
        match self.priorities.of(group)? {
            priority if node.ready || priority == Priority::UnderWay => {
                Some(Fitness::CanStart(priority))
            }
            _ => None,
        }
    }

    fn has_the_target(&self, group: &Group) -> bool {
        *group.state.desired == *self.priorities.rollout.target || group.state.is_starting()
    }

    /// Whether a canary can no longer say anything about the target, for reasons of its own.
    fn has_dropped_out(&self, group: &Group) -> bool {
        let was_lost_before = group.state.mark.was_unwell && group.health.is_long_unwell();
        was_lost_before || group.state.leaving
    }

    fn is_selected(&self, name: &str) -> bool {
        self.survey
            .fleet
            .node(name)
            .is_some_and(|node| self.canaries.take(node))
    }

    /// Since when all of these have run the target and been healthy, if they do and are.
    fn healthy_since(&self, canaries: &[String]) -> Option<Timestamp> {
        let rollout = self.priorities.rollout;
        let mut since = match &rollout.phase {
            _ if canaries.is_empty() => return None,
            Phase::Soaking {
                canaries: earlier,
                since,
            } if canaries.iter().all(|name| earlier.contains(name)) => *since,
            _ => whole_second(self.now),
        };
        for name in canaries {
            let member = self.survey.fleet.member(self.survey.pool, name)?;
            if !member.state.runs(&rollout.target) || !member.state.is_healthy() {
                return None;
            }
            // A break that no controller saw still shows in the time of the condition.
            if let Some(changed) = member
                .node
                .health_changed
                .filter(|changed| *changed <= self.now)
            {
                since = since.max(changed);
            }
        }
        Some(since)
    }
}

pub(crate) fn soak_end(since: Timestamp, canaries: &Canaries) -> Timestamp {
    whole_second(after(since, canaries.soak))
}
