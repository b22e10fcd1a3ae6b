//! Works out which reboots and patches are due for a node, from its annotations and from what its
//! pool asks for.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::{MaintenanceReport, PatchOrder, PatchScope, TurnTasks};

use super::causes::{TurnCause, TurnCauses};

/// What a pool asks of its nodes, besides running its target. The default asks for nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolDuties {
    pub(crate) reboots_when_required: bool,
    /// Set while the rollout policy has `patching`.
    pub(crate) patch_scope: Option<PatchScope>,
    /// The beginning of the latest round of patching, if that round is for this scope.
    pub(crate) patch_round: Option<Timestamp>,
    /// The nodes whose patch has failed. While there are any, no other node is patched.
    pub(crate) failed_patches: BTreeSet<String>,
}

/// Where a node stands in its pool's round of patching.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PatchStage {
    /// The pool has no such round.
    NoRound,
    /// The node's daemon names no platform, so the node is skipped.
    Unpatchable,
    /// The node has yet to be patched.
    Due,
    /// The node is still failed from an earlier round, and tries again before any other node.
    DueAfterFailure,
    /// The node has yet to be patched, but the patch of another node has failed.
    Withheld,
    /// The node has been told to install the newest versions.
    Proving,
    /// The node has been told to install a prover's versions.
    Installing,
    /// The node has completed its turn as a prover, and has published its versions.
    Proved,
    /// The node has completed its turn.
    Patched,
}

impl PatchStage {
    /// Whether the node has been given this round's patch, whatever became of that.
    pub(crate) fn has_been_given(self) -> bool {
        matches!(self, Self::Proving | Self::Installing) || self.is_complete()
    }

    pub(crate) fn is_complete(self) -> bool {
        matches!(self, Self::Proved | Self::Patched)
    }

    pub(crate) fn is_of_prover(self) -> bool {
        matches!(self, Self::Proving | Self::Proved)
    }

    pub(crate) fn is_due(self) -> bool {
        matches!(self, Self::Due | Self::DueAfterFailure)
    }
}

/// The reboots and the patching of one node. This is part of its state, so it holds no times.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeDuties {
    /// The tasks for the node's next turn. A node has none while it is in a turn.
    pub(crate) due: TurnCauses,
    /// The tasks in the node's `tasks` annotation.
    pub(crate) given: TurnCauses,
    pub(crate) patch: PatchStage,
    /// Set only while the pool has a round of patching.
    pub(crate) platform: Option<Box<str>>,
    /// Whether the node's daemon writes a maintenance report, and so carries out tasks.
    pub(crate) has_report: bool,
    /// Whether a reboot is requested of a daemon that is too old to carry it out.
    pub(crate) has_unservable_request: bool,
    /// Whether the node has failed in a turn with a task that is no longer asked for.
    pub(crate) has_withdrawn_task: bool,
    /// Whether the node's `patching` annotation has to be written or removed.
    pub(crate) has_outdated_scope: bool,
}

impl NodeDuties {
    pub(super) fn new(node: &NodeSummary, pool: &PoolDuties, is_new: bool) -> Self {
        let report = node.maintenance.as_deref();
        let patch = patch_stage(node, pool);

        let is_between_turns = node.progress == UpdateProgress::Done;
        let can_be_given_tasks = is_between_turns || patch == PatchStage::DueAfterFailure;
        let mut due = TurnCauses::default();
        if let Some(report) = report
            && can_be_given_tasks
            && !is_new
        {
            let needs_reboot = pool.reboots_when_required && report.wants_reboot();
            due.add_if(TurnCause::RequiredReboot, needs_reboot);
            due.add_if(TurnCause::RequestedReboot, node.reboot_request.is_some());
            due.add_if(TurnCause::Patching, patch.is_due());
        }

        let wanted_scope = report.and(pool.patch_scope.as_ref());
        Self {
            due,
            given: node.tasks.as_deref().map(causes_of).unwrap_or_default(),
            patch,
            platform: pool.patch_round.and(platform_of(node)).map(Box::from),
            has_report: report.is_some(),
            has_unservable_request: node.reboot_request.is_some() && report.is_none(),
            has_withdrawn_task: has_withdrawn_task(node, pool),
            has_outdated_scope: node.patch_scope.as_deref() != wanted_scope,
        }
    }

    /// The causes that the node has, but for which it cannot be given a turn now.
    pub(crate) fn held_back(&self) -> TurnCauses {
        let mut causes = TurnCauses::default();
        causes.add_if(TurnCause::RequestedReboot, self.has_unservable_request);
        causes.add_if(TurnCause::Patching, self.patch == PatchStage::Withheld);
        causes
    }
}

fn causes_of(tasks: &TurnTasks) -> TurnCauses {
    let mut causes = TurnCauses::default();
    causes.add_if(TurnCause::RequiredReboot, tasks.required_reboot);
    causes.add_if(TurnCause::RequestedReboot, tasks.requested_reboot.is_some());
    causes.add_if(TurnCause::Patching, tasks.patch.is_some());
    causes
}

fn platform_of(node: &NodeSummary) -> Option<&str> {
    node.maintenance.as_ref()?.platform.as_deref()
}

fn patch_order_of(node: &NodeSummary) -> Option<&PatchOrder> {
    node.tasks.as_ref()?.patch.as_ref()
}

fn patch_stage(node: &NodeSummary, pool: &PoolDuties) -> PatchStage {
    let Some(round) = pool.patch_round else {
        return PatchStage::NoRound;
    };
    if let Some(order) = patch_order_of(node)
        && order.round == round
    {
        return match order.versions {
            Some(_) => PatchStage::Installing,
            None => PatchStage::Proving,
        };
    }
    if platform_of(node).is_none() {
        return PatchStage::Unpatchable;
    }

    let report = node.maintenance.as_deref();
    if report.is_some_and(|report| has_completed(report, round)) {
        return match &node.proven_packages {
            Some(proven) if proven.round == round => PatchStage::Proved,
            _ => PatchStage::Patched,
        };
    }

    if pool.failed_patches.is_empty() {
        PatchStage::Due
    } else if !pool.failed_patches.contains(node.name()) {
        PatchStage::Withheld
    } else if can_try_again(node, pool) {
        PatchStage::DueAfterFailure
    } else {
        PatchStage::Due
    }
}

fn has_completed(report: &MaintenanceReport, round: Timestamp) -> bool {
    let last_patch = report.last_patch.as_ref();
    last_patch.is_some_and(|patch| patch.round == round)
}

/// Whether a failed node is at rest, and only tasks were at stake in its turn. If its config changed
/// too, the config may be at fault, and newer packages are no reason to try that again.
fn can_try_again(node: &NodeSummary, pool: &PoolDuties) -> bool {
    let has_failed_patch =
        node.progress == UpdateProgress::Failed && patch_order_of(node).is_some();
    let handshake = node.drain_annotations();
    let is_at_rest = node.ready && handshake.is_none_or(|handshake| !handshake.is_pending());
    has_failed_patch && is_at_rest && node.mark.in_round && !has_withdrawn_task(node, pool)
}

fn has_withdrawn_task(node: &NodeSummary, pool: &PoolDuties) -> bool {
    let Some(tasks) = &node.tasks else {
        return false;
    };
    if node.progress != UpdateProgress::Failed {
        return false;
    }
    let is_patch_withdrawn = match &tasks.patch {
        Some(order) => pool.patch_scope.as_ref() != Some(&order.scope),
        None => false,
    };
    is_patch_withdrawn
        || (tasks.required_reboot && !pool.reboots_when_required)
        || (tasks.requested_reboot.is_some() && node.reboot_request.is_none())
}
