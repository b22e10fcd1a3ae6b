//! A RolloutPolicy's status. It is a view of the pool's record, and nothing is decided from it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_common::Stored;
use mco_crds::{RolloutPolicyStatus, RolloutRecord};
use mco_rollout::{Phase, PoolDecision, Record};

use crate::observe::CachedPolicy;

pub(crate) fn status(policy: &CachedPolicy, decided: &PoolDecision) -> RolloutPolicyStatus {
    let mut status = RolloutPolicyStatus::default();
    status.observed_generation = policy.metadata.generation.unwrap_or_default();
    status.state = decided.status.state.as_str().into();
    status.message = decided.status.message.clone();
    status.until = decided.status.until.map(Time);
    status.rollout = rollout_view(&decided.record, &policy.status.rollout);
    status
}

pub(crate) fn status_without_pool(policy: &Stored<CachedPolicy>) -> RolloutPolicyStatus {
    let mut status = RolloutPolicyStatus::default();
    status.observed_generation = policy.metadata.generation.unwrap_or_default();
    status.state = "NoPool".into();
    status.message = format!(
        "There is no MachineConfigPool {}; a policy has the name of its pool",
        policy.name()
    );
    status
}

fn rollout_view(record: &Record, earlier: &RolloutRecord) -> RolloutRecord {
    let mut view = RolloutRecord::default();
    let Some(rollout) = &record.rollout else {
        return view;
    };
    view.target = rollout.target.clone();
    view.started = Some(Time(rollout.started));
    view.finished = rollout.phase == Phase::Complete;
    view.soaked =
        view.finished || rollout.is_undoing() || matches!(rollout.phase, Phase::Soaked { .. });
    view.canaries = rollout.phase.canaries().to_vec();
    if let Phase::Soaking { since, .. } = rollout.phase {
        view.soaking_since = Some(Time(since));
    }
    let last_good = if rollout.is_undoing() {
        record.last_good()
    } else {
        record.last_good_before(&rollout.target)
    };
    view.last_good = last_good.unwrap_or_default().to_owned();

    // The record drops these once they have served. They stay on show until the next rollout.
    if view.soaked && earlier.target == view.target && earlier.started == view.started {
        view.soaking_since.clone_from(&earlier.soaking_since);
        if view.canaries.is_empty() {
            view.canaries.clone_from(&earlier.canaries);
        }
    }
    view
}
