//! Follows a round of patching: who its provers are, whether they have passed, and whose patch has
//! failed.
//!
//! The turns themselves belong to a rollout or to a round. A new config replaces either, so what
//! must outlast that is kept here.

use std::collections::BTreeSet;

use mco_crds::parsed::UpdateProgress;

use super::canary::soak_end;
use super::failure::Failure;
use crate::fleet::{NodeState, PatchStage};
use crate::pool::{PoolContext, PoolNodes};
use crate::record::{PatchRound, Prover, Record, Rollout, Setback};
use crate::time::{Deadlines, round_up_to_second};
use crate::writes::is_waiting_for_controller;

/// The record names each node whose patch has failed, and must stay small.
const MAX_FAILED: usize = 20;
/// The same goes for the patched nodes that were lost.
const MAX_LOST: usize = 20;

/// Notes those nodes of the record's rollout that were given the patch, if the rollout has failed.
pub(crate) fn blame_patch_for_rollout(
    context: &PoolContext,
    record: &mut Record,
    failure: Option<&Failure>,
) {
    if let (Some(round), Some(failed), Some(failure)) =
        (&mut record.patching, &record.rollout, failure)
    {
        blame_for_failure(context, round, failed, failure);
    }
}

/// Notes those nodes of the record's round that were given the patch, if the round has failed.
pub(crate) fn blame_patch_for_round(
    context: &PoolContext,
    record: &mut Record,
    failure: Option<&Failure>,
) {
    if let (Some(round), Some(failed), Some(failure)) =
        (&mut record.patching, &record.round, failure)
    {
        blame_for_failure(context, round, failed, failure);
    }
}

fn blame_for_failure(
    context: &PoolContext,
    round: &mut PatchRound,
    failed: &Rollout,
    failure: &Failure,
) {
    // Other nodes may be unhealthy only because they are rebooting.
    blame_finished_setbacks(&context.nodes, round, failed);
    if let Some(name) = failure.node() {
        blame(&context.nodes, round, name);
    }
}

/// Notes the patched nodes that are in trouble, before a new target makes the record forget that.
pub(crate) fn blame_patch_before_new_target(context: &PoolContext, record: &mut Record) {
    let Some(round) = &mut record.patching else {
        return;
    };
    for replaced in record.rollout.iter().chain(&record.round) {
        if replaced.target != record.target {
            blame_finished_setbacks(&context.nodes, round, replaced);
        }
    }
}

/// Notes the patched nodes that a round has lost. If there are any, those that earlier rounds lost
/// count against this round too, so that a patch cannot kill one replacement after another.
pub(super) fn add_up_lost_nodes(
    context: &PoolContext,
    patching: &mut PatchRound,
    round: &mut Rollout,
) {
    // A Node that was restored from a backup has not been lost after all.
    patching.lost.retain(|name| {
        let present = context.nodes.details(name);
        !present.is_some_and(|node| node.state.duties.patch.has_been_given())
    });

    let mut has_lost_patched_node = false;
    for name in round.vanished_nodes() {
        if !was_given_patch(context, patching, name) {
            continue;
        }
        has_lost_patched_node = true;
        if patching.lost.len() < MAX_LOST {
            patching.lost.insert(name.to_owned());
        }
    }
    if has_lost_patched_node {
        for name in &patching.lost {
            round.setbacks.insert(name.clone(), Setback::Vanished);
        }
    }
}

/// Whether a deleted node had been given the patch. If it was deleted while no controller was
/// running, only the record can tell.
fn was_given_patch(context: &PoolContext, patching: &PatchRound, name: &str) -> bool {
    let is_prover = patching.provers.values().any(|prover| prover.node == name);
    if is_prover || patching.failed.contains(name) {
        return true;
    }
    let deleted = context.nodes.fleet.deleted_nodes(context.pool.name);
    let last_known = deleted.iter().rfind(|node| node.name() == name);
    last_known.is_some_and(|node| node.state.duties.patch.has_been_given())
}

/// Brings the record's round of patching up to date, or removes it if the pool is not patched.
pub(crate) fn track_patching(
    context: &PoolContext,
    record: &mut Record,
    deadlines: &mut Deadlines,
) {
    let has_reliable_input = context.pool.has_reliable_input();
    if has_reliable_input && context.pool.patch_settings().is_none() {
        record.patching = None;
    }
    let Some(round) = &mut record.patching else {
        return;
    };
    let nodes = &context.nodes;
    if !nodes.are_in_patch_round(round) {
        return;
    }

    blame_failed_nodes(nodes, round);
    // A node that is only missing for a moment must lose neither its proof nor its failure.
    if has_reliable_input {
        round.failed.retain(|name| is_still_failed(nodes, name));
        round
            .provers
            .retain(|_, prover| is_still_prover(nodes, prover));
        note_new_provers(nodes, round);
        for prover in round.provers.values_mut() {
            time_soak(context, prover, deadlines);
        }
    }
}

