//! What a Node's annotations say about its turn in a rollout.

use serde::{Deserialize, Serialize};

/// Which rollout last gave a node its turn.
///
/// It goes in the same patch as `desiredConfig`, so the pool's record need not list every node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnMark {
    /// The rollout's number in its pool's record. It is 0 for a turn from before there were records.
    pub rollout: u64,
    /// Whether the node was unwell before this turn touched it, and has not been well since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_unwell: bool,
}

impl TurnMark {
    /// A mark with these fields.
    pub fn new(rollout: u64, was_unwell: bool) -> Self {
        Self {
            rollout,
            was_unwell,
        }
    }

    /// Reads the annotation's value. One that is missing or unreadable gives the default.
    pub fn read(annotation: &str) -> Self {
        serde_json::from_str(annotation).unwrap_or_default()
    }
}

/// How far the request to try a failed update again has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RetryStage {
    /// An administrator has asked. The node waits for a turn.
    Requested,
    /// The controller has given it one. The daemon forgets the failure and removes the annotation.
    Granted,
}

impl RetryStage {
    /// The annotation's value.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::Granted => "granted",
        }
    }
}
