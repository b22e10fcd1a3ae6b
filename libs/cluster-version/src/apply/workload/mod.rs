//! Says which rollouts an update waits for, and which of their pods.
//!
//! `change` tells the workloads that an update has changed from those that it has not. `pods` finds
//! the pods that cannot come up because their nodes are down.

mod change;
mod pods;

use mco_release::Identity;

pub(super) use self::change::{mark_change, was_changed_by};
pub(super) use self::pods::count_excused_pods;

/// The kinds that roll out pods.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkloadKind {
    Deployment,
    DaemonSet,
    StatefulSet,
}

impl WorkloadKind {
    pub(super) fn of(identity: &Identity) -> Option<Self> {
        match (identity.group.as_str(), identity.kind.as_str()) {
            ("apps", "Deployment") => Some(Self::Deployment),
            ("apps", "DaemonSet") => Some(Self::DaemonSet),
            ("apps", "StatefulSet") => Some(Self::StatefulSet),
            _ => None,
        }
    }
}
