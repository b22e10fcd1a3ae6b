//! Decides the status that each pool and each rollout policy should have.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mco_common::Stored;
use mco_crds::{MachineConfigPoolStatus, RolloutPolicyStatus};
use mco_rollout::{Decision, Fleet, PoolDecision};

use super::policy::{policy_status, policy_status_without_pool};
use super::pool::{PoolStatusInput, pool_status, time_until_render_degraded};
use crate::drain::DrainReports;
use crate::observe::{CachedPolicy, CachedPool, ClusterSnapshot, RenderResults};
use crate::rollout::{RecordErrors, are_essentials_stored};

/// How often the status of a pool with a rollout policy is decided again, because a maintenance
/// window may close while nothing else happens.
const POLICY_REFRESH_INTERVAL: Duration = Duration::from_secs(30);

/// Everything that the statuses are decided from.
pub(super) struct StatusInput<'a> {
    pub(super) snapshot: &'a ClusterSnapshot,
    pub(super) fleet: &'a Fleet,
    pub(super) decision: &'a Decision,
    pub(super) render_results: &'a RenderResults,
    pub(super) record_errors: &'a RecordErrors,
    pub(super) drain_reports: &'a DrainReports,
    pub(super) now: Timestamp,
}

#[derive(Default)]
pub(super) struct DesiredStatuses {
    pub(super) pools: Vec<DesiredPoolStatus>,
    pub(super) policies: Vec<DesiredPolicyStatus>,
    /// The times from now after which some status may differ, even if no object changes.
    expiries: Vec<Duration>,
}

pub(super) struct DesiredPoolStatus {
    pub(super) pool: Arc<Stored<CachedPool>>,
    pub(super) status: MachineConfigPoolStatus,
}

pub(super) struct DesiredPolicyStatus {
    pub(super) policy: Arc<Stored<CachedPolicy>>,
    pub(super) status: RolloutPolicyStatus,
}

pub(super) fn desired_statuses(input: &StatusInput) -> DesiredStatuses {
    let mut desired = DesiredStatuses::default();

    for (name, pool) in input.snapshot.pools.iter() {
        if let Some(decision) = input.decision.pools.get(name)
            && !waits_for_record(input, pool, decision)
        {
            desired.add_pool_and_its_policy(input, pool, decision);
        }
    }

    for (name, policy) in input.snapshot.policies.iter() {
        if !input.snapshot.pools.contains_key(name) {
            desired.policies.push(DesiredPolicyStatus {
                policy: policy.clone(),
                status: policy_status_without_pool(policy),
            });
        }
    }

    if let Some(expires) = input.decision.expires
        && let Ok(time_left) = Duration::try_from(input.now.duration_until(expires))
    {
        desired.expiries.push(time_left);
    }
    desired
}

/// Whether the pool's status must wait until the rollout loop has stored the decided record.
///
/// Whoever acts on a status must be able to find the record behind it. The status does not wait for
/// a record that is not about to be stored, because its write fails or its pool is being deleted.
fn waits_for_record(
    input: &StatusInput,
    pool: &Stored<CachedPool>,
    decision: &PoolDecision,
) -> bool {
    !are_essentials_stored(pool, &decision.record)
        && !input.record_errors.contains_key(pool.name())
        && !pool.is_being_deleted()
}

impl DesiredStatuses {
    /// How long these statuses hold if no object changes. `None` means indefinitely.
    pub(super) fn valid_for(&self) -> Option<Duration> {
        self.expiries.iter().copied().min()
    }

    fn add_pool_and_its_policy(
        &mut self,
        input: &StatusInput,
        pool: &Arc<Stored<CachedPool>>,
        decision: &PoolDecision,
    ) {
        let name = pool.name();
        let policy = input.snapshot.policies.get(name);
        let status = pool_status(&PoolStatusInput {
            name,
            pool,
            fleet: input.fleet,
            decision,
            render_results: input.render_results,
            drain_reports: input.drain_reports,
            has_policy: policy.is_some(),
            record_error: input.record_errors.get(name),
            now: input.now,
        });

        if let Some(time_left) = time_until_render_degraded(&status.conditions, input.now) {
            self.expiries.push(time_left);
        }
        self.pools.push(DesiredPoolStatus {
            pool: pool.clone(),
            status,
        });

        if let Some(policy) = policy {
            self.expiries.push(POLICY_REFRESH_INTERVAL);
            self.policies.push(DesiredPolicyStatus {
                policy: policy.clone(),
                status: policy_status(policy, decision),
            });
        }
    }
}
