//! The forecast for each node of a pool.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::names::NO_CONFIG;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_manifests::Problem;
use mco_render::plan::{Action, Disruption};
use mco_rollout::{Fleet, TurnCause};

use super::context::{Context, PreviousPool};
use super::hosts::{DaemonFindings, SharedUpdate};
use super::planner::{Config, RemarkedPlan};
use super::tasks::CausesByNode;
use super::templates::TemplateFailures;
use super::variants::TemplatedUpdate;
use crate::output::changes::Outcome;
use crate::snapshot::Causes;

/// What a change would do to one node.
pub(crate) struct NodeForecast {
    pub(crate) name: String,
    /// The node's desired config before the change.
    pub(crate) old_config: String,
    pub(crate) previous_pool: PreviousPool,
    /// What the node's new config or the new output of its templates costs.
    config_disruption: Disruption,
    /// The actions for that config or that output.
    pub(crate) config_actions: Vec<Action>,
    pub(crate) causes: Causes,
    /// Why the node's OS asks for a reboot, if that is among the causes.
    pub(crate) reboot_reason: Option<String>,
    /// The causes that cannot share the turn for the node's new config, and get one of their own.
    pub(crate) separate_causes: Causes,
    pub(crate) is_canary: bool,
    pub(crate) is_held: bool,
    /// Whether the node takes its turn for its templates, a reboot or a patch, and not for a config.
    pub(crate) keeps_config: bool,
    /// Waves count from 1. A node has none if it gets no turn until something else changes.
    pub(crate) wave: Option<usize>,
    /// The earliest start of that wave that windows, soaks and pauses allow.
    pub(crate) not_before: Option<Timestamp>,
}

impl NodeForecast {
    /// The worst that the node's turn is known to cost.
    pub(crate) fn disruption(&self) -> Disruption {
        self.config_disruption.max(self.disruption_of_tasks())
    }

    /// Whether a patch also needs a reboot is known only once it is installed.
    pub(super) fn disruption_of_tasks(&self) -> Disruption {
        if self.causes.has_reboot() {
            Disruption::Reboot
        } else if self.causes.contains(TurnCause::Patching) {
            Disruption::Drain
        } else {
            Disruption::None
        }
    }

    /// The actions for all causes together.
    pub(crate) fn actions(&self) -> Vec<Action> {
        if self.disruption_of_tasks() <= self.config_disruption {
            return self.config_actions.clone();
        }
        if self.causes.has_reboot() {
            return vec![Action::Reboot];
        }
        let mut actions = vec![Action::Drain];
        actions.extend_from_slice(&self.config_actions);
        actions
    }
}

/// A pool's move from one config to another.
pub(super) struct PoolUpdate<'a> {
    pub(super) pool_name: &'a str,
    pub(super) old: &'a Config,
    pub(super) new: &'a Config,
    pub(super) rollout: &'a mco_rollout::PoolForecast,
    pub(super) due: &'a CausesByNode,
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
    /// The costliest plan of any node whose files change.
    pub(super) costliest_plan: Option<RemarkedPlan>,
}

/// `changing` are the nodes whose config or whose templates' output changes. Any other of the
/// pool's `all_nodes` is in the result only if it has a reboot or a patch ahead of it.
pub(super) fn forecast_nodes(
    context: &Context,
    update: &PoolUpdate,
    changing: &[&NodeSummary],
    all_nodes: &[&NodeSummary],
    problems: &mut Vec<Problem>,
) -> NodeForecasts {
    let mut forecasts = NodeForecasts::default();
    let costs = plan_groups(context, update, changing, &mut forecasts, problems);

    for node in changing {
        let cost = &costs[node.name()];
        forecasts
            .nodes
            .push(forecast_node(context, update, node, cost));
    }
    for node in all_nodes {
        if !costs.contains_key(node.name()) && has_task_ahead(update, node) {
            forecasts
                .nodes
                .push(forecast_node(context, update, node, &Cost::NOTHING));
        }
    }
    forecasts
        .nodes
        .sort_by_key(|node| node.wave.unwrap_or(usize::MAX));
    forecasts
}

/// A turn that is under way does not count, just as a node that has been sent to the target is not
/// in a plan.
fn has_task_ahead(update: &PoolUpdate, node: &NodeSummary) -> bool {
    if let Some(turn) = update.rollout.refreshes.get(node.name()) {
        return Causes::from_iter(turn.causes.iter()).has_task();
    }
    let due = update.due.get(node.name());
    node.progress == UpdateProgress::Done && due.is_some_and(Causes::has_task)
}

fn forecast_node(
    context: &Context,
    update: &PoolUpdate,
    node: &NodeSummary,
    cost: &Cost,
) -> NodeForecast {
    let keeps_config = *node.desired == update.rollout.target;
    let with_new_config = update.rollout.nodes.get(node.name());
    let in_round = update.rollout.refreshes.get(node.name());
    let scheduled = if keeps_config {
        in_round
    } else {
        with_new_config
    };

    let mut causes = match scheduled {
        Some(turn) => Causes::from_iter(turn.causes.iter()),
        None => update.due.get(node.name()).cloned().unwrap_or_default(),
    };
    let mut separate_causes = Causes::default();
    if !keeps_config {
        causes.extend([TurnCause::ConfigChange]);
        separate_causes.extend(in_round.iter().flat_map(|turn| turn.causes.iter()));
        causes.extend(separate_causes.iter());
    }

    NodeForecast {
        name: node.name().to_owned(),
        old_config: node.desired.to_string(),
        previous_pool: context.previous_pool(node, update.pool_name),
        config_disruption: cost.disruption,
        config_actions: cost.actions.clone(),
        reboot_reason: reboot_reason(node, &causes),
        causes,
        separate_causes,
        is_canary: scheduled.is_some_and(|scheduled| scheduled.is_canary),
        is_held: node.held,
        keeps_config,
        wave: scheduled.map(|scheduled| scheduled.wave),
        not_before: scheduled.map(|scheduled| scheduled.not_before),
    }
}

fn reboot_reason(node: &NodeSummary, causes: &Causes) -> Option<String> {
    if !causes.contains(TurnCause::RequiredReboot) {
        return None;
    }
    let required = node.maintenance.as_ref()?.required_reboot.as_ref()?;
    Some(required.reason.clone())
}

struct Cost {
    disruption: Disruption,
    actions: Vec<Action>,
}

impl Cost {
    const NOTHING: Self = Self {
        disruption: Disruption::None,
        actions: Vec::new(),
    };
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
            let remarked =
                planner.plan_variant(update.pool_name, [old, update.new], &variant, facts);
            let plan = &remarked.plan;
            let mut refusals = Vec::new();
            if let Some(facts) = facts {
                refusals = findings.check(&SharedUpdate {
                    node_names: &variant.node_names,
                    facts,
                    old: &variant.old,
                    new: &variant.new,
                    plan,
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
            outcomes.extend(variant.outcomes(&plan.actions(), &refusals));

            let costliest_so_far = forecasts.costliest_plan.as_ref();
            if costliest_so_far.is_none_or(|other| remarked.cost() >= other.cost()) {
                forecasts.costliest_plan = Some(remarked);
            }
        }
    }
    for node in nodes {
        findings.check_packages_and_hooks(node, &update.new.host);
    }
    findings.add_to(problems);
    forecasts.outcomes = Outcome::grouped(outcomes);
    costs
}
