//! What the earlier steps of a decision pass on to the status.

use jiff::Timestamp;

use crate::input::Pool;
use crate::pool::{Holds, PatchSchedule, PoolNodes};
use crate::progress::Failure;
use crate::record::{Record, Rollout};
use crate::schedule::{Candidate, Scheduled, StartRules, StopReason};

/// Everything that a decision has found out about one pool.
pub(crate) struct Findings<'a> {
    pub(crate) pool: &'a Pool<'a>,
    /// The updated record.
    pub(crate) record: &'a Record,
    pub(crate) nodes: &'a PoolNodes<'a>,
    pub(crate) candidates: &'a [Candidate<'a>],
    pub(crate) holds: &'a Holds,
    pub(crate) failure: Option<&'a Failure>,
    pub(crate) round_failure: Option<&'a Failure>,
    pub(crate) stop_reason: Option<StopReason<'a>>,
    /// `None` until a rollout to the target has begun.
    pub(crate) rules: Option<&'a StartRules<'a>>,
    pub(crate) scheduled: &'a Scheduled,
    /// The pool's own `maxUnavailable`, without regard to the control plane's cap.
    pub(crate) pool_budget: usize,
    pub(crate) patch_schedule: Option<PatchSchedule>,
    pub(crate) now: Timestamp,
}

impl Findings<'_> {
    /// Whether some managed node does not run the target yet, or asks for a further turn.
    pub(super) fn has_nodes_left(&self) -> bool {
        let target = &self.record.target;
        self.nodes.any(|group| !group.state.is_up_to_date(target))
    }

    /// What the status is about: the rollout until that is complete, and then any round.
    pub(super) fn under_way<'r>(&'r self, rollout: &'r Rollout) -> &'r Rollout {
        match &self.record.round {
            Some(round) if rollout.is_complete() => round,
            _ => rollout,
        }
    }
}
