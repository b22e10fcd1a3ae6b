//! A node's turn in a rollout.

use mco_crds::parsed::Progress;

use crate::NodeState;

/// Where one node stands in its pool's rollout. It is read from the Node, and is stored nowhere else.
///
/// The usual way is `Waiting`, `Updating`, `AwaitingAdmission`, `Draining`, and then `Updated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Turn {
    /// It is in service on another config, and has not had its turn yet.
    Waiting,
    /// It has been aimed at a config, and its daemon is at work.
    Updating,
    /// Its daemon has asked for a drain, which must fit the budget. Until then the node serves.
    AwaitingAdmission,
    /// We have cordoned it. It is emptied, updated, and then given back.
    Draining,
    /// It runs the target, and is in service.
    Updated,
    /// Its daemon reports `Degraded` or `Unreconcilable`.
    Failed,
    /// It is between turns, and is not Ready or has disk pressure or no network.
    NotReady,
    /// Somebody else has cordoned it, so it takes no turn.
    Cordoned,
    /// It has the hold label, so it takes no turn.
    Held,
    /// Its host no longer matches its config, so it takes no turn.
    Drifted,
    /// It is being removed from the cluster, so it takes no turn.
    Leaving,
    /// No daemon has claimed it. It is outside the pool's counts and budget.
    NoDaemon,
}

impl Turn {
    /// That of a node in a pool with this target.
    pub fn of(node: &NodeState, target: &str) -> Self {
        let is_aimed = *node.desired == *target;
        match node.progress {
            Progress::Unclaimed => Self::NoDaemon,
            _ if node.leaving => Self::Leaving,
            Progress::Drifted => Self::Drifted,
            _ if node.held && !is_aimed => Self::Held,
            Progress::Failed => Self::Failed,
            Progress::Updating if node.awaits_admission() => Self::AwaitingAdmission,
            Progress::Updating if node.is_drained_by_us() => Self::Draining,
            Progress::Updating => Self::Updating,
            _ if !node.ready => Self::NotReady,
            _ if node.cordoned => Self::Cordoned,
            _ if is_aimed => Self::Updated,
            _ => Self::Waiting,
        }
    }

    /// The state in a few words, to follow a node's name in a message.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Waiting => "waits for its turn",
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
