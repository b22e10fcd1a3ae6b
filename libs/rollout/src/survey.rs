//! One pool's nodes at one moment, each with its health.

use std::collections::btree_set::Range;

use jiff::{SignedDuration, Timestamp};
use mco_crds::parsed::Turn as QueuePlace;

use crate::cluster::{Alarm, after};
use crate::fleet::{Illness, Onset};
use crate::{Fleet, NodeState, Record};

/// Whether a node is well, and if not, whether it still counts as serving.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Health {
    Well,
    /// It may be well again in a moment, so it counts as serving.
    Unwell {
        since: Timestamp,
    },
    /// It has not been well since its own update, which is less than `nodeTimeout` ago.
    Hurt {
        since: Timestamp,
    },
    /// It has been unwell for `nodeTimeout`.
    LongUnwell {
        since: Timestamp,
        since_its_update: bool,
    },
}

impl Health {
    /// False for a node that disturbs no workload when it is drained, and so needs no budget.
    pub(crate) fn is_serving(self) -> bool {
        matches!(self, Self::Well | Self::Unwell { .. })
    }

    pub(crate) fn is_hurt(self) -> bool {
        matches!(
            self,
            Self::Hurt { .. }
                | Self::LongUnwell {
                    since_its_update: true,
                    ..
                }
        )
    }

    pub(crate) fn is_long_unwell(self) -> bool {
        matches!(self, Self::LongUnwell { .. })
    }

    pub(crate) fn unwell_since(self) -> Option<Timestamp> {
        match self {
            Self::Well => None,
            Self::Unwell { since } | Self::Hurt { since } | Self::LongUnwell { since, .. } => {
                Some(since)
            }
        }
    }
}

/// Nodes in the same state. A node that is unwell is a group by itself, since its times are its own.
pub(crate) struct Group<'a> {
    pub(crate) state: &'a NodeState,
    pub(crate) health: Health,
    pub(crate) size: usize,
    places: Range<'a, QueuePlace>,
}

impl<'a> Group<'a> {
    /// In the order of their turns.
    pub(crate) fn places(&self) -> Range<'a, QueuePlace> {
        self.places.clone()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.places().map(QueuePlace::name)
    }
}

/// The nodes that one pool selects.
pub(crate) struct Survey<'a> {
    pub(crate) pool: &'a str,
    pub(crate) fleet: &'a Fleet,
    pub(crate) node_timeout: SignedDuration,
    pub(crate) groups: Vec<Group<'a>>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(
        pool: &'a str,
        fleet: &'a Fleet,
        record: &Record,
        node_timeout: SignedDuration,
        alarm: &mut Alarm,
    ) -> Self {
        let mut groups = Vec::new();
        for (state, places) in fleet.groups(pool) {
            if state.ready {
                groups.push(Group {
                    state,
                    health: Health::Well,
                    size: places.len(),
                    places: places.range(..),
                });
                continue;
            }
            for place in places {
                let Some(illness) = fleet.illness(place.name()) else {
                    continue;
                };
                let is_hurt = began_with_its_update(place.name(), illness, record);
                let since = illness.since;
                let health = if alarm.has_passed(after(since, node_timeout)) {
                    Health::LongUnwell {
                        since,
                        since_its_update: is_hurt,
                    }
                } else if is_hurt {
                    Health::Hurt { since }
                } else {
                    Health::Unwell { since }
                };
                groups.push(Group {
                    state,
                    health,
                    size: 1,
                    places: places.range(place..=place),
                });
            }
        }
        Self {
            pool,
            fleet,
            node_timeout,
            groups,
        }
    }

    /// The groups that this pool's rollouts are for.
    pub(crate) fn managed(&self) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(|group| group.state.is_managed())
    }

    /// How many of the managed nodes pass `test`.
    pub(crate) fn count(&self, test: impl Fn(&Group) -> bool) -> usize {
        self.managed()
            .filter(|group| test(group))
            .map(|group| group.size)
            .sum()
    }

    /// The group of a managed node.
    pub(crate) fn group_of(&self, name: &str) -> Option<&Group<'a>> {
        let member = self.fleet.member(self.pool, name)?;
        self.managed().find(|group| {
            *group.state == member.state
                && (member.state.ready || group.names().any(|own| own == name))
        })
    }
}

/// What this controller did not see for itself, an earlier one may have put in the record.
fn began_with_its_update(node: &str, illness: Illness, record: &Record) -> bool {
    match illness.onset {
        Onset::WithItsUpdate => true,
        Onset::InService => false,
        Onset::Unseen => record.hurt.get(node) == Some(&illness.since),
    }
}
