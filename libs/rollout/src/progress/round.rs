//! The steps that bring a record's round up to date.
//!
//! A round has canaries, setbacks and failures as a rollout does. But its nodes keep their config,
//! so nothing here touches the history or the rejected configs.

use super::batch::next_batch;
use super::canary::{CanaryStage, has_dropped_out};
use super::failure::{Failure, find_failure};
use super::patching::add_up_lost_nodes;
use super::setbacks::update_setbacks;
use crate::fleet::is_in_update;
use crate::pool::{Group, PoolContext, PoolNodes, Prioritizer};
use crate::record::{Phase, Record, Rollout, Setback};
use crate::time::Deadlines;

/// Updates the record's round, or removes it if it is over. Returns the failure that halts it, if
/// there is one.
pub(crate) fn track_round(
    context: &PoolContext,
    record: &mut Record,
    deadlines: &mut Deadlines,
) -> Option<Failure> {
    let mut round = record.round.take()?;
    // A rollout to another config gives every node a turn, and so replaces the round.
    if record.rollout.as_ref()?.target != round.target {
        return None;
    }
    update_setbacks(context, &mut round);
    if let Some(patching) = &mut record.patching {
        add_up_lost_nodes(context, patching, &mut round);
    }
    let failure = find_failure(context, &round, deadlines);

    // A canary or a rollout policy that is only missing for a moment must not end a soak.
    let has_reliable_input = context.pool.has_reliable_input();
    if has_reliable_input {
        round.batch = next_batch(context, record, &round);
        round.is_closing = is_closing(&context.nodes, &round, failure.as_ref());
    }
    if has_reliable_input && failure.is_none() {
        advance(context, record, &mut round, deadlines);
        if is_over(context, record, &round) {
            return None;
        }
    }
    record.round = Some(round);
    failure
}

fn is_closing(nodes: &PoolNodes, round: &Rollout, failure: Option<&Failure>) -> bool {
    // A new round would forget the nodes that have vanished, so that they could never add up to a
    // failure.
    if !round.vanished_nodes().is_empty() {
        return false;
    }
    let mut in_trouble = round.setbacks.keys().filter_map(|name| nodes.details(name));
    let is_being_undone = in_trouble.any(|node| node.state.asks_for_refresh);
    round.is_closing || failure.is_some() || is_being_undone
}

fn advance(context: &PoolContext, record: &Record, round: &mut Rollout, deadlines: &mut Deadlines) {
    let Some(settings) = context.pool.canary_settings() else {
        round.phase = Phase::Rolling;
        return;
    };
    if round.is_closing {
        let canaries = round.phase.canaries().to_vec();
        round.phase = Phase::Canary { canaries };
    } else if !has_soaked(&context.nodes, round) {
        round.phase = CanaryStage::new(context, record, round, settings).next_phase(deadlines);
    }
}

/// Whether the canaries have passed, and that still counts. If a canary asks again, the rest of its
/// batch may by now be asking for something that no canary has tried.
fn has_soaked(nodes: &PoolNodes, round: &Rollout) -> bool {
    let Phase::Soaked { canaries } = &round.phase else {
        return false;
    };
    let mut present = canaries.iter().filter_map(|name| nodes.details(name));
    !present.any(|canary| canary.state.asks_for_turn)
}

fn is_over(context: &PoolContext, record: &Record, round: &Rollout) -> bool {
    // A node that has finished its turn and is unhealthy may yet fail the round.
    let mut setbacks = round.setbacks.values();
    let has_node_in_trouble = setbacks.any(|setback| *setback != Setback::Vanished);
    let waits_for_soak = round.has_canaries_on_trial() && !round.is_closing;
    if has_node_in_trouble || waits_for_soak || has_just_lost_patched_node(record, round) {
        return false;
    }

    let prioritizer = Prioritizer {
        pool: context.pool.name,
        record,
        rollout: round,
    };
    let nodes = &context.nodes;
    !nodes.any(|group| is_in_turn(round, group) || waits_for_turn(&prioritizer, group))
}

/// The other nodes ask for their patch again only once the record has dropped the deleted node from
/// its failed patches. If the round ended meanwhile, its losses would never add up to a failure.
fn has_just_lost_patched_node(record: &Record, round: &Rollout) -> bool {
    let Some(patching) = &record.patching else {
        return false;
    };
    let vanished = round.vanished_nodes();
    vanished.iter().any(|name| patching.failed.contains(*name))
}

fn is_in_turn(round: &Rollout, group: &Group) -> bool {
    let node = group.state;
    round.has_reached(node) && is_in_update(node.progress) && !has_dropped_out(round, group)
}

/// Whether one of the nodes can take a turn, and is to get it in this round.
fn waits_for_turn(prioritizer: &Prioritizer, group: &Group) -> bool {
    let round = prioritizer.rollout;
    if !group.state.needs_round(&round.target) {
        return false;
    }
    let Some(priority) = prioritizer.priority(group) else {
        return false;
    };
    priority.is_in_trouble()
        || group
            .names()
            .any(|name| round.is_in_batch(group.state, name))
}
