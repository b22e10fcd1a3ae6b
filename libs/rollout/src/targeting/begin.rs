//! Begins a rollout when a pool has a new target.

use std::collections::{BTreeMap, BTreeSet};

use crate::input::Pool;
use crate::pool::PoolContext;
use crate::record::{Cause, Phase, Record, RejectedBy, Rollout};
use crate::time::round_up_to_second;

/// Begins a rollout to a new target, once the pool has settled. Returns whether it began one.
pub(crate) fn begin_rollout(context: &PoolContext, record: &mut Record) -> bool {
    if !context.pool.settle.is_settled() || record.target.is_empty() {
        return false;
    }
    if let Some(rollout) = &mut record.rollout
        && rollout.target == record.target
    {
        // An administrator has undone the change that was being rolled back. The nodes go on to the
        // same config, but now because somebody asked, so closed health gates no longer hold them.
        if rollout.cause == Cause::Rollback && record.rollback.is_none() {
            rollout.cause = Cause::Revert;
            rollout.waived_gates = health_gate_names(context.pool);
        }
        return false;
    }

    let rollout = new_rollout(context, record);
    note_fallback(context, record);
    record.rollout = Some(rollout);
    record.trim_history();
    true
}

fn new_rollout(context: &PoolContext, record: &Record) -> Rollout {
    let cause = if record.rollback.is_some() {
        Cause::Rollback
    } else if record.last_good() == Some(&record.target) {
        Cause::Revert
    } else {
        Cause::Change
    };
    let waived_gates = if waives_health_gates(record, cause) {
        health_gate_names(context.pool)
    } else {
        BTreeSet::new()
    };
    Rollout {
        id: next_rollout_id(context),
        target: record.target.clone(),
        cause,
        started: round_up_to_second(context.now),
        phase: Phase::Rolling,
        setbacks: BTreeMap::new(),
        forgiven: BTreeSet::new(),
        waived_gates,
        includes_drifted_nodes: true,
        batch: BTreeSet::new(),
        is_closing: false,
    }
}

/// Whether an administrator is taking nodes off a config that may itself have closed the gates.
fn waives_health_gates(record: &Record, cause: Cause) -> bool {
    match cause {
        Cause::Revert => true,
        Cause::NodeRequest => false,
        Cause::Rollback => match record.rejection(&record.wanted) {
            Some(rejection) => rejection.by == RejectedBy::Administrator,
            None => false,
        },
        // A change that arrives while the previous one is still on its canaries may be the fix for
        // it, and must be able to reach those canaries. The waiver ends when the rollout moves on
        // to the other nodes.
        Cause::Change => match &record.rollout {
            Some(previous) => previous.phase.waits_for_canaries(),
            None => false,
        },
    }
}

/// Remembers the previous target of a pool that has no good config yet.
///
/// A pool's first nodes may arrive together with its first change, already running the previous
/// target. No rollout has completed that target, but a rollback must still be able to reach it.
fn note_fallback(context: &PoolContext, record: &mut Record) {
    let Some(previous) = &record.rollout else {
        return;
    };
    if record.last_good().is_some() || record.is_rejected(&previous.target) {
        return;
    }

    if should_become_fallback(context, record, previous) {
        record.fallback = Some(previous.target.clone());
    }
}

/// Whether the target of the previous rollout should replace the record's fallback, if it has one.
fn should_become_fallback(context: &PoolContext, record: &Record, previous: &Rollout) -> bool {
    // An empty config is the best fallback, because a node that was never configured has it too.
    if context.configs.is_empty(&previous.target) {
        return true;
    }
    if let Some(fallback) = &record.fallback
        && context.configs.is_empty(fallback)
    {
        return false;
    }

    // If the rollout had to start nodes, its target is not the config that they arrived with.
    !context.nodes.any(|group| previous.has_started(group.state))
}

/// A number that no earlier rollout or round of the pool has had. The record alone cannot tell,
/// because nodes may carry the marks of an earlier installation.
pub(super) fn next_rollout_id(context: &PoolContext) -> u64 {
    let stored = &context.pool.loaded.record;
    let mut highest = stored.serial;
    for rollout in stored.rollout.iter().chain(&stored.round) {
        highest = highest.max(rollout.id);
    }
    for group in context.nodes.in_rollouts() {
        highest = highest.max(group.state.mark.rollout);
    }
    for deleted in context.nodes.fleet.deleted_nodes(context.pool.name) {
        highest = highest.max(deleted.state.mark.rollout);
    }
    highest.saturating_add(1)
}

pub(super) fn health_gate_names(pool: &Pool) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Some(policy) = pool.valid_policy() {
        for gate in policy.health_gates() {
            names.insert(gate.name.to_owned());
        }
    }
    names
}
