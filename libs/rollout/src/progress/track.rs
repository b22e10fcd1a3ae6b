//! The steps that bring a record's rollout up to date.

use super::canary::CanaryStage;
use super::completion::{all_nodes_have, has_reached_all_nodes};
use super::failure::{Failure, find_failure};
use super::setbacks::update_setbacks;
use crate::pool::{GateState, HealthGates, PoolContext};
use crate::record::{Cause, Phase, Record, RejectedBy, Rollout};
use crate::time::{Deadlines, round_up_to_second};

/// The most nodes that a record lists as unhealthy since their update. After a restart of the
/// controller, any further ones count as serving until `nodeTimeout` has passed.
const MAX_UNHEALTHY_SINCE_UPDATE: usize = 100;

/// Updates the record's rollout, and returns the failure that halts it, if there is one.
///
/// If the rollout policy rolls that failure back, this also rejects the rollout's target.
pub(crate) fn track_rollout(
    context: &PoolContext,
    record: &mut Record,
    deadlines: &mut Deadlines,
) -> Option<Failure> {
    let mut rollout = record.rollout.clone()?;
    if rollout.started == Rollout::UNKNOWN_START {
        rollout.started = round_up_to_second(context.now);
    }
    update_setbacks(context, &mut rollout);
    let failure = find_failure(context, &rollout, deadlines);

    // Rejecting or completing a rollout is permanent, so neither may follow from a node or a
    // rollout policy that is only missing for a moment.
    let has_reliable_input = context.pool.has_reliable_input();
    let is_undecided = !rollout.is_complete() && !record.is_rejected(&rollout.target);
    if has_reliable_input && is_undecided {
        confirm_fallback(context, record, &rollout);
        match &failure {
            Some(failure) => reject_if_policy_rolls_back(context, record, &rollout, failure),
            None => advance(context, record, &mut rollout, deadlines),
        }
    }

    end_gate_waivers(context, &mut rollout);
    record.rollout = Some(rollout);
    failure
}

/// Makes the fallback the last good config, if the nodes turn out to have it.
fn confirm_fallback(context: &PoolContext, record: &mut Record, rollout: &Rollout) {
    if let Some(fallback) = record.fallback.clone()
        && all_nodes_have(context, rollout, &fallback)
    {
        record.add_to_history(&fallback, Some(round_up_to_second(context.now)));
    }
}

fn reject_if_policy_rolls_back(
    context: &PoolContext,
    record: &mut Record,
    rollout: &Rollout,
    failure: &Failure,
) {
    if !context.pool.rolls_back_on_failure() || rollout.cause != Cause::Change {
        return;
    }
    if let Some(last_good) = record.last_good_before(&rollout.target)
        && context.can_target(last_good)
    {
        record.reject(&rollout.target, RejectedBy::Policy, &failure.to_string());
    }
}

/// Moves a rollout that has not failed to its next phase.
fn advance(
    context: &PoolContext,
    record: &mut Record,
    rollout: &mut Rollout,
    deadlines: &mut Deadlines,
) {
    let has_soaked = matches!(rollout.phase, Phase::Soaked { .. });
    if !has_soaked {
        rollout.phase = match context.pool.canary_settings() {
            Some(settings) if rollout.cause == Cause::Change => {
                CanaryStage::new(context, record, rollout, settings).next_phase(deadlines)
            }
            _ => Phase::Rolling,
        };
    }

    if !rollout.phase.waits_for_canaries() && has_reached_all_nodes(&context.nodes, rollout) {
        rollout.phase = Phase::Complete;
        rollout.setbacks.clear();
        rollout.forgiven.clear();
        record.add_to_history(&rollout.target, Some(round_up_to_second(context.now)));
    }
}

/// Lets waived health gates count again, once the reason for the waiver is gone.
fn end_gate_waivers(context: &PoolContext, rollout: &mut Rollout) {
    // An ordinary change keeps its waivers only while it is on its canaries.
    let is_past_canaries = rollout.cause == Cause::Change && !rollout.phase.waits_for_canaries();
    if is_past_canaries && !context.pool.settle.objects_may_be_missing() {
        rollout.waived_gates.clear();
    }
    if rollout.waived_gates.is_empty() {
        return;
    }

    // If a gate is open now, the previous config does not keep it closed.
    if let Some(gates) = HealthGates::of(context, rollout)
        && let GateState::Current { closed } = gates.state
    {
        rollout
            .waived_gates
            .retain(|gate| closed.contains_key(gate));
    }
}

/// Lists in the record the nodes that have not been healthy since their update. A controller that
/// starts later cannot work that out from the Nodes.
pub(crate) fn note_nodes_unhealthy_since_update(context: &PoolContext, record: &mut Record) {
    if context.pool.settle.objects_may_be_missing() {
        return;
    }
    let listed = &mut record.unhealthy_since_update;
    listed.clear();
    for group in context.nodes.in_rollouts() {
        let Some(since) = group.health.unhealthy_since_update() else {
            continue;
        };
        // A drained node needs no entry, because its cordon shows that it is in an update. Listing
        // it would also change the record with every reboot.
        if group.state.is_drained_by_us() || listed.len() >= MAX_UNHEALTHY_SINCE_UPDATE {
            continue;
        }
        for name in group.names() {
            listed.insert(name.to_owned(), since);
        }
    }
}
