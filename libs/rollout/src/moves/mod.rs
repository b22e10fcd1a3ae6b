//! Chooses the writes to one pool's nodes: the drains to admit, the nodes to start, and the taints.

mod budget;
mod priority;
mod rules;
mod write;

use std::collections::BTreeSet;

use itertools::Itertools;
use mco_crds::parsed::{Progress, Rank, Turn as QueuePlace};

pub(crate) use self::budget::ControlPlaneBudget;
use self::budget::{Ask, PoolBudget};
pub(crate) use self::priority::{Priorities, Priority};
pub(crate) use self::rules::{Obstacle, Rules, Stop};
pub use self::write::{Action, NodeWrite};
use crate::survey::{Group, Survey};
use crate::{NodeState, PendingWrite, Record, Role, Rollout};

/// The most writes that the controller has in flight for one pool, and so the most that it needs.
pub const WRITES_PER_POOL: usize = 16;

/// A group of nodes, and why they want a turn if they do.
pub(crate) struct Candidate<'a> {
    pub(crate) group: &'a Group<'a>,
    pub(crate) priority: Option<Priority>,
}

impl<'a> Candidate<'a> {
    pub(crate) fn all(survey: &'a Survey<'a>, record: &Record) -> Vec<Self> {
        let priorities = record.rollout.as_ref().map(|rollout| Priorities {
            pool: survey.pool,
            record,
            rollout,
        });
        let mut candidates = Vec::new();
        for group in &survey.groups {
            let priority = priorities.and_then(|priorities| priorities.of(group));
            candidates.push(Self { group, priority });
        }
        candidates
    }

    /// Whether one of its nodes is a canary that the rest still wait for.
    pub(crate) fn has_canary(&self, rollout: &Rollout) -> bool {
        rollout.phase.is_trial() && self.group.names().any(|name| rollout.is_canary(name))
    }
}

/// A node in the queue for a turn. The order of the fields is the order of the queue.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Queued<'a> {
    priority: Priority,
    rank: &'a Rank,
    place: &'a QueuePlace,
    /// Its group's index among the candidates.
    candidate: usize,
}

/// Which limit kept a node from going that nothing else held back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Budget,
    ControlPlane,
    Zone,
}

/// What came of a pool's queues.
#[derive(Default)]
pub(crate) struct Moves {
    pub(crate) writes: Vec<NodeWrite>,
    /// How many nodes start or are admitted, or will as soon as an earlier write to them has settled.
    pub(crate) going: usize,
    pub(crate) limit_reached: Option<Limit>,
}

/// Works through one pool's queues, using up its budget as it goes.
pub(crate) struct Scheduler<'a> {
    survey: &'a Survey<'a>,
    candidates: &'a [Candidate<'a>],
    budget: PoolBudget,
    control_plane: &'a mut ControlPlaneBudget,
    most_writes: usize,
    moves: Moves,
}

