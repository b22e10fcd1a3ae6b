//! What a pool remembers for its `pauseBetweenNodes`. Its JSON is a stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// When a node of the pool last finished its turn.
///
/// A Node does not say when its turn ended. So the record counts the finished turns, and a higher
/// count means that one has just ended, also if no controller was running at the time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pace {
    /// How many nodes have finished their turns in the latest rollout and round, by its number.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) finished: BTreeMap<u64, usize>,
    /// How many nodes are in a turn. A lower number shows the ends that `finished` misses: that of a
    /// turn from an earlier round, or one that coincides with the deletion of a finished node.
    pub(crate) in_turn: usize,
    /// When these counts last showed the end of a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_finished: Option<Timestamp>,
}
