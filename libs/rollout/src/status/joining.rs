//! The status of a pool in which only new nodes are left without their config.

use mco_crds::parsed::UpdateProgress;

use super::findings::Findings;
use super::messages;
use super::node_lists::{describe_nodes, list_unavailable_nodes};
use super::state::{RolloutState, RolloutStatus};
use crate::fleet::NodeState;
use crate::pool::Group;
use crate::time::{Deadlines, add_duration};

/// Returns `None` if the pool has no new node.
pub(super) fn status_of_new_nodes(
    findings: &Findings,
    deadlines: &mut Deadlines,
) -> Option<RolloutStatus> {
    let new_groups: Vec<_> = findings.nodes.new_nodes().collect();
    if new_groups.is_empty() {
        return None;
    }

    let mut waits_for_controller = false;
    let mut waits_for_cap = false;
    for group in new_groups {
        if is_updating(findings, group, deadlines) || has_write(findings, group) {
            let message = "New nodes are getting their config";
            return Some(RolloutStatus::new(RolloutState::Updating, message));
        }
        let node = group.state;
        let is_idle = node.progress == UpdateProgress::Done || node.awaits_admission();
        if is_idle && !node.held && !node.leaving {
            waits_for_controller = true;
            waits_for_cap |= node.control_plane;
        }
    }

    if waits_for_controller && !findings.pool.settle.is_settled() {
        return Some(messages::settling());
    }
    let message = if waits_for_cap {
        let nodes = list_unavailable_nodes(findings.nodes.fleet, |node| node.control_plane);
        format!(
            "New control-plane nodes get their config one after the other. Waiting for: {nodes}"
        )
    } else {
        let nodes = describe_nodes(findings, NodeState::is_new);
        format!("Waiting for new nodes, which hold up no other: {nodes}")
    };
    Some(RolloutStatus::blocked(message))
}

/// Whether one of the nodes is in an update that has not outlasted `nodeTimeout`.
fn is_updating(findings: &Findings, group: &Group, deadlines: &mut Deadlines) -> bool {
    if group.state.progress != UpdateProgress::Updating || group.state.awaits_admission() {
        return false;
    }
    for name in group.names() {
        let node = findings.nodes.fleet.node(name);
        if let Some(started) = node.and_then(|node| node.started)
            && !deadlines.has_passed(add_duration(started, findings.pool.node_timeout()))
        {
            return true;
        }
    }
    false
}

fn has_write(findings: &Findings, group: &Group) -> bool {
    let writes = &findings.scheduled.writes;
    let mut names = group.names();
    group.state.pending.is_some() || names.any(|name| writes.iter().any(|write| write.node == name))
}
