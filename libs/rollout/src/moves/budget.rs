//! The two limits on disruption: a pool's `maxUnavailable`, and the control plane's cap.
//!
//! Nodes that wait for room must not keep each other waiting, so each limit tells the nodes that are
//! down apart by whether they are in a queue.

use mco_crds::parsed::control_plane_cap;

use super::{Candidate, Priority};
use crate::{Operator, Role};

/// What a node asks a limit for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ask {
    Admission,
    Start(Priority),
}

/// One pool's budget, as one decision uses it up.
#[derive(Clone, Debug)]
pub(super) struct PoolBudget {
    limit: usize,
    /// Nodes that are down, and wait neither for admission nor for a turn.
    busy: usize,
    awaiting_admission: usize,
    /// Nodes that are unwell, may still be serving, and wait for a turn.
    unwell_in_queue: usize,
    /// Nodes whose update failed, that are in service, and that wait for a turn.
    failed_in_queue: usize,
}

impl PoolBudget {
    pub(super) fn new(limit: usize, candidates: &[Candidate]) -> Self {
        let mut budget = Self {
            limit,
            busy: 0,
            awaiting_admission: 0,
            unwell_in_queue: 0,
            failed_in_queue: 0,
        };
        for candidate in candidates {
            let node = candidate.group.state;
            if node.is_counted() && node.is_down() {
                *budget.tally_of(candidate) += candidate.group.size;
            }
        }
        budget
    }

    fn tally_of(&mut self, candidate: &Candidate) -> &mut usize {
        match candidate.priority {
            _ if candidate.group.state.awaits_admission() => &mut self.awaiting_admission,
            Some(Priority::Unwell) => &mut self.unwell_in_queue,
            Some(Priority::Failed) => &mut self.failed_in_queue,
            _ => &mut self.busy,
        }
    }

    pub(super) fn has_room(&self, candidate: &Candidate, ask: Ask) -> bool {
        let node = candidate.group.state;
        let is_serving = candidate.group.health.is_serving() && !node.is_drained_by_us();
        if !is_serving {
            return true;
        }
        let out_of_service = self.busy + self.unwell_in_queue;
        let others_down = match ask {
            // It is one of the busy ones itself.
            Ask::Start(Priority::UnderWay) if !node.awaits_admission() => {
                self.busy.saturating_sub(1)
            }
            // Disturbing an unwell node takes no more down, so the unwell go one after the other.
            _ if !node.ready => self.busy,
            Ask::Start(Priority::UnderWay | Priority::Failed) => out_of_service,
            Ask::Admission => out_of_service + self.failed_in_queue,
            Ask::Start(_) => out_of_service + self.failed_in_queue + self.awaiting_admission,
        };
        others_down < self.limit
    }

    pub(super) fn take(&mut self, candidate: &Candidate) {
        let node = candidate.group.state;
        if node.is_counted() && node.is_down() {
            let tally = self.tally_of(candidate);
            *tally = tally.saturating_sub(1);
        }
        self.busy += 1;
    }
}

/// The control plane's cap, over all pools and also over nodes with no daemon, since etcd knows neither.
///
/// It is stricter than a pool's budget: a node that is not Ready may still be a member of etcd's majority.
#[derive(Clone, Debug)]
pub(crate) struct ControlPlaneBudget {
    limit: usize,
    /// Nodes that are down or missing, and in no queue.
    busy: usize,
    /// Nodes that are Ready, and wait for admission or for another try.
    ready_and_waiting: usize,
    /// Nodes that are unwell past doubt, and wait for their rescue.
    stranded: usize,
}

impl ControlPlaneBudget {
    /// For a control plane that has `nodes` Nodes, and has lost `missing` more.
    pub(crate) fn new(nodes: usize, missing: usize, operator: Operator) -> Self {
        let limit = match operator {
            Operator::Ours => control_plane_cap(nodes + missing),
            Operator::OpenShift => usize::MAX,
        };
        Self {
            limit,
            busy: missing,
            ready_and_waiting: 0,
            stranded: 0,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Counts the control-plane nodes of one pool.
    pub(crate) fn add(&mut self, candidates: &[Candidate]) {
        for candidate in candidates {
            let node = candidate.group.state;
            if node.control_plane && node.role == Role::Member && node.is_down() {
                *self.tally_of(candidate) += candidate.group.size;
            }
        }
    }

    fn tally_of(&mut self, candidate: &Candidate) -> &mut usize {
        let node = candidate.group.state;
        let needs_turn = matches!(
            candidate.priority,
            Some(Priority::Rescue | Priority::LastResort | Priority::Failed)
        );
        let is_waiting = node.awaits_admission() || needs_turn;
        if is_waiting && node.ready {
            &mut self.ready_and_waiting
        } else if is_waiting && !candidate.group.health.is_serving() {
            &mut self.stranded
        } else {
            &mut self.busy
        }
    }

    pub(super) fn has_room(&self, candidate: &Candidate) -> bool {
        let node = candidate.group.state;
        if !node.control_plane {
            return true;
        }
        let mut others = self.clone();
        others.remove(candidate);
        let others_down = if !node.is_down() {
            others.busy + others.stranded + others.ready_and_waiting
        } else if candidate.group.health.is_serving() {
            others.busy + others.stranded
        } else {
            others.busy
        };
        others_down < self.limit
    }

    pub(super) fn take(&mut self, candidate: &Candidate) {
        if candidate.group.state.control_plane {
            self.remove(candidate);
            self.busy += 1;
        }
    }

    fn remove(&mut self, candidate: &Candidate) {
        if candidate.group.state.is_down() {
            let tally = self.tally_of(candidate);
            *tally = tally.saturating_sub(1);
        }
    }
}
