//! Finds the nodes that a rollout started and with which something went wrong.
//!
//! The record lists these setbacks, so that a node still counts against its rollout if its Node is
//! deleted while no controller is running.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::{NodeSummary, UpdateProgress};

use crate::fleet::{NodeDetails, is_in_update};
use crate::pool::PoolContext;
use crate::record::{Rollout, Setback};
use crate::time::add_duration;
use crate::writes::is_waiting_for_controller;

/// A record lists at most this many nodes that are present, and as many that have vanished.
const MAX_SETBACKS: usize = 20;

/// Brings the rollout's setbacks up to date.
pub(super) fn update_setbacks(context: &PoolContext, rollout: &mut Rollout) {
    // A forgiven name may come to stand for another node, whose loss must count again.
    let mut forgiven = std::mem::take(&mut rollout.forgiven);
    forgiven.retain(|name| !has_returned(context, rollout, name));
    rollout.forgiven = forgiven;

    rollout.setbacks = find_setbacks(context, rollout);
}

/// The started nodes that are in trouble now, and those that were deleted while they were.
fn find_setbacks(context: &PoolContext, rollout: &Rollout) -> BTreeMap<String, Setback> {
    let mut setbacks = setbacks_of_present_nodes(context, rollout);
    if !rollout.is_complete() {
        for name in vanished_nodes(context, rollout)
            .into_iter()
            .take(MAX_SETBACKS)
        {
            setbacks.insert(name.to_owned(), Setback::Vanished);
        }
    }
    setbacks
}

fn setbacks_of_present_nodes(
    context: &PoolContext,
    rollout: &Rollout,
) -> BTreeMap<String, Setback> {
    let mut setbacks = BTreeMap::new();
    for group in context.nodes.in_rollouts() {
        let is_in_trouble = !group.state.healthy || group.state.progress == UpdateProgress::Failed;
        if !is_in_trouble || !rollout.has_started(group.state) {
            continue;
        }
        for name in group.names() {
            if setbacks.len() == MAX_SETBACKS {
                return setbacks;
            }
            if let Some(details) = context.nodes.details(name)
                && let Some(setback) = setback_of(context, rollout, &details)
            {
                setbacks.insert(name.to_owned(), setback);
            }
        }
    }
    setbacks
}

/// The started nodes that were in trouble when they were deleted, sorted by name.
fn vanished_nodes<'a>(context: &'a PoolContext, rollout: &'a Rollout) -> Vec<&'a str> {
    let fleet = context.nodes.fleet;

    // If this controller saw a node's deletion, it knows the node's last state better than the
    // record does.
    let mut last_setbacks = BTreeMap::new();
    for deleted in fleet.deleted_nodes(context.pool.name) {
        // The fleet remembers a deleted node for long, so later rounds must not take its turn over.
        if rollout.has_started(&deleted.state) && rollout.has_marked(&deleted.state) {
            last_setbacks.insert(deleted.name(), setback_of(context, rollout, &deleted));
        }
    }
    for (name, setback) in &rollout.setbacks {
        if *setback == Setback::Vanished {
            last_setbacks.insert(name, Some(*setback));
        } else if fleet.node(name).is_none() {
            last_setbacks.entry(name).or_insert(Some(*setback));
        }
    }

    let mut vanished = Vec::new();
    for (name, last_setback) in last_setbacks {
        let is_forgiven = rollout.forgiven.contains(name);
        if last_setback.is_some() && !is_forgiven && !has_returned(context, rollout, name) {
            vanished.push(name);
        }
    }
    vanished
}

/// A Node that was restored from a backup still has the rollout's mark, and so has not vanished. A
/// Node that merely registered under the same name has no mark.
fn has_returned(context: &PoolContext, rollout: &Rollout, name: &str) -> bool {
    match context.nodes.details(name) {
        Some(details) => rollout.has_started(&details.state),
        None => false,
    }
}

/// The trouble of a started node, if the rollout may have caused it.
fn setback_of(context: &PoolContext, rollout: &Rollout, details: &NodeDetails) -> Option<Setback> {
    if is_merely_being_removed(rollout, details) {
        return None;
    }
    if details.state.progress == UpdateProgress::Failed && !is_waiting_for_controller(details.node)
    {
        return Some(Setback::Failed);
    }
    if unhealthy_due_to_rollout_since(context, rollout, details).is_some() {
        return Some(Setback::Unhealthy);
    }
    None
}

/// An autoscaler shuts a node down as it removes it. That counts against the rollout only if the
/// node was in trouble first.
pub(super) fn is_merely_being_removed(rollout: &Rollout, details: &NodeDetails) -> bool {
    let was_unhealthy_first = match details.unhealthy_period {
        Some(period) => period.began_before_removal,
        None => false,
    };
    let has_setback = rollout.setbacks.contains_key(details.name());
    details.state.leaving && !was_unhealthy_first && !has_setback
}

/// Since when a started node has been unhealthy, if the rollout may be the cause. That is so during
/// the node's update, for `nodeTimeout` after it, and for a canary until its soak has ended.
pub(super) fn unhealthy_due_to_rollout_since(
    context: &PoolContext,
    rollout: &Rollout,
    details: &NodeDetails,
) -> Option<Timestamp> {
    let since = details.unhealthy_period?.since;
    let state = &details.state;
    if state.mark.was_unhealthy || state.awaits_admission() || rollout.is_complete() {
        return None;
    }

    let start = timeout_start(rollout, details.node);
    let began_soon_after_update = since < add_duration(start, context.pool.node_timeout());
    if is_in_update(state.progress)
        || began_soon_after_update
        || rollout.waits_for_canary(details.name())
    {
        return Some(since);
    }
    None
}

/// The time from which `nodeTimeout` counts for a node's update.
pub(crate) fn timeout_start(rollout: &Rollout, node: &NodeSummary) -> Timestamp {
    node.started.unwrap_or(rollout.started)
}
