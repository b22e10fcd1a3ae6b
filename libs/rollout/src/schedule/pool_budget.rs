//! A pool's `maxUnavailable`, as one decision uses it up.
//!
//! Some unavailable nodes are themselves waiting for room in the budget. If all of them counted
//! against each other, none could ever go. So the budget counts them apart by what they wait for,
//! and a node has to leave room only for the kinds that come before its own in this list:
//!
//! 1. Disrupted nodes, which are unavailable and do not wait for room.
//! 2. Unhealthy nodes that wait for a turn.
//! 3. Failed nodes that wait for a turn.
//! 4. Nodes that wait for their drain to be admitted.
//! 5. Available nodes that wait for a turn.

use super::candidate::Candidate;
use crate::pool::Priority;

/// What a node needs room in the budget for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Disruption {
    /// The node is started, with this priority.
    Start(Priority),
    /// The node's drain is admitted.
    Drain,
}

/// A pool's budget, and its unavailable nodes by kind.
#[derive(Debug)]
pub(super) struct PoolBudget {
    max_unavailable: usize,
    /// The unavailable nodes that are of none of the three kinds below.
    disrupted: usize,
    /// The nodes that are unhealthy, may still be serving, and wait for a turn.
    unhealthy_waiting: usize,
    /// The nodes whose update failed, that are in service, and that wait for a turn.
    failed_waiting: usize,
    /// The nodes that wait for their drain to be admitted.
    awaiting_admission: usize,
}

impl PoolBudget {
    pub(super) fn new<'a>(
        max_unavailable: usize,
        candidates: impl IntoIterator<Item = &'a Candidate<'a>>,
    ) -> Self {
        let mut budget = Self {
            max_unavailable,
            disrupted: 0,
            unhealthy_waiting: 0,
            failed_waiting: 0,
            awaiting_admission: 0,
        };
        for candidate in candidates {
            if let Some(counter) = budget.counter_of(candidate) {
                *counter += candidate.group.size;
            }
        }
        budget
    }

    /// Whether the budget has room to disrupt one of the candidate's nodes.
    pub(super) fn has_room(&self, candidate: &Candidate, disruption: Disruption) -> bool {
        let node = candidate.group.state;
        let is_serving = candidate.group.health.is_serving() && !node.is_drained_by_us();
        if !is_serving {
            return true;
        }

        let out_of_service = self.disrupted + self.unhealthy_waiting;
        let others_unavailable = match disruption {
            // The node is updating already, so it is itself one of the disrupted nodes.
            Disruption::Start(Priority::Redirect) if !node.awaits_admission() => {
                self.disrupted.saturating_sub(1)
            }
            // Disrupting an unhealthy node makes no further node unavailable, so unhealthy nodes do
            // not hold each other up. They go one after the other.
            _ if !node.healthy => self.disrupted,
            Disruption::Start(Priority::Redirect | Priority::Failed) => out_of_service,
            Disruption::Drain => out_of_service + self.failed_waiting,
            Disruption::Start(_) => out_of_service + self.failed_waiting + self.awaiting_admission,
        };
        others_unavailable < self.max_unavailable
    }

    /// Counts one of the candidate's nodes as disrupted.
    pub(super) fn take(&mut self, candidate: &Candidate) {
        if let Some(counter) = self.counter_of(candidate) {
            *counter = counter.saturating_sub(1);
        }
        self.disrupted += 1;
    }

    /// The counter that includes the candidate's nodes, or `None` if they use no budget.
    fn counter_of(&mut self, candidate: &Candidate) -> Option<&mut usize> {
        let node = candidate.group.state;
        if !node.is_budgeted() || !node.is_unavailable() {
            return None;
        }
        if node.awaits_admission() {
            return Some(&mut self.awaiting_admission);
        }
        match candidate.priority {
            Some(Priority::Unhealthy) => Some(&mut self.unhealthy_waiting),
            Some(Priority::Failed) => Some(&mut self.failed_waiting),
            _ => Some(&mut self.disrupted),
        }
    }
}
