//! A plan for people to read.

use std::collections::BTreeSet;

use mco_crds::parsed::ValidatedRolloutPolicy;
use mco_crds::text::{counted, inline_listing};
use mco_manifests::Secrets;
use mco_render::Item;
use mco_render::plan::{Action, Disruption, Plan};
use mco_rollout::TurnCause;

use super::preview::{Preview, comparison};
use super::turn_causes::print_turn_causes;
use crate::forecast::{NodeForecast, PoolForecast, PreviousPool};
use crate::output::Page;
use crate::output::changes::{
    Outcome, describe_actions, print_change_table, print_outcomes, print_unified_diff,
};
use crate::output::style::{BOLD, GREEN, PLAIN, YELLOW};
use crate::output::waves::{WaveListing, Waves, print_cluster_budget, print_start_time};
use crate::progress::describe_patching;

/// The most files or health gates that the text names. JSON has them all.
const MAX_LISTED: usize = 10;
const MAX_LISTED_CAUSES: usize = 3;

/// How much of a pool's changes is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// A row for each changed item.
    TableOnly,
    /// The rows, and a diff of the contents.
    WithDiff,
}

pub(super) fn print_preview(page: &mut Page, preview: &Preview, detail: Detail, secrets: Secrets) {
    print_pools(page, preview, detail, secrets);
    if !preview.is_complete() {
        page.blank_line();
        page.line(YELLOW, "Not previewed:");
        print_left_out(page, preview);
    }

    page.blank_line();
    let is_all_clear = preview.is_complete() && preview.pools.is_empty();
    for sentence in conclusion(preview) {
        page.line(if is_all_clear { GREEN } else { BOLD }, sentence);
    }
}

pub(super) fn print_pools(page: &mut Page, preview: &Preview, detail: Detail, secrets: Secrets) {
    for name in &preview.deleted_pools {
        page.line(BOLD, format!("Pool {name} is deleted."));
    }
    for pool in &preview.pools {
        page.blank_line();
        print_pool(page, pool, detail, secrets);
    }
}

pub(super) fn print_left_out(page: &mut Page, preview: &Preview) {
    for problem in &preview.not_previewed {
        page.line(PLAIN, format!("  {problem}"));
    }
}

/// The sentences that sum a plan up. They hold no text from a user.
pub(super) fn conclusion(preview: &Preview) -> Vec<String> {
    let mut sentences = Vec::new();
    if !preview.pools.is_empty() {
        sentences.push(totals(&preview.pools));
    } else if preview.is_complete() {
        sentences.push("No node changes.".to_owned());
    }
    if !preview.is_complete() {
        let subjects = preview
            .not_previewed
            .iter()
            .map(|problem| (&problem.file, &problem.object));
        let objects = counted(subjects.collect::<BTreeSet<_>>().len(), "object");
        sentences.push(format!(
            "The plan is incomplete: the effect of {objects} is not known."
        ));
    }
    sentences
}

fn print_pool(page: &mut Page, pool: &PoolForecast, detail: Detail, secrets: Secrets) {
    let has_changes = !pool.plan.changes().is_empty();
    let is_new = pool.old_target.is_none();
    let comparison = comparison(pool, secrets);

    print_heading(page, pool);
    print_change_table(page, &comparison);
    if detail == Detail::WithDiff && has_changes {
        page.blank_line();
        print_unified_diff(page, &comparison);
    }
    if detail == Detail::WithDiff {
        print_diffs_of_outputs(page, pool, secrets);
    }

    page.blank_line();
    if has_changes || is_new {
        print_actions(page, &pool.plan);
    }
    print_notes(page, pool);
    print_turn_causes(page, &pool.nodes);
    if let Some(policy) = &pool.rollout_policy {
        print_rollout_policy(page, policy, has_only_tasks(pool));
        print_start_time(page, &policy.schedule);
    }
    print_cluster_budget(page, pool.cluster_budget);
    print_nodes(page, pool);
    print_outcomes_of_node_configs(page, pool, secrets);
}

/// Prints how the files of templates change, for each group of nodes on which they change alike.
pub(super) fn print_diffs_of_outputs(page: &mut Page, pool: &PoolForecast, secrets: Secrets) {
    let mut outcomes = pool.outcomes.clone();
    outcomes.retain(|outcome| !outcome.outputs.is_empty());
    if !outcomes.is_empty() {
        page.blank_line();
        print_outcomes(page, &outcomes, "# ", secrets);
    }
}

