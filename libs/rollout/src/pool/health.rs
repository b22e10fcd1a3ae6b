//! Classifies a node by whether, why and for how long it has been unhealthy.

use jiff::{SignedDuration, Timestamp};

use crate::fleet::{Onset, UnhealthyPeriod};
use crate::record::Record;
use crate::time::{Deadlines, add_duration};

/// Whether a node is healthy, and if it is not, whether it still counts as serving.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Health {
    /// The node is Ready, with neither disk pressure nor a network fault.
    Healthy,
    /// The node became unhealthy in service, less than `nodeTimeout` ago. It may be healthy again
    /// in a moment, so it counts as serving.
    RecentlyUnhealthy { since: Timestamp },
    /// The node became unhealthy with its own update, less than `nodeTimeout` ago.
    UnhealthySinceUpdate { since: Timestamp },
    /// The node has been unhealthy for at least `nodeTimeout`.
    LongUnhealthy {
        since: Timestamp,
        began_with_update: bool,
    },
}

impl Health {
    pub(super) fn of_unhealthy_node(
        name: &str,
        period: UnhealthyPeriod,
        record: &Record,
        node_timeout: SignedDuration,
        deadlines: &mut Deadlines,
    ) -> Self {
        let since = period.since;
        let began_with_update = match period.onset {
            Onset::DuringUpdate => true,
            Onset::InService => false,
            // An earlier controller may have seen this period begin, and noted it in the record.
            Onset::Unobserved => record.unhealthy_since_update.get(name) == Some(&since),
        };

        if deadlines.has_passed(add_duration(since, node_timeout)) {
            Self::LongUnhealthy {
                since,
                began_with_update,
            }
        } else if began_with_update {
            Self::UnhealthySinceUpdate { since }
        } else {
            Self::RecentlyUnhealthy { since }
        }
    }

    /// Whether the node's pods may still be at work, to judge by its health alone. A node that we
    /// have cordoned is not serving either, which the pool's budget checks separately.
    pub(crate) fn is_serving(self) -> bool {
        matches!(self, Self::Healthy | Self::RecentlyUnhealthy { .. })
    }

    pub(crate) fn is_long_unhealthy(self) -> bool {
        matches!(self, Self::LongUnhealthy { .. })
    }

    /// When the node became unhealthy, if it has not been healthy since its own update.
    pub(crate) fn unhealthy_since_update(self) -> Option<Timestamp> {
        match self {
            Self::UnhealthySinceUpdate { since }
            | Self::LongUnhealthy {
                since,
                began_with_update: true,
            } => Some(since),
            _ => None,
        }
    }
}
