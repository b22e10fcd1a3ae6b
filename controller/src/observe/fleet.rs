//! All nodes, grouped by pool and by situation.
//!
//! However large a pool is, its nodes are in a handful of situations. A decision or a count therefore costs as much
//! as there are situations, not nodes, and a node's event moves one entry.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use mco_crds::Order;
use mco_crds::names::MASTER;
use mco_render::pool::{Membership, Node, NodeSelectors, Progress, Rank, Turn};

/// A write of ours that the watch has not shown yet.
///
/// Each write names the node's resource version, so the next version that the watch shows settles it: either that
/// is our write, or ours can no longer succeed. This is what keeps the budget when the cache is stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pending {
    /// It sets `desiredConfig`, so the node counts as updating already.
    Start,
    /// It adds or removes the taint.
    Taint,
    /// It was refused, and the node is left alone for a while.
    Resting,
}

/// How a node stands to the pool whose roster it is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seat {
    Member,
    /// Another custom pool selects it too, so neither updates it.
    Contested,
    /// It belongs to `master`.
    Shared,
}

/// Everything that decisions and counts need to know of a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Situation {
    pub(crate) seat: Seat,
    pub(crate) desired: Box<str>,
    pub(crate) current: Box<str>,
    pub(crate) progress: Progress,
    pub(crate) arrived: bool,
    pub(crate) ready: bool,
    pub(crate) cordoned: bool,
    pub(crate) drain_requested: bool,
    pub(crate) tainted: bool,
    pub(crate) control_plane: bool,
    pub(crate) pending: Option<Pending>,
    pub(crate) held: bool,
    pub(crate) rank: Rank,
    /// Only where zones go one at a time.
    pub(crate) zone: Option<Box<str>>,
}

impl Situation {
    pub(crate) fn is_healthy(&self) -> bool {
        self.ready && !self.cordoned
    }

    /// Whether it is part of the pool's counts and budget.
    pub(crate) fn is_counted(&self) -> bool {
        self.progress != Progress::Unclaimed && self.seat != Seat::Shared
    }
}

/// One pool's nodes, each group in the order in which they take their turns.
pub(crate) type Roster = BTreeMap<Situation, BTreeSet<Turn>>;

#[derive(Default)]
pub(crate) struct Fleet {
    selectors: NodeSelectors,
    /// Those of the pools whose policy has one.
    orders: BTreeMap<String, Order>,
    members: HashMap<Box<str>, Member>,
    /// By pool. Each node is a `Member` on exactly one: its pool's, or the one with the empty name.
    rosters: BTreeMap<Arc<str>, Roster>,
    /// The nodes that have a drain handshake.
    shaking: BTreeSet<Box<str>>,
    /// The pools that have gained a node from another since this was last taken.
    gained: BTreeSet<Arc<str>>,
    synced: bool,
    /// Counts the lists, to tell which nodes the latest one lacks.
    list: u32,
}

struct Member {
    node: Node,
    membership: Membership,
    pending: Option<Pending>,
    list: u32,
}

impl Member {
    fn seats<'a>(
        &'a self,
        orders: &'a BTreeMap<String, Order>,
    ) -> impl Iterator<Item = (Arc<str>, Situation)> {
        let Membership { pool, rivals, .. } = &self.membership;
        let (node, order) = (
            &self.node,
            pool.as_deref().and_then(|pool| orders.get(pool)),
        );
        let situation = move |seat| Situation {
            seat,
            desired: node.desired.clone(),
            progress: if self.pending == Some(Pending::Start) {
                Progress::Updating
            } else {
                node.progress
            },
            arrived: node.arrived,
            ready: node.ready,
            cordoned: node.cordoned,
            drain_requested: node.drain_requested,
            tainted: node.tainted,
            control_plane: node.control_plane || pool.as_deref() == Some(MASTER),
            pending: self.pending,
            current: node.current.clone(),
            held: node.held,
            rank: order.map_or(Rank::Last, |order| Rank::of(node, order)),
            zone: order
                .filter(|order| order.one_zone_at_a_time)
                .map(|_| node.turn.zone().into()),
        };
        let rival_seat = if pool.is_some() {
            Seat::Shared
        } else {
            Seat::Contested
        };
        let own = (pool.clone().unwrap_or_default(), situation(Seat::Member));
        std::iter::once(own).chain(
            rivals
                .iter()
                .map(move |rival| (rival.clone(), situation(rival_seat))),
        )
    }
}

/// The methods that a watch calls return whether a decision could now come out differently.
impl Fleet {
    pub(crate) fn is_synced(&self) -> bool {
        self.synced
    }

    pub(crate) fn rosters(&self) -> impl Iterator<Item = (&str, &Roster)> {
        self.rosters.iter().map(|(pool, roster)| (&**pool, roster))
    }

    pub(crate) fn roster(&self, pool: &str) -> &Roster {
        static EMPTY: Roster = Roster::new();
        self.rosters.get(pool).unwrap_or(&EMPTY)
    }

    /// How many nodes on a pool's roster are in a situation that `pick` accepts.
    pub(crate) fn count(&self, pool: &str, pick: impl Fn(&Situation) -> bool) -> usize {
        self.roster(pool)
            .iter()
            .filter(|(situation, _)| pick(situation))
            .map(|(_, nodes)| nodes.len())
            .sum()
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        self.members.get(name).map(|member| &member.node)
    }

