//! The index that finds the nodes of a pool by their state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mco_crds::parsed::NodeSortKey;

use super::node_state::NodeState;

/// The groups of one pool. The nodes of each group are sorted in the order of their turns.
type PoolGroups = BTreeMap<NodeState, BTreeSet<NodeSortKey>>;

/// Identifies one group of one pool.
pub(super) struct GroupKey {
    pub(super) pool: Arc<str>,
    pub(super) state: NodeState,
}

/// The groups of all pools. It holds no empty group, and no pool without groups.
#[derive(Clone, Default)]
pub(super) struct GroupIndex {
    pools: BTreeMap<Arc<str>, PoolGroups>,
}

impl GroupIndex {
    pub(super) fn insert(&mut self, key: GroupKey, node: NodeSortKey) {
        let groups = self.pools.entry(key.pool).or_default();
        groups.entry(key.state).or_default().insert(node);
    }

    pub(super) fn remove(&mut self, key: &GroupKey, node: &NodeSortKey) {
        let Some(groups) = self.pools.get_mut(&key.pool) else {
            return;
        };
        if let Some(group) = groups.get_mut(&key.state) {
            group.remove(node);
            if group.is_empty() {
                groups.remove(&key.state);
            }
        }
        if groups.is_empty() {
            self.pools.remove(&key.pool);
        }
    }

    pub(super) fn of_pool(
        &self,
        pool: &str,
    ) -> impl Iterator<Item = (&NodeState, &BTreeSet<NodeSortKey>)> + use<'_> {
        static NO_GROUPS: PoolGroups = PoolGroups::new();
        self.pools.get(pool).unwrap_or(&NO_GROUPS).iter()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&NodeState, &BTreeSet<NodeSortKey>)> {
        self.pools.values().flatten()
    }
}
