//! Decides the status of a RolloutPolicy.
//!
//! The status is a summary of the pool's record. Decisions are made from the record itself, and the
//! status is read back only to rebuild the record of a pool that has none.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_common::Stored;
use mco_crds::{RolloutPolicyStatus, RolloutRecord};
use mco_rollout::{Cause, Phase, PoolDecision, Record};

use crate::observe::CachedPolicy;

pub(super) fn policy_status(policy: &CachedPolicy, decision: &PoolDecision) -> RolloutPolicyStatus {
    let mut status = RolloutPolicyStatus::default();
    status.observed_generation = policy.metadata.generation.unwrap_or_default();
    status.state = decision.status.state.as_str().into();
    status.message = decision.status.message.clone();
    status.until = decision.status.until.map(Time);
    status.rollout = summarize_rollout(&decision.record);
    keep_canary_details(&mut status.rollout, &policy.status.rollout);
    status
}

pub(super) fn policy_status_without_pool(policy: &Stored<CachedPolicy>) -> RolloutPolicyStatus {
    let mut status = RolloutPolicyStatus::default();
    status.observed_generation = policy.metadata.generation.unwrap_or_default();
    status.state = "NoPool".into();
    status.message = format!(
        "There is no MachineConfigPool {}; a policy has the name of its pool",
        policy.name()
    );
    status
}

/// The value for `status.rollout`, which is empty if the pool has had no rollout.
fn summarize_rollout(record: &Record) -> RolloutRecord {
    let mut summary = RolloutRecord::default();
    let Some(rollout) = &record.rollout else {
        return summary;
    };

    summary.target = rollout.target.clone();
    summary.started = Some(Time(rollout.started));
    summary.finished = rollout.phase == Phase::Complete;

    summary.canaries = rollout.phase.canaries().to_vec();
    summary.soaked =
        summary.finished || rollout.is_undoing() || matches!(rollout.phase, Phase::Soaked { .. });
    if let Phase::Soaking { since, .. } = rollout.phase {
        summary.soaking_since = Some(Time(since));
    }

    // For a change, `lastGood` names the config that a rollback would return to. A revert or a
    // rollback is itself such a return, so it names the config that this rollout returns to.
    let last_good = if rollout.cause == Cause::Change {
        record.last_good_before(&rollout.target)
    } else {
        record.last_good()
    };
    summary.last_good = last_good.unwrap_or_default().to_owned();
    summary
}

/// The record drops the canaries and the start of their soak once it no longer needs them. The
/// status goes on showing them until the next rollout.
fn keep_canary_details(summary: &mut RolloutRecord, previous: &RolloutRecord) {
    let is_same_rollout = previous.target == summary.target && previous.started == summary.started;
    if !summary.soaked || !is_same_rollout {
        return;
    }

    summary.soaking_since.clone_from(&previous.soaking_since);
    if summary.canaries.is_empty() {
        summary.canaries.clone_from(&previous.canaries);
    }
}
