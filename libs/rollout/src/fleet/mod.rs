//! All nodes, grouped by pool and by state.
//!
//! However large a pool is, its nodes are in a handful of states. A decision therefore costs as much as
//! there are states, not nodes, and an event of one node moves one entry.

mod illness;
mod state;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use mco_crds::Order;
use mco_crds::parsed::{Membership, Node, NodeSelectors, Turn as QueuePlace};

use self::illness::Earlier;
pub(crate) use self::illness::{Illness, Onset};
pub use self::state::{NodeState, PendingWrite, Role};

/// The name under which the nodes that are in no pool are grouped.
pub(crate) const NO_POOL: &str = "";

/// How many deleted nodes are remembered. They are needed only until a record has taken them in.
const DEPARTED_KEPT: usize = 100;

/// One pool's nodes. Each group is in the order in which its nodes take their turns.
type Groups = BTreeMap<NodeState, BTreeSet<QueuePlace>>;

/// The nodes of a cluster. The methods that a watch calls return whether a decision could now differ.
#[derive(Clone, Default)]
pub struct Fleet {
    selectors: NodeSelectors,
    /// By pool, where a policy sets one.
    orders: BTreeMap<String, Order>,
    entries: HashMap<Box<str>, Box<Entry>>,
    /// By pool. Each node is a [`Role::Member`] in exactly one, which may be [`NO_POOL`].
    groups: BTreeMap<Arc<str>, Groups>,
    with_handshake: BTreeSet<Box<str>>,
    /// The pools that have gained a node from another, or lost one, since this was last taken.
    changed_pools: BTreeSet<Arc<str>>,
    /// Deleted nodes as they last were, oldest first.
    departed: VecDeque<Entry>,
    synced: bool,
    /// Counts the lists, to tell which nodes the latest one lacks.
    list: u32,
}

#[derive(Clone)]
struct Entry {
    node: Node,
    membership: Membership,
    illness: Option<Illness>,
    pending: Option<PendingWrite>,
    list: u32,
}

/// One node with all that is known of it.
pub(crate) struct Member<'a> {
    pub(crate) node: &'a Node,
    pub(crate) state: NodeState,
    pub(crate) illness: Option<Illness>,
}

impl Entry {
    fn pool(&self) -> &str {
        self.membership.pool.as_deref().unwrap_or(NO_POOL)
    }

    fn state(&self, role: Role, orders: &BTreeMap<String, Order>) -> NodeState {
        let pool = self.membership.pool.as_deref();
        NodeState::new(
            &self.node,
            role,
            pool,
            orders.get(self.pool()),
            self.pending,
        )
    }

    /// Each pool that selects it, with its state there.
    fn places(&self, orders: &BTreeMap<String, Order>) -> Vec<(Arc<str>, NodeState)> {
        let own = self.membership.pool.clone().unwrap_or_default();
        let mut places = vec![(own, self.state(Role::Member, orders))];
        let role = match self.membership.pool {
            Some(_) => Role::InMaster,
            None => Role::Contested,
        };
        for rival in &self.membership.rivals {
            places.push((rival.clone(), self.state(role, orders)));
        }
        places
    }
}

/// Keeping it current.
impl Fleet {
    /// The watch is behind, and a whole new list follows.
    pub fn begin_list(&mut self) -> bool {
        self.list = self.list.wrapping_add(1);
        std::mem::replace(&mut self.synced, false)
    }

