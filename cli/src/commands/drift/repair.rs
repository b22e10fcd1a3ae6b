//! Asks the daemons of drifted nodes for a repair, and waits for their answers.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mco_crds::names::annotation::REPAIR;
use serde_json::json;

use super::find::{DriftedNode, Repair, find_drifted_nodes};
use crate::input::{Connection, Scope};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a daemon is given to update its report after it has answered.
const REPORT_DELAY: Duration = Duration::from_millis(500);

/// Notes in each of `nodes` how its repair has gone.
pub(super) fn repair(connection: &mut Connection, nodes: &mut [DriftedNode]) -> anyhow::Result<()> {
    let request = json!({"metadata": {"annotations": {REPAIR: Timestamp::now()}}});
    for node in nodes.iter_mut() {
        connection.patch_node(&node.name, &request)?;
        node.repair = Some(Repair::Pending);
    }
    if nodes.is_empty() {
        return Ok(());
    }

    let deadline = Instant::now() + ANSWER_TIMEOUT;
    connection.follow();
    note_answers(connection, nodes)?;
    while any_is(nodes, Repair::Pending) && Instant::now() < deadline {
        connection.wait_for_change(Some(deadline));
        note_answers(connection, nodes)?;
    }

    // The result comes from new lists, since one watch can lag behind another. A daemon updates its
    // report just after it has answered, so a repair that looks failed is believed only if it still
    // does a moment later.
    loop {
        if any_is(nodes, Repair::Failed) {
            thread::sleep(REPORT_DELAY);
        }
        connection.forget_mirrors();
        let has_changed = note_answers(connection, nodes)?;
        let is_in_doubt = has_changed && any_is(nodes, Repair::Failed);
        if !is_in_doubt || Instant::now() >= deadline {
            return Ok(());
        }
    }
}

fn any_is(nodes: &[DriftedNode], repair: Repair) -> bool {
    nodes.iter().any(|node| node.repair == Some(repair))
}

/// Returns whether there is any news.
fn note_answers(connection: &Connection, nodes: &mut [DriftedNode]) -> anyhow::Result<bool> {
    // A daemon answers by removing the request. The requests are read first, so that the drift which
    // is read next is not from before the answer.
    let unanswered = connection.read_nodes_awaiting_repair()?;
    let snapshot = connection.read(Scope::Nodes, &mut Vec::new())?;
    let reports = connection.read_host_reports(None, &mut Vec::new())?;
    let drifted = find_drifted_nodes(&Vec::from_iter(snapshot.nodes.iter()), reports);
    let mut remaining =
        BTreeMap::from_iter(drifted.into_iter().map(|node| (node.name, node.report)));

    let mut has_changed = false;
    for node in nodes {
        let report = remaining.remove(&node.name);
        let repair = match report {
            _ if unanswered.contains(&node.name) => Repair::Pending,
            Some(_) => Repair::Failed,
            None => Repair::Done,
        };
        node.report.repair_failure = report.and_then(|report| report.repair_failure);
        has_changed |= node.repair.replace(repair) != Some(repair);
    }
    Ok(has_changed)
}
