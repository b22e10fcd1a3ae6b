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
    /// Restart this unit if it runs. If the change removes or masks the unit, stop it.
    RestartIfRunning(String),
    /// Start this unit, unless it runs.
    Start(String),
    /// Stop this unit.
    Stop(String),
    /// Start or stop this unit, so that it is as it was before any config gave it a state.
    RestoreState(String),
    /// Change the running kernel: set a sysctl, or load or unload a module.
    ApplyLive,
    /// Have the distribution's tool rebuild the bundle of trusted authorities.
    UpdateTrust,
}

/// How much a change disrupts a node, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Disruption {
    /// The change is written, and nothing else happens.
    None,
    /// A service, systemd or the kernel takes up new settings while it runs.
    Reload,
    /// A service restarts, starts or stops.
    Restart,
    /// Pods are evicted.
    Drain,
    /// Pods are evicted, and the node reboots.
    Reboot,
}

impl Action {
    pub(super) fn disruption(&self) -> Disruption {
        match self {
            Self::DaemonReload | Self::Reload(_) | Self::ApplyLive | Self::UpdateTrust => {
                Disruption::Reload
            }
            Self::Restart(_)
            | Self::RestartIfRunning(_)
            | Self::Start(_)
            | Self::Stop(_)
            | Self::RestoreState(_) => Disruption::Restart,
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
            Self::RestartIfRunning(unit) => write!(f, "try-restart {}", printable(unit)),
            Self::Start(unit) => write!(f, "start {}", printable(unit)),
            Self::Stop(unit) => write!(f, "stop {}", printable(unit)),
            Self::RestoreState(unit) => write!(f, "restore the state of {}", printable(unit)),
            Self::ApplyLive => f.write_str("apply live"),
            Self::UpdateTrust => f.write_str("update trust"),
        }
    }
}
