//! The limit that a rollout policy sets with `order.oneZoneAtATime`.
//!
//! Without that setting no node's state has a zone, so no zone is ever busy.

use std::collections::BTreeSet;

use mco_crds::parsed::UpdateProgress;

use crate::fleet::NodeState;
use crate::pool::{PoolNodes, Priority};
use crate::record::Rollout;

/// Whether a node keeps other zones waiting: it is updating, or it has been sent to the target and
/// has failed or is unhealthy.
pub(crate) fn keeps_zone_busy(node: &NodeState, rollout: &Rollout) -> bool {
    let is_in_trouble = !node.healthy || node.progress == UpdateProgress::Failed;
    node.progress == UpdateProgress::Updating || (node.desires(&rollout.target) && is_in_trouble)
}

/// The zones that other zones have to wait for.
#[derive(Default)]
pub(super) struct BusyZones<'a> {
    /// The zones with a busy node that is not merely waiting for a stuck drain.
    disrupted: BTreeSet<&'a str>,
    /// The zones with a node whose drain is not admitted.
    stuck: BTreeSet<&'a str>,
}

impl<'a> BusyZones<'a> {
    /// `are_drains_stuck` says that this decision has admitted none of the drains that wait.
    pub(super) fn new(nodes: &PoolNodes<'a>, rollout: &Rollout, are_drains_stuck: bool) -> Self {
        let mut zones = Self::default();
        for group in nodes.in_rollouts() {
            let node = group.state;
            if !keeps_zone_busy(node, rollout) {
                continue;
            }
            if are_drains_stuck && node.awaits_admission() {
                zones.stuck.extend(node.zone.as_deref());
            } else {
                zones.add_zone_of(node);
            }
        }
        zones
    }

    pub(super) fn add_zone_of(&mut self, node: &'a NodeState) {
        self.disrupted.extend(node.zone.as_deref());
    }

    /// Whether the node has to wait for a zone other than its own.
    pub(super) fn hold_back(&self, node: &NodeState, priority: Priority) -> bool {
        let is_other_zone = |zone: &&str| Some(*zone) != node.zone.as_deref();
        // A failed node uses the budget that a stuck drain waits for. If it waited for that drain
        // in turn, neither would ever move.
        let waits_for_stuck_drains = priority != Priority::Failed;
        self.disrupted.iter().any(is_other_zone)
            || (waits_for_stuck_drains && self.stuck.iter().any(is_other_zone))
    }
}
