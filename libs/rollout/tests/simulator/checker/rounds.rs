//! Checks the rules for rounds, in which nodes refresh, reboot or are patched, and keep their config.
//! The budget, the consent and the named waits are checked for them as for any other turn.
//!
//! That no round rejects a config follows from `evidence`, for which a node that has had its turn in
//! a round was started by no rollout.

use super::evidence::{VANISHED_FOR_FAILURE, may_have_lasted};
use super::history::has_canaries;
use super::memory::{Checker, LONGEST_LAG};
use super::observed::CacheState;
use super::promise::{Promise, Violation};
use super::record_json::RecordJson;
use crate::api::{Api, NodeObject, PoolName, SOAK, annotation};

/// Nodes that ask within this many seconds may share their canaries.
const GATHERING_TIME: i64 = 30;

/// Collecting the evidence.
impl Checker {
    pub(super) fn note_trouble_in_rounds(&mut self, pool: PoolName, api: &Api) {
        let mut members = api.members(pool);
        let has_cause = self.vanished_in_rounds >= VANISHED_FOR_FAILURE
            || members.any(|node| self.may_have_failed_in_round(node, pool, api));
        let evidence = &mut self.pool_mut(pool).round_evidence;
        evidence.note_cause(has_cause, api.now);
    }

    fn may_have_failed_in_round(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let memory = &self.nodes[&node.name];
        if !memory.last_turn_was_in_round {
            return false;
        }
        let timeout = api.pools[&pool].node_timeout();
        if node.is_done() {
            let unhealthy_since = node.unhealthy_since();
            return unhealthy_since.is_some_and(|since| may_have_lasted(since, timeout, api));
        }
        node.has_failed() || may_have_lasted(memory.timeout_start, timeout, api)
    }

    pub(super) fn note_deletion_in_round(&mut self, node: &NodeObject, api: &Api) {
        if self.nodes[&node.name].last_turn_was_in_round && self.may_seem_in_trouble(node, api) {
            self.vanished_in_rounds += 1;
        }
    }
}

/// Checking the controller.
impl Checker {
    /// Called just before the controller lets a node refresh within the turn of a rollout.
    pub(crate) fn on_extended_turn(
        &self,
        name: &str,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let node = &api.nodes[name];
        let Some(pool) = api.pool_of(node).filter(|_| caches == CacheState::Current) else {
            return Ok(());
        };
        if !api.is_long_unhealthy(node, pool) {
            return Err(broken(node, "at the rollout's risk, and may be serving"));
        }
        self.check_consent(node, pool, api)?;
        self.check_may_start_in_round(node, pool, false, api)
    }

    pub(super) fn check_may_start_in_round(
        &self,
        node: &NodeObject,
        pool: PoolName,
        gives_tasks: bool,
        api: &Api,
    ) -> Result<(), Violation> {
        let is_retry = node.has_failed() && node.annotation(annotation::RETRY) == "requested";
        if !node.asks_for_refresh() && !gives_tasks && !is_retry {
            return Err(broken(node, "without having asked"));
        }
        if node.held || node.is_leaving() {
            return Err(broken(node, "although it is to be skipped"));
        }
        if node.desired_config() != api.pool(pool).target {
            return Err(broken(node, "with a config that is not the target"));
        }
        // A node that is in trouble may be asking for its own repair.
        if is_retry || !node.is_healthy() {
            return Ok(());
        }
        if !self.pools[&pool].record.is_complete() {
            return Err(broken(node, "before the rollout is complete"));
        }
        // A node whose patch has failed tries again in the next round of patching.
        if node.has_failed() && node.patch_order().is_some() {
            return Ok(());
        }
        if node.cordoned {
            return Err(broken(node, "although it is cordoned"));
        }
        let mut members = api.members(pool);
        if let Some(failed) =
            members.find(|other| self.has_clearly_failed_in_round(other, pool, api))
        {
            let how = format!("although the turn of {} has failed", failed.name);
            return Err(broken(node, &how));
        }
        self.check_canaries_went_first(node, pool, api)
    }

    fn has_clearly_failed_in_round(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        self.nodes[&node.name].last_turn_was_in_round
            && node.has_failed()
            && node.desired_config() == api.pool(pool).target
            && node.drain_started().is_none()
            && !node.is_leaving()
    }

    fn check_canaries_went_first(
        &self,
        node: &NodeObject,
        pool: PoolName,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        if !has_canaries(pool, api) || record.is_canary_on_trial_in_round(&node.name) {
            return Ok(());
        }
        if record.round_phase() != Some("Soaked") {
            return Err(broken(node, "before any canary has passed"));
        }
        let asked_at = self.nodes[&node.name].asked_at;
        // A patch needs no place in a batch, because its versions are those of the prover.
        let needs_batch = node.asks_for_refresh() || node.reboot_request().is_some();
        let Some(asked_at) = asked_at.filter(|_| needs_batch) else {
            return Ok(());
        };
        if api.now - asked_at < SOAK - GATHERING_TIME - LONGEST_LAG {
            return Err(broken(node, "on the strength of an earlier batch's canary"));
        }
        Ok(())
    }

    /// Checks that the canaries of a round have earned it, when the record says that they have
    /// passed.
    pub(super) fn check_round_has_soaked(
        &self,
        pool: PoolName,
        new_record: &RecordJson,
        api: &Api,
    ) -> Result<(), Violation> {
        let had_soaked = self.pools[&pool].record.round_phase() == Some("Soaked");
        if had_soaked || new_record.round_phase() != Some("Soaked") {
            return Ok(());
        }
        for name in new_record.round_canaries() {
            let canary = &api.nodes[name];
            if !self.nodes[name].last_turn_was_in_round || !self.has_soaked(canary, api) {
                let details = format!("the canary {name} passes without a turn and a soak");
                return Err(Promise::BudgetBoundsHarm.broken(details));
            }
        }
        Ok(())
    }
}

fn broken(node: &NodeObject, how: &str) -> Violation {
    Promise::AbsenceIsNotConsent.broken(format!("{} starts in a round {how}", node.name))
}
