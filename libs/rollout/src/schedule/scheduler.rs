//! Picks the nodes of one pool to write to, and uses up the budgets as it goes.
//!
//! `joining` adds the writes to new nodes, and `marks` those that disturb nothing.

use std::collections::BTreeSet;

use mco_crds::parsed::DrainWaits;

use super::candidate::Candidate;
use super::cluster_budget::SharedBudgets;
use super::pool_budget::{Disruption, PoolBudget};
use super::queue::start_queue;
use super::rules::StartRules;
use super::zones::BusyZones;
use crate::fleet::{NodeState, PoolRelation, TurnCause};
use crate::pool::{Group, PoolNodes};
use crate::record::Record;
use crate::writes::{NodeAction, NodeWrite};

/// A limit on how many nodes may be unavailable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    /// The pool's `maxUnavailable`.
    PoolBudget,
    /// The control plane's cap.
    ControlPlane,
    /// The controller's `--max-unavailable`.
    ClusterBudget,
    /// The rollout policy's `order.oneZoneAtATime`.
    Zone,
}

/// What the scheduler has chosen for one pool.
#[derive(Default)]
pub(crate) struct Scheduled {
    pub(crate) writes: Vec<NodeWrite>,
    /// How many nodes are started or admitted. This includes the nodes whose write has to wait
    /// until the watch has shown an earlier write to them.
    pub(crate) moving_nodes: usize,
    /// The first limit that held back a node which nothing else held back.
    pub(crate) limit_reached: Option<Limit>,
}

/// Collects the writes to one pool's nodes.
pub(crate) struct Scheduler<'a> {
    pub(super) nodes: &'a PoolNodes<'a>,
    pub(super) candidates: &'a [Candidate<'a>],
    pool_budget: PoolBudget,
    pub(super) shared: &'a mut SharedBudgets,
    max_writes: usize,
    has_admitted_drain: bool,
    scheduled: Scheduled,
    /// The nodes that `scheduled` writes to. One decision of a forecast can write to thousands.
    written_nodes: BTreeSet<String>,
}

