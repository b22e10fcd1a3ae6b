//! The actions that make a change take effect on a node, and how much each disrupts the node.

use std::fmt;

use mco_crds::diagnostic::printable;

/// Something that a node does to make a change take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Have systemd read its unit files again.
    DaemonReload,
    /// Reload this unit.
    Reload(String),
    /// Restart this unit.
    Restart(String),
    /// Evict the node's pods before the change is written.
    Drain,
    /// Drain the node, write the change, and reboot.
    Reboot,
}

/// How much a change disrupts a node, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Disruption {
    /// The change is written, and nothing else happens.
    None,
    /// A service, or systemd itself, reloads.
    Reload,
    /// A service restarts.
    Restart,
    /// Pods are evicted.
    Drain,
    /// Pods are evicted, and the node reboots.
    Reboot,
}

impl Action {
    pub(super) fn disruption(&self) -> Disruption {
        match self {
            Self::DaemonReload | Self::Reload(_) => Disruption::Reload,
            Self::Restart(_) => Disruption::Restart,
            Self::Drain => Disruption::Drain,
            Self::Reboot => Disruption::Reboot,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DaemonReload => f.write_str("daemon-reload"),
            Self::Reload(unit) => write!(f, "reload {}", printable(unit)),
            Self::Restart(unit) => write!(f, "restart {}", printable(unit)),
            Self::Drain => f.write_str("drain"),
            Self::Reboot => f.write_str("reboot"),
        }
    }
}
