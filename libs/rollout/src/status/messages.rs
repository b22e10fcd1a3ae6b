//! The state and the message for each situation that a pool can be in.

use jiff::Timestamp;
use mco_crds::parsed::{CanarySettings, ClosedPeriod, ValidatedRolloutPolicy};
use mco_crds::text::listing;

use super::findings::Findings;
use super::node_lists::{list_managed_nodes, list_names};
use super::state::{RolloutState, RolloutStatus};
use crate::progress::{Failure, soak_end};
use crate::record::{Cause, Rollout};
use crate::schedule::StopReason;

/// No node of the pool may start.
pub(super) fn stopped(findings: &Findings, reason: StopReason) -> RolloutStatus {
    let pool = findings.pool.name;
    let target = &findings.record.target;
    match reason {
        StopReason::InvalidPolicy(error) => RolloutStatus::new(
            RolloutState::InvalidPolicy,
            format!("RolloutPolicy {pool}: {error}"),
        ),
        StopReason::InvalidSpec(error) => {
            RolloutStatus::blocked(format!("MachineConfigPool {pool} is held: {error}"))
        }
        StopReason::UnknownConfigs => unknown_configs(findings),
        StopReason::Paused => RolloutStatus::new(
            RolloutState::Paused,
            "The pool is paused; `kubectl mco resume` lets it go on",
        ),
        StopReason::RollbackTargetMissing => RolloutStatus::blocked(format!(
            "{target} was rejected, and the config to go back to is none of the pool's rendered \
             configs. Run `kubectl mco rollback {pool} --to CONFIG`, or `kubectl mco retry {pool}`"
        )),
        StopReason::TargetMissing => RolloutStatus::blocked(format!(
            "The target {target} does not exist; mend the pool's MachineConfigs"
        )),
        StopReason::VersionGateClosed(message) => RolloutStatus::blocked(message),
        StopReason::NotRendered => RolloutStatus::new(
            RolloutState::Settling,
            "Waiting for the pool's MachineConfigs to be rendered",
        ),
        StopReason::Settling => settling(),
    }
}

pub(super) fn settling() -> RolloutStatus {
    RolloutStatus::new(
        RolloutState::Settling,
        "Waiting for the pool's inputs to be quiet for the settle time",
    )
}

fn unknown_configs(findings: &Findings) -> RolloutStatus {
    let pool = findings.pool.name;
    let unknown = &findings.holds.unknown_configs;
    let configs = listing(unknown, unknown.len(), ", ");
    let nodes = list_managed_nodes(findings.nodes, |node| {
        unknown.contains(node.current.as_ref())
    });
    let message = format!(
        "Nodes run {configs}, which the cluster lacks and the pool's MachineConfigs do not render \
         to, so an update would take its files off them: {nodes}. Apply the MachineConfigs that it \
         was made from, or run `kubectl mco accept {pool}`"
    );
    RolloutStatus::new(RolloutState::UnknownConfig, message)
}

pub(super) fn control_plane_shrunk(findings: &Findings) -> RolloutStatus {
    let pool = findings.pool.name;
    let expected = findings.record.control_plane_size;
    let present = expected - findings.holds.missing_control_plane_nodes;
    let message = format!(
        "The control plane has had {expected} Nodes and now has {present}, so the missing ones \
         count as down. Replace them, or if they have left etcd for good, run \
         `kubectl mco accept {pool}`"
    );
    RolloutStatus::new(RolloutState::ControlPlaneShrunk, message)
}

/// The rollout has failed, and has not been rolled back.
pub(super) fn halted(findings: &Findings, rollout: &Rollout, failure: &Failure) -> RolloutStatus {
    let pool = findings.pool;
    let remedy = remedy(pool.name, rollout, failure);
    let mut message = format!("No further node starts, because {failure}. {remedy}");

    let should_have_rolled_back = can_be_undone(rollout)
        && pool.rolls_back_on_failure()
        && !pool.settle.objects_may_be_missing();
    if should_have_rolled_back {
        let reason = match findings.record.last_good_before(&rollout.target) {
            Some(last_good) => format!("{last_good} no longer exists"),
            None => "no earlier config has run on the pool's nodes".to_owned(),
        };
        message += &format!(". It cannot be rolled back, since {reason}");
    }
    RolloutStatus::new(RolloutState::Halted, message)
}

