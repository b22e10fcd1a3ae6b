//! The lines of a pool's status that are about the reboots and the patches of all its nodes.

use mco_crds::text::counted;

use crate::output::Page;
use crate::output::style::{DIM, PLAIN};
use crate::progress::{NodeView, PoolView};

/// Says how the pool is patched, and what to do about signals that give their nodes no turn.
pub(super) fn print_maintenance_notes(page: &mut Page, pool: &PoolView) {
    if let Some(patching) = &pool.patching {
        page.line(PLAIN, format!("  {}", patching.text));
    }

    let unheeded = pool
        .nodes
        .iter()
        .filter(|node| has_unheeded_signal(node))
        .count();
    if unheeded > 0 {
        let nodes = counted(unheeded, "node");
        page.line(
            PLAIN,
            format!("  The OS of {nodes} asks for a reboot, and none is planned"),
        );
        let remedy =
            "set reboots.whenRequired in a RolloutPolicy, or run kubectl mco reboot node/NAME";
        page.line(DIM, format!("  = {remedy}"));
    }
}

/// A node that is patched reboots if its OS asks, so any task heeds the signal. In a turn for a
/// config alone, it is too early to tell.
fn has_unheeded_signal(node: &NodeView) -> bool {
    let report = node.maintenance.as_ref();
    report.is_some_and(|report| report.wants_reboot()) && node.causes.is_empty()
}

/// Sums up, for a pool that is too large for a row for each node, what those rows would say.
pub(super) fn print_maintenance_counts(page: &mut Page, pool: &PoolView) {
    if let Some(tasks_left) = pool.describe_tasks_left() {
        page.line(PLAIN, format!("    {tasks_left}"));
    }
    if pool.patching.is_some() {
        page.line(PLAIN, format!("    {}", describe_patch_levels(pool)));
    }
}

fn describe_patch_levels(pool: &PoolView) -> String {
    let mut with_updates = 0;
    let mut never_patched = 0;
    let mut patch_times = Vec::new();
    for report in pool
        .nodes
        .iter()
        .filter_map(|node| node.maintenance.as_ref())
    {
        if let Some(pending) = &report.pending
            && pending.problem.is_none()
            && pending.count > 0
        {
            with_updates += 1;
        }
        match &report.last_patch {
            Some(patch) => patch_times.push(patch.ended),
            None if report.platform.is_some() => never_patched += 1,
            None => {}
        }
    }

    let mut phrases = vec![format!(
        "updates pending on {}",
        counted(with_updates, "node")
    )];
    if never_patched > 0 {
        phrases.push(format!("{never_patched} not patched yet"));
    }
    if let Some(oldest) = patch_times.iter().min() {
        phrases.push(format!("the oldest patch is from {oldest:.0}"));
    }
    phrases.join("; ")
}
