//! The status of a pool's rollout, as the API and the CLI show it.

use jiff::Timestamp;

/// One word for what a pool is doing.
///
/// The word is the `status.state` of the pool's RolloutPolicy, and the reason of the pool's
/// condition `RolloutWaiting`. **The names of the variants are therefore part of the API.**
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "PascalCase")]
#[non_exhaustive]
pub enum RolloutState {
    /// Every node runs the target.
    Done,
    /// Nodes are moving to the target.
    Updating,
    /// The canaries are moving to the target.
    Canary,
    /// Nodes are going back to an earlier config.
    RollingBack,
    /// Every node has gone back, and the inputs still render to the rejected config.
    RolledBack,
    /// The canaries must stay healthy for a while.
    Soaking,
    /// No node can be a canary.
    NoCanary,
    /// No window is open.
    OutsideWindow,
    /// A freeze is on.
    Frozen,
    /// One of the rollout policy's health gates is closed.
    GateClosed,
    /// The pool is paused.
    Paused,
    /// The only nodes that are left have the hold label.
    Held,
    /// Something has just changed, and the pool waits for the settle time or for a render.
    Settling,
    /// Nodes run a config that the cluster lacks. The pool waits for `kubectl mco accept`.
    UnknownConfig,
    /// The control plane has lost Nodes. The pool waits for `kubectl mco accept`.
    ControlPlaneShrunk,
    /// The pool waits for what the message names, such as nodes that use up the budget.
    Blocked,
    /// A failure keeps further nodes from starting.
    Halted,
    /// The rollout policy is invalid.
    InvalidPolicy,
    /// A node has just finished its turn, and the rollout policy has `pauseBetweenNodes`.
    BetweenNodes,
}

impl RolloutState {
    /// The word in the API.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether something keeps nodes from starting.
    pub fn is_waiting(self) -> bool {
        !matches!(
            self,
            Self::Done | Self::Updating | Self::Canary | Self::RollingBack | Self::RolledBack
        )
    }

    /// Whether this state makes the pool degraded.
    pub fn is_degraded(self) -> bool {
        matches!(self, Self::Halted | Self::InvalidPolicy)
    }
}

/// What a pool is doing, for people and for programs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RolloutStatus {
    /// One word for what the pool is doing.
    pub state: RolloutState,
    /// The same in sentences, with the nodes concerned and the remedy.
    pub message: String,
    /// When the wait ends, if the pool waits for a soak, a window, a freeze or a pause between nodes.
    pub until: Option<Timestamp>,
}

impl RolloutStatus {
    pub(super) fn new(state: RolloutState, message: impl Into<String>) -> Self {
        Self {
            state,
            message: message.into(),
            until: None,
        }
    }

    pub(super) fn blocked(message: impl Into<String>) -> Self {
        Self::new(RolloutState::Blocked, message)
    }
}

#[cfg(test)]
mod tests {
    use super::RolloutState::*;

    #[test]
    fn each_state_keeps_its_word_in_the_api() {
        let words = [
            (Done, "Done"),
            (Updating, "Updating"),
            (Canary, "Canary"),
            (RollingBack, "RollingBack"),
            (RolledBack, "RolledBack"),
            (Soaking, "Soaking"),
            (NoCanary, "NoCanary"),
            (OutsideWindow, "OutsideWindow"),
            (Frozen, "Frozen"),
            (BetweenNodes, "BetweenNodes"),
            (GateClosed, "GateClosed"),
            (Paused, "Paused"),
            (Held, "Held"),
            (Settling, "Settling"),
            (UnknownConfig, "UnknownConfig"),
            (ControlPlaneShrunk, "ControlPlaneShrunk"),
            (Blocked, "Blocked"),
            (Halted, "Halted"),
            (InvalidPolicy, "InvalidPolicy"),
        ];
        for (state, word) in words {
            assert_eq!(state.as_str(), word);
        }
    }
}