fn remedy(pool: &str, rollout: &Rollout, failure: &Failure) -> String {
    match failure {
        Failure::Vanished { .. } if rollout.cause == Cause::Rollback => {
            format!("To go on, run `kubectl mco rollback {pool}` again")
        }
        Failure::Vanished { .. } => format!("Undo the change, or run `kubectl mco retry {pool}`"),
        _ if can_be_undone(rollout) => "Mend the node, or undo the change".to_owned(),
        _ => "Mend the node".to_owned(),
    }
}

fn can_be_undone(rollout: &Rollout) -> bool {
    rollout.cause == Cause::Change && !rollout.is_complete()
}

/// No node is left to update.
pub(super) fn finished(findings: &Findings) -> RolloutStatus {
    if let Some(rollback) = findings.record.active_rollback() {
        let message = format!("{} was rolled back: {}", rollback.from, rollback.reason);
        return RolloutStatus::new(RolloutState::RolledBack, message);
    }

    let target = &findings.record.target;
    let message = if findings.nodes.has_nodes_in_rollouts() {
        format!("All nodes run {target}")
    } else {
        format!("No node is left to update to {target}")
    };
    RolloutStatus::new(RolloutState::Done, message)
}

/// Nodes are updating.
pub(super) fn moving(rollout: &Rollout) -> RolloutStatus {
    let target = &rollout.target;
    let canaries = rollout.phase.canaries();
    if rollout.phase.waits_for_canaries() && !canaries.is_empty() {
        let names = list_names(canaries);
        let message = format!("Waiting for the canaries to run {target} and be healthy: {names}");
        RolloutStatus::new(RolloutState::Canary, message)
    } else if rollout.cause == Cause::Change {
        let message = format!("Nodes are updating to {target}");
        RolloutStatus::new(RolloutState::Updating, message)
    } else {
        let message = format!("Nodes are going back to {target}");
        RolloutStatus::new(RolloutState::RollingBack, message)
    }
}

pub(super) fn soaking(
    policy: &ValidatedRolloutPolicy,
    settings: &CanarySettings,
    canaries: &[String],
    since: Timestamp,
) -> RolloutStatus {
    let end = soak_end(since, settings);
    let local_end = policy.schedule.format_time(end);
    let names = list_names(canaries);
    RolloutStatus {
        state: RolloutState::Soaking,
        message: format!("The canaries must stay healthy until {local_end}: {names}"),
        until: Some(end),
    }
}

/// No window is open, or a freeze is on.
pub(super) fn outside_window(
    policy: &ValidatedRolloutPolicy,
    closed_window: &ClosedPeriod,
) -> RolloutStatus {
    let until = match closed_window.until {
        Some(time) => policy.schedule.format_time(time),
        None => "further notice".to_owned(),
    };
    let state = match closed_window.freeze {
        Some(_) => RolloutState::Frozen,
        None => RolloutState::OutsideWindow,
    };
    let message = match closed_window.freeze.as_deref() {
        Some("") => format!("Frozen; no node starts until {until}"),
        Some(reason) => format!("Frozen ({reason:.200}); no node starts until {until}"),
        None => format!("Waiting for the next window, until {until}"),
    };
    RolloutStatus {
        state,
        message,
        until: closed_window.until,
    }
}

/// The pause after a node's turn lasts until `end`.
pub(super) fn between_nodes(policy: &ValidatedRolloutPolicy, end: Timestamp) -> RolloutStatus {
    let local_end = policy.schedule.format_time(end);
    RolloutStatus {
        state: RolloutState::BetweenNodes,
        message: format!("The policy has pauseBetweenNodes, so no node starts until {local_end}"),
        until: Some(end),
    }
}
