//! Decides whether the latest reading of a rollout policy's health gates still counts.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use mco_crds::parsed::UpdateProgress;

use super::context::PoolContext;
use super::nodes::{Group, PoolNodes};
use crate::input::HealthGateQuery;
use crate::record::Rollout;

/// A reading of this age lets no further node start.
const MAX_READING_AGE: SignedDuration = SignedDuration::from_secs(15);

/// The name of each closed gate, with a sentence that says why it is closed.
type ClosedGates = BTreeMap<String, String>;

/// The health gates of a pool that has some.
pub(crate) struct HealthGates<'a> {
    /// The query that a reading must answer in order to count.
    pub(crate) query: HealthGateQuery,
    pub(crate) state: GateState<'a>,
}

/// What is known of a pool's health gates.
#[derive(Clone, Copy)]
pub(crate) enum GateState<'a> {
    /// The gates have not been read for this version of the rollout policy.
    Unread,
    /// The latest reading is too old, or answers an earlier query. It lets no node start, but the
    /// pool still reports the gates that it found closed.
    Outdated { closed: &'a ClosedGates },
    /// A recent reading answers the present query.
    Current { closed: &'a ClosedGates },
}

impl<'a> HealthGates<'a> {
    /// Returns `None` if the pool has no health gates.
    pub(crate) fn of(context: &PoolContext<'a>, rollout: &Rollout) -> Option<Self> {
        if context.pool.valid_policy()?.gates.is_empty() {
            return None;
        }
        let nodes = &context.nodes;
        let query = HealthGateQuery {
            policy_version: context.pool.policy_version,
            rollout_id: rollout.id,
            updated_nodes: nodes.count(|group| group.state.is_up_to_date(&rollout.target)),
            in_service_nodes: nodes.count(is_in_service),
            finished_in_rounds: finished_in_rounds(nodes),
        };
        let state = GateState::of(context, &query);
        Some(Self { query, state })
    }
}

impl<'a> GateState<'a> {
    fn of(context: &PoolContext<'a>, query: &HealthGateQuery) -> Self {
        let Some(reading) = context.pool.gate_reading else {
            return Self::Unread;
        };
        let closed = &reading.closed;
        let age = context.now.duration_since(reading.read_at).abs();
        if reading.query == *query && age < MAX_READING_AGE {
            Self::Current { closed }
        } else if reading.query.policy_version == query.policy_version {
            Self::Outdated { closed }
        } else {
            Self::Unread
        }
    }
}

fn finished_in_rounds(nodes: &PoolNodes) -> BTreeMap<u64, usize> {
    let mut counts = BTreeMap::new();
    for group in nodes.in_rollouts() {
        let node = group.state;
        if node.mark.in_round && node.progress == UpdateProgress::Done {
            *counts.entry(node.mark.rollout).or_default() += group.size;
        }
    }
    counts
}

fn is_in_service(group: &Group) -> bool {
    group.state.progress == UpdateProgress::Done && group.state.is_healthy_and_schedulable()
}
