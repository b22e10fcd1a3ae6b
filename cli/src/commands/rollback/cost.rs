//! Works out which nodes a rollback moves, and what each of them has to do.

use std::collections::BTreeMap;

use mco_crds::Rollback;
use mco_render::plan::Plan;
use mco_rollout::{PoolForecast, Request};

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
    for (shared_state, sort_keys) in rollout_inputs.fleet.groups(pool_name) {
        let desired: &str = &shared_state.desired;
        if !shared_state.is_managed() || desired == rollback.to {
            continue;
        }

        let node_config = snapshot.host_config(desired).unwrap_or_default();
        let plan = Plan::new(&node_config, &destination, &disruption_policy);
        let actions = describe_actions(&plan.actions());
        for sort_key in sort_keys {
            cost.add_node(sort_key.name(), &actions);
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
