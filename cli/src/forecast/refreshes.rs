//! Finds the nodes whose daemons would ask for a refresh after a change.

use std::collections::BTreeSet;

use mco_crds::parsed::NodeSummary;
use mco_rollout::Fleet;

use super::context::Context;
use super::nodes::managed_nodes;
use super::render::RenderedPool;

/// The names of the nodes whose edit changes the output of their templates.
pub(super) fn nodes_with_new_output(
    context: &Context,
    rendered: &RenderedPool,
    fleet_after: &Fleet,
) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for node in managed_nodes(fleet_after, rendered.pool.name()) {
        if context.is_edited(node) && has_new_output(context, rendered, node) {
            names.insert(node.name().to_owned());
        }
    }
    names
}

fn has_new_output(context: &Context, rendered: &RenderedPool, node: &NodeSummary) -> bool {
    // A daemon looks at the config that it has. If that is unknown, the pool's is closest to it.
    let own_config = context.planner.config_before(&node.desired);
    let config = &own_config.as_ref().unwrap_or(&rendered.old).host;
    let facts = node.host_facts();

    let (before, after) = (context.before, context.after);
    let old = before.template_outputs(config, node.name(), facts.as_ref());
    let new = after.template_outputs(config, node.name(), facts.as_ref());
    match (old, new) {
        (Ok(old), Ok(new)) => old != new,
        _ => true,
    }
}
