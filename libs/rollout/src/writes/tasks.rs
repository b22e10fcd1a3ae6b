//! The `tasks` annotation, which tells a daemon to reboot or to patch in its turn.

use jiff::Timestamp;
use mco_crds::parsed::NodeSummary;
use mco_crds::{PackageVersions, PatchOrder, PatchScope, TurnTasks};

use crate::fleet::{Fleet, TurnCause, TurnCauses};

/// What the write that starts a node does to the node's tasks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TaskChange {
    /// The node goes on with any tasks that it has. Every write that starts no node does this too.
    Keep,
    /// The turn has no tasks.
    Remove,
    /// The turn has these tasks.
    Give(Tasks),
}

/// The tasks of one turn, as a decision holds them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tasks {
    pub(crate) required_reboot: bool,
    pub(crate) requested_reboot: bool,
    pub(crate) patch: Option<PatchTask>,
}

/// A node's part in a round of patching.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PatchTask {
    pub(crate) round: Timestamp,
    pub(crate) scope: PatchScope,
    /// The node whose versions to install, or `None` if this node is the prover. The versions are
    /// many, so they are copied only for a write that is sent.
    pub(crate) prover: Option<String>,
}

impl Tasks {
    pub(crate) fn causes(&self) -> TurnCauses {
        let mut causes = TurnCauses::default();
        causes.add_if(TurnCause::RequiredReboot, self.required_reboot);
        causes.add_if(TurnCause::RequestedReboot, self.requested_reboot);
        causes.add_if(TurnCause::Patching, self.patch.is_some());
        causes
    }

    /// The annotation's value. Returns `None` if the fleet lacks the prover's versions, because an
    /// order without versions would make the node a prover.
    pub(super) fn for_node(
        &self,
        node: &NodeSummary,
        fleet: &Fleet,
        now: Timestamp,
    ) -> Option<TurnTasks> {
        let mut versions = None;
        if let Some(patch) = &self.patch
            && let Some(prover) = &patch.prover
        {
            let proven = fleet.node(prover)?.proven_packages.as_deref()?;
            if proven.round != patch.round {
                return None;
            }
            versions = Some(proven.versions.clone());
        }
        Some(self.with_versions(node, versions, now))
    }

    /// The annotation's value, with these versions in any order to patch.
    pub(crate) fn with_versions(
        &self,
        node: &NodeSummary,
        versions: Option<PackageVersions>,
        now: Timestamp,
    ) -> TurnTasks {
        let mut tasks = TurnTasks::default();
        tasks.granted = now;
        tasks.required_reboot = self.required_reboot;
        if self.requested_reboot {
            tasks.requested_reboot = node.reboot_request.as_deref().map(str::to_owned);
        }
        if let Some(patch) = &self.patch {
            let mut order = PatchOrder::default();
            order.round = patch.round;
            order.scope = patch.scope.clone();
            order.versions = versions;
            tasks.patch = Some(order);
        }
        tasks
    }
}
