//! The reasons for which a node takes a turn.

use std::fmt;

use itertools::Itertools;

/// One reason for a turn. All the causes that are due for a node share its next turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TurnCause {
    /// The node has another config than its pool's target.
    ConfigChange,
    /// The node's templates give another output than its host has.
    Refresh,
    /// The node's OS asks for a reboot, and the rollout policy has `reboots.whenRequired`.
    RequiredReboot,
    /// An administrator has asked for a reboot.
    RequestedReboot,
    /// The node has yet to complete its pool's round of patching.
    Patching,
}

impl TurnCause {
    const ALL: [Self; 5] = [
        Self::ConfigChange,
        Self::Refresh,
        Self::RequiredReboot,
        Self::RequestedReboot,
        Self::Patching,
    ];

    /// The cause in a word or two, such as `required reboot`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ConfigChange => "config change",
            Self::Refresh => "refresh",
            Self::RequiredReboot => "required reboot",
            Self::RequestedReboot => "requested reboot",
            Self::Patching => "patching",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// A set of causes. It is displayed as a list, such as `config change, patching`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TurnCauses(u8);

impl TurnCauses {
    /// Whether the set has this cause.
    pub fn contains(self, cause: TurnCause) -> bool {
        self.0 & cause.bit() != 0
    }

    /// Whether the set has no cause.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the set has this cause and no other.
    pub fn is_only(self, cause: TurnCause) -> bool {
        self.0 == cause.bit()
    }

    /// The causes, in the order of [`TurnCause`]'s variants.
    pub fn iter(self) -> impl Iterator<Item = TurnCause> {
        let all = TurnCause::ALL.into_iter();
        all.filter(move |cause| self.contains(*cause))
    }

    /// The causes that are in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Adds the cause if `applies` is true, and otherwise leaves the set as it is.
    pub(crate) fn add_if(&mut self, cause: TurnCause, applies: bool) {
        if applies {
            self.0 |= cause.bit();
        }
    }
}

impl fmt::Display for TurnCauses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.iter().map(TurnCause::as_str).join(", "))
    }
}

impl fmt::Debug for TurnCauses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}
