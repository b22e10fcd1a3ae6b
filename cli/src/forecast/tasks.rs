//! What reboots and patching add to a forecast.

use std::collections::BTreeMap;

use mco_crds::parsed::NodeSummary;
use mco_crds::text::inline_listing;
use mco_manifests::Problem;
use mco_render::Severity;
use mco_rollout::PoolForecast;

use super::context::Context;
use crate::snapshot::{Causes, RolloutInputs, Snapshot, has_package_manager};

const MAX_LISTED_NODES: usize = 3;

/// What the turn of each node of one pool is for, by the node's name.
pub(super) type CausesByNode = BTreeMap<String, Causes>;

/// The causes that are due now, whether or not the nodes can start. The result is keyed by the
/// pool's name.
pub(super) fn due_causes(inputs: &RolloutInputs) -> BTreeMap<String, CausesByNode> {
    let mut pools = BTreeMap::new();
    for (name, decision) in inputs.decide().pools {
        let causes = inputs.turn_causes(&name, &decision);
        pools.insert(name, causes);
    }
    pools
}

/// The causes of the turns that a forecast gives out.
pub(super) fn scheduled_causes(forecast: Option<&PoolForecast>) -> CausesByNode {
    let mut causes = CausesByNode::new();
    for forecast in forecast.iter() {
        for (name, turn) in forecast.nodes.iter().chain(&forecast.refreshes) {
            causes
                .entry(name.clone())
                .or_default()
                .extend(turn.causes.iter());
        }
    }
    causes
}

/// Whether some node has a reboot or a patch in `after` that it does not have in `before`.
pub(super) fn has_new_task(before: &CausesByNode, after: &CausesByNode) -> bool {
    for (name, causes) in after {
        let had = |task| before.get(name).is_some_and(|causes| causes.contains(task));
        if !causes.tasks().all(had) {
            return true;
        }
    }
    false
}

/// If the change turns a pool's patching on, warns of the nodes that it would skip.
pub(super) fn warn_of_unpatchable_nodes(
    context: &Context,
    pool_name: &str,
    nodes: &[&NodeSummary],
    problems: &mut Vec<Problem>,
) {
    if is_patched(context.before, pool_name) || !is_patched(context.after, pool_name) {
        return;
    }
    let unpatchable = nodes.iter().filter(|node| !has_package_manager(node));
    let names = Vec::from_iter(unpatchable.map(|node| node.name()));
    if names.is_empty() {
        return;
    }

    let names = inline_listing(&names, MAX_LISTED_NODES);
    let problem = format!("patching would skip {names}, where no daemon reports apt or dnf");
    let remedy = "upgrade a daemon that is too old, and update other hosts in their own way";
    problems.push(Problem::new(Severity::Warning, &problem, remedy));
}

fn is_patched(snapshot: &Snapshot, pool_name: &str) -> bool {
    matches!(snapshot.rollout_policy(pool_name), Ok(Some(policy)) if policy.patching.is_some())
}