fn print_outcomes_of_node_configs(page: &mut Page, pool: &PoolForecast, secrets: Secrets) {
    let has_node_items = !pool.old.node_items().is_empty() || !pool.new.node_items().is_empty();
    let outcomes = Outcome::without_diffs(&pool.outcomes);
    let is_news = |outcome: &Outcome| !outcome.outputs.is_empty() || !outcome.refusals.is_empty();
    if has_node_items && (outcomes.len() > 1 || outcomes.iter().any(is_news)) {
        page.line(PLAIN, "  Outcomes:");
        print_outcomes(page, &outcomes, "    ", secrets);
    }
}

fn print_notes(page: &mut Page, pool: &PoolForecast) {
    let files: Vec<_> = pool
        .notes
        .only_written
        .iter()
        .map(ToString::to_string)
        .collect();
    if !files.is_empty() {
        let verb = if files.len() == 1 { "is" } else { "are" };
        let files = inline_listing(&files, MAX_LISTED);
        let reason = "for lack of an onChange or a disruption rule";
        page.line(
            PLAIN,
            format!("  Note:   {files} {verb} only written, {reason}"),
        );
    }
    if changes_packages(&pool.plan) && pool.plan.disruption() != Disruption::Reboot {
        let note = "packages drain and reboot a node if they make its OS ask for that";
        page.line(PLAIN, format!("  Note:   {note}"));
    }
    if !pool.is_new_target_known {
        let note = "the new config's name is not known, because it depends on the version of a \
                    secret or on what is not previewed";
        page.line(PLAIN, format!("  Note:   {note}"));
    }
}

fn print_heading(page: &mut Page, pool: &PoolForecast) {
    let new_target = &pool.new_target;
    let effect = match &pool.old_target {
        None => format!(" is new, with {new_target}. Compared with worker:"),
        Some(_) if has_only_tasks(pool) => {
            format!(" keeps {new_target}, and its nodes take turns.")
        }
        Some(_) if pool.plan.changes().is_empty() && pool.nodes.iter().any(is_refreshed) => {
            format!(" keeps {new_target}, and the output of its templates changes.")
        }
        Some(_) if pool.plan.changes().is_empty() => {
            format!(" keeps {new_target}, and moves nodes to it.")
        }
        Some(old_target) => format!(": {old_target} -> {new_target}"),
    };
    page.span(BOLD, format!("Pool {}", pool.name));
    page.line(PLAIN, effect);
}

/// Whether reboots and patches are all that happens in the pool.
fn has_only_tasks(pool: &PoolForecast) -> bool {
    pool.plan.changes().is_empty()
        && !pool.nodes.is_empty()
        && pool.nodes.iter().all(takes_turn_only_for_tasks)
}

fn takes_turn_only_for_tasks(node: &NodeForecast) -> bool {
    node.keeps_config && !is_refreshed(node)
}

/// A node that keeps its config is in a plan for a task, or else for its templates.
fn is_refreshed(node: &NodeForecast) -> bool {
    node.keeps_config && (node.causes.contains(TurnCause::Refresh) || !node.causes.has_task())
}

fn changes_packages(plan: &Plan) -> bool {
    let mut changes = plan.changes().iter();
    changes.any(|change| matches!(change.item, Item::Package(_)))
}

fn print_actions(page: &mut Page, plan: &Plan) {
    let causes: Vec<_> = plan.causes().map(|cause| cause.item.to_string()).collect();
    let explanation = if causes.is_empty() {
        String::new()
    } else {
        let causes = inline_listing(&causes, MAX_LISTED_CAUSES);
        format!(", because of {causes}")
    };

    let actions = plan.actions();
    let description = match (changes_packages(plan), actions.as_slice()) {
        (true, []) => "change packages".to_owned(),
        (true, [Action::Drain]) => "drain, then change packages".to_owned(),
        (true, _) => format!("change packages, then {}", describe_actions(&actions)),
        (false, _) => describe_actions(&actions),
    };

    page.span(PLAIN, "  Action: ");
    page.span(BOLD, description);
    page.line(PLAIN, explanation);
}

