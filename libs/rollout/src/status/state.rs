//! The words for what a pool is doing.

use jiff::Timestamp;

/// One word for what a pool is doing. It is a policy's `status.state`, and the reason of `RolloutWaiting`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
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
    /// One of the policy's gates is closed.
    GateClosed,
    /// The pool is paused.
    Paused,
    /// The only nodes left have the hold label.
    Held,
    /// Something has just changed, and must stay so for the settle time.
    Settling,
    /// Nodes run a config that the cluster lacks. It waits for `accept`.
    UnknownConfig,
    /// The control plane has lost Nodes. It waits for `accept`.
    ControlPlaneShrunk,
    /// It waits for what the message names, such as nodes that use up the budget.
    Blocked,
    /// A failure keeps further nodes from starting.
    Halted,
    /// The policy has a fault.
    InvalidPolicy,
}

impl State {
    /// The word in the API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "Done",
            Self::Updating => "Updating",
            Self::Canary => "Canary",
            Self::RollingBack => "RollingBack",
            Self::RolledBack => "RolledBack",
            Self::Soaking => "Soaking",
            Self::NoCanary => "NoCanary",
            Self::OutsideWindow => "OutsideWindow",
            Self::Frozen => "Frozen",
            Self::GateClosed => "GateClosed",
            Self::Paused => "Paused",
            Self::Held => "Held",
            Self::Settling => "Settling",
            Self::UnknownConfig => "UnknownConfig",
            Self::ControlPlaneShrunk => "ControlPlaneShrunk",
            Self::Blocked => "Blocked",
            Self::Halted => "Halted",
            Self::InvalidPolicy => "InvalidPolicy",
        }
    }

    /// Whether something keeps nodes from starting.
    pub fn is_waiting(self) -> bool {
        !matches!(
            self,
            Self::Done | Self::Updating | Self::Canary | Self::RollingBack | Self::RolledBack
        )
    }

    /// Whether it makes the pool degraded.
    pub fn is_degraded(self) -> bool {
        matches!(self, Self::Halted | Self::InvalidPolicy)
    }
}

/// What a pool is doing, for people and for programs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// One word for it.
    pub state: State,
    /// The same in sentences, with the nodes concerned and the remedy.
    pub message: String,
    /// When the wait ends, if a soak, a window or a freeze is what it waits for.
    pub until: Option<Timestamp>,
}

impl Status {
    pub(super) fn new(state: State, message: impl Into<String>) -> Self {
        Self {
            state,
            message: message.into(),
            until: None,
        }
    }
}