fn blame_finished_setbacks(nodes: &PoolNodes, round: &mut PatchRound, rollout: &Rollout) {
    for name in rollout.setbacks.keys() {
        if nodes
            .details(name)
            .is_some_and(|node| node.state.is_between_turns)
        {
            blame(nodes, round, name);
        }
    }
}

/// Finds the failures that need no rollout or round to judge them.
fn blame_failed_nodes(nodes: &PoolNodes, round: &mut PatchRound) {
    let mut names = BTreeSet::new();
    for group in nodes.in_rollouts() {
        let is_patching = matches!(
            group.state.duties.patch,
            PatchStage::Proving | PatchStage::Installing
        );
        if is_patching && group.state.progress == UpdateProgress::Failed {
            names.extend(group.names().filter(|name| !is_being_drained(nodes, name)));
        }
    }
    let mut names: Vec<String> = names.into_iter().map(str::to_owned).collect();

    // Config changes wait for a prover, and must not wait for ever.
    for prover in round.provers.values() {
        let group = nodes.group_of(&prover.node);
        if !prover.has_passed && group.is_some_and(|group| group.health.is_long_unhealthy()) {
            names.push(prover.node.clone());
        }
    }
    for name in names {
        blame(nodes, round, &name);
    }
}

/// A daemon reports a drain of over an hour as a failure, although it has installed nothing yet.
fn is_being_drained(nodes: &PoolNodes, name: &str) -> bool {
    nodes
        .fleet
        .node(name)
        .is_some_and(is_waiting_for_controller)
}

fn blame(nodes: &PoolNodes, round: &mut PatchRound, name: &str) {
    if let Some(node) = nodes.details(name)
        && node.state.duties.patch.has_been_given()
        && !is_patched_and_healthy(&node.state)
        && round.failed.len() < MAX_FAILED
    {
        round.failed.insert(name.to_owned());
    }
}

fn is_still_failed(nodes: &PoolNodes, name: &str) -> bool {
    let Some(node) = nodes.details(name) else {
        return false;
    };
    node.state.duties.patch != PatchStage::Unpatchable && !is_patched_and_healthy(&node.state)
}

fn is_patched_and_healthy(node: &NodeState) -> bool {
    node.duties.patch.is_complete() && node.is_between_turns && node.healthy
}

/// The platform is not compared, because the patch itself may change the version of the OS.
fn is_still_prover(nodes: &PoolNodes, prover: &Prover) -> bool {
    let node = nodes.details(&prover.node);
    node.is_some_and(|node| node.state.duties.patch.is_of_prover())
}

/// The scheduler makes a node a prover as it starts it, because only then is it known which node of
/// a platform is the first. The node's tasks show that choice.
fn note_new_provers(nodes: &PoolNodes, round: &mut PatchRound) {
    for group in nodes.in_rollouts() {
        let duties = &group.state.duties;
        let Some(platform) = duties.platform.as_deref() else {
            continue;
        };
        if !duties.patch.is_of_prover() || round.provers.contains_key(platform) {
            continue;
        }
        if let Some(name) = group.names().next() {
            let prover = Prover {
                node: name.to_owned(),
                healthy_since: None,
                has_passed: false,
            };
            round.provers.insert(platform.to_owned(), prover);
        }
    }
}

fn time_soak(context: &PoolContext, prover: &mut Prover, deadlines: &mut Deadlines) {
    if prover.has_passed {
        return;
    }
    let details = context.nodes.details(&prover.node);
    let Some(details) = details.filter(|details| is_patched_and_healthy(&details.state)) else {
        prover.healthy_since = None;
        return;
    };

    let mut since = prover
        .healthy_since
        .unwrap_or(round_up_to_second(context.now));
    // The node may have been unhealthy while no controller was watching.
    if let Some(changed) = details.node.health_changed
        && changed <= context.now
    {
        since = since.max(changed);
    }

    prover.has_passed = match context.pool.canary_settings() {
        Some(canaries) if !canaries.soak.is_zero() => {
            deadlines.has_passed(soak_end(since, canaries))
        }
        _ => true,
    };
    prover.healthy_since = (!prover.has_passed).then_some(since);
}