    /// A node and its situation, if it belongs to this pool.
    pub(crate) fn member(&self, pool: &str, name: &str) -> Option<(&Node, Situation)> {
        let member = self.members.get(name)?;
        member
            .seats(&self.orders)
            .next()
            .filter(|(own, _)| **own == *pool)
            .map(|(_, seat)| (&member.node, seat))
    }

    pub(crate) fn pool_of(&self, name: &str) -> Option<&str> {
        self.members.get(name)?.membership.pool.as_deref()
    }

    /// Those of all nodes, in any pool or none.
    pub(crate) fn situations(&self) -> impl Iterator<Item = &Situation> {
        self.rosters.values().flat_map(Roster::keys)
    }

    /// Whether the cluster has one node, whose pods have nowhere to go.
    pub(crate) fn is_single(&self) -> bool {
        self.members.len() == 1
    }

    /// The nodes whose drain handshake is open or holds them, each with its pool.
    pub(crate) fn handshakes(&self) -> impl Iterator<Item = (&Node, Option<&str>)> {
        let members = self
            .shaking
            .iter()
            .filter_map(|name| self.members.get(name));
        members.map(|member| (&member.node, member.membership.pool.as_deref()))
    }

    /// The custom pools that select a node and do not get it.
    pub(crate) fn rivals(&self, name: &str) -> &[Arc<str>] {
        self.members
            .get(name)
            .map_or(&[], |member| &member.membership.rivals)
    }

    pub(crate) fn begin_list(&mut self) -> bool {
        self.list = self.list.wrapping_add(1);
        std::mem::replace(&mut self.synced, false)
    }

    pub(crate) fn end_list(&mut self) -> bool {
        let gone: Vec<_> = self
            .members
            .iter()
            .filter(|(_, member)| member.list != self.list)
            .map(|(name, _)| name.clone())
            .collect();
        for name in gone {
            self.remove(&name);
        }
        self.synced = true;
        true
    }

    pub(crate) fn observe(&mut self, node: Node) -> bool {
        let mut known = None;
        if let Some(old) = self.members.get_mut(node.turn.name()) {
            old.list = self.list;
            if old.node.resource_version == node.resource_version {
                return false;
            }
            // Most events are a kubelet's heartbeat, which changes nothing else that we keep.
            old.node.resource_version.clone_from(&node.resource_version);
            if old.node == node && old.pending.is_none() {
                return false;
            }
            known = (old.node.labels == node.labels && !self.selectors.has_unreadable())
                .then(|| old.membership.clone());
        }
        let membership = known.unwrap_or_else(|| self.selectors.membership(&node));
        if self
            .take(node.turn.name())
            .is_some_and(|old| old.membership.pool != membership.pool)
        {
            self.gained.extend(membership.pool.clone());
        }
        self.insert(Member {
            node,
            membership,
            pending: None,
            list: self.list,
        });
        true
    }

    pub(crate) fn remove(&mut self, name: &str) -> bool {
        self.take(name).is_some()
    }

    pub(crate) fn sort_by(&mut self, selectors: NodeSelectors) {
        if selectors == self.selectors {
            return;
        }
        self.selectors = selectors;
        let placed = self
            .members
            .iter()
            .map(|(name, member)| (name, member, self.selectors.membership(&member.node)));
        let moved: Vec<_> = placed
            .filter(|(_, member, new)| member.membership != *new)
            .map(|(name, _, new)| (name.clone(), new))
            .collect();
        for (name, membership) in moved {
            if let Some(member) = self.take(&name) {
                self.gained.extend(
                    membership
                        .pool
                        .clone()
                        .filter(|_| member.membership.pool != membership.pool),
                );
                self.insert(Member {
                    membership,
                    ..member
                });
            }
        }
    }

    pub(crate) fn order_by(&mut self, orders: BTreeMap<String, Order>) {
        if orders != self.orders {
            (self.orders, self.rosters) = (orders, BTreeMap::new());
            std::mem::take(&mut self.members)
                .into_values()
                .for_each(|member| self.insert(member));
        }
    }

    pub(crate) fn take_gained(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.gained)
    }

    /// Whether the watch still shows the node at this resource version.
    pub(crate) fn is_at(&self, name: &str, version: &str) -> bool {
        self.node(name)
            .is_some_and(|node| *node.resource_version == *version)
    }

    /// Notes or drops a write against this version of the node.
    pub(crate) fn set_pending(
        &mut self,
        name: &str,
        version: &str,
        pending: Option<Pending>,
    ) -> bool {
        let member = self.is_at(name, version).then(|| self.take(name)).flatten();
        member
            .map(|member| self.insert(Member { pending, ..member }))
            .is_some()
    }

    fn insert(&mut self, member: Member) {
        for (pool, situation) in member.seats(&self.orders) {
            self.rosters
                .entry(pool)
                .or_default()
                .entry(situation)
                .or_default()
                .insert(member.node.turn.clone());
        }
        self.shaking.extend(
            member
                .node
                .handshake
                .as_ref()
                .map(|_| member.node.turn.name().into()),
        );
        self.members.insert(member.node.turn.name().into(), member);
    }

    fn take(&mut self, name: &str) -> Option<Member> {
        let member = self.members.remove(name)?;
        self.shaking.remove(name);
        for (pool, situation) in member.seats(&self.orders) {
            let Some(roster) = self.rosters.get_mut(&pool) else {
                continue;
            };
            if roster
                .get_mut(&situation)
                .is_some_and(|group| group.remove(&member.node.turn) && group.is_empty())
            {
                roster.remove(&situation);
            }
            if roster.is_empty() {
                self.rosters.remove(&pool);
            }
        }
        Some(member)
    }
}
