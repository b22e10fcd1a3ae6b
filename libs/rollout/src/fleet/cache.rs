//! The cache of nodes: how a watch keeps it current, and how decisions read it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use mco_crds::Order;
use mco_crds::parsed::{MaxUnavailable, NodeSelectors, NodeSortKey, NodeSummary, PoolMembership};

use super::duties::PoolDuties;
use super::groups::{GroupIndex, GroupKey};
use super::newness::{Background, Newness, StartupTaints};
use super::node_state::{JoinState, NodeState, PendingWrite, PoolRelation};
use super::settings::PoolSettings;
use super::unhealthy::{CachedVersion, UnhealthyPeriod};

/// The pool name under which the nodes that are in no pool are grouped.
pub(crate) const NO_POOL: &str = "";

/// How many deleted nodes are remembered. Each is needed only until its pool's record notes it.
const MAX_DELETED_NODES: usize = 100;

/// The nodes of a cluster.
#[derive(Clone, Default)]
pub struct Fleet {
    selectors: NodeSelectors,
    knows_pools: bool,
    startup_taints: StartupTaints,
    /// The controller's `--max-unavailable`.
    max_unavailable: Option<MaxUnavailable>,
    settings: PoolSettings,
    /// When a node of each pool was last started, drained or released.
    last_moved: BTreeMap<Arc<str>, Timestamp>,
    /// Every node, by name.
    entries: HashMap<Box<str>, Box<Entry>>,
    /// Each node is a [`PoolRelation::Member`] of exactly one pool here, which may be [`NO_POOL`].
    groups: GroupIndex,
    /// The names of the nodes that have a drain handshake.
    with_handshake: BTreeSet<Box<str>>,
    /// The names of the nodes that wait for the keys to their secrets.
    with_key_request: BTreeSet<Box<str>>,
    /// The pools that have gained a node from another pool, or lost one to another pool, since
    /// [`Fleet::take_changed_pools`] was last called.
    changed_pools: BTreeSet<Arc<str>>,
    /// The last known state of recently deleted nodes, oldest first.
    deleted: VecDeque<Entry>,
    is_synced: bool,
    /// Counts the lists from the API server, to find the nodes that the latest list lacks.
    list_generation: u32,
}

/// One node in the cache.
#[derive(Clone)]
struct Entry {
    node: NodeSummary,
    membership: PoolMembership,
    unhealthy_period: Option<UnhealthyPeriod>,
    joining: JoinState,
    pending: Option<PendingWrite>,
    /// The fleet's `list_generation` when the node was last seen.
    list_generation: u32,
}

/// Everything that is known of one node, for the questions that its state cannot answer.
pub(crate) struct NodeDetails<'a> {
    pub(crate) node: &'a NodeSummary,
    pub(crate) state: NodeState,
    pub(crate) unhealthy_period: Option<UnhealthyPeriod>,
}

impl<'a> NodeDetails<'a> {
    pub(crate) fn name(&self) -> &'a str {
        self.node.name()
    }
}

impl Entry {
    /// The pool that updates the node, or [`NO_POOL`].
    fn pool(&self) -> &str {
        self.membership.pool.as_deref().unwrap_or(NO_POOL)
    }

    fn state(&self, relation: PoolRelation, settings: &PoolSettings) -> NodeState {
        let pool = self.pool();
        let order = settings.orders.get(pool);
        NodeState::new(
            &self.node,
            relation,
            pool,
            order,
            settings.duties_of(pool),
            self.joining,
            self.pending,
        )
    }

    fn details(&self, settings: &PoolSettings) -> NodeDetails<'_> {
        NodeDetails {
            node: &self.node,
            state: self.state(PoolRelation::Member, settings),
            unhealthy_period: self.unhealthy_period,
        }
    }

    /// The node's group in its own pool, and in each other pool that selects it.
    fn group_keys(&self, settings: &PoolSettings) -> Vec<GroupKey> {
        let mut keys = vec![GroupKey {
            pool: self.membership.pool.clone().unwrap_or_default(),
            state: self.state(PoolRelation::Member, settings),
        }];

        let relation_to_others = match self.membership.pool {
            Some(_) => PoolRelation::InMaster,
            None => PoolRelation::Contested,
        };
        for other_pool in &self.membership.rivals {
            keys.push(GroupKey {
                pool: other_pool.clone(),
                state: self.state(relation_to_others, settings),
            });
        }
        keys
    }
}