impl<'a> Scheduler<'a> {
    pub(crate) fn new(
        nodes: &'a PoolNodes<'a>,
        candidates: &'a [Candidate<'a>],
        max_unavailable: usize,
        shared: &'a mut SharedBudgets,
        max_writes: usize,
    ) -> Self {
        Self {
            nodes,
            candidates,
            pool_budget: PoolBudget::new(max_unavailable, candidates),
            shared,
            max_writes,
            has_admitted_drain: false,
            scheduled: Scheduled::default(),
            written_nodes: BTreeSet::new(),
        }
    }

    /// Admits the drains that fit the budgets. The budgets had room when each node was started, but
    /// other nodes may have become unavailable since. No node is drained for a rejected config.
    ///
    /// `rules` is `None` while no node may start.
    pub(crate) fn admit_drains(
        &mut self,
        record: &Record,
        rules: Option<&StartRules>,
        waits: DrainWaits,
    ) {
        // The only node of a cluster is not drained.
        if self.nodes.fleet.is_single_node() {
            return;
        }
        let admission = NodeAction::AdmitDrain {
            leaves_load_balancers: waits.leave_load_balancers.is_some(),
        };
        for candidate in self.candidates {
            let node = candidate.group.state;
            if node.relation == PoolRelation::Member
                && !node.is_new()
                && !node.serves_before_its_first_config()
                && node.awaits_admission()
                && !record.is_rejected(&node.desired)
            {
                self.admit_drains_of(candidate, rules, &admission);
            }
        }
    }

    fn admit_drains_of(
        &mut self,
        candidate: &Candidate,
        rules: Option<&StartRules>,
        admission: &NodeAction,
    ) {
        for name in candidate.group.names() {
            // The node is about to be redirected to the target, which may need no drain.
            if let Some(rules) = rules
                && rules.allow_start(candidate, name)
            {
                continue;
            }
            if self.is_at_write_limit() || self.reserve(candidate, Disruption::Drain).is_err() {
                return;
            }
            self.has_admitted_drain = true;
            self.write(candidate.group.state, name, admission.clone());
        }
    }

    /// Starts the nodes that the rules allow and the limits have room for, in their queue's order.
    pub(crate) fn start_nodes(&mut self, rules: &StartRules) {
        let are_drains_stuck = !self.has_admitted_drain;
        let mut busy_zones = BusyZones::new(self.nodes, rules.rollout, are_drains_stuck);
        let mut groups_without_room = BTreeSet::new();
        let mut platforms_with_new_prover = BTreeSet::new();

        for queued in start_queue(self.candidates, rules) {
            if self.is_at_write_limit() {
                return;
            }
            let candidate = &self.candidates[queued.candidate_index];
            let node = candidate.group.state;
            let is_in_service = !queued.priority.is_out_of_service();
            if is_in_service && busy_zones.hold_back(node, queued.priority) {
                self.scheduled.limit_reached.get_or_insert(Limit::Zone);
                return;
            }
            if groups_without_room.contains(&queued.candidate_index) {
                continue;
            }
            let lacks_prover = rules.lacks_prover(node, queued.priority);
            if lacks_prover && platforms_with_new_prover.contains(&node.duties.platform) {
                continue;
            }

            match self.reserve(candidate, Disruption::Start(queued.priority)) {
                Ok(()) => {
                    busy_zones.add_zone_of(node);
                    let write = rules.start_write(node, queued.sort_key.name(), queued.priority);
                    if lacks_prover && write.causes.contains(TurnCause::Patching) {
                        platforms_with_new_prover.insert(&node.duties.platform);
                    }
                    self.push(node, write);
                }
                // All later nodes are in service too, so the budget has no room for any of them.
                Err(Limit::PoolBudget | Limit::ClusterBudget) if is_in_service => return,
                // A later node may need less room, or may be outside the control plane.
                Err(_) => {
                    groups_without_room.insert(queued.candidate_index);
                }
            }
        }
    }

    pub(crate) fn finish(self) -> Scheduled {
        self.scheduled
    }

    /// Takes room for one node from every budget, or returns the first of them that has none.
    fn reserve(&mut self, candidate: &Candidate, disruption: Disruption) -> Result<(), Limit> {
        if let Some(limit) = self.limit_without_room(candidate, disruption) {
            self.scheduled.limit_reached.get_or_insert(limit);
            return Err(limit);
        }
        self.pool_budget.take(candidate);
        self.shared.control_plane.take(candidate);
        if let Some(cluster_budget) = &mut self.shared.cluster {
            cluster_budget.take(candidate);
        }
        self.scheduled.moving_nodes += 1;
        Ok(())
    }

    fn limit_without_room(&self, candidate: &Candidate, disruption: Disruption) -> Option<Limit> {
        if !self.pool_budget.has_room(candidate, disruption) {
            return Some(Limit::PoolBudget);
        }
        if !self.shared.control_plane.has_room(candidate) {
            return Some(Limit::ControlPlane);
        }
        if let Some(cluster_budget) = &self.shared.cluster
            && !cluster_budget.has_room(candidate, disruption)
        {
            return Some(Limit::ClusterBudget);
        }
        None
    }

    /// Writes to each node of the group that has no other write, pending or in this decision.
    pub(super) fn write_to_group(&mut self, group: &Group, action: &NodeAction) {
        if group.state.pending.is_some() {
            return;
        }
        for name in group.names() {
            if self.is_at_write_limit() {
                return;
            }
            self.write_unless_busy(group.state, name, action.clone());
        }
    }

    /// Writes to a node that has no other write, pending or in this decision.
    pub(super) fn write_unless_busy(&mut self, node: &NodeState, name: &str, action: NodeAction) {
        if !self.written_nodes.contains(name) && !self.is_at_write_limit() {
            self.write(node, name, action);
        }
    }

    pub(super) fn write(&mut self, node: &NodeState, name: &str, action: NodeAction) {
        self.push(node, NodeWrite::new(name, action));
    }

    /// A node with a pending write keeps the room that was reserved for it, but gets this write
    /// only from a later decision, when the watch has shown the pending one.
    fn push(&mut self, node: &NodeState, write: NodeWrite) {
        if node.pending.is_none() {
            self.written_nodes.insert(write.node.clone());
            self.scheduled.writes.push(write);
        }
    }

    /// Whether the pool has as many writes as one decision may ask for.
    pub(super) fn is_at_write_limit(&self) -> bool {
        self.scheduled.writes.len() >= self.max_writes
    }
}
