//! One rollout, as the record holds it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::NodeState;

/// A pool's way to one config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollout {
    /// The number that each node it starts is marked with.
    pub id: u64,
    /// The config that it leads to.
    pub target: String,
    /// Why it began.
    pub cause: Cause,
    /// When it began.
    pub started: Timestamp,
    /// How far it has come.
    pub phase: Phase,
    /// What became of the nodes that it started, where that is not simply that they run the target.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub setbacks: BTreeMap<String, Setback>,
    /// Gates that the config being left may have closed. Each counts again once it has been seen open.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub waived_gates: BTreeSet<String>,
}

/// Why a rollout began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The pool's MachineConfigs changed.
    Change,
    /// They were changed back to the last good config before the rollout of another had ended.
    Revert,
    /// A policy or an administrator rejected the config that they render to.
    Rollback,
}

/// How far a rollout has come.
///
/// With canaries the way is `Canary`, `Soaking`, `Soaked`, `Complete`. Without, it is `Rolling`, `Complete`.
/// A halt is no phase, since it lasts only as long as its failure does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Phase {
    /// Only the canaries may start.
    Canary {
        /// Their names; empty while no node can be one.
        canaries: Vec<String>,
    },
    /// All canaries run the target and are healthy. Any break leads back to `Canary`.
    Soaking {
        /// Their names.
        canaries: Vec<String>,
        /// Since when all of them have been healthy.
        since: Timestamp,
    },
    /// The canaries have passed, and every node may start.
    Soaked {
        /// Their names.
        canaries: Vec<String>,
    },
    /// No canary is asked for, and every node may start. A policy that comes later leads to `Canary`.
    Rolling,
    /// The target reached every node that could take it, and is in the history. Nodes that were passed
    /// over still take their turns, and a failure among them rolls nothing back.
    Complete,
}

/// What went wrong with a node that a rollout started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setback {
    /// It is not Ready, during its update or soon after.
    Unwell,
    /// Its daemon reports a failure.
    Failed,
    /// Its Node was deleted while it was unwell or had failed.
    Vanished,
}

impl Phase {
    /// The nodes that were chosen as canaries.
    pub fn canaries(&self) -> &[String] {
        match self {
            Self::Canary { canaries }
            | Self::Soaking { canaries, .. }
            | Self::Soaked { canaries } => canaries,
            Self::Rolling | Self::Complete => &[],
        }
    }

    /// Whether the rest of the pool waits for the canaries.
    pub fn is_trial(&self) -> bool {
        matches!(self, Self::Canary { .. } | Self::Soaking { .. })
    }
}

impl Rollout {
    /// Whether it is taking nodes back from a config. That needs no canary and no window.
    pub fn is_undoing(&self) -> bool {
        self.cause != Cause::Change && self.phase != Phase::Complete
    }

    /// The nodes that it started and that vanished while they were unwell.
    pub fn vanished(&self) -> Vec<&str> {
        let vanished = self
            .setbacks
            .iter()
            .filter(|(_, setback)| **setback == Setback::Vanished);
        vanished.map(|(name, _)| name.as_str()).collect()
    }

    pub(crate) fn has_started(&self, node: &NodeState) -> bool {
        node.is_managed() && node.mark.rollout == self.id && *node.desired == *self.target
    }

    pub(crate) fn is_canary(&self, node: &str) -> bool {
        self.phase.canaries().iter().any(|canary| canary == node)
    }
}
