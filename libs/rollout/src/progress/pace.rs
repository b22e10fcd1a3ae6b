//! Notes when a node has finished its turn, for the rollout policy's `pauseBetweenNodes`.

use std::collections::BTreeMap;

use crate::pool::{Group, PoolContext, PoolNodes};
use crate::record::{Pace, Record};
use crate::time::round_up_to_second;

/// Brings the record's pace up to date. A pool without a pause has none.
pub(crate) fn note_finished_turns(context: &PoolContext, record: &mut Record) {
    if !context.pool.has_reliable_input() {
        return;
    }
    if context.pool.pause_between_nodes().is_none() {
        record.pace = None;
        return;
    }

    let finished = count_finished_turns(&context.nodes, record);
    let in_turn = context.nodes.count(is_in_turn);
    let last_finished = match &record.pace {
        Some(earlier) if has_risen(&earlier.finished, &finished) || in_turn < earlier.in_turn => {
            Some(round_up_to_second(context.now))
        }
        Some(earlier) => earlier.last_finished,
        // The pause has just been set, and it is not known when the earlier turns ended.
        None => None,
    };
    record.pace = Some(Pace {
        finished,
        in_turn,
        last_finished,
    });
}

fn is_in_turn(group: &Group) -> bool {
    group.state.mark.rollout > 0 && !group.state.is_between_turns
}

/// Only the record's rollout and the latest round can start further turns. The nodes' marks name
/// that round, because it leaves the record as soon as its last turn ends.
fn count_finished_turns(nodes: &PoolNodes, record: &Record) -> BTreeMap<u64, usize> {
    let rollout = record.rollout.as_ref().map(|rollout| rollout.id);
    let marks = nodes.in_rollouts().map(|group| group.state.mark.rollout);
    let latest = marks.max();

    let mut counts = BTreeMap::new();
    for group in nodes.in_rollouts() {
        let number = group.state.mark.rollout;
        let is_recent = number > 0 && (Some(number) == rollout || Some(number) == latest);
        if is_recent && group.state.is_between_turns {
            *counts.entry(number).or_default() += group.size;
        }
    }
    counts
}

fn has_risen(earlier: &BTreeMap<u64, usize>, now: &BTreeMap<u64, usize>) -> bool {
    now.iter()
        .any(|(number, count)| *count > earlier.get(number).copied().unwrap_or_default())
}
