//! Begins a round when nodes ask for turns in which they keep their config.

use std::collections::{BTreeMap, BTreeSet};

use super::begin::next_rollout_id;
use crate::fleet::is_in_update;
use crate::pool::{Group, PoolContext, Prioritizer};
use crate::record::{Cause, Phase, Record, Rollout};
use crate::time::round_up_to_second;

/// Begins a round if nodes need one and none is under way. Returns whether it began one.
pub(crate) fn begin_round(context: &PoolContext, record: &mut Record) -> bool {
    if record.round.is_some() || context.pool.settle.objects_may_be_missing() {
        return false;
    }
    let Some(rollout) = record.rollout_to_target() else {
        return false;
    };
    let prioritizer = Prioritizer {
        pool: context.pool.name,
        record,
        rollout,
    };
    if !context
        .nodes
        .any(|group| calls_for_round(&prioritizer, group))
    {
        return false;
    }

    // The rollout may have got its number in this same decision.
    let id = next_rollout_id(context).max(rollout.id.saturating_add(1));
    record.round = Some(Rollout {
        id,
        target: rollout.target.clone(),
        cause: Cause::NodeRequest,
        started: round_up_to_second(context.now),
        phase: Phase::Rolling,
        setbacks: BTreeMap::new(),
        forgiven: BTreeSet::new(),
        waived_gates: BTreeSet::new(),
        includes_drifted_nodes: false,
        batch: BTreeSet::new(),
        is_closing: false,
    });
    true
}

fn calls_for_round(prioritizer: &Prioritizer, group: &Group) -> bool {
    let rollout = prioritizer.rollout;
    if !group.state.needs_round(&rollout.target) {
        return false;
    }
    // A turn can outlast its round, as when the target changes and is changed back.
    if is_in_update(group.state.progress) {
        return true;
    }
    match prioritizer.priority(group) {
        // The rollout may be unable to complete until a node in trouble has had its turn.
        Some(priority) => rollout.is_complete() || priority.is_in_trouble(),
        None => false,
    }
}