fn print_rollout_policy(page: &mut Page, policy: &ValidatedRolloutPolicy, has_only_tasks: bool) {
    let mut rules = Vec::new();
    if let Some(patching) = &policy.patching {
        rules.push(format!("nodes get {}", describe_patching(patching)));
    }
    if policy.reboots_when_required {
        rules.push("a node reboots when its OS asks".to_owned());
    }
    if let Some(canaries) = &policy.canaries {
        rules.push(format!("the canaries soak for {:#}", canaries.soak));
    }

    if let Some(pause) = policy.pause_between_nodes {
        rules.push(format!("the pool pauses for {pause:#} between nodes"));
    }

    let gate_names: Vec<_> = policy.health_gates().map(|gate| gate.name).collect();
    if !gate_names.is_empty() {
        let gate_names = inline_listing(&gate_names, MAX_LISTED);
        rules.push(format!("each node waits for the gates {gate_names}"));
    }

    // A failed reboot or patch rejects no config.
    if has_only_tasks {
        rules.push("a failure halts the round".to_owned());
    } else if policy.rolls_back {
        rules.push("a failure rolls the pool back".to_owned());
    } else {
        rules.push("a failure halts the rollout".to_owned());
    }
    page.line(PLAIN, format!("  Policy: {}", rules.join("; ")));
}

fn print_nodes(page: &mut Page, pool: &PoolForecast) {
    if pool.nodes.is_empty() {
        page.line(PLAIN, "  Nodes:  none");
        return;
    }

    let mut line = format!(
        "  Nodes:  {}, at most {} at a time, in {}",
        pool.nodes.len(),
        pool.max_unavailable,
        counted(pool.wave_count(), "wave")
    );
    if pool.paused {
        line.push_str(", once the pool is unpaused");
    }
    page.line(PLAIN, line);

    let pool_actions = pool.plan.actions();
    let mut waves = Waves::default();
    for node in &pool.nodes {
        waves.add(node.wave, node_label(node, &pool_actions));
    }
    let hint = "-o yaml lists all";
    waves.print(page, &pool.final_status, WaveListing::Short { hint });
}

/// A node's name, and whatever sets the node apart from the rest of its pool.
fn node_label(node: &NodeForecast, pool_actions: &[Action]) -> String {
    let mut remarks = Vec::new();
    match &node.previous_pool {
        PreviousPool::Same => {}
        PreviousPool::Other(pool) => remarks.push(format!("from {pool}")),
        PreviousPool::NoPool => remarks.push("from no pool".to_owned()),
    }
    if node.is_canary {
        remarks.push("canary".to_owned());
    }
    if node.is_held {
        remarks.push("held".to_owned());
    }
    if node.config_actions != pool_actions && !takes_turn_only_for_tasks(node) {
        remarks.push(describe_actions(&node.config_actions));
    }
    if node.separate_causes.has_task() {
        remarks.push(format!("a second turn for {}", node.separate_causes));
    }

    if remarks.is_empty() {
        return node.name.clone();
    }
    format!("{} ({})", node.name, remarks.join("; "))
}

fn totals(pools: &[PoolForecast]) -> String {
    let totals = NodeTotals::of(pools);
    let mut line = format!(
        "Plan: {} and {} to update, {} to reboot",
        counted(pools.len(), "pool"),
        counted(totals.updated, "node"),
        totals.rebooted
    );
    if totals.only_drained > 0 {
        line += &format!(", {} to drain without a reboot", totals.only_drained);
    }
    if totals.patched > 0 {
        line += &format!(", {} to patch", totals.patched);
    }
    line.push('.');
    if totals.waiting > 0 {
        line += &format!(" {} must wait.", counted(totals.waiting, "more node"));
    }
    line
}

/// Counts of nodes over all pools. The rebooted, drained and patched nodes are among the updated
/// ones.
#[derive(Default)]
struct NodeTotals {
    updated: usize,
    rebooted: usize,
    only_drained: usize,
    patched: usize,
    waiting: usize,
}

impl NodeTotals {
    fn of(pools: &[PoolForecast]) -> Self {
        let mut totals = Self::default();
        for pool in pools {
            for node in &pool.nodes {
                totals.add(node);
            }
        }
        totals
    }

    fn add(&mut self, node: &NodeForecast) {
        if node.wave.is_none() {
            self.waiting += 1;
            return;
        }
        self.updated += 1;
        let is_patched = node.causes.contains(TurnCause::Patching);
        self.patched += usize::from(is_patched);
        match node.disruption() {
            Disruption::Reboot => self.rebooted += 1,
            // The patch may yet make the node reboot.
            Disruption::Drain if is_patched => {}
            Disruption::Drain => self.only_drained += 1,
            Disruption::None | Disruption::Reload | Disruption::Restart => {}
        }
    }
}
