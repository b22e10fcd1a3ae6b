//! The state machine of one node in a rollout.

use mco_crds::parsed::UpdateProgress;

use super::node_state::NodeState;

/// Where one node stands in its pool's rollout. It is read from the Node, and stored nowhere else.
///
/// A node usually goes through `Waiting`, `Updating`, `AwaitingAdmission`, `Draining` and
/// `Updated`, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Turn {
    /// The node is in service, and waits for its turn: it has another config, or a refresh, a
    /// reboot or a patch is due.
    Waiting,
    /// The node is new, and gets its first config outside the rollout.
    Joining,
    /// The node has been given its turn, and its daemon is at work.
    Updating,
    /// The daemon has asked for a drain. The node serves until that drain fits the budget.
    AwaitingAdmission,
    /// We have cordoned the node. It is emptied, updated, and then uncordoned.
    Draining,
    /// The node runs the target, and is in service.
    Updated,
    /// The daemon reports `Degraded` or `Unreconcilable`.
    Failed,
    /// The node is between turns, and is not Ready, has disk pressure or has no network.
    NotReady,
    /// Somebody else has cordoned the node, so it takes no turn.
    Cordoned,
    /// The node has the hold label, so it takes no turn.
    Held,
    /// The host no longer matches its config, but the node still takes its turns.
    Drifted,
    /// The node is being removed from the cluster, so it takes no turn.
    Leaving,
    /// No daemon has claimed the node. It is outside the pool's counts and budget.
    NoDaemon,
}

impl Turn {
    /// Where a node stands in a pool that has this target.
    pub fn of(node: &NodeState, target: &str) -> Self {
        if node.progress == UpdateProgress::Unclaimed {
            return Self::NoDaemon;
        }
        if node.leaving {
            return Self::Leaving;
        }
        if node.progress == UpdateProgress::Drifted {
            return Self::Drifted;
        }
        if node.held && (!node.desires(target) || node.has_cause_besides_config()) {
            return Self::Held;
        }

        match node.progress {
            UpdateProgress::Failed => Self::Failed,
            _ if node.is_new() => Self::Joining,
            UpdateProgress::Updating if node.awaits_admission() => Self::AwaitingAdmission,
            UpdateProgress::Updating if node.is_drained_by_us() => Self::Draining,
            UpdateProgress::Updating => Self::Updating,
            _ => Self::between_updates(node, target),
        }
    }

    fn between_updates(node: &NodeState, target: &str) -> Self {
        if !node.healthy {
            Self::NotReady
        } else if node.cordoned {
            Self::Cordoned
        } else if node.is_up_to_date(target) {
            Self::Updated
        } else {
            Self::Waiting
        }
    }

    /// The state in a few words, which follow the node's name in a message.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Waiting => "waits for its turn",
            Self::Joining => "is new, and does not have its config yet",
            Self::Updating | Self::Draining => "has not finished its update",
            Self::AwaitingAdmission => "waits for its drain",
            Self::Updated => "is updated",
            Self::Failed => "has failed",
            Self::NotReady => "is not Ready",
            Self::Cordoned => "is cordoned",
            Self::Held => "is held",
            Self::Drifted => "has drifted",
            Self::Leaving => "is being removed",
            Self::NoDaemon => "has no daemon",
        }
    }
}
