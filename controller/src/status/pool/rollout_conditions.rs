//! The conditions about a pool's rollout: `Updated`, `Updating`, `Degraded` and `RolloutWaiting`.

use mco_crds::names::condition::{
    DEGRADED, NODE_DEGRADED, RENDER_DEGRADED, ROLLOUT_WAITING, UPDATED, UPDATING,
};
use mco_crds::names::reason::INVALID_SPEC;
use mco_crds::{Condition, Conditions, MachineConfigPoolStatus};
use mco_rollout::TurnCause;

use super::counts::{causes_without_config_change, is_fully_updated};
use super::input::PoolStatusInput;

/// A message quotes at most this many characters of the reason for a rollback.
const MAX_ROLLBACK_REASON_CHARS: usize = 2000;

/// The counts in `status` must be up to date.
pub(super) fn updated(input: &PoolStatusInput, status: &MachineConfigPoolStatus) -> Condition {
    if !is_fully_updated(input, status) {
        return Condition::new(UPDATED, false);
    }
    let target = input.target();
    let message = format!("All nodes are updated with MachineConfig {target}");
    Condition::new(UPDATED, true).message(message)
}

/// The counts in `status` must be up to date.
pub(super) fn updating(input: &PoolStatusInput, status: &MachineConfigPoolStatus) -> Condition {
    let target = input.target();
    if is_fully_updated(input, status) || target.is_empty() {
        return Condition::new(UPDATING, false);
    }
    if input.pool.spec.paused {
        let message = format!("Pool is paused; will not update to MachineConfig {target}");
        return Condition::new(UPDATING, false).message(message);
    }
    if let Some(causes) = causes_without_config_change(input) {
        let message = if causes.is_only(TurnCause::Refresh) {
            format!("Nodes are refreshing the files of MachineConfig {target}")
        } else {
            format!("Nodes are taking their turns ({causes}), and keep MachineConfig {target}")
        };
        return Condition::new(UPDATING, true).message(message);
    }
    let message = format!("All nodes are updating to MachineConfig {target}");
    Condition::new(UPDATING, true).message(message)
}

/// Gives the first cause that applies. `NodeDegraded` and `RenderDegraded` must be up to date in
/// `conditions`.
pub(super) fn degraded(input: &PoolStatusInput, conditions: &Conditions) -> Condition {
    let name = input.name;
    let rollout_status = &input.decision.status;
    let degraded = Condition::new(DEGRADED, true);

    if let Err(problem) = input.pool.spec.rollout_budget() {
        let message = format!("MachineConfigPool {name} is held: {problem}");
        return degraded.reason(INVALID_SPEC).message(message);
    }

    if let Some(rollback) = input.decision.record.active_rollback() {
        let mut message = format!(
            "Rolled back from {} to {}: {:.MAX_ROLLBACK_REASON_CHARS$}. \
             Change its MachineConfigs, or run `kubectl mco retry {name}`",
            rollback.from, rollback.to, rollback.reason
        );
        if rollout_status.state.is_degraded() {
            message.push_str(". ");
            message.push_str(&rollout_status.message);
        }
        return degraded.reason("RolledBack").message(message);
    }

    if rollout_status.state.is_degraded() {
        let reason = rollout_status.state.as_str();
        return degraded.reason(reason).message(&rollout_status.message);
    }

    for type_ in [NODE_DEGRADED, RENDER_DEGRADED] {
        if let Some(cause) = conditions.get_if_true(type_) {
            return degraded.message(&cause.message);
        }
    }
    Condition::new(DEGRADED, false)
}

/// A pool without a rollout policy has this condition only while it waits.
pub(super) fn rollout_waiting(input: &PoolStatusInput) -> Option<Condition> {
    let rollout_status = &input.decision.status;
    let is_waiting = rollout_status.state.is_waiting();
    if !is_waiting && !input.has_policy {
        return None;
    }

    let condition = Condition::new(ROLLOUT_WAITING, is_waiting)
        .reason(rollout_status.state.as_str())
        .message(&rollout_status.message);
    Some(condition)
}
