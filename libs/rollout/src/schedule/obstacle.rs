//! The terms in which the rules for starting a node are put.

/// Why a node may not start. A node with a later variant is closer to its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// The rollout or the round has failed.
    Halt,
    /// The control plane has lost Nodes, and nobody has accepted that.
    ControlPlaneShrunk,
    /// The node needs a round, and the version gate is closed.
    VersionGate,
    /// The node needs a round that has not begun, or that waits for the rollout to complete.
    NoRound,
    /// The node's priority is `LastResort`, and other nodes can try the target first.
    TargetUnproven,
    /// The node is not a canary, and the canaries have not passed yet.
    Canaries,
    /// The node is due for a patch, and the prover of its platform has not passed yet.
    Prover,
    /// No window is open, or a freeze is on.
    Window,
    /// Another node has finished its turn within the rollout policy's `pauseBetweenNodes`.
    Pause,
    /// A health gate is closed, or the gates have yet to be read.
    HealthGates,
}

/// How a node relates to the canaries. A node with an earlier variant never has more obstacles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CanaryRole {
    /// The node is one of the canaries that the others wait for.
    Canary,
    /// The node may start once the canaries have passed.
    Follower,
    /// The node asked too late for this round's canaries to stand for it. A rollout's canaries
    /// stand for every node, so a rollout treats this like `Follower`.
    Latecomer,
}
