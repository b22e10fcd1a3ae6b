//! What a change does to the nodes, in groups of nodes to which it does the same.

use std::collections::BTreeMap;

use mco_crds::text::{counted, inline_listing};
use mco_manifests::Secrets;
use mco_render::plan::Action;
use serde::Serialize;

use super::comparison::diff_lines;
use super::json::ActionJson;
use super::phrases::describe_actions;
use super::text::print_diff_lines;
use crate::output::page::Page;
use crate::output::style::{DIM, PLAIN, YELLOW};

// Each of 5,000 nodes may have an outcome of its own, so the text has limits. JSON has none.
const MAX_LISTED_OUTCOMES: usize = 10;
const MAX_LISTED_NAMES: usize = 3;
const MAX_DIFF_LINES: usize = 20;

/// What a change does to each of some nodes.
#[derive(Clone)]
pub(crate) struct Outcome {
    pub(crate) node_names: Vec<String>,
    pub(crate) actions: Vec<Action>,
    pub(crate) outputs: Vec<OutputChange>,
    /// The reasons for which the nodes' daemons would refuse the update.
    pub(crate) refusals: Vec<String>,
}

/// How the file of one template changes on a node.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OutputChange {
    path: String,
    hunks: String,
    is_private: bool,
}

impl OutputChange {
    /// The diff has no lines of context, so that nodes agree if the lines that change do.
    pub(crate) fn new(path: &str, old: &[u8], new: &[u8], is_private: bool) -> Self {
        let [old, new] = [old, new].map(String::from_utf8_lossy);
        Self {
            path: path.to_owned(),
            hunks: diff_lines(&old, &new, 0),
            is_private,
        }
    }

    fn visible_hunks(&self, secrets: Secrets) -> Option<&str> {
        (!self.is_private || secrets == Secrets::Show).then_some(&self.hunks)
    }
}

impl Outcome {
    /// Joins the outcomes that are the same. Refusals come first, and then one outcome for each
    /// list of actions, so that a listing that is cut short still has the rare ones.
    pub(crate) fn grouped(outcomes: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for mut outcome in outcomes {
            let names = std::mem::take(&mut outcome.node_names);
            let key = (
                describe_actions(&outcome.actions),
                outcome.refusals.clone(),
                outcome.outputs.clone(),
            );
            groups
                .entry(key)
                .or_insert(outcome)
                .node_names
                .extend(names);
        }
        let mut groups: Vec<Self> = groups.into_values().collect();
        for group in &mut groups {
            group.node_names.sort();
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.node_names.len()));

        let mut seen = BTreeMap::<String, usize>::new();
        let mut ranked = Vec::new();
        for group in groups {
            let rank = seen.entry(describe_actions(&group.actions)).or_default();
            ranked.push((group.refusals.is_empty(), *rank, group));
            *rank += 1;
        }
        ranked.sort_by_key(|(is_accepted, rank, _)| (*is_accepted, *rank));
        ranked.into_iter().map(|(_, _, group)| group).collect()
    }

    /// The outcomes as they look without their diffs, which makes more of them the same.
    pub(crate) fn without_diffs(outcomes: &[Self]) -> Vec<Self> {
        let mut outcomes = outcomes.to_vec();
        for output in outcomes.iter_mut().flat_map(|outcome| &mut outcome.outputs) {
            output.hunks.clear();
        }
        Self::grouped(outcomes)
    }
}

/// `prefix` begins each line that is not a part of a diff.
pub(crate) fn print_outcomes(
    page: &mut Page,
    outcomes: &[Outcome],
    prefix: &str,
    secrets: Secrets,
) {
    for outcome in outcomes.iter().take(MAX_LISTED_OUTCOMES) {
        page.line(PLAIN, format!("{prefix}{}", summary(outcome)));
        for refusal in &outcome.refusals {
            page.line(YELLOW, format!("{prefix}  refused: {refusal}"));
        }
        let outputs = outcome
            .outputs
            .iter()
            .filter(|output| !output.hunks.is_empty());
        for output in outputs.take(MAX_LISTED_NAMES) {
            print_output(page, output, prefix, secrets);
        }
    }

    let unlisted = outcomes.get(MAX_LISTED_OUTCOMES..).unwrap_or_default();
    if !unlisted.is_empty() {
        let node_count = unlisted
            .iter()
            .map(|outcome| outcome.node_names.len())
            .sum();
        let outcomes = counted(unlisted.len(), "more outcome");
        let nodes = counted(node_count, "node");
        page.line(
            DIM,
            format!("{prefix}and {outcomes} on {nodes}; -o yaml lists all"),
        );
    }
}

fn summary(outcome: &Outcome) -> String {
    let mut line = format!(
        "{} ({}): {}",
        counted(outcome.node_names.len(), "node"),
        inline_listing(&outcome.node_names, MAX_LISTED_NAMES),
        describe_actions(&outcome.actions)
    );
    let paths: Vec<_> = outcome.outputs.iter().map(|output| &output.path).collect();
    if !paths.is_empty() {
        line += &format!(
            "; new output in {}",
            inline_listing(&paths, MAX_LISTED_NAMES)
        );
    }
    line
}

fn print_output(page: &mut Page, output: &OutputChange, prefix: &str, secrets: Secrets) {
    let path = &output.path;
    let Some(hunks) = output.visible_hunks(secrets) else {
        return page.line(
            DIM,
            format!("{prefix}  {path} is private; add --show-secrets to see it"),
        );
    };
    page.line(DIM, format!("{prefix}  {path}:"));
    let shown: String = hunks.split_inclusive('\n').take(MAX_DIFF_LINES).collect();
    print_diff_lines(page, &shown);
    if shown.len() < hunks.len() {
        page.line(DIM, format!("{prefix}  and more; -o yaml has all"));
    }
}

#[derive(Serialize)]
pub(crate) struct OutcomeJson<'a> {
    nodes: &'a [String],
    actions: Vec<ActionJson>,
    outputs: Vec<OutputJson<'a>>,
    refusals: &'a [String],
}

#[derive(Serialize)]
struct OutputJson<'a> {
    path: &'a str,
    /// This is null if the file is private.
    diff: Option<&'a str>,
}

impl<'a> OutcomeJson<'a> {
    pub(crate) fn list(outcomes: &'a [Outcome], secrets: Secrets) -> Vec<Self> {
        outcomes
            .iter()
            .map(|outcome| Self::new(outcome, secrets))
            .collect()
    }

    fn new(outcome: &'a Outcome, secrets: Secrets) -> Self {
        let mut outputs = Vec::new();
        for output in &outcome.outputs {
            outputs.push(OutputJson {
                path: &output.path,
                diff: output.visible_hunks(secrets),
            });
        }
        Self {
            nodes: &outcome.node_names,
            actions: ActionJson::list(&outcome.actions),
            outputs,
            refusals: &outcome.refusals,
        }
    }
}
