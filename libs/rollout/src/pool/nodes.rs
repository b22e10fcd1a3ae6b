//! The nodes of one pool at the time of a decision, in groups that are treated alike.

use std::collections::btree_set::Range;

use jiff::SignedDuration;
use mco_crds::parsed::NodeSortKey;

use super::health::Health;
use crate::fleet::{Fleet, NodeDetails, NodeState};
use crate::record::{PatchRound, Record};
use crate::time::Deadlines;

/// Nodes that have the same state and the same health.
///
/// Each unhealthy node is a group of its own, because its health depends on when it became
/// unhealthy.
pub(crate) struct Group<'a> {
    pub(crate) state: &'a NodeState,
    pub(crate) health: Health,
    pub(crate) size: usize,
    sort_keys: Range<'a, NodeSortKey>,
}

impl<'a> Group<'a> {
    /// The nodes, in the order of their turns.
    pub(crate) fn sort_keys(&self) -> Range<'a, NodeSortKey> {
        self.sort_keys.clone()
    }

    /// The names of the nodes, in the order of their turns.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.sort_keys().map(NodeSortKey::name)
    }

    /// Whether the nodes use up budget, and are not expected to stop doing so by themselves.
    pub(crate) fn stays_unavailable(&self) -> bool {
        self.health.is_long_unhealthy() || self.state.is_cordoned_by_others()
    }

    /// Whether the nodes were unhealthy before their turn, and have been so for `nodeTimeout`.
    /// Such a node says nothing about the config that it was sent to.
    pub(crate) fn is_unhealthy_since_before_turn(&self) -> bool {
        self.state.mark.was_unhealthy && self.health.is_long_unhealthy()
    }
}

/// The nodes that one pool selects.
pub(crate) struct PoolNodes<'a> {
    pub(crate) pool: &'a str,
    pub(crate) fleet: &'a Fleet,
    pub(crate) groups: Vec<Group<'a>>,
}

impl<'a> PoolNodes<'a> {
    pub(crate) fn new(
        pool: &'a str,
        fleet: &'a Fleet,
        record: &Record,
        node_timeout: SignedDuration,
        deadlines: &mut Deadlines,
    ) -> Self {
        let mut groups = Vec::new();
        for (state, sort_keys) in fleet.groups(pool) {
            if state.healthy {
                groups.push(Group {
                    state,
                    health: Health::Healthy,
                    size: sort_keys.len(),
                    sort_keys: sort_keys.range(..),
                });
                continue;
            }

            for sort_key in sort_keys {
                let name = sort_key.name();
                let Some(period) = fleet.unhealthy_period(name) else {
                    continue;
                };
                let health =
                    Health::of_unhealthy_node(name, period, record, node_timeout, deadlines);
                groups.push(Group {
                    state,
                    health,
                    size: 1,
                    sort_keys: sort_keys.range(sort_key..=sort_key),
                });
            }
        }
        Self {
            pool,
            fleet,
            groups,
        }
    }

    /// The groups that the pool's rollouts apply to. New nodes are not among them.
    pub(crate) fn in_rollouts(&self) -> impl Iterator<Item = &Group<'a>> {
        self.with_daemon().filter(|group| !group.state.is_new())
    }

    /// The groups of the pool's new nodes that have a daemon.
    pub(crate) fn new_nodes(&self) -> impl Iterator<Item = &Group<'a>> {
        self.with_daemon().filter(|group| group.state.is_new())
    }

    /// The groups of all the pool's members that have a daemon.
    pub(crate) fn with_daemon(&self) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(|group| group.state.is_managed())
    }

    pub(crate) fn has_nodes_in_rollouts(&self) -> bool {
        self.in_rollouts().next().is_some()
    }

    /// Whether any node of [`Self::in_rollouts`] satisfies `predicate`.
    pub(crate) fn any(&self, predicate: impl Fn(&Group) -> bool) -> bool {
        self.in_rollouts().any(predicate)
    }

    /// Counts the nodes of [`Self::in_rollouts`] that satisfy `predicate`.
    pub(crate) fn count(&self, predicate: impl Fn(&Group) -> bool) -> usize {
        let mut count = 0;
        for group in self.in_rollouts() {
            if predicate(group) {
                count += group.size;
            }
        }
        count
    }

    /// Whether the nodes' states refer to this round of patching. They follow the stored record, and
    /// so do not refer to a round that has only just begun.
    pub(crate) fn are_in_patch_round(&self, round: &PatchRound) -> bool {
        self.fleet.duties_of(self.pool).patch_round == Some(round.began)
    }

    /// The details of a node, if it is a member of this pool.
    pub(crate) fn details(&self, name: &str) -> Option<NodeDetails<'a>> {
        self.fleet.details(self.pool, name)
    }

    /// The group of a managed node.
    pub(crate) fn group_of(&self, name: &str) -> Option<&Group<'a>> {
        let state = self.details(name)?.state;
        for group in self.in_rollouts() {
            if *group.state != state {
                continue;
            }
            // Healthy nodes with one state share a group, so only unhealthy ones need the name.
            if state.healthy || group.names().any(|member| member == name) {
                return Some(group);
            }
        }
        None
    }
}
