//! Counts a pool's nodes for its status.
//!
//! The fleet groups nodes that are in the same state, so counting costs as much as there are
//! states, however many nodes there are.

use mco_crds::MachineConfigPoolStatus;
use mco_crds::parsed::UpdateProgress;
use mco_rollout::{NodeState, PoolRelation, TurnCause, TurnCauses};

use super::input::PoolStatusInput;

pub(super) fn set_counts(input: &PoolStatusInput, status: &mut MachineConfigPoolStatus) {
    let target = input.target();
    status.machine_count = count(input, |_| true);
    status.updated_machine_count = count(input, |node| is_updated(node, target));
    status.ready_machine_count = count(input, |node| is_ready(node, target));
    status.unavailable_machine_count = count(input, is_unavailable);
    status.degraded_machine_count = count(input, is_degraded);
}

/// Whether the counts in `status` say that every node runs the target, and is ready for pods.
pub(super) fn is_fully_updated(input: &PoolStatusInput, status: &MachineConfigPoolStatus) -> bool {
    !input.target().is_empty() && status.ready_machine_count == status.machine_count
}

/// The causes of the turns that are left, if every node has the target and keeps it in its turn.
pub(super) fn causes_without_config_change(input: &PoolStatusInput) -> Option<TurnCauses> {
    let target = input.target();
    let mut causes = TurnCauses::default();
    for (node, _) in input.fleet.groups(input.name) {
        if node.is_counted() {
            causes = causes.union(node.causes(target));
        }
    }
    let has_only_other_causes = !causes.is_empty() && !causes.contains(TurnCause::ConfigChange);
    has_only_other_causes.then_some(causes)
}

/// Counts the nodes that satisfy `predicate`, among those that the pool's counts include.
fn count(input: &PoolStatusInput, predicate: impl Fn(&NodeState) -> bool) -> i32 {
    let count = input
        .fleet
        .count(input.name, |node| node.is_counted() && predicate(node));
    i32::try_from(count).unwrap_or(i32::MAX)
}

fn is_updated(node: &NodeState, target: &str) -> bool {
    node.relation == PoolRelation::Member && node.is_up_to_date(target)
}

fn is_ready(node: &NodeState, target: &str) -> bool {
    is_updated(node, target) && node.is_healthy_and_schedulable()
}

/// This follows upstream's count, which differs from the budget's. A node that has failed on its
/// way to another config, but still serves, is not counted as unavailable.
fn is_unavailable(node: &NodeState) -> bool {
    let has_failed_on_current_config =
        node.progress == UpdateProgress::Failed && node.current == node.desired;

    !node.is_healthy_and_schedulable()
        || node.progress == UpdateProgress::Updating
        || has_failed_on_current_config
}

pub(super) fn is_degraded(node: &NodeState) -> bool {
    node.progress.is_degraded() || node.relation == PoolRelation::Contested
}
