//! The node counts that a test expects in a pool's status.

use mco_crds::MachineConfigPoolStatus;

use crate::support::*;

/// The counts in a pool's status. All but the total are zero until they are set.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct NodeCounts {
    total: i32,
    updated: i32,
    ready: i32,
    unavailable: i32,
    degraded: i32,
}

impl NodeCounts {
    pub(super) fn of(status: &MachineConfigPoolStatus) -> Self {
        Self {
            total: status.machine_count,
            updated: status.updated_machine_count,
            ready: status.ready_machine_count,
            unavailable: status.unavailable_machine_count,
            degraded: status.degraded_machine_count,
        }
    }

    pub(super) fn total(total: i32) -> Self {
        Self {
            total,
            ..Self::default()
        }
    }

    pub(super) fn updated(self, updated: i32) -> Self {
        Self { updated, ..self }
    }

    pub(super) fn ready(self, ready: i32) -> Self {
        Self { ready, ..self }
    }

    pub(super) fn unavailable(self, unavailable: i32) -> Self {
        Self {
            unavailable,
            ..self
        }
    }

    pub(super) fn degraded(self, degraded: i32) -> Self {
        Self { degraded, ..self }
    }
}

/// Waits until a pool's status has exactly these counts.
pub(super) async fn wait_for_counts(
    cluster: &Cluster,
    pool: &str,
    expected: NodeCounts,
) -> MachineConfigPoolStatus {
    cluster
        .wait_for_pool(pool, |status| NodeCounts::of(status) == expected)
        .await
}
