//! The value of a Node's `turn` annotation.
//!
//! A node *gets its turn* when the controller lets it start an update.

use serde::{Deserialize, Serialize};

/// Records which rollout last let a node start an update.
///
/// The controller writes this in the same patch as `desiredConfig`, so that the pool's rollout
/// record does not have to list every node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnMark {
    /// The number of the rollout in the pool's record. It is 0 if the update was started by a
    /// controller that kept no record.
    pub rollout: u64,
    /// Whether the node was already unhealthy before this update, and has not been healthy since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "wasUnwell")]
    pub was_unhealthy: bool,
    /// Whether the node had drifted already before this update.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub had_drifted: bool,
    /// Whether the node is a canary, which proves nothing unless it takes all of the config.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_canary: bool,
    /// Whether the node got this config as a new node. Such an update is part of no rollout.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_new: bool,
    /// Whether the node keeps its config in this turn, as it does in a refresh. `rollout` is then
    /// the number of a round, and what happens to the node says nothing about the config.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_round: bool,
}

impl TurnMark {
    /// The mark for a node that rollout number `rollout` lets start.
    pub fn new(rollout: u64, was_unhealthy: bool) -> Self {
        Self {
            rollout,
            was_unhealthy,
            ..Self::default()
        }
    }

    /// The mark for a new node that is given its first config.
    pub fn of_new_node() -> Self {
        Self {
            as_new: true,
            ..Self::default()
        }
    }

    /// Parses the value of the annotation. An empty or unreadable value gives the default.
    pub fn read(annotation: &str) -> Self {
        serde_json::from_str(annotation).unwrap_or_default()
    }
}
