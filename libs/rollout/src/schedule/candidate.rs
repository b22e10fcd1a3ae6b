//! The groups of a pool's nodes, each with its priority.

use crate::pool::{Group, PoolNodes, Prioritizer, Priority};
use crate::record::Record;

/// A group of nodes that the scheduler considers. Every group is a candidate, also one that needs
/// no turn, because its nodes may still use up the budget.
pub(crate) struct Candidate<'a> {
    pub(crate) group: &'a Group<'a>,
    /// Why the nodes need a turn, or `None` if they need none or cannot take one.
    pub(crate) priority: Option<Priority>,
}

impl<'a> Candidate<'a> {
    /// One candidate for each group that the pool selects.
    pub(crate) fn all(nodes: &'a PoolNodes<'a>, record: &Record) -> Vec<Self> {
        let mut candidates = Vec::new();
        for group in &nodes.groups {
            let mut priority = None;
            if let Some(rollout) = &record.rollout {
                let prioritizer = Prioritizer {
                    pool: nodes.pool,
                    record,
                    rollout,
                };
                priority = prioritizer.priority(group);
            }
            candidates.push(Self { group, priority });
        }
        candidates
    }
}
