//! Decides which nodes a round's canaries stand for.
//!
//! A canary tries the change that made it ask. That says nothing about a change that makes other
//! nodes ask later, so those nodes wait for the next round and its canaries.
//!
//! A node that asks only for a patch needs no place in the batch. It gets the versions that a prover
//! has tried, however late it asks.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::SignedDuration;

use crate::pool::{PoolContext, PoolNodes, Prioritizer, Priority};
use crate::record::{Phase, Record, Rollout};
use crate::time::add_duration;

/// The record names each node of the batch, and must stay small. Further nodes get further rounds.
const MAX_BATCH: usize = 200;
/// One command that labels many nodes reaches them one after the other, and the first of them may
/// have started before the last one asks. Nodes that ask within this time still count as together.
const GATHERING_TIME: SignedDuration = SignedDuration::from_secs(30);

/// Keeps the nodes of the batch that still wait, and adds others while the batch is open.
pub(super) fn next_batch(
    context: &PoolContext,
    record: &Record,
    round: &Rollout,
) -> BTreeSet<String> {
    if context.pool.canary_settings().is_none() {
        return BTreeSet::new();
    }
    let mut batch = round.batch.clone();
    batch.retain(|name| still_waits(&context.nodes, round, name));
    if !is_open(context, round) {
        return batch;
    }

    let prioritizer = Prioritizer {
        pool: context.pool.name,
        record,
        rollout: round,
    };
    for name in waiting_nodes(&context.nodes, &prioritizer) {
        if batch.len() >= MAX_BATCH {
            break;
        }
        batch.insert(name.to_owned());
    }
    batch
}

/// A node that has had its turn and asks again does so because of a later change.
fn still_waits(nodes: &PoolNodes, round: &Rollout, name: &str) -> bool {
    match nodes.details(name) {
        Some(details) => details.state.asks_for_turn && !round.has_marked(&details.state),
        None => false,
    }
}

fn is_open(context: &PoolContext, round: &Rollout) -> bool {
    if matches!(round.phase, Phase::Soaked { .. }) {
        return false;
    }
    let has_started_canary = round.phase.canaries().iter().any(|name| {
        let canary = context.nodes.details(name);
        canary.is_some_and(|canary| round.has_reached(&canary.state))
    });
    // The end of this time changes nothing by itself, so it needs no deadline.
    !has_started_canary || context.now < add_duration(round.started, GATHERING_TIME)
}

/// The nodes in service that ask for their first turn in this round, in the order of their turns.
fn waiting_nodes<'a>(
    nodes: &PoolNodes<'a>,
    prioritizer: &Prioritizer,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let round = prioritizer.rollout;
    let mut queues = Vec::new();
    for group in nodes.in_rollouts() {
        let node = group.state;
        if node.needs_round(&round.target)
            && !round.has_marked(node)
            && !node.asks_only_for_patch()
            && prioritizer.priority(group) == Some(Priority::Routine)
        {
            queues.push(
                group
                    .sort_keys()
                    .map(move |sort_key| (&node.rank, sort_key)),
            );
        }
    }
    let in_order = queues.into_iter().kmerge();
    in_order.map(|(_, sort_key)| sort_key.name())
}
