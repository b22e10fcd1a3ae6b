//! A cluster before and after a change, and how the change moves nodes between pools.

use mco_crds::parsed::{NodeSelectors, NodeSummary};
use mco_manifests::Problem;
use mco_render::plan::{DisruptionPolicy, Plan};
use mco_render::{HostConfig, Severity};
use mco_rollout::Fleet;

use crate::snapshot::Snapshot;

pub(super) struct ClusterChange<'a> {
    pub(super) before: &'a Snapshot,
    pub(super) after: &'a Snapshot,
    selectors_before: NodeSelectors,
    /// The disruption policy that holds after the change.
    disruption_policy: DisruptionPolicy,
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

impl<'a> ClusterChange<'a> {
    pub(super) fn new(
        before: &'a Snapshot,
        after: &'a Snapshot,
        problems: &mut Vec<Problem>,
    ) -> Self {
        Self {
            before,
            after,
            selectors_before: before.node_selectors(),
            disruption_policy: after.disruption_policy(problems),
        }
    }

    /// Plans a node's way from one config to another.
    pub(super) fn plan(&self, old: &HostConfig, new: &HostConfig) -> Plan {
        Plan::new(old, new, &self.disruption_policy)
    }

    pub(super) fn previous_pool(&self, node: &NodeSummary, pool_after: &str) -> PreviousPool {
        match self.selectors_before.membership(node).pool.as_deref() {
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
