//! The forecast for one pool.

use std::collections::BTreeSet;

use mco_crds::names::WORKER;
use mco_crds::parsed::{MaxUnavailable, NodeSummary, ValidatedRolloutPolicy};
use mco_manifests::Problem;
use mco_render::plan::{Disruption, Plan};
use mco_render::{HostConfig, Item, Severity};
use mco_rollout::{Fleet, RolloutStatus};

use super::causes::find_causes;
use super::context::Context;
use super::nodes::{NodeForecast, PoolUpdate, forecast_nodes, managed_nodes};
use super::planner::RemarkedPlan;
use super::render::RenderedPool;
use super::tasks::{CausesByNode, warn_of_unpatchable_nodes};
use super::templates::TemplateFailures;
use super::variants::TemplatedUpdate;
use crate::output::changes::{ChangeNotes, Outcome};
use crate::snapshot::{Pool, lacks_secret_versions, unknown_name};

/// What a change would do to one pool.
pub(crate) struct PoolForecast {
    pub(crate) name: String,
    /// The pool's target before the change. A new pool has none.
    pub(crate) old_target: Option<String>,
    pub(crate) new_target: String,
    /// This is false if `new_target` only stands in for a name that cannot be known.
    pub(crate) is_new_target_known: bool,
    /// What the old target means. For a new pool, this is the config of `worker`.
    pub(crate) old: HostConfig,
    pub(crate) new: HostConfig,
    /// The plan from `old` to `new`, on the host of the pool on which it costs most.
    pub(crate) plan: Plan,
    pub(crate) notes: ChangeNotes,
    pub(crate) paused: bool,
    /// How many of the pool's nodes may be unavailable at once.
    pub(crate) max_unavailable: usize,
    pub(crate) rollout_policy: Option<ValidatedRolloutPolicy>,
    /// The controller's `--max-unavailable`, which is over all pools.
    pub(crate) cluster_budget: Option<MaxUnavailable>,
    /// The nodes that have a turn ahead of them, in the order of their waves.
    pub(crate) nodes: Vec<NodeForecast>,
    /// Those of them whose files change, in groups to which the change does the same.
    pub(crate) outcomes: Vec<Outcome>,
    /// The warning that the output of templates is not known on some nodes.
    pub(crate) unknown_outputs: Option<Problem>,
    /// The status in which the rollout ends. It explains why a node has no wave.
    pub(crate) final_status: RolloutStatus,
}

impl PoolForecast {
    pub(crate) fn wave_count(&self) -> usize {
        let waves = self.nodes.iter().filter_map(|node| node.wave);
        waves.max().unwrap_or(0)
    }

    /// The worst of what the change of config, and the nodes' reboots and patches, cost.
    pub(crate) fn disruption(&self) -> Disruption {
        let of_tasks = self.nodes.iter().map(NodeForecast::disruption_of_tasks);
        of_tasks.fold(self.plan.disruption(), Disruption::max)
    }
}

/// What the rollout core expects of one pool after the change.
pub(super) struct PoolRollout {
    /// The rollout as it goes if no pool is paused.
    pub(super) forecast: mco_rollout::PoolForecast,
    /// Whether the change moves a node that would not have moved anyway.
    pub(super) moves_more_nodes: bool,
    /// Whether the change gives a node a reboot or a patch, or lets it start one.
    pub(super) adds_tasks: bool,
    /// The causes that are due after the change, also on nodes that cannot start.
    pub(super) due: CausesByNode,
}

