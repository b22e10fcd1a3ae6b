//! What the turns of a pool's nodes are for.
//!
//! The rollout core gives a node the cause `patching` only once a round has begun. People want to
//! know sooner, so here a round counts from the moment at which it is due.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_rollout::{Fleet, NodeState, PoolDecision, Record, TurnCause};
use serde::{Serialize, Serializer};

/// The causes that are neither a config nor its templates.
const TASKS: [TurnCause; 3] = [
    TurnCause::RequiredReboot,
    TurnCause::RequestedReboot,
    TurnCause::Patching,
];

/// The causes of one node's turn. They are displayed as a list, such as `config change, patching`.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Causes(BTreeSet<TurnCause>);

impl Causes {
    pub(crate) fn contains(&self, cause: TurnCause) -> bool {
        self.0.contains(&cause)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = TurnCause> {
        self.0.iter().copied()
    }

    /// The reboots and the patching among the causes.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TurnCause> {
        self.iter().filter(|cause| TASKS.contains(cause))
    }

    pub(crate) fn has_task(&self) -> bool {
        self.tasks().next().is_some()
    }

    pub(crate) fn has_reboot(&self) -> bool {
        self.contains(TurnCause::RequiredReboot) || self.contains(TurnCause::RequestedReboot)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<TurnCause> for Causes {
    fn from_iter<I: IntoIterator<Item = TurnCause>>(causes: I) -> Self {
        Self(BTreeSet::from_iter(causes))
    }
}

impl Extend<TurnCause> for Causes {
    fn extend<I: IntoIterator<Item = TurnCause>>(&mut self, causes: I) {
        self.0.extend(causes);
    }
}

impl fmt::Display for Causes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = Vec::from_iter(self.iter().map(TurnCause::as_str));
        formatter.write_str(&words.join(", "))
    }
}

/// A list of words such as `config-change`.
impl Serialize for Causes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|cause| cause.as_str().replace(' ', "-")))
    }
}

/// Where a pool's next round of patching stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NextPatchRound {
    /// It is due later, or the pool is not patched.
    NotDue,
    /// It is due, and waits for a window, for the pool to be resumed, or for the round before it.
    Waiting,
    /// The controller begins it as soon as it looks at the pool.
    Beginning,
}

impl NextPatchRound {
    /// `stored` is the record from which `decision` was made.
    pub(super) fn of(stored: &Record, decision: &PoolDecision, now: Timestamp) -> Self {
        let Some(schedule) = decision.patching else {
            return Self::NotDue;
        };
        let began_before = stored.patching.as_ref().map(|round| round.began);
        let began_after = decision.record.patching.as_ref().map(|round| round.began);
        if began_after.is_some() && began_after != began_before {
            Self::Beginning
        } else if schedule.next_due <= now {
            Self::Waiting
        } else {
            Self::NotDue
        }
    }
}

/// What each node's present turn is for, or between turns, what its next one will be for.
pub(super) fn causes_by_node(
    fleet: &Fleet,
    pool_name: &str,
    target: &str,
    next_round: NextPatchRound,
) -> BTreeMap<String, Causes> {
    let mut causes_by_node = BTreeMap::new();
    for (shared_state, sort_keys) in fleet.groups(pool_name) {
        if !shared_state.is_managed() {
            continue;
        }
        for node in sort_keys.iter().filter_map(|key| fleet.node(key.name())) {
            let mut causes = Causes::from_iter(shared_state.causes(target).iter());
            if next_round != NextPatchRound::NotDue && can_be_given_patch(shared_state, node) {
                causes.extend([TurnCause::Patching]);
            }
            causes_by_node.insert(node.name().to_owned(), causes);
        }
    }
    causes_by_node
}

fn can_be_given_patch(state: &NodeState, node: &NodeSummary) -> bool {
    state.progress == UpdateProgress::Done && !state.is_new() && has_package_manager(node)
}

/// Whether the node's daemon reports that its host has apt or dnf.
pub(crate) fn has_package_manager(node: &NodeSummary) -> bool {
    let report = node.maintenance.as_ref();
    report.is_some_and(|report| report.platform.is_some())
}
