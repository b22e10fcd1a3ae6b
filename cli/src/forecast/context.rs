//! What all steps of a forecast work from, and how the change moves nodes between pools.

use std::collections::BTreeMap;

use mco_crds::parsed::{NodeSelectors, NodeSummary};
use mco_manifests::{Kind, Problem};
use mco_render::Severity;
use mco_rollout::Fleet;

use super::planner::Planner;
use crate::change::Change;
use crate::snapshot::Snapshot;

pub(super) struct Context<'a> {
    pub(super) change: &'a Change<'a>,
    pub(super) before: &'a Snapshot,
    pub(super) after: &'a Snapshot,
    pub(super) planner: Planner<'a>,
    selectors_before: NodeSelectors,
    /// The nodes that the change edits, as they were before it, by name.
    edited_nodes: BTreeMap<&'a str, &'a NodeSummary>,
}

/// The pool that a node is in before a change, compared with its pool afterwards.
#[derive(PartialEq)]
pub(crate) enum PreviousPool {
    /// The node stays in its pool.
    Same,
    /// The node comes from the pool of this name.
    Other(String),
    /// The node was in no pool.
    NoPool,
}

impl<'a> Context<'a> {
    pub(super) fn new(change: &'a Change<'a>, problems: &mut Vec<Problem>) -> Self {
        let before = change.before;
        let mut edited_nodes = BTreeMap::new();
        for edit in change.edits.iter().filter(|edit| edit.kind() == Kind::Node) {
            if let Some(node) = before
                .nodes
                .iter()
                .find(|node| node.name() == edit.manifest.name)
            {
                edited_nodes.insert(node.name(), node);
            }
        }

        Self {
            change,
            before,
            after: &change.after,
            planner: Planner::new(change, problems),
            selectors_before: before.node_selectors(),
            edited_nodes,
        }
    }

    pub(super) fn is_edited(&self, node: &NodeSummary) -> bool {
        self.edited_nodes.contains_key(node.name())
    }

    pub(super) fn previous_pool(&self, node: &NodeSummary, pool_after: &str) -> PreviousPool {
        let node_before = self.edited_nodes.get(node.name()).unwrap_or(&node);
        match self
            .selectors_before
            .membership(node_before)
            .pool
            .as_deref()
        {
            Some(pool_before) if pool_before == pool_after => PreviousPool::Same,
            Some(pool_before) => PreviousPool::Other(pool_before.to_owned()),
            None => PreviousPool::NoPool,
        }
    }

    /// Warns of each node that is in a pool before the change, and in none afterwards.
    pub(super) fn warn_of_nodes_without_pool(
        &self,
        fleet_after: &Fleet,
        problems: &mut Vec<Problem>,
    ) {
        for node in self.before.nodes.iter() {
            let name = node.name();
            let loses_its_pool = fleet_after.pool_of(name).is_none()
                && self.selectors_before.membership(node).pool.is_some();
            if !loses_its_pool {
                continue;
            }

            let problem = match fleet_after.other_selecting_pools(name) {
                [] => format!("node {name} would be in no pool, and get no more updates"),
                pools => format!(
                    "node {name} would be in the custom pools {}, so none would update it",
                    pools.join(" and ")
                ),
            };
            let remedy = "change the selectors, or its labels";
            problems.push(Problem::new(Severity::Warning, &problem, remedy));
        }
    }
}
