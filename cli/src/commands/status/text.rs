//! The status of pools for people to read: with bars and tables, or as lines for a log.

use std::cmp::Reverse;

use mco_crds::text::counted;

use super::maintenance::{print_maintenance_counts, print_maintenance_notes};
use crate::output::style::{BOLD, DIM, PLAIN};
use crate::output::{Page, Table, pad};
use crate::progress::{CANARY_NOTE, NodeView, PoolView, Urgency};

/// A pool with more nodes is summarized, and lists at most this many that need attention.
const MAX_LISTED_NODES: usize = 12;
const POOL_NAME_WIDTH: usize = 8;
const BAR_WIDTH: usize = 24;

/// Which nodes get a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeListing {
    /// Every node of every pool.
    Complete,
    /// Every node of a small pool, and those nodes of a large pool that need attention.
    SummarizeLargePools,
}

pub(super) fn print_pools(page: &mut Page, pools: &[PoolView], listing: NodeListing) {
    for pool in pools {
        page.blank_line();
        print_progress_bar(page, pool);
        print_notes(page, pool);
        print_maintenance_notes(page, pool);

        if listing == NodeListing::Complete || pool.nodes.len() <= MAX_LISTED_NODES {
            print_node_table(page, &pool.nodes);
        } else {
            print_node_counts(page, pool);
            print_maintenance_counts(page, pool);
            print_nodes_needing_attention(page, pool);
        }
    }
}

fn print_progress_bar(page: &mut Page, pool: &PoolView) {
    // A pool without nodes has nothing left to update, so its bar is full.
    let filled = (pool.updated * BAR_WIDTH).checked_div(pool.total);
    let filled = filled.unwrap_or(BAR_WIDTH).min(BAR_WIDTH);
    let style = pool.urgency.style();

    page.span(BOLD, format!("{} ", pad(&pool.name, POOL_NAME_WIDTH)));
    page.span(style, "█".repeat(filled));
    page.span(DIM, "░".repeat(BAR_WIDTH - filled));
    page.span(PLAIN, format!(" {}/{}  ", pool.updated, pool.total));
    page.span(style, &pool.state);
    page.line(DIM, format!("  {}", pool.target));
}

fn print_notes(page: &mut Page, pool: &PoolView) {
    for note in &pool.notes {
        for line in note.text.lines() {
            page.line(note.urgency.style(), format!("  {line}"));
        }
        if let Some(remedy) = &note.remedy {
            page.line(DIM, format!("  = {remedy}"));
        }
    }
}

/// Says how many nodes are in each state, the most common state first.
fn print_node_counts(page: &mut Page, pool: &PoolView) {
    let mut counts = Vec::from_iter(&pool.summary);
    counts.sort_by_key(|&(_state, &count)| Reverse(count));

    let mut phrases = Vec::new();
    for (state, count) in counts {
        phrases.push(format!("{count} {state}"));
    }
    let total = counted(pool.nodes.len(), "node");
    page.line(PLAIN, format!("    {total}: {}", phrases.join(", ")));
}

fn print_nodes_needing_attention(page: &mut Page, pool: &PoolView) {
    let mut nodes = Vec::from_iter(&pool.nodes);
    nodes.retain(|node| node.urgency >= Urgency::Stalled);
    nodes.sort_by_key(|node| Reverse(node.urgency));

    let unlisted = nodes.len().saturating_sub(MAX_LISTED_NODES);
    nodes.truncate(MAX_LISTED_NODES);
    print_node_table(page, nodes);

    let hint = "--all lists every node";
    if unlisted > 0 {
        page.line(DIM, format!("    {unlisted} more need attention; {hint}"));
    } else {
        page.line(DIM, format!("    {hint}"));
    }
}

fn print_node_table<'a>(page: &mut Page, nodes: impl IntoIterator<Item = &'a NodeView>) {
    let mut table = Table::new();
    for node in nodes {
        let style = node.urgency.style();
        let mut details = details_of(node).into_iter();
        let first = details.next().unwrap_or_default();
        table.add_row(style, [&node.name, node.state.as_str(), &first]);
        for line in details {
            table.add_row(style, ["", "", &line]);
        }
    }
    table.print(page, "    ");
}

/// The lines that follow a node's state. A note can be as long as a failure's reason, so what the
/// node has to say of reboots and patches goes below it.
fn details_of(node: &NodeView) -> Vec<String> {
    let note = note_and_remedy(node);
    let maintenance = node.maintenance_phrases().join("; ");
    if note == CANARY_NOTE {
        return vec![format!("{note} {maintenance}")];
    }

    let mut lines = vec![note, maintenance];
    lines.retain(|line| !line.is_empty());
    lines
}

fn note_and_remedy(node: &NodeView) -> String {
    match &node.remedy {
        Some(remedy) if node.note.is_empty() => remedy.clone(),
        Some(remedy) => format!("{}; {remedy}", node.note),
        None => node.note.clone(),
    }
}

/// The status as lines that each make sense alone, so that a log can show only those that change.
pub(super) fn log_lines(pools: &[PoolView]) -> Vec<String> {
    let mut lines = Vec::new();
    for pool in pools {
        lines.push(format!(
            "pool {}: {}, {} of {} nodes updated",
            pool.name, pool.state, pool.updated, pool.total
        ));
        for note in &pool.notes {
            lines.push(format!("pool {}: {}", pool.name, note.one_line()));
        }
        if let Some(patching) = &pool.patching {
            lines.push(format!("pool {}: {}", pool.name, patching.text));
        }
        for node in &pool.nodes {
            let line = format!("node {}: {} {}", node.name, node.state.as_str(), node.note);
            lines.push(line.trim_end().to_owned());
            for phrase in node.maintenance_phrases() {
                lines.push(format!("node {}: {phrase}", node.name));
            }
        }
    }
    lines
}
