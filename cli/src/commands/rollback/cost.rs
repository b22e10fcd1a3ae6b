//! Works out which nodes a rollback moves, and what each of them has to do.

use std::collections::BTreeMap;

use mco_crds::Rollback;
use mco_render::plan::Plan;
use mco_rollout::{PoolForecast, Request};

use crate::forecast::{TemplateFailures, TemplatedUpdate, managed_nodes};
use crate::output::changes::describe_actions;
use crate::snapshot::{RolloutInputs, Snapshot};

pub(super) struct Cost {
    /// How the rollback goes if the pool is not paused.
    pub(super) forecast: PoolForecast,
    /// The names of the nodes that move, grouped by the description of their actions.
    pub(super) nodes_by_actions: BTreeMap<String, Vec<String>>,
    /// The names of the nodes that should move, and that get no turn for now.
    pub(super) left_behind: Vec<String>,
}

/// Returns `None` if the rollout core has no forecast for the pool.
pub(super) fn estimate_cost(
    snapshot: &Snapshot,
    pool_name: &str,
    rollback: &Rollback,
) -> Option<Cost> {
    let mut rollout_inputs = RolloutInputs::new(snapshot);
    rollout_inputs.assume_request(pool_name, Request::Rollback(rollback.clone()));
    rollout_inputs.assume_resumed();
    let mut cost = Cost {
        forecast: rollout_inputs.forecast().remove(pool_name)?,
        nodes_by_actions: BTreeMap::new(),
        left_behind: Vec::new(),
    };

    let disruption_policy = snapshot.disruption_policy(snapshot, &mut Vec::new());
    let destination = snapshot.host_config(&rollback.to).unwrap_or_default();
    let mut nodes = managed_nodes(&rollout_inputs.fleet, pool_name);
    nodes.retain(|node| *node.desired != rollback.to);

    for group in snapshot.group_alike(&nodes) {
        let policy = match &group.facts {
            Some(facts) => &disruption_policy.on_host(facts),
            None => &disruption_policy,
        };
        let node_config = snapshot.host_config(group.config).unwrap_or_default();
        let update = TemplatedUpdate {
            before: snapshot,
            after: snapshot,
            old: &node_config,
            new: &destination,
            facts: group.facts.as_ref(),
        };
        for variant in update.variants(&group.node_names, &mut TemplateFailures::default()) {
            let plan = Plan::new(&variant.old, &variant.new, policy);
            let actions = describe_actions(&plan.actions());
            for name in variant.node_names {
                cost.add_node(name, &actions);
            }
        }
    }
    Some(cost)
}

impl Cost {
    fn add_node(&mut self, name: &str, actions: &str) {
        if self.forecast.nodes.contains_key(name) {
            let nodes = self.nodes_by_actions.entry(actions.to_owned()).or_default();
            nodes.push(name.to_owned());
        } else {
            self.left_behind.push(name.to_owned());
        }
    }
}
