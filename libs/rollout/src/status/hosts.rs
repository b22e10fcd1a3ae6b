//! The words for turns that wait for something on their hosts, such as a hook that fails before
//! the drain or a program that blocks shutdowns.

use mco_crds::parsed::{NodeSummary, UpdateProgress};

use super::findings::Findings;
use super::state::RolloutStatus;
use crate::fleet::is_waiting_for_host;

/// Returns `None` unless a host holds up its node's turn. Of several, this quotes the first.
pub(super) fn blocked_by_host(findings: &Findings) -> Option<RolloutStatus> {
    for group in findings.nodes.in_rollouts() {
        if group.state.progress != UpdateProgress::Updating {
            continue;
        }
        for name in group.names() {
            if let Some(node) = findings.nodes.fleet.node(name)
                && is_waiting_for_host(node)
            {
                return Some(RolloutStatus::blocked(describe_wait(node)));
            }
        }
    }
    None
}

fn describe_wait(node: &NodeSummary) -> String {
    let name = node.name();
    format!("Node {name} has its turn, and {:.1000}", node.reason)
}
