//! The conditions that name a pool's nodes: `NodeDegraded`, `NodesUnclaimed`, `NodesContested` and
//! `DrainBlocked`.

use itertools::Itertools;
use mco_common::{counted, listing};
use mco_crds::Condition;
use mco_crds::names::condition::{DRAIN_BLOCKED, NODE_DEGRADED, NODES_CONTESTED, NODES_UNCLAIMED};
use mco_crds::parsed::UpdateProgress;
use mco_rollout::{Fleet, NodeState, PoolRelation};

use super::counts::is_degraded;
use super::input::PoolStatusInput;
use crate::drain::DrainReport;

/// A message quotes at most this many bytes of a node's `reason` annotation. Our daemon keeps the
/// annotation short, but other writers may not.
const MAX_REASON_BYTES: usize = 2000;

pub(super) fn node_degraded(input: &PoolStatusInput) -> Condition {
    let Some(nodes) = list_nodes(input, is_counted_and_degraded, describe_degraded) else {
        return Condition::new(NODE_DEGRADED, false);
    };
    let reason = format!(
        "{} nodes are reporting degraded status on sync",
        nodes.count
    );
    Condition::new(NODE_DEGRADED, true)
        .reason(&reason)
        .message(nodes.text)
}

fn is_counted_and_degraded(node: &NodeState) -> bool {
    node.is_counted() && is_degraded(node)
}

/// A node is degraded because its daemon says so, or else because several custom pools select it.
fn describe_degraded(fleet: &Fleet, name: &str) -> String {
    if let Some(node) = fleet.node(name)
        && node.progress.is_degraded()
    {
        let reason = &node.reason[..node.reason.floor_char_boundary(MAX_REASON_BYTES)];
        return format!("Node {name} is reporting: {reason:?}");
    }
    let pools = fleet.other_selecting_pools(name).join(" and ");
    format!("Node {name} is in the custom pools {pools}, so none updates it")
}

pub(super) fn nodes_unclaimed(input: &PoolStatusInput) -> Condition {
    let Some(nodes) = list_nodes(input, is_unclaimed, name_only) else {
        return Condition::new(NODES_UNCLAIMED, false);
    };
    let message = format!(
        "{} with no daemon, outside the counts and the budget: {}",
        counted(nodes.count, "node"),
        nodes.text
    );
    Condition::new(NODES_UNCLAIMED, true)
        .reason("NoDaemon")
        .message(message)
}

fn is_unclaimed(node: &NodeState) -> bool {
    node.relation == PoolRelation::Member && node.progress == UpdateProgress::Unclaimed
}

/// Names the nodes that the pool selects but does not update, because another pool selects them.
pub(super) fn nodes_contested(input: &PoolStatusInput) -> Condition {
    let contested = list_nodes(input, is_contested, name_with_pools);
    let in_master = list_nodes(input, is_in_master, name_only);

    let reason = if contested.is_some() {
        "MultipleCustomPools"
    } else if in_master.is_some() {
        "ControlPlaneNode"
    } else {
        return Condition::new(NODES_CONTESTED, false);
    };

    let mut sentences = Vec::new();
    if let Some(nodes) = contested {
        sentences.push(format!(
            "Several custom pools select these nodes, so none updates them; \
             leave each node in one: {}.",
            nodes.text
        ));
    }
    if let Some(nodes) = in_master {
        sentences.push(format!("These nodes stay in pool master: {}.", nodes.text));
    }
    Condition::new(NODES_CONTESTED, true)
        .reason(reason)
        .message(sentences.join(" "))
}

fn is_contested(node: &NodeState) -> bool {
    node.relation == PoolRelation::Contested
}

fn is_in_master(node: &NodeState) -> bool {
    node.relation == PoolRelation::InMaster
}

fn name_only(_: &Fleet, name: &str) -> String {
    name.to_owned()
}

fn name_with_pools(fleet: &Fleet, name: &str) -> String {
    let pools = fleet.other_selecting_pools(name).join(", ");
    format!("{name} ({pools})")
}

/// Returns `None` if no drain is known to be blocked, but some drain has not been tried yet. The
/// condition then stays as it is, so that a new leader does not clear it only to set it again.
pub(super) fn drain_blocked(input: &PoolStatusInput) -> Option<Condition> {
    let mut blocked_drains = Vec::new();
    let mut untried_drains = 0;
    for node in input.fleet.nodes_with_handshake() {
        let name = node.name();
        if input.fleet.pool_of(name) == Some(input.name)
            && let Some(annotations) = node.drain_annotations()
            && let Some(started) = annotations.started
        {
            match input.drain_reports.get(name) {
                Some(DrainReport::Blocked(cause)) => {
                    blocked_drains.push(format!("Node {name}, draining since {started}: {cause}"));
                }
                Some(DrainReport::Progressing) => {}
                None => untried_drains += 1,
            }
        }
    }

    if !blocked_drains.is_empty() {
        let message = listing(&blocked_drains, blocked_drains.len(), "\n");
        let blocked = Condition::new(DRAIN_BLOCKED, true);
        return Some(blocked.reason("PodsRemain").message(message));
    }
    if untried_drains > 0 {
        return None;
    }
    Some(Condition::new(DRAIN_BLOCKED, false))
}

/// Some of a pool's nodes, ready for a message.
struct NodeList {
    count: usize,
    /// The first few nodes, and the number of the rest.
    text: String,
}

/// Lists the pool's nodes that satisfy `predicate`, or returns `None` if there are none.
fn list_nodes(
    input: &PoolStatusInput,
    predicate: fn(&NodeState) -> bool,
    describe: fn(&Fleet, &str) -> String,
) -> Option<NodeList> {
    let mut groups = Vec::new();
    let mut count = 0;
    for (state, nodes) in input.fleet.groups(input.name) {
        if predicate(state) {
            count += nodes.len();
            groups.push(nodes);
        }
    }
    if count == 0 {
        return None;
    }

    // Each group is sorted, and the merge is lazy, so only the nodes that are shown get described.
    let sorted_nodes = groups.into_iter().kmerge();
    let descriptions = sorted_nodes.map(|node| describe(input.fleet, node.name()));
    let text = listing(descriptions, count, ", ");
    Some(NodeList { count, text })
}