/// The methods that keep the cache current. Each method that takes a watch event returns whether
/// the event could change a decision.
impl Fleet {
    /// An empty fleet, in which these taints mark new nodes.
    pub fn new(startup_taints: StartupTaints) -> Self {
        Self {
            startup_taints,
            ..Self::default()
        }
    }

    /// Notes that the watch has fallen behind, and that a whole new list follows.
    pub fn begin_list(&mut self) -> bool {
        self.list_generation = self.list_generation.wrapping_add(1);
        std::mem::replace(&mut self.is_synced, false)
    }

    /// Notes that the list is complete, and removes the nodes that were not in it.
    pub fn end_list(&mut self) -> bool {
        let mut unlisted = BTreeSet::new();
        for (name, entry) in &self.entries {
            if entry.list_generation != self.list_generation {
                unlisted.insert(name.clone());
            }
        }
        for name in unlisted {
            self.remove(&name);
        }
        self.is_synced = true;
        true
    }

    /// Stores a node that was listed, created or changed.
    pub fn observe(&mut self, node: NodeSummary, now: Timestamp) -> bool {
        if self.refresh_if_unchanged(&node) {
            return false;
        }

        let old_entry = self.take(node.name());
        let membership = self.membership_of(&node, old_entry.as_deref());
        let mut cached_version = None;
        if let Some(old_entry) = &old_entry {
            self.note_pool_change(old_entry, &membership);
            cached_version = Some(CachedVersion {
                node: &old_entry.node,
                unhealthy_period: old_entry.unhealthy_period,
                is_direct_predecessor: self.is_synced,
            });
        }
        let joining = self.joining_of(&node, cached_version.as_ref(), old_entry.as_deref());
        let unhealthy_period = UnhealthyPeriod::of(&node, cached_version, now);
        self.note_move(&node, &membership, now);

        self.insert(Box::new(Entry {
            node,
            membership,
            unhealthy_period,
            joining,
            pending: None,
            list_generation: self.list_generation,
        }));
        true
    }

    /// Removes a node that was deleted.
    pub fn remove(&mut self, name: &str) -> bool {
        let Some(entry) = self.take(name) else {
            return false;
        };
        if self.deleted.len() == MAX_DELETED_NODES {
            self.deleted.pop_front();
        }
        self.deleted.push_back(*entry);
        true
    }

    /// Sorts the nodes into the pools that have these selectors.
    pub fn set_selectors(&mut self, selectors: NodeSelectors) {
        self.knows_pools = true;
        if selectors == self.selectors {
            return;
        }
        self.selectors = selectors;

        let mut new_memberships = HashMap::new();
        for (name, entry) in &self.entries {
            let membership = self.selectors.membership(&entry.node);
            if membership != entry.membership {
                new_memberships.insert(name.clone(), membership);
            }
        }
        for (name, membership) in new_memberships {
            if let Some(mut entry) = self.take(&name) {
                self.note_pool_change(&entry, &membership);
                entry.membership = membership;
                self.insert(entry);
            }
        }
    }

    /// Sets the node order of each pool that has a rollout policy.
    pub fn set_orders(&mut self, mut orders: BTreeMap<String, Order>) {
        orders.retain(|_, order| *order != Order::default());
        if orders != self.settings.orders {
            self.settings.orders = orders;
            self.group_again();
        }
    }

    /// Sets what each pool asks of its nodes. Call this before each decision, because the duties
    /// follow from the pools' records. Without it, only requested reboots are due.
    pub fn set_duties(&mut self, mut duties: BTreeMap<String, PoolDuties>) {
        duties.retain(|_, duties| *duties != PoolDuties::default());
        if duties != self.settings.duties {
            self.settings.duties = duties;
            self.group_again();
        }
    }

    /// Sets the budget over all pools together. By default there is none.
    pub fn set_max_unavailable(&mut self, max_unavailable: Option<MaxUnavailable>) {
        self.max_unavailable = max_unavailable;
    }

