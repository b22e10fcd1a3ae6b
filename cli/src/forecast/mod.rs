//! Works out what a change to a cluster would do to each pool and each node.
//!
//! The renderer says what each pool's config would be. The rollout core, run forward, then says
//! which nodes would move, and in which waves.
//!
//! | Module | Job |
//! |---|---|
//! | `context` | What all steps work from |
//! | `planner` | Plans the way from one config to another |
//! | `render` | Renders the pools that the change affects |
//! | `refreshes` | Finds the nodes that would ask for a refresh |
//! | `causes` | Finds the objects that cause each change |
//! | `pool` | The forecast for one pool |
//! | `nodes` | The forecast for each node of a pool |
//! | `tasks` | What reboots and patching add |
//! | `variants` | Tells nodes apart by the output of their templates |
//! | `templates` | Reports the nodes on which templates give no output |
//! | `hosts` | What the daemons would refuse or warn of |

mod causes;
mod context;
mod hosts;
mod nodes;
mod planner;
mod pool;
mod refreshes;
mod render;
mod tasks;
mod templates;
mod variants;

use std::collections::{BTreeMap, BTreeSet};

use mco_manifests::Problem;

use self::context::Context;
pub(crate) use self::context::PreviousPool;
pub(crate) use self::nodes::{NodeForecast, managed_nodes};
pub(crate) use self::pool::PoolForecast;
use self::pool::{PoolRollout, forecast_pool};
use self::refreshes::nodes_with_new_output;
use self::render::{RenderedPool, render_affected_pools};
use self::tasks::{due_causes, has_new_task, scheduled_causes};
pub(crate) use self::templates::TemplateFailures;
pub(crate) use self::variants::TemplatedUpdate;
use crate::change::Change;
use crate::snapshot::{RolloutInputs, Snapshot};

/// Forecasts the pools that would get another target, gain nodes, resume a stopped rollout, have
/// nodes whose templates give another output, or reboot or patch more nodes.
pub(crate) fn forecast(change: &Change, problems: &mut Vec<Problem>) -> Vec<PoolForecast> {
    let context = Context::new(change, problems);
    let Context { before, after, .. } = context;
    let mut rollout_inputs = RolloutInputs::after_change(before, after);
    context.warn_of_nodes_without_pool(&rollout_inputs.fleet, problems);

    let rendered_pools = render_affected_pools(&context, &rollout_inputs.fleet, problems);
    if rendered_pools.is_empty() {
        return Vec::new();
    }

    let mut with_new_output = BTreeSet::new();
    for rendered in &rendered_pools {
        rollout_inputs.assume_rendered(rendered.pool.name(), &rendered.new_name);
        with_new_output.extend(nodes_with_new_output(
            &context,
            rendered,
            &rollout_inputs.fleet,
        ));
    }
    for node_name in &with_new_output {
        rollout_inputs.assume_refresh_requested(node_name);
    }
    let mut rollouts = simulate_rollouts(before, &mut rollout_inputs, &rendered_pools);

    let fleet = &rollout_inputs.fleet;
    let mut forecasts = Vec::new();
    for rendered in rendered_pools {
        if let Some(rollout) = rollouts.remove(rendered.pool.name())
            && let Some(forecast) = forecast_pool(
                &context,
                rendered,
                rollout,
                fleet,
                &with_new_output,
                problems,
            )
        {
            forecasts.push(forecast);
        }
    }
    forecasts
}

/// Runs the rollouts forward with and without the change. The result is keyed by the pool's name.
fn simulate_rollouts(
    before: &Snapshot,
    inputs_after: &mut RolloutInputs,
    rendered_pools: &[RenderedPool],
) -> BTreeMap<String, PoolRollout> {
    let with_change = inputs_after.forecast();
    let mut due_after = due_causes(inputs_after);

    // A paused pool is shown with the waves that it will have once it is resumed.
    let once_resumed = if inputs_after.has_paused_pool() {
        inputs_after.assume_resumed();
        inputs_after.forecast()
    } else {
        with_change.clone()
    };

    // The run without the change only decides whether a pool that keeps its target is in the plan.
    let keeps_its_target = |rendered: &RenderedPool| {
        let forecast = once_resumed.get(rendered.pool.name());
        forecast.map(|forecast| &forecast.target) == rendered.old_name.as_ref()
    };
    let mut without_change = BTreeMap::new();
    let mut due_before = BTreeMap::new();
    if rendered_pools.iter().any(keeps_its_target) {
        let inputs_before = RolloutInputs::new(before);
        without_change = inputs_before.forecast();
        due_before = due_causes(&inputs_before);
    }

    let mut rollouts = BTreeMap::new();
    for (name, forecast) in once_resumed {
        let with_change = with_change.get(&name);
        let without_change = without_change.get(&name);
        let due_before = due_before.remove(&name).unwrap_or_default();
        let due = due_after.remove(&name).unwrap_or_default();
        let starts_new_task = has_new_task(
            &scheduled_causes(without_change),
            &scheduled_causes(with_change),
        );
        let rollout = PoolRollout {
            forecast,
            moves_more_nodes: moves_more_nodes(with_change, without_change),
            adds_tasks: starts_new_task || has_new_task(&due_before, &due),
            due,
        };
        rollouts.insert(name, rollout);
    }
    rollouts
}

/// Whether the change moves a node of a pool that would not have moved anyway.
fn moves_more_nodes(
    with_change: Option<&mco_rollout::PoolForecast>,
    without_change: Option<&mco_rollout::PoolForecast>,
) -> bool {
    let Some(with_change) = with_change else {
        return false;
    };
    let Some(without_change) = without_change else {
        return !with_change.nodes.is_empty();
    };
    let mut moving_nodes = with_change.nodes.keys();
    moving_nodes.any(|node| !without_change.nodes.contains_key(node))
}
