//! Carries out what an administrator has asked of a pool.

use std::collections::BTreeSet;

use mco_crds::Rollback;

use super::begin::health_gate_names;
use super::wanted::note_wanted_config;
use crate::input::RenderOutcome;
use crate::pool::{PoolContext, largest_odd_up_to};
use crate::record::{Cause, Record, RejectedBy, Request, Rollout, Setback};

/// The most of a config's name that an error repeats. The name comes from an annotation, and can be
/// of any length.
const MAX_QUOTED_BYTES: usize = 300;

/// Why an administrator's request is dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// A rollback is to a config that does not exist, or that belongs to another pool.
    #[error(
        "It cannot go back to {config:?}, which is none of its rendered configs; choose one from \
         `kubectl mco history {pool}`"
    )]
    UnknownRollbackTarget {
        /// The pool's name.
        pool: String,
        /// The config that the request names, cut short if it is very long.
        config: String,
    },
}

/// Applies the pool's request to its record, if there is a request.
pub(crate) fn apply_request(
    context: &PoolContext,
    record: &mut Record,
) -> Result<(), RequestError> {
    let Some(request) = &context.pool.loaded.request else {
        return Ok(());
    };
    match request {
        Request::Rollback(rollback) => {
            check_rollback_target(context, &rollback.to)?;
            roll_back(context, record, rollback);
        }
        Request::Retry { config } => retry(context, record, config),
        Request::Accept {
            configs,
            control_plane_nodes,
        } => accept(record, configs, *control_plane_nodes),
        Request::SetTarget(config) => set_manual_target(context, record, config),
    }
    Ok(())
}

fn check_rollback_target(context: &PoolContext, config: &str) -> Result<(), RequestError> {
    if context.can_target(config) {
        return Ok(());
    }
    let quoted_length = config.floor_char_boundary(MAX_QUOTED_BYTES);
    Err(RequestError::UnknownRollbackTarget {
        pool: context.pool.name.to_owned(),
        config: config[..quoted_length].to_owned(),
    })
}

fn roll_back(context: &PoolContext, record: &mut Record, rollback: &Rollback) {
    // The nodes may be moving to a config other than the rendered one, as they are when a second
    // rollback follows the first. That config is rejected too.
    if let Some(rollout) = &record.rollout {
        let rollout_target = rollout.target.clone();
        record.reject(&rollout_target, RejectedBy::Administrator, &rollback.reason);
    }
    record.reject(&rollback.from, RejectedBy::Administrator, &rollback.reason);
    record.clear_rejection(&rollback.to);
    if record.is_rejected(&record.wanted) {
        record.rollback = Some(Rollback {
            from: record.wanted.clone(),
            ..rollback.clone()
        });
    }

    // The nodes may be moving to the requested config already, because the rollout policy rolled
    // back or the change was undone. The request makes that rollout an administrator's rollback,
    // which neither a window nor a closed health gate holds.
    if let Some(rollout) = &mut record.rollout
        && rollout.target == rollback.to
    {
        rollout.waived_gates = health_gate_names(context.pool);
        forgive_vanished_nodes(context, rollout);
        if rollout.cause == Cause::Change {
            rollout.cause = Cause::Revert;
        }
    }
    close_round_that_lost_nodes(context, record, &rollback.to);
    forgive_nodes_lost_to_patch(record, &rollback.to);
}

fn retry(context: &PoolContext, record: &mut Record, config: &str) {
    if record.is_rejected(config) {
        record.clear_rejection(config);
        // The config has to prove itself again, with canaries and in a window.
        record.remove_from_history(config);
        record.rollback.take_if(|rollback| rollback.from == config);
    }
    if let Some(rollout) = &mut record.rollout
        && rollout.target == config
    {
        forgive_vanished_nodes(context, rollout);
    }
    close_round_that_lost_nodes(context, record, config);
    forgive_nodes_lost_to_patch(record, config);
}

fn forgive_nodes_lost_to_patch(record: &mut Record, config: &str) {
    if let Some(patching) = &mut record.patching
        && record.target == config
    {
        patching.lost.clear();
    }
}

/// Closes a round that has lost nodes, so that the nodes which still ask get new canaries. It is not
/// simply removed, because a node that it has hurt and that is still there must go on halting it.
fn close_round_that_lost_nodes(context: &PoolContext, record: &mut Record, config: &str) {
    if let Some(round) = &mut record.round
        && round.target == config
        && !round.vanished_nodes().is_empty()
    {
        forgive_vanished_nodes(context, round);
        round.is_closing = true;
    }
}

/// Stops counting vanished nodes against a rollout. It keeps its number, so that it still answers
/// for the other nodes that it has started.
fn forgive_vanished_nodes(context: &PoolContext, rollout: &mut Rollout) {
    let vanished = rollout.vanished_nodes();
    if vanished.is_empty() {
        return;
    }
    let mut forgiven: BTreeSet<String> = vanished.into_iter().map(str::to_owned).collect();
    // The fleet may remember more deleted nodes than the record has room to list as setbacks.
    for deleted in context.nodes.fleet.deleted_nodes(context.pool.name) {
        if rollout.has_marked(&deleted.state) {
            forgiven.insert(deleted.name().to_owned());
        }
    }
    rollout
        .setbacks
        .retain(|_, setback| *setback != Setback::Vanished);
    rollout.forgiven = forgiven;
}

fn accept(record: &mut Record, configs: &BTreeSet<String>, control_plane_nodes: usize) {
    record.accepted.extend(configs.iter().cloned());
    let accepted_size = largest_odd_up_to(control_plane_nodes);
    record.control_plane_size = record.control_plane_size.min(accepted_size);
}

/// While the version gate is open, only the MachineConfigs decide the target.
fn set_manual_target(context: &PoolContext, record: &mut Record, config: &str) {
    let is_version_gate_closed = matches!(
        context.pool.render_outcome,
        RenderOutcome::VersionGateClosed { .. }
    );
    if is_version_gate_closed && context.can_target(config) {
        record.manual_target = Some(config.to_owned());
        note_wanted_config(context, record);
    }
}