    /// Sets or clears the write that is pending against this resource version of a node. Returns
    /// false, and changes nothing, if the cache no longer has that version.
    pub fn set_pending(
        &mut self,
        name: &str,
        version: &str,
        pending: Option<PendingWrite>,
    ) -> bool {
        if !self.has_version(name, version) {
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

    /// Sorts every node into its group again, after a change to what its state depends on.
    fn group_again(&mut self) {
        self.groups = GroupIndex::default();
        for entry in std::mem::take(&mut self.entries).into_values() {
            self.insert(entry);
        }
    }

    /// A time in the future is ignored, because it would keep its pool at the back of the queue.
    fn note_move(&mut self, node: &NodeSummary, membership: &PoolMembership, now: Timestamp) {
        if let (Some(pool), Some(moved)) = (&membership.pool, node.started)
            && moved <= now
            && !node.mark.as_new
        {
            let latest = self.last_moved.entry(pool.clone()).or_insert(moved);
            *latest = moved.max(*latest);
        }
    }

    /// Marks a cached node as seen, and returns whether that is all that this event needs.
    fn refresh_if_unchanged(&mut self, node: &NodeSummary) -> bool {
        let Some(entry) = self.entries.get_mut(node.name()) else {
            return false;
        };
        entry.list_generation = self.list_generation;
        if entry.node.resource_version == node.resource_version {
            return true;
        }

        // Most events are a kubelet's heartbeat. Of the fields that we keep, a heartbeat changes
        // only the resource version.
        let cached_node = &mut entry.node;
        cached_node
            .resource_version
            .clone_from(&node.resource_version);
        cached_node == node && entry.pending.is_none()
    }

    /// Reuses the node's old membership where that cannot have changed.
    fn membership_of(&self, node: &NodeSummary, old_entry: Option<&Entry>) -> PoolMembership {
        if let Some(old_entry) = old_entry
            && old_entry.node.labels == node.labels
            && !self.selectors.has_unreadable()
        {
            return old_entry.membership.clone();
        }
        self.selectors.membership(node)
    }

    fn joining_of(
        &self,
        node: &NodeSummary,
        cached_version: Option<&CachedVersion>,
        old_entry: Option<&Entry>,
    ) -> JoinState {
        let background = match (cached_version, old_entry) {
            // While the watch is down, a Node may be replaced with another of the same name.
            (Some(cached), Some(entry)) if cached.node.created() == node.created() => {
                Background::Cached {
                    node: cached.node,
                    newness: entry.joining.newness,
                    is_direct_predecessor: cached.is_direct_predecessor,
                }
            }
            _ if self.is_synced => Background::JustCreated,
            _ => Background::FirstListed,
        };
        let has_startup_taint = !self.startup_taints.on(node).is_empty();
        let newness = Newness::of(node, has_startup_taint, &background);
        JoinState::new(node, newness, has_startup_taint)
    }

    fn note_pool_change(&mut self, old_entry: &Entry, membership: &PoolMembership) {
        if old_entry.membership.pool == membership.pool {
            return;
        }
        let new_pool = membership.pool.clone().unwrap_or_default();
        self.changed_pools.insert(new_pool);

        // A node that is labelled just after it joins passes through another pool first. That pool
        // never gave the node a config, so it has lost nothing and need not settle again.
        let config_owner = mco_crds::names::pool_of(&old_entry.node.desired);
        if let Some(old_pool) = &old_entry.membership.pool
            && config_owner == Some(old_pool)
        {
            self.changed_pools.insert(old_pool.clone());
        }
    }

    /// Adds an entry to the cache and to every index.
    fn insert(&mut self, entry: Box<Entry>) {
        let name = entry.node.name();
        for key in entry.group_keys(&self.settings) {
            self.groups.insert(key, entry.node.sort_key().clone());
        }
        if entry.node.handshake.is_some() {
            self.with_handshake.insert(name.into());
        }
        if entry.node.key_request.is_some() {
            self.with_key_request.insert(name.into());
        }
        self.entries.insert(name.into(), entry);
    }

    /// Takes an entry out of the cache and out of every index.
    fn take(&mut self, name: &str) -> Option<Box<Entry>> {
        let entry = self.entries.remove(name)?;
        self.with_handshake.remove(name);
        self.with_key_request.remove(name);
        for key in entry.group_keys(&self.settings) {
            self.groups.remove(&key, entry.node.sort_key());
        }
        Some(entry)
    }
}

/// The methods that read the cache.
impl Fleet {
    /// Whether the cache holds a whole list, and the watch is current.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// Whether the pools have been given. Until then, every node seems to be in no pool.
    pub fn knows_pools(&self) -> bool {
        self.knows_pools
    }

    /// The taints that mark new nodes.
    pub fn startup_taints(&self) -> &StartupTaints {
        &self.startup_taints
    }

    /// The budget over all pools together, if there is one.
    pub fn max_unavailable(&self) -> Option<MaxUnavailable> {
        self.max_unavailable
    }

    pub(crate) fn duties_of(&self, pool: &str) -> &PoolDuties {
        self.settings.duties_of(pool)
    }

    /// When one of a pool's nodes was last started, drained or released.
    pub(crate) fn last_moved(&self, pool: &str) -> Option<Timestamp> {
        self.last_moved.get(pool).copied()
    }

    /// Whether the cluster has exactly one node. The pods of such a node have nowhere to go.
    pub fn is_single_node(&self) -> bool {
        self.entries.len() == 1
    }

    /// Whether the watch still shows the node at this resource version.
    pub fn has_version(&self, name: &str, version: &str) -> bool {
        self.node(name)
            .is_some_and(|node| *node.resource_version == *version)
    }

    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&NodeSummary> {
        Some(&self.entries.get(name)?.node)
    }

    /// The pool that updates a node.
    pub fn pool_of(&self, name: &str) -> Option<&str> {
        self.entries.get(name)?.membership.pool.as_deref()
    }

    /// The custom pools that select a node but do not update it.
    pub fn other_selecting_pools(&self, name: &str) -> &[Arc<str>] {
        match self.entries.get(name) {
            Some(entry) => &entry.membership.rivals,
            None => &[],
        }
    }

    /// The nodes that a pool selects, grouped by their state.
    pub fn groups(
        &self,
        pool: &str,
    ) -> impl Iterator<Item = (&NodeState, &BTreeSet<NodeSortKey>)> + use<'_> {
        self.groups.of_pool(pool)
    }

    /// The groups of all pools, and those of the nodes that are in no pool.
    pub fn all_groups(&self) -> impl Iterator<Item = (&NodeState, &BTreeSet<NodeSortKey>)> {
        self.groups.all()
    }

    /// Counts the nodes that a pool selects and whose state satisfies `predicate`.
    pub fn count(&self, pool: &str, predicate: impl Fn(&NodeState) -> bool) -> usize {
        let mut count = 0;
        for (state, nodes) in self.groups(pool) {
            if predicate(state) {
                count += nodes.len();
            }
        }
        count
    }

    /// The nodes that have an unanswered drain request, or that are cordoned for a drain.
    pub fn nodes_with_handshake(&self) -> impl Iterator<Item = &NodeSummary> {
        self.with_handshake
            .iter()
            .filter_map(|name| self.node(name))
    }

    /// The nodes that wait for the keys to their secrets, each with its request.
    pub fn key_requests(&self) -> impl Iterator<Item = (&NodeSummary, &str)> {
        let nodes = self
            .with_key_request
            .iter()
            .filter_map(|name| self.node(name));
        nodes.filter_map(|node| Some((node, node.key_request.as_deref()?)))
    }

    /// How many Nodes the control plane has, in any pool and with or without a daemon.
    pub fn control_plane_nodes(&self) -> usize {
        let mut count = 0;
        for (state, nodes) in self.all_groups() {
            if state.control_plane && state.relation == PoolRelation::Member {
                count += nodes.len();
            }
        }
        count
    }

    /// The details of a node, if this pool is the one that updates it.
    pub(crate) fn details(&self, pool: &str, name: &str) -> Option<NodeDetails<'_>> {
        let entry = self.entries.get(name)?;
        if entry.pool() != pool {
            return None;
        }
        Some(entry.details(&self.settings))
    }

    /// The last known state of a pool's recently deleted nodes, oldest first.
    pub(crate) fn deleted_nodes(&self, pool: &str) -> Vec<NodeDetails<'_>> {
        let mut nodes = Vec::new();
        for entry in &self.deleted {
            if entry.pool() == pool {
                nodes.push(entry.details(&self.settings));
            }
        }
        nodes
    }

    pub(crate) fn unhealthy_period(&self, name: &str) -> Option<UnhealthyPeriod> {
        self.entries.get(name)?.unhealthy_period
    }
}
