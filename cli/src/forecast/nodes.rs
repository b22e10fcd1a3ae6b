//! The forecast for each node of a pool.

use std::collections::BTreeMap;

use mco_crds::names::NO_CONFIG;
use mco_crds::parsed::NodeSummary;
use mco_manifests::Problem;
use mco_render::plan::{Action, Disruption};
use mco_rollout::Fleet;

use super::context::{Context, PreviousPool};
use super::hosts::{DaemonFindings, SharedUpdate};
use super::planner::Config;
use super::templates::{TemplateFailures, TemplatedUpdate};
use crate::output::changes::Outcome;

/// What a change would do to one node.
pub(crate) struct NodeForecast {
    pub(crate) name: String,
    /// The node's desired config before the change.
    pub(crate) old_config: String,
    pub(crate) previous_pool: PreviousPool,
    pub(crate) disruption: Disruption,
    pub(crate) actions: Vec<Action>,
    pub(crate) is_canary: bool,
    pub(crate) is_held: bool,
    /// Whether the node keeps its config, and takes a turn because its templates' output changes.
    pub(crate) is_refresh: bool,
    /// Waves count from 1. A node has none if it gets no turn until something else changes.
    pub(crate) wave: Option<usize>,
}

/// A pool's move from one config to another.
pub(super) struct PoolUpdate<'a> {
    pub(super) pool_name: &'a str,
    pub(super) old: &'a Config,
    pub(super) new: &'a Config,
    pub(super) rollout: &'a mco_rollout::PoolForecast,
}

/// The nodes that a pool updates, in their default order.
pub(crate) fn managed_nodes<'a>(fleet: &'a Fleet, pool_name: &str) -> Vec<&'a NodeSummary> {
    // A fleet groups the nodes that are in the same state, and knows each by a key with its name.
    let mut nodes = Vec::new();
    for (shared_state, sort_keys) in fleet.groups(pool_name) {
        if !shared_state.is_managed() {
            continue;
        }
        for sort_key in sort_keys {
            if let Some(node) = fleet.node(sort_key.name()) {
                nodes.push(node);
            }
        }
    }
    nodes.sort_by_key(|node| node.sort_key());
    nodes
}

/// What a change would do to the nodes of one pool.
#[derive(Default)]
pub(super) struct NodeForecasts {
    /// In the order of their waves. Nodes without a wave come last.
    pub(super) nodes: Vec<NodeForecast>,
    pub(super) outcomes: Vec<Outcome>,
    pub(super) template_failures: TemplateFailures,
}

pub(super) fn forecast_nodes(
    context: &Context,
    update: &PoolUpdate,
    nodes: &[&NodeSummary],
    problems: &mut Vec<Problem>,
) -> NodeForecasts {
    let mut forecasts = NodeForecasts::default();
    let costs = plan_groups(context, update, nodes, &mut forecasts, problems);

    for node in nodes {
        let cost = &costs[node.name()];
        let is_refresh = *node.desired == update.rollout.target;
        let scheduled = if is_refresh {
            update.rollout.refreshes.get(node.name())
        } else {
            update.rollout.nodes.get(node.name())
        };
        forecasts.nodes.push(NodeForecast {
            name: node.name().to_owned(),
            old_config: node.desired.to_string(),
            previous_pool: context.previous_pool(node, update.pool_name),
            disruption: cost.disruption,
            actions: cost.actions.clone(),
            is_canary: scheduled.is_some_and(|scheduled| scheduled.is_canary),
            is_held: node.held,
            is_refresh,
            wave: scheduled.map(|scheduled| scheduled.wave),
        });
    }
    forecasts
        .nodes
        .sort_by_key(|node| node.wave.unwrap_or(usize::MAX));
    forecasts
}

struct Cost {
    disruption: Disruption,
    actions: Vec<Action>,
}

/// Returns the cost of each node by its name, and adds the outcomes to `forecasts`.
fn plan_groups<'a>(
    context: &Context,
    update: &PoolUpdate,
    nodes: &[&'a NodeSummary],
    forecasts: &mut NodeForecasts,
    problems: &mut Vec<Problem>,
) -> BTreeMap<&'a str, Cost> {
    let planner = &context.planner;
    let mut costs = BTreeMap::new();
    let mut outcomes = Vec::new();
    let mut findings = DaemonFindings::default();
    for group in context.after.group_alike(nodes) {
        // Each node starts from its own config. If that is unknown, the pool's is closest to it.
        let own_config = match group.config {
            NO_CONFIG => Some(Config::default()),
            name => planner.config_before(name),
        };
        let old = own_config.as_ref().unwrap_or(update.old);
        let facts = group.facts.as_ref();
        if facts.is_none() && !update.new.host.node_items().is_empty() {
            findings.warn_of_daemons_without_facts(&group.node_names);
        }

        let templated = TemplatedUpdate {
            before: context.before,
            after: context.after,
            old: &old.host,
            new: &update.new.host,
            facts,
        };
        for variant in templated.variants(&group.node_names, &mut forecasts.template_failures) {
            let plan = planner
                .plan_variant(update.pool_name, [old, update.new], &variant, facts)
                .plan;
            let mut refusals = Vec::new();
            if let Some(facts) = facts {
                refusals = findings.check(&SharedUpdate {
                    node_names: &variant.node_names,
                    facts,
                    old: &variant.old,
                    new: &variant.new,
                    plan: &plan,
                });
            }
            for &name in &variant.node_names {
                costs.insert(
                    name,
                    Cost {
                        disruption: plan.disruption(),
                        actions: plan.actions(),
                    },
                );
            }
            outcomes.push(Outcome {
                node_names: variant.node_names.iter().map(ToString::to_string).collect(),
                actions: plan.actions(),
                outputs: variant.outputs,
                refusals,
            });
        }
    }
    findings.add_to(problems);
    forecasts.outcomes = Outcome::grouped(outcomes);
    costs
}
