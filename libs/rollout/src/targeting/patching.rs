//! Begins a round of patching when one is due.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::parsed::UpdateProgress;

use crate::fleet::PatchStage;
use crate::pool::{Group, PatchSchedule, PoolContext, counts_from};
use crate::progress::Failure;
use crate::record::{PatchRound, Record, Setback};
use crate::time::Deadlines;

/// Begins a round if one is due, the last has finished, and its first node could start now.
///
/// A forecast passes the time at which it was made as `horizon`. It would never end if it went on
/// from round to round, so it waits for no round that is due later, and begins at most one.
pub(crate) fn begin_patch_round(
    context: &PoolContext,
    record: &mut Record,
    round_failure: Option<&Failure>,
    horizon: Option<Timestamp>,
    deadlines: &mut Deadlines,
) {
    let pool = context.pool;
    let (Some(policy), Some(settings)) = (pool.valid_policy(), pool.patch_settings()) else {
        return;
    };
    if !is_due(context, record, horizon, deadlines) {
        return;
    }
    if let Some(closed) = policy.schedule.closed_period(context.now) {
        if let Some(opening) = closed.until {
            deadlines.add(opening);
        }
        return;
    }
    if !pool.settle.is_settled() || pool.spec.paused {
        return;
    }

    // The nodes that failed in the last round go first in this one. A changed scope is an
    // administrator's answer to such a failure, and starts afresh.
    let mut failed = BTreeSet::new();
    let mut lost = BTreeSet::new();
    if let Some(last) = &record.patching
        && last.scope == settings.scope
    {
        if !has_finished(context, record, last, round_failure) {
            return;
        }
        failed = last.failed.clone();
        // Losses count until some node has shown that it can survive the patch.
        if !last.provers.values().any(|prover| prover.has_passed) {
            lost = last.lost.clone();
        }
    }

    record.patching = Some(PatchRound {
        began: context.now,
        counts_from: counts_from(context.now, settings, &policy.schedule),
        scope: settings.scope.clone(),
        provers: BTreeMap::new(),
        failed,
        lost,
    });
}

fn is_due(
    context: &PoolContext,
    record: &Record,
    horizon: Option<Timestamp>,
    deadlines: &mut Deadlines,
) -> bool {
    let Some(schedule) = PatchSchedule::of(context, record) else {
        return false;
    };
    let Some(horizon) = horizon else {
        return deadlines.has_passed(schedule.next_due);
    };
    let has_begun_in_forecast = schedule.began.is_some_and(|began| began >= horizon);
    !has_begun_in_forecast && schedule.next_due <= context.now
}

fn has_finished(
    context: &PoolContext,
    record: &Record,
    last: &PatchRound,
    round_failure: Option<&Failure>,
) -> bool {
    // A node that is unhealthy after its turn may yet turn out to have failed.
    let mut setbacks = record
        .round
        .iter()
        .flat_map(|round| round.setbacks.values());
    let is_undecided =
        round_failure.is_none() && setbacks.any(|setback| *setback != Setback::Vanished);

    context.nodes.are_in_patch_round(last) && !is_undecided && !context.nodes.any(keeps_round_open)
}

/// Whether the nodes are being patched, or can be. A node that is skipped holds up no round.
fn keeps_round_open(group: &Group) -> bool {
    let node = group.state;
    let is_updating = node.progress == UpdateProgress::Updating;
    let is_skipped = node.held || node.leaving;
    match node.duties.patch {
        PatchStage::Proving | PatchStage::Installing => is_updating,
        PatchStage::DueAfterFailure => !is_skipped,
        PatchStage::Due if is_updating => !group.health.is_long_unhealthy(),
        PatchStage::Due => node.asks_for_turn && node.is_healthy_and_schedulable() && !is_skipped,
        _ => false,
    }
}
