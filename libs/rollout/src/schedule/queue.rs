//! The queue of the nodes that the rules allow to start.

use itertools::{Either, Itertools};
use mco_crds::parsed::{LabelRank, NodeSortKey};

use super::candidate::Candidate;
use super::obstacle::CanaryRole;
use super::rules::StartRules;
use crate::fleet::PendingWrite;
use crate::pool::Priority;

/// A node in the queue. The order of the fields is the order of the queue.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueuedNode<'a> {
    pub(super) priority: Priority,
    rank: &'a LabelRank,
    pub(super) sort_key: &'a NodeSortKey,
    /// The index of the node's group among the candidates.
    pub(super) candidate_index: usize,
}

/// The nodes that may start, in their order.
///
/// Each group is sorted already, so merging them lazily visits only as many nodes as the caller
/// takes.
pub(super) fn start_queue<'a>(
    candidates: &'a [Candidate<'a>],
    rules: &StartRules,
) -> impl Iterator<Item = QueuedNode<'a>> + use<'a> {
    let mut queues = Vec::new();
    for (candidate_index, candidate) in candidates.iter().enumerate() {
        let Some(priority) = candidate.priority else {
            continue;
        };
        let group = candidate.group;
        let node = group.state;
        // A node whose write was refused gives up its place, so that it cannot hold up the pool.
        if node.pending == Some(PendingWrite::Refused) {
            continue;
        }

        let obstacle = rules.obstacle(node, priority, CanaryRole::Latecomer);
        let sort_keys = if obstacle.is_none() {
            Either::Left(group.sort_keys())
        } else if rules.obstacle(node, priority, CanaryRole::Canary).is_none() {
            Either::Right(allowed_nodes(candidate, rules).into_iter())
        } else {
            continue;
        };
        queues.push(sort_keys.map(move |sort_key| QueuedNode {
            priority,
            rank: &node.rank,
            sort_key,
            candidate_index,
        }));
    }
    queues.into_iter().kmerge()
}

/// The nodes that may start, in a group in which that depends on the node.
fn allowed_nodes<'a>(candidate: &Candidate<'a>, rules: &StartRules) -> Vec<&'a NodeSortKey> {
    let sort_keys = candidate.group.sort_keys();
    sort_keys
        .filter(|sort_key| rules.allow_start(candidate, sort_key.name()))
        .collect()
}