    /// The list is complete, so the nodes that were not in it are gone.
    pub fn end_list(&mut self) -> bool {
        let unlisted = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.list != self.list);
        let gone: BTreeSet<_> = unlisted.map(|(name, _)| name.clone()).collect();
        for name in gone {
            self.remove(&name);
        }
        self.synced = true;
        true
    }

    /// Takes in a node that was listed, created or changed.
    pub fn observe(&mut self, node: Node, now: Timestamp) -> bool {
        if let Some(known) = self.entries.get_mut(node.turn.name()) {
            known.list = self.list;
            if known.node.resource_version == node.resource_version {
                return false;
            }
            // Most events are a kubelet's heartbeat, which changes nothing else that we keep.
            known
                .node
                .resource_version
                .clone_from(&node.resource_version);
            if known.node == node && known.pending.is_none() {
                return false;
            }
        }

        let old = self.take(node.turn.name());
        let membership = match &old {
            Some(old) if old.node.labels == node.labels && !self.selectors.has_unreadable() => {
                old.membership.clone()
            }
            _ => self.selectors.membership(&node),
        };
        if let Some(old) = &old {
            self.note_move(old, &membership);
        }
        let earlier = old.as_ref().map(|old| Earlier {
            node: &old.node,
            illness: old.illness,
            is_previous_version: self.synced,
        });
        let illness = Illness::of(&node, earlier, now);
        self.insert(Box::new(Entry {
            node,
            membership,
            illness,
            pending: None,
            list: self.list,
        }));
        true
    }

    /// Takes out a node that was deleted.
    pub fn remove(&mut self, name: &str) -> bool {
        let Some(entry) = self.take(name) else {
            return false;
        };
        if self.departed.len() == DEPARTED_KEPT {
            self.departed.pop_front();
        }
        self.departed.push_back(*entry);
        true
    }

    /// Sorts the nodes into the pools that have these selectors.
    pub fn set_selectors(&mut self, selectors: NodeSelectors) {
        if selectors == self.selectors {
            return;
        }
        self.selectors = selectors;
        let mut moved = Vec::new();
        for (name, entry) in &self.entries {
            let membership = self.selectors.membership(&entry.node);
            if membership != entry.membership {
                moved.push((name.clone(), membership));
            }
        }
        for (name, membership) in moved {
            if let Some(mut entry) = self.take(&name) {
                self.note_move(&entry, &membership);
                entry.membership = membership;
                self.insert(entry);
            }
        }
    }

    /// Sets the order of each pool that has a policy.
    pub fn set_orders(&mut self, mut orders: BTreeMap<String, Order>) {
        orders.retain(|_, order| *order != Order::default());
        if orders == self.orders {
            return;
        }
        self.orders = orders;
        self.groups.clear();
        for entry in std::mem::take(&mut self.entries).into_values() {
            self.insert(entry);
        }
    }

    /// Notes or drops a write against this version of a node. Returns false if the node has moved on.
    pub fn set_pending(
        &mut self,
        name: &str,
        version: &str,
        pending: Option<PendingWrite>,
    ) -> bool {
        if !self.is_at(name, version) {
            return false;
        }
        if let Some(mut entry) = self.take(name) {
            entry.pending = pending;
            self.insert(entry);
        }
        true
    }

    pub(crate) fn take_changed_pools(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.changed_pools)
    }

    fn note_move(&mut self, old: &Entry, new: &Membership) {
        if old.membership.pool == new.pool {
            return;
        }
        self.changed_pools
            .insert(new.pool.clone().unwrap_or_default());
        // A node that only passed through, as one does that is labelled after it joins, is no loss.
        if mco_crds::names::pool_of(&old.node.desired) == Some(old.pool()) {
            self.changed_pools.extend(old.membership.pool.clone());
        }
    }

    fn insert(&mut self, entry: Box<Entry>) {
        let name = entry.node.turn.name();
        for (pool, state) in entry.places(&self.orders) {
            let group = self
                .groups
                .entry(pool)
                .or_default()
                .entry(state)
                .or_default();
            group.insert(entry.node.turn.clone());
        }
        if entry.node.handshake.is_some() {
            self.with_handshake.insert(name.into());
        }
        self.entries.insert(name.into(), entry);
    }

    fn take(&mut self, name: &str) -> Option<Box<Entry>> {
        let entry = self.entries.remove(name)?;
        self.with_handshake.remove(name);
        for (pool, state) in entry.places(&self.orders) {
            let Some(groups) = self.groups.get_mut(&pool) else {
                continue;
            };
            if let Some(group) = groups.get_mut(&state) {
                group.remove(&entry.node.turn);
                if group.is_empty() {
                    groups.remove(&state);
                }
            }
            if groups.is_empty() {
                self.groups.remove(&pool);
            }
        }
        Some(entry)
    }
}

/// Reading it.
impl Fleet {
    /// Whether it holds a whole list, and the watch is current.
    pub fn is_synced(&self) -> bool {
        self.synced
    }

    /// Whether the cluster has one node, whose pods have nowhere to go.
    pub fn is_single(&self) -> bool {
        self.entries.len() == 1
    }

    /// Whether the watch still shows the node at this resource version.
    pub fn is_at(&self, name: &str, version: &str) -> bool {
        self.node(name)
            .is_some_and(|node| *node.resource_version == *version)
    }

    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&Node> {
        Some(&self.entries.get(name)?.node)
    }

    /// The pool that updates a node.
    pub fn pool_of(&self, name: &str) -> Option<&str> {
        self.entries.get(name)?.membership.pool.as_deref()
    }

    /// The custom pools that select a node and do not get it.
    pub fn rivals(&self, name: &str) -> &[Arc<str>] {
        self.entries
            .get(name)
            .map_or(&[], |entry| &entry.membership.rivals)
    }

    /// The nodes that a pool selects, by state.
    pub fn groups(
        &self,
        pool: &str,
    ) -> impl Iterator<Item = (&NodeState, &BTreeSet<QueuePlace>)> + use<'_> {
        self.groups.get(pool).into_iter().flatten()
    }

    /// The groups of all pools, and of the nodes that are in none.
    pub fn all_groups(&self) -> impl Iterator<Item = (&NodeState, &BTreeSet<QueuePlace>)> {
        self.groups.values().flatten()
    }

    /// How many of the nodes that a pool selects are in a state that passes `test`.
    pub fn count(&self, pool: &str, test: impl Fn(&NodeState) -> bool) -> usize {
        let passing = self.groups(pool).filter(|(state, _)| test(state));
        passing.map(|(_, nodes)| nodes.len()).sum()
    }

    /// The nodes whose drain handshake is open, or that a drain holds.
    pub fn with_handshake(&self) -> impl Iterator<Item = &Node> {
        self.with_handshake
            .iter()
            .filter_map(|name| self.node(name))
    }

    /// How many Nodes the control plane has, in any pool and with or without a daemon.
    pub fn control_plane_nodes(&self) -> usize {
        let members = self
            .all_groups()
            .filter(|(state, _)| state.control_plane && state.role == Role::Member);
        members.map(|(_, nodes)| nodes.len()).sum()
    }

    /// A node, if it belongs to this pool.
    pub(crate) fn member(&self, pool: &str, name: &str) -> Option<Member<'_>> {
        let entry = self
            .entries
            .get(name)
            .filter(|entry| entry.pool() == pool)?;
        Some(self.describe(entry))
    }

    /// The pool's recently deleted nodes as they last were, oldest first.
    pub(crate) fn departed(&self, pool: &str) -> impl Iterator<Item = Member<'_>> {
        let own = self
            .departed
            .iter()
            .filter(move |entry| entry.pool() == pool);
        own.map(|entry| self.describe(entry))
    }

    pub(crate) fn illness(&self, name: &str) -> Option<Illness> {
        self.entries.get(name)?.illness
    }

    fn describe<'a>(&self, entry: &'a Entry) -> Member<'a> {
        Member {
            node: &entry.node,
            state: entry.state(Role::Member, &self.orders),
            illness: entry.illness,
        }
    }
}
