//! Lists nodes in messages. Each list names at most ten nodes, and counts the rest.

use itertools::Itertools;
use mco_crds::text::listing;

use super::findings::Findings;
use crate::fleet::{Fleet, NodeState, Turn};
use crate::pool::{Group, PoolNodes};

const SEPARATOR: &str = ", ";

pub(super) fn list_names(names: &[impl AsRef<str>]) -> String {
    listing(names, names.len(), SEPARATOR)
}

/// Names the managed nodes that satisfy `predicate`.
pub(super) fn list_managed_nodes(
    nodes: &PoolNodes,
    predicate: impl Fn(&NodeState) -> bool,
) -> String {
    let mut groups = Vec::new();
    let mut total = 0;
    for group in nodes.in_rollouts() {
        if predicate(group.state) {
            groups.push(group);
            total += group.size;
        }
    }
    listing(groups.into_iter().flat_map(Group::names), total, SEPARATOR)
}

/// Names the unavailable nodes that satisfy `predicate`. They may be in any pool or have no daemon.
pub(super) fn list_unavailable_nodes(fleet: &Fleet, predicate: fn(&NodeState) -> bool) -> String {
    let mut names = Vec::new();
    for (state, sort_keys) in fleet.all_groups() {
        if predicate(state) && state.is_unavailable() {
            for sort_key in sort_keys {
                names.push(sort_key.name());
            }
        }
    }
    // A node is in a group of every pool that selects it.
    let names: Vec<_> = names.into_iter().unique().collect();
    list_names(&names)
}

/// Names the nodes that count in the pool and satisfy `predicate`, each with its state.
pub(super) fn describe_nodes(
    findings: &Findings,
    predicate: impl Fn(&NodeState) -> bool,
) -> String {
    // The descriptions are made lazily, because only the first few of thousands may be shown.
    let mut descriptions = Vec::new();
    let mut total = 0;
    for group in &findings.nodes.groups {
        if group.state.is_counted() && predicate(group.state) {
            descriptions.push(group.names().map(|name| describe(findings, group, name)));
            total += group.size;
        }
    }
    listing(descriptions.into_iter().flatten(), total, SEPARATOR)
}

/// Names those of these nodes that the pool manages, each with its state.
pub(super) fn describe_named_nodes(findings: &Findings, names: &[String]) -> String {
    let mut descriptions = Vec::new();
    for name in names {
        if let Some(group) = findings.nodes.group_of(name) {
            descriptions.push(describe(findings, group, name));
        }
    }
    list_names(&descriptions)
}

fn describe(findings: &Findings, group: &Group, name: &str) -> String {
    let turn = Turn::of(group.state, &findings.record.target);
    format!("{name} {}", turn.phrase())
}
