//! One rollout and its phases, as the record stores them. Their JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fleet::{NodeState, is_in_update};

/// The update of a pool's nodes to one config.
///
/// A *round* has the same form, and the cause [`Cause::NodeRequest`]. Its nodes have the target
/// already, and take turns in which they keep it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollout {
    /// The rollout's number. Each node that the rollout starts is marked with it.
    pub id: u64,
    /// The config that nodes are updated to.
    pub target: String,
    /// Why the rollout began.
    pub cause: Cause,
    /// When the rollout began.
    pub started: Timestamp,
    /// How far the rollout has come.
    pub phase: Phase,
    /// The nodes that the rollout started and with which something went wrong, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub setbacks: BTreeMap<String, Setback>,
    /// The deleted nodes that no longer count against the rollout, because an administrator has
    /// asked it to go on. The controller may still remember their last state.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) forgiven: BTreeSet<String>,
    /// The health gates that are ignored because the previous config may have closed them. Each
    /// counts again once it has been seen open.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub waived_gates: BTreeSet<String>,
    /// Whether nodes that have drifted get a turn. They get none in a rollout that an earlier release
    /// began, so that an upgrade of mco-rs moves no node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) includes_drifted_nodes: bool,
    /// In a round with canaries, the nodes that have yet to start and that those canaries stand
    /// for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) batch: BTreeSet<String>,
    /// Whether a round starts only repairs, and ends after them. A node that has failed may recover
    /// because its own change was undone, which proves nothing about what the others ask for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_closing: bool,
}

/// Why a rollout began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The pool's MachineConfigs changed.
    Change,
    /// The MachineConfigs were changed back to the last good config, before the rollout of another
    /// config had ended.
    Revert,
    /// A rollout policy or an administrator rejected the config that the MachineConfigs render to.
    Rollback,
    /// Nodes have asked for turns in which they keep their config. Only a round has this cause. An
    /// earlier release cannot read it, so it must never be the cause of the record's `rollout`.
    NodeRequest,
}

/// How far a rollout has come.
///
/// With canaries, a rollout goes through `Canary`, `Soaking`, `Soaked` and `Complete`. Without
/// them, it goes through `Rolling` and `Complete`. A halt is not a phase, because it lasts only as
/// long as the failure that causes it. A round is never `Complete`, because it leaves the record
/// when it is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Phase {
    /// The canaries are updating, and the other nodes wait.
    Canary {
        /// The names of the canaries. The list is empty while no node can be one.
        canaries: Vec<String>,
    },
    /// All canaries run the target and are healthy. If one stops being so, the rollout returns to
    /// `Canary`.
    Soaking {
        /// The names of the canaries.
        canaries: Vec<String>,
        /// Since when all canaries have been healthy.
        since: Timestamp,
    },
    /// The canaries have passed, and every node may start.
    Soaked {
        /// The names of the canaries.
        canaries: Vec<String>,
    },
    /// No canaries are required, and every node may start. If a rollout policy with canaries is
    /// created later, the rollout moves to `Canary`.
    Rolling,
    /// The target has reached every node that could take it, and is in the history. Nodes that
    /// were skipped still take their turns, but a failure among them rolls nothing back.
    Complete,
}

/// What went wrong with a node that a rollout started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setback {
    /// The node became unhealthy during its update, or soon after.
    #[serde(rename = "Unwell")]
    Unhealthy,
    /// The node's daemon reports a failure.
    Failed,
    /// The Node was deleted while it was unhealthy or had failed.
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
    pub fn waits_for_canaries(&self) -> bool {
        matches!(self, Self::Canary { .. } | Self::Soaking { .. })
    }
}

impl Rollout {
    /// The value of `started` for a rollout that an earlier release began without noting when. The
    /// first decision replaces it with the present time.
    pub(crate) const UNKNOWN_START: Timestamp = Timestamp::UNIX_EPOCH;

    /// Whether this is an unfinished revert or rollback. These need no canary and no window.
    pub fn is_undoing(&self) -> bool {
        matches!(self.cause, Cause::Revert | Cause::Rollback) && !self.is_complete()
    }

    /// The nodes that this rollout started, and that were deleted while unhealthy or failed.
    pub fn vanished_nodes(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for (name, setback) in &self.setbacks {
            if *setback == Setback::Vanished {
                names.push(name.as_str());
            }
        }
        names
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.phase == Phase::Complete
    }

    pub(crate) fn is_round(&self) -> bool {
        self.cause == Cause::NodeRequest
    }

    /// Whether this rollout gave the node its latest turn. A round also answers for the turns that
    /// an earlier round left unfinished.
    pub(crate) fn has_started(&self, node: &NodeState) -> bool {
        let is_taken_over = self.is_round() && node.mark.in_round && is_in_update(node.progress);
        node.is_managed() && (self.has_marked(node) || is_taken_over) && node.desires(&self.target)
    }

    /// Whether the node has been given what this rollout brings, or a write to do so is pending.
    pub(crate) fn has_reached(&self, node: &NodeState) -> bool {
        if self.is_round() {
            let is_starting = node.has_pending_start() && node.needs_round(&self.target);
            return self.has_started(node) || is_starting;
        }
        node.desires(&self.target) || node.has_pending_start()
    }

    /// Whether the node has this rollout's mark. It keeps the mark if it gives its turn back.
    pub(crate) fn has_marked(&self, node: &NodeState) -> bool {
        node.mark.rollout == self.id && !node.mark.as_new && node.mark.in_round == self.is_round()
    }

    /// Whether canaries have been chosen, and have yet to pass.
    pub(crate) fn has_canaries_on_trial(&self) -> bool {
        self.phase.waits_for_canaries() && !self.phase.canaries().is_empty()
    }

    /// Whether this round is for a node that asks for a turn. Without canaries, it is for all.
    pub(crate) fn is_in_batch(&self, node: &NodeState, name: &str) -> bool {
        let needs_no_place = self.phase == Phase::Rolling || node.asks_only_for_patch();
        !self.is_closing && (needs_no_place || self.batch.contains(name))
    }

    /// Whether the node is a canary that the rest of the pool still waits for.
    pub(crate) fn waits_for_canary(&self, node: &str) -> bool {
        self.phase.waits_for_canaries() && self.phase.canaries().iter().any(|name| name == node)
    }
}
