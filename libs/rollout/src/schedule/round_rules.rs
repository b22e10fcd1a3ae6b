//! The rules that apply only to the turns of a round. They take the place of the rollout's
//! canaries.

use super::obstacle::{CanaryRole, Obstacle};
use crate::fleet::{NodeState, PatchStage};
use crate::input::{Pool, RenderOutcome};
use crate::pool::Priority;
use crate::progress::Failure;
use crate::record::Rollout;

/// The rules for one pool's round, at the time of a decision.
pub(crate) struct RoundRules<'a> {
    /// The round under way.
    pub(super) round: Option<&'a Rollout>,
    is_rollout_complete: bool,
    is_halted: bool,
    /// A pool that has been rolled back is not stopped by the version gate, so that its nodes can
    /// go back. That exception is not for rounds.
    is_version_gate_closed: bool,
}

impl<'a> RoundRules<'a> {
    pub(crate) fn new(
        pool: &Pool,
        rollout: &Rollout,
        round: Option<&'a Rollout>,
        failure: Option<&Failure>,
    ) -> Self {
        Self {
            round,
            is_rollout_complete: rollout.is_complete(),
            is_halted: failure.is_some(),
            is_version_gate_closed: matches!(
                pool.render_outcome,
                RenderOutcome::VersionGateClosed { .. }
            ),
        }
    }

    pub(super) fn role(&self, node: &NodeState, name: &str) -> CanaryRole {
        match self.round {
            Some(round) if round.is_closing => CanaryRole::Latecomer,
            Some(round) if round.waits_for_canary(name) => CanaryRole::Canary,
            Some(round) if round.is_in_batch(node, name) => CanaryRole::Follower,
            _ => CanaryRole::Latecomer,
        }
    }

    /// The first of these rules that holds back a node which needs a round, if any does.
    pub(super) fn obstacle(
        &self,
        node: &NodeState,
        priority: Priority,
        role: CanaryRole,
    ) -> Option<Obstacle> {
        if self.is_version_gate_closed {
            return Some(Obstacle::VersionGate);
        }
        let Some(round) = self.round else {
            return Some(Obstacle::NoRound);
        };
        // The node's own failure is what halts the round, and a new round of patching is its retry.
        if node.duties.patch == PatchStage::DueAfterFailure && !node.retry_requested {
            return (!self.is_rollout_complete).then_some(Obstacle::NoRound);
        }
        let was_hurt_by_last_turn = matches!(priority, Priority::Rescue | Priority::Unhealthy);
        if node.retry_requested || was_hurt_by_last_turn {
            return None;
        }
        // A turn in an earlier round may have hurt the node too, and a failed node may need the
        // room in the budget that its repair frees.
        let may_need_undo = priority == Priority::LastResort && node.mark.in_round;
        if self.is_halted && !may_need_undo {
            return Some(Obstacle::Halt);
        }
        // Such a node serves nothing, and may use up the budget that the rollout or a canary needs.
        if priority == Priority::LastResort {
            return None;
        }

        // Until the rollout is complete, trouble with a node is evidence about the config. A turn
        // in a round would replace the node's mark, and so destroy that evidence.
        if !self.is_rollout_complete {
            return Some(Obstacle::NoRound);
        }
        match role {
            CanaryRole::Canary => None,
            _ if round.phase.waits_for_canaries() => Some(Obstacle::Canaries),
            CanaryRole::Follower => None,
            CanaryRole::Latecomer => Some(Obstacle::NoRound),
        }
    }
}
