//! The lines of a plan that say what the nodes' turns are for.

use std::collections::BTreeMap;

use mco_crds::text::{counted, inline_listing};
use mco_rollout::TurnCause;

use crate::forecast::NodeForecast;
use crate::output::Page;
use crate::output::style::PLAIN;

/// The most nodes, or reasons for a reboot, that the text names. JSON has them all.
const MAX_LISTED: usize = 10;

/// A change of config is the usual cause, so this prints nothing unless there is also a reboot or
/// a patch.
pub(super) fn print_turn_causes(page: &mut Page, nodes: &[NodeForecast]) {
    if !nodes.iter().any(|node| node.causes.has_task()) {
        return;
    }

    let mut nodes_by_cause = BTreeMap::<TurnCause, Vec<&NodeForecast>>::new();
    for node in nodes {
        for cause in node.causes.iter() {
            nodes_by_cause.entry(cause).or_default().push(node);
        }
    }

    let mut title = "Causes:";
    for (&cause, with_cause) in &nodes_by_cause {
        let lines = match cause {
            TurnCause::RequiredReboot => describe_by_reason(with_cause, nodes.len()),
            _ => vec![name_nodes(with_cause, nodes.len())],
        };
        for line in lines {
            page.line(PLAIN, format!("  {title:8}{}: {line}", cause.as_str()));
            title = "";
        }
    }

    if nodes_by_cause.contains_key(&TurnCause::Patching) {
        let note =
            "a patch drains only a node that has updates, and reboots it only if its OS then asks";
        page.line(PLAIN, format!("  Note:   {note}"));
    }
}

/// A line for each reason that an OS gives, with the nodes that have it.
fn describe_by_reason(nodes: &[&NodeForecast], total: usize) -> Vec<String> {
    let mut nodes_by_reason = BTreeMap::<&str, Vec<&NodeForecast>>::new();
    for node in nodes {
        let reason = node.reboot_reason.as_deref().unwrap_or("its OS asks");
        nodes_by_reason.entry(reason).or_default().push(node);
    }

    let mut lines = Vec::new();
    for (reason, nodes) in nodes_by_reason.iter().take(MAX_LISTED) {
        lines.push(format!("{}, because {reason}", name_nodes(nodes, total)));
    }
    let unlisted: usize = nodes_by_reason
        .values()
        .skip(MAX_LISTED)
        .map(Vec::len)
        .sum();
    if unlisted > 0 {
        lines.push(format!(
            "{}, for other reasons",
            counted(unlisted, "more node")
        ));
    }
    lines
}

fn name_nodes(nodes: &[&NodeForecast], total: usize) -> String {
    if nodes.len() == total && total > 1 {
        return format!("all {total} nodes");
    }
    let names = Vec::from_iter(nodes.iter().map(|node| node.name.as_str()));
    inline_listing(&names, MAX_LISTED)
}
