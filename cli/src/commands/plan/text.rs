//! A plan for people to read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::parsed::{RolloutSchedule, ValidatedRolloutPolicy};
use mco_crds::text::{counted, inline_listing};
use mco_manifests::Secrets;
use mco_render::plan::{Action, Disruption, Plan};
use mco_rollout::{RolloutState, RolloutStatus};

use super::preview::{Preview, comparison};
use crate::forecast::{NodeForecast, PoolForecast, PreviousPool};
use crate::output::Page;
use crate::output::changes::{
    Outcome, describe_actions, print_change_table, print_outcomes, print_unified_diff,
};
use crate::output::style::{BOLD, DIM, GREEN, PLAIN, YELLOW};

/// The most waves, nodes of a wave, or health gates that the text names. JSON has them all.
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
    if let Some(policy) = &pool.rollout_policy {
        print_rollout_policy(page, policy);
        print_start_time(page, &policy.schedule);
    }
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
        Some(_)
            if pool.plan.changes().is_empty() && pool.nodes.iter().any(|node| node.is_refresh) =>
        {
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

fn print_actions(page: &mut Page, plan: &Plan) {
    let causes: Vec<_> = plan.causes().map(|cause| cause.item.to_string()).collect();
    let explanation = if causes.is_empty() {
        String::new()
    } else {
        let causes = inline_listing(&causes, MAX_LISTED_CAUSES);
        format!(", because of {causes}")
    };

    page.span(PLAIN, "  Action: ");
    page.span(BOLD, describe_actions(&plan.actions()));
    page.line(PLAIN, explanation);
}

fn print_rollout_policy(page: &mut Page, policy: &ValidatedRolloutPolicy) {
    let mut rules = Vec::new();
    if let Some(canaries) = &policy.canaries {
        rules.push(format!("the canaries soak for {:#}", canaries.soak));
    }

    let gate_names: Vec<_> = policy.health_gates().map(|gate| gate.name).collect();
    if !gate_names.is_empty() {
        let gate_names = inline_listing(&gate_names, MAX_LISTED);
        rules.push(format!("each node waits for the gates {gate_names}"));
    }

    if policy.rolls_back {
        rules.push("a failure rolls the pool back".to_owned());
    } else {
        rules.push("a failure halts the rollout".to_owned());
    }
    page.line(PLAIN, format!("  Policy: {}", rules.join("; ")));
}

/// Prints nothing if nodes may start now.
fn print_start_time(page: &mut Page, schedule: &RolloutSchedule) {
    let Some(closed_period) = schedule.closed_period(Timestamp::now()) else {
        return;
    };
    let time = match closed_period.until {
        Some(until) => schedule.format_time(until),
        None => "not while these windows and freezes stand".to_owned(),
    };
    let reason = match closed_period.freeze {
        Some(_) => "after a freeze",
        None => "in the next window",
    };
    page.line(YELLOW, format!("  Starts: {time}, {reason}"));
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
    let mut waves = BTreeMap::<usize, Vec<String>>::new();
    let mut waiting_nodes = Vec::new();
    for node in &pool.nodes {
        let label = node_label(node, &pool_actions);
        match node.wave {
            Some(wave) => waves.entry(wave).or_default().push(label),
            None => waiting_nodes.push(label),
        }
    }

    print_waves(page, &waves);
    if !waiting_nodes.is_empty() {
        print_waiting_nodes(page, &waiting_nodes, &pool.final_status);
    }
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
    if node.actions != pool_actions {
        remarks.push(describe_actions(&node.actions));
    }

    if remarks.is_empty() {
        return node.name.clone();
    }
    format!("{} ({})", node.name, remarks.join("; "))
}

fn print_waves(page: &mut Page, waves: &BTreeMap<usize, Vec<String>>) {
    for (index, nodes) in waves.values().take(MAX_LISTED).enumerate() {
        let nodes = inline_listing(nodes, MAX_LISTED);
        page.line(PLAIN, format!("    wave {}: {nodes}", index + 1));
    }

    let unlisted = waves.len().saturating_sub(MAX_LISTED);
    if unlisted > 0 {
        page.line(DIM, format!("    and {unlisted} more; -o yaml lists all"));
    }
}

fn print_waiting_nodes(page: &mut Page, nodes: &[String], final_status: &RolloutStatus) {
    let event = match final_status.state {
        RolloutState::Held => "their hold is lifted",
        RolloutState::NoCanary => "a node can be the canary",
        RolloutState::Halted => "the failure that halts the pool is mended",
        RolloutState::UnknownConfig | RolloutState::ControlPlaneShrunk => {
            "you run kubectl mco accept"
        }
        RolloutState::OutsideWindow | RolloutState::Frozen => "a window opens",
        _ => "failed, cordoned or unready nodes recover",
    };
    let nodes = inline_listing(nodes, MAX_LISTED);
    page.line(YELLOW, format!("    waiting until {event}: {nodes}"));
    page.line(DIM, format!("    = {}", final_status.message));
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
    line.push('.');
    if totals.waiting > 0 {
        line += &format!(" {} must wait.", counted(totals.waiting, "more node"));
    }
    line
}

/// Counts of nodes over all pools. The rebooted and the drained nodes are among the updated ones.
#[derive(Default)]
struct NodeTotals {
    updated: usize,
    rebooted: usize,
    only_drained: usize,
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
        match node.disruption {
            Disruption::Reboot => self.rebooted += 1,
            Disruption::Drain => self.only_drained += 1,
            Disruption::None | Disruption::Reload | Disruption::Restart => {}
        }
    }
}