/// Returns `None` if the change makes no difference to the pool's nodes, or if the pool's spec or
/// its rollout policy is invalid.
pub(super) fn forecast_pool(
    context: &Context,
    rendered: RenderedPool,
    rollout: PoolRollout,
    fleet_after: &Fleet,
    with_new_output: &BTreeSet<String>,
    problems: &mut Vec<Problem>,
) -> Option<PoolForecast> {
    let pool = &rendered.pool;
    let target = &rollout.forecast.target;

    // The rollout core makes the new render the target, unless that config has been rolled back.
    let mut new = rendered.new;
    let is_rejected = *target != rendered.new_name;
    if is_rejected {
        problems.push(rolled_back_warning(pool, &rendered.new_name, target));
        let stored_target = context.planner.config_before(target);
        new = stored_target.unwrap_or_else(|| rendered.old.clone());
    }

    let update = PoolUpdate {
        pool_name: pool.name(),
        old: &rendered.old,
        new: &new,
        rollout: &rollout.forecast,
        due: &rollout.due,
    };

    let all_nodes = managed_nodes(fleet_after, pool.name());
    warn_of_unpatchable_nodes(context, pool.name(), &all_nodes, problems);

    let mut outdated_nodes = all_nodes.clone();
    outdated_nodes.retain(|node| node.desired.as_ref() != target);

    let mut refreshed_nodes = all_nodes.clone();
    refreshed_nodes
        .retain(|node| node.desired.as_ref() == target && with_new_output.contains(node.name()));

    let has_new_target = rendered.old_name.as_ref() != Some(target);
    let resumes_rollout = is_resumed(context, pool) && !outdated_nodes.is_empty();
    let makes_a_difference = has_new_target
        || rendered.gains_nodes
        || resumes_rollout
        || rollout.moves_more_nodes
        || rollout.adds_tasks
        || !refreshed_nodes.is_empty();
    if !makes_a_difference || pool.spec.rollout_budget().is_err() {
        return None;
    }

    let rollout_policy = match context.after.rollout_policy(pool.name()) {
        Ok(policy) => policy,
        Err(problem) => {
            problems.push(*problem);
            return None;
        }
    };

    outdated_nodes.extend(refreshed_nodes);
    let nodes = forecast_nodes(context, &update, &outdated_nodes, &all_nodes, problems);
    let failures = nodes.template_failures;
    problems.extend(failures.errors(context.after, &context.after.provenance(pool)));
    let unknown_outputs = failures.unknown_outputs().map(|warning| {
        pool.object
            .problem(Severity::Warning, &[], &warning.problem, &warning.remedy)
            .without_file()
    });

    let mut uncertain_roles = context.change.consequences.uncertain_roles.iter();
    let is_uncertain = has_new_target && uncertain_roles.any(|role| pool.selects_role(role));
    let is_new_target_known = !is_uncertain && !lacks_secret_versions(&new.host);

    // As a rule every node goes from the old target to the new one, and has been planned already.
    let starts_from_old_target = |node: &&NodeSummary| {
        rendered.old_name.as_deref() == Some(&*node.desired) && !context.is_edited(node)
    };
    let RemarkedPlan { plan, remarks } = match nodes.costliest_plan {
        Some(plan) if has_new_target && all_nodes.iter().all(starts_from_old_target) => plan,
        _ => costliest_plan(context, &update, &all_nodes),
    };
    let only_written = only_written_everywhere(context, &update, &all_nodes);
    let pool_before = context
        .before
        .find_pool(pool.name())
        .or(context.before.find_pool(WORKER));
    let causes = find_causes(context.change, pool_before.as_ref(), pool, &plan);
    Some(PoolForecast {
        name: pool.name().to_owned(),
        nodes: nodes.nodes,
        outcomes: nodes.outcomes,
        unknown_outputs,
        plan,
        notes: ChangeNotes {
            remarks,
            causes,
            only_written,
        },
        old_target: rendered.old_name,
        new_target: if is_new_target_known {
            rollout.forecast.target
        } else {
            unknown_name(pool.name())
        },
        is_new_target_known,
        old: rendered.old.host,
        new: new.host,
        paused: pool.spec.paused,
        max_unavailable: rollout.forecast.max_unavailable,
        rollout_policy,
        cluster_budget: fleet_after.max_unavailable(),
        final_status: rollout.forecast.final_status,
    })
}

fn costliest_plan(context: &Context, update: &PoolUpdate, nodes: &[&NodeSummary]) -> RemarkedPlan {
    let planner = &context.planner;
    let groups = context.after.group_alike(nodes);
    let plans = groups.iter().flat_map(|group| {
        let facts = group.facts.as_ref();
        // Both sides get the same values, so that this shows the change of the config alone.
        let templated = TemplatedUpdate {
            before: context.after,
            after: context.after,
            old: &update.old.host,
            new: &update.new.host,
            facts,
        };
        let variants = templated.variants(&group.node_names, &mut TemplateFailures::default());
        variants.map(move |variant| {
            planner.plan_variant(update.pool_name, [update.old, update.new], &variant, facts)
        })
    });
    let costliest = plans.max_by_key(RemarkedPlan::cost);
    costliest.unwrap_or_else(|| planner.plan(update.pool_name, update.old, update.new, None))
}

/// The built-in rules differ from host to host, so a file may have an action on only some.
fn only_written_everywhere(
    context: &Context,
    update: &PoolUpdate,
    nodes: &[&NodeSummary],
) -> BTreeSet<Item> {
    let on_host = |facts| {
        context
            .planner
            .only_written(&update.old.host, &update.new.host, facts)
    };
    let groups = context.after.group_alike(nodes);
    let by_group = groups.iter().map(|group| on_host(group.facts.as_ref()));
    by_group
        .reduce(|so_far, next| &so_far & &next)
        .unwrap_or_else(|| on_host(None))
}

/// Whether the pool was paused or had an invalid spec before the change, and is not paused after.
fn is_resumed(context: &Context, pool: &Pool) -> bool {
    let Some(pool_before) = context.before.find_pool(pool.name()) else {
        return false;
    };
    let was_stopped = pool_before.spec.paused || pool_before.spec.rollout_budget().is_err();
    was_stopped && !pool.spec.paused
}

fn rolled_back_warning(pool: &Pool, rejected: &str, target: &str) -> Problem {
    let problem = format!(
        "its MachineConfigs render to {rejected}, which was rolled back, so its target is {target}"
    );
    let remedy = format!("change them, or run kubectl mco retry {}", pool.name());
    pool.object
        .problem(Severity::Warning, &[], &problem, &remedy)
}