impl<'a> Scheduler<'a> {
    pub(crate) fn new(
        survey: &'a Survey<'a>,
        candidates: &'a [Candidate<'a>],
        limit: usize,
        control_plane: &'a mut ControlPlaneBudget,
        most_writes: usize,
    ) -> Self {
        let budget = PoolBudget::new(limit, candidates);
        Self {
            survey,
            candidates,
            budget,
            control_plane,
            most_writes,
            moves: Moves::default(),
        }
    }

    pub(crate) fn finish(self) -> Moves {
        self.moves
    }

    /// Admits the drains that fit. A node's health can change between its turn and its drain.
    pub(crate) fn admit_drains(&mut self, record: &Record, rules: Option<&Rules>) {
        // The only node of a cluster is not drained.
        if self.survey.fleet.is_single() {
            return;
        }
        for candidate in self.candidates {
            let node = candidate.group.state;
            if node.role != Role::Member
                || !node.awaits_admission()
                || record.is_rejected(&node.desired)
            {
                continue;
            }
            for name in candidate.group.names() {
                // It is about to be aimed at the target, and may need no drain for that.
                if rules.is_some_and(|rules| may_start(rules, candidate, name)) {
                    continue;
                }
                if self.is_full() || !self.reserve(candidate, Ask::Admission) {
                    break;
                }
                self.write(node, name, Action::Admit);
            }
        }
    }

    /// Starts the nodes that the rules allow and the limits have room for, in the order of the queue.
    pub(crate) fn start_nodes(&mut self, rules: &Rules) {
        let rollout = rules.rollout;
        let mut busy_zones = busy_zones(self.survey, rollout);
        let mut refused_groups = BTreeSet::new();
        for queued in self.queue(rules) {
            if self.is_full() {
                return;
            }
            let candidate = &self.candidates[queued.candidate];
            let node = candidate.group.state;
            let takes_it_down = queued.priority >= Priority::Failed;
            if takes_it_down
                && busy_zones
                    .iter()
                    .any(|zone| Some(*zone) != node.zone.as_deref())
            {
                self.moves.limit_reached.get_or_insert(Limit::Zone);
                return;
            }
            if refused_groups.contains(&queued.candidate) {
                continue;
            }
            if !self.reserve(candidate, Ask::Start(queued.priority)) {
                // A full budget refuses every later node too, while the cap refuses only the control plane.
                if takes_it_down && !self.budget.has_room(candidate, Ask::Start(queued.priority)) {
                    return;
                }
                refused_groups.insert(queued.candidate);
                continue;
            }
            busy_zones.extend(node.zone.as_deref());
            let action = Action::Start {
                target: rollout.target.clone(),
                rollout: rollout.id,
            };
            self.write(node, queued.place.name(), action);
        }
    }

    fn queue(&self, rules: &Rules) -> impl Iterator<Item = Queued<'a>> + use<'a> {
        let mut queues: Vec<Box<dyn Iterator<Item = Queued<'a>> + 'a>> = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate() {
            let group = candidate.group;
            let Some(priority) = candidate.priority else {
                continue;
            };
            // A node whose write was refused gives up its place, so that it cannot hold up the pool.
            if group.state.pending == Some(PendingWrite::Refused) {
                continue;
            }
            let queued = move |place| Queued {
                priority,
                rank: &group.state.rank,
                place,
                candidate: index,
            };
            if rules.obstacle(group.state, priority, false).is_none() {
                queues.push(Box::new(group.places().map(queued)));
            } else if rules.obstacle(group.state, priority, true).is_none() {
                let canaries = group
                    .places()
                    .filter(|place| rules.rollout.is_canary(place.name()));
                queues.push(Box::new(canaries.collect_vec().into_iter().map(queued)));
            }
        }
        queues.into_iter().kmerge()
    }

    /// Marks as well the nodes that were unwell when their turn came, and have recovered.
    pub(crate) fn mark_recovered(&mut self, rollout: &Rollout) {
        for group in self.survey.managed() {
            if rollout.has_started(group.state) && group.state.mark.was_unwell && group.state.ready
            {
                self.write_to_all(group, &Action::MarkWell);
            }
        }
    }

    /// Taints the nodes that have not had their turn yet. With no target, it lifts the taint from all.
    pub(crate) fn update_taints(&mut self, target: Option<&str>) {
        for group in &self.survey.groups {
            let node = group.state;
            let is_waiting =
                node.is_managed() && target.is_some_and(|target| *node.desired != *target);
            if node.role == Role::Member && node.tainted != is_waiting {
                self.write_to_all(
                    group,
                    if is_waiting {
                        &Action::Taint
                    } else {
                        &Action::Untaint
                    },
                );
            }
        }
    }

    /// Takes room for one node from both limits, if both have it.
    fn reserve(&mut self, candidate: &Candidate, ask: Ask) -> bool {
        if !self.budget.has_room(candidate, ask) {
            self.moves.limit_reached.get_or_insert(Limit::Budget);
            return false;
        }
        if !self.control_plane.has_room(candidate) {
            self.moves.limit_reached.get_or_insert(Limit::ControlPlane);
            return false;
        }
        self.budget.take(candidate);
        self.control_plane.take(candidate);
        self.moves.going += 1;
        true
    }

    fn write_to_all(&mut self, group: &Group, action: &Action) {
        if group.state.pending.is_some() {
            return;
        }
        for name in group.names() {
            if self.is_full() {
                return;
            }
            if !self.moves.writes.iter().any(|write| write.node == name) {
                self.write(group.state, name, action.clone());
            }
        }
    }

    /// A node with a write in flight keeps its place, and gets this write when that one has settled.
    fn write(&mut self, node: &NodeState, name: &str, action: Action) {
        if node.pending.is_none() {
            self.moves.writes.push(NodeWrite {
                node: name.to_owned(),
                action,
            });
        }
    }

    fn is_full(&self) -> bool {
        self.moves.writes.len() >= self.most_writes
    }
}

fn may_start(rules: &Rules, candidate: &Candidate, name: &str) -> bool {
    let Some(priority) = candidate.priority else {
        return false;
    };
    rules
        .obstacle(
            candidate.group.state,
            priority,
            rules.rollout.is_canary(name),
        )
        .is_none()
}

/// Whether a node keeps other zones waiting: it is updating, has failed, or has not come back.
pub(crate) fn holds_its_zone(node: &NodeState, rollout: &Rollout) -> bool {
    let is_in_trouble = !node.ready || node.progress == Progress::Failed;
    node.progress == Progress::Updating || (*node.desired == *rollout.target && is_in_trouble)
}

fn busy_zones<'a>(survey: &'a Survey, rollout: &Rollout) -> BTreeSet<&'a str> {
    let away = survey
        .managed()
        .filter(|group| holds_its_zone(group.state, rollout));
    away.filter_map(|group| group.state.zone.as_deref())
        .collect()
}
