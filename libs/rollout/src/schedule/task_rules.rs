//! Decides which reboots and patches a node's turn carries, and whether it waits for a prover.

use mco_crds::parsed::{CanarySettings, UpdateProgress};

use super::obstacle::CanaryRole;
use crate::fleet::{NodeState, PatchStage, TurnCause};
use crate::pool::{PoolContext, PoolNodes, Priority};
use crate::record::{Cause, PatchRound, Prover, Record, Rollout};
use crate::writes::{PatchTask, TaskChange, Tasks};

/// The part that patching has in a node's next turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PatchPlan<'a> {
    /// The turn has no patch.
    Nothing,
    /// The node would be the first of its platform, and install the newest versions.
    Prove,
    /// The node installs the versions of this prover.
    Follow(&'a Prover),
    /// The node does not start until its platform's prover has passed.
    Wait,
}

/// The rules for the tasks of one pool's turns, at the time of a decision.
pub(crate) struct TaskRules<'a> {
    nodes: &'a PoolNodes<'a>,
    rollout: &'a Rollout,
    patch_round: Option<&'a PatchRound>,
    canaries: Option<&'a CanarySettings>,
    /// Whether a node was deleted while its turn in the round under way had left it in trouble.
    has_round_lost_nodes: bool,
}

impl<'a> TaskRules<'a> {
    pub(crate) fn new(
        context: &'a PoolContext<'a>,
        record: &'a Record,
        rollout: &'a Rollout,
    ) -> Self {
        let nodes = &context.nodes;
        let patch_round = record.patching.as_ref();
        let round = record.round.as_ref();
        Self {
            nodes,
            rollout,
            patch_round: patch_round.filter(|round| nodes.are_in_patch_round(round)),
            canaries: context.pool.canary_settings(),
            has_round_lost_nodes: round.is_some_and(|round| !round.vanished_nodes().is_empty()),
        }
    }

    /// What the write that starts a node does to its `tasks` annotation.
    pub(super) fn task_change(
        &self,
        node: &NodeState,
        name: &str,
        priority: Priority,
        role: CanaryRole,
    ) -> TaskChange {
        if !self.gives_due_tasks(node, priority) {
            return if self.continues_turn(node) {
                TaskChange::Keep
            } else {
                TaskChange::Remove
            };
        }

        let tasks = Tasks {
            required_reboot: node.duties.due.contains(TurnCause::RequiredReboot),
            requested_reboot: node.duties.due.contains(TurnCause::RequestedReboot),
            patch: self.patch_task(node, name, self.patch_plan(node, priority, role)),
        };
        if tasks.causes().is_empty() {
            return TaskChange::Remove;
        }
        TaskChange::Give(tasks)
    }

    pub(super) fn patch_plan(
        &self,
        node: &NodeState,
        priority: Priority,
        role: CanaryRole,
    ) -> PatchPlan<'a> {
        let is_due = node.duties.due.contains(TurnCause::Patching);
        if !is_due || !self.gives_due_tasks(node, priority) {
            return PatchPlan::Nothing;
        }
        // The node is due for a round that this very decision has replaced.
        let (Some(round), Some(platform)) = (self.patch_round, node.duties.platform.as_deref())
        else {
            return PatchPlan::Wait;
        };
        // A patch that has failed must not get a good config rejected. Nor may it spread, although
        // the nodes' states show a failure only once the record has been stored.
        let is_suspect = !round.failed.is_empty() || self.has_round_lost_nodes;
        if is_suspect && self.changes_config(node) {
            return PatchPlan::Nothing;
        }

        let Some(prover) = round.provers.get(platform) else {
            // The last prover may have been lost, and the next must then risk no config.
            return if !round.lost.is_empty() && self.changes_config(node) {
                PatchPlan::Nothing
            } else if self.may_be_starting_prover(platform) {
                PatchPlan::Wait
            } else {
                PatchPlan::Prove
            };
        };
        let is_soaking = prover.healthy_since.is_some();
        if prover.has_passed || (is_soaking && role == CanaryRole::Canary) {
            PatchPlan::Follow(prover)
        } else if self.changes_config(node) && !is_soaking && !self.is_sent_to_target(prover) {
            // The prover may itself be waiting for this node to try the target.
            PatchPlan::Nothing
        } else {
            PatchPlan::Wait
        }
    }

    /// An undo or a repair must be quick and certain, so it does nothing else.
    fn gives_due_tasks(&self, node: &NodeState, priority: Priority) -> bool {
        if self.changes_config(node) && self.rollout.cause != Cause::Change {
            return false;
        }
        if node.duties.patch == PatchStage::DueAfterFailure {
            return !self.changes_config(node) && !node.retry_requested;
        }
        node.is_between_turns && !priority.is_in_trouble()
    }

    /// Whether the start is a retry, or sends a node that is at work to a newer config.
    fn continues_turn(&self, node: &NodeState) -> bool {
        if !self.changes_config(node) {
            return true;
        }
        let has_failed_patch = self
            .patch_round
            .is_some_and(|round| !round.failed.is_empty());
        let may_be_hurt = !node.healthy && has_failed_patch;
        node.progress == UpdateProgress::Updating
            && self.rollout.cause == Cause::Change
            && !may_be_hurt
    }

    fn changes_config(&self, node: &NodeState) -> bool {
        !node.desires(&self.rollout.target)
    }

    fn is_sent_to_target(&self, prover: &Prover) -> bool {
        let details = self.nodes.details(&prover.node);
        details.is_some_and(|details| self.rollout.has_reached(&details.state))
    }

    /// Whether a write that the watch has not shown yet may have made some node the prover.
    fn may_be_starting_prover(&self, platform: &str) -> bool {
        self.nodes.any(|group| {
            let duties = &group.state.duties;
            let may_prove = duties.patch.is_due() && group.state.has_pending_start();
            duties.platform.as_deref() == Some(platform)
                && (may_prove || duties.patch.is_of_prover())
        })
    }

    fn patch_task(&self, node: &NodeState, name: &str, plan: PatchPlan) -> Option<PatchTask> {
        let round = self.patch_round?;
        let prover = match plan {
            PatchPlan::Follow(prover) => Some(prover.node.clone()),
            PatchPlan::Prove if self.may_prove(round, node, name) => None,
            PatchPlan::Prove | PatchPlan::Nothing | PatchPlan::Wait => return None,
        };
        Some(PatchTask {
            round: round.began,
            scope: round.scope.clone(),
            prover,
        })
    }

    /// A round of patching can begin when a rollout is past its canaries. The next node of that
    /// rollout must not take the place of the nodes that the canary selector names.
    fn may_prove(&self, round: &PatchRound, node: &NodeState, name: &str) -> bool {
        let (Some(canaries), Some(summary)) = (self.canaries, self.nodes.fleet.node(name)) else {
            return true;
        };
        let have_canaries_gone_first = round.provers.values().any(|prover| prover.has_passed);
        !self.changes_config(node) || canaries.is_eligible(summary) || have_canaries_gone_first
    }
}
