//! Checks promise 3: only evidence about a rollout can fail that rollout.

use super::memory::{Checker, LONGEST_LAG};
use super::observed::ReportedStatus;
use super::promise::{Promise, Violation};
use super::record_json::RecordJson;
use crate::api::{Api, ConfigEffect, DRAIN_TIMEOUT, NodeObject, PoolName, annotation};

/// This many started nodes that vanish in trouble fail a rollout.
pub(super) const VANISHED_FOR_FAILURE: usize = 2;

/// Collecting the evidence.
impl Checker {
    pub(super) fn note_cause_to_fail(&mut self, pool: PoolName, api: &Api) {
        let mut members = api.members(pool);
        let has_cause = self.pools[&pool].evidence.vanished_nodes >= VANISHED_FOR_FAILURE
            || members.any(|node| self.is_cause_to_fail(node, pool, api));

        self.pool_mut(pool).evidence.note_cause(has_cause, api.now);
    }

    /// Whether a node gives its pool's rollout cause to fail, or may seem to through a stale cache.
    fn is_cause_to_fail(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let memory = &self.nodes[&node.name];
        let Some(policy) = api.pools[&pool].policy else {
            return false;
        };
        if !self.was_started_by_present_rollout(node, pool) || memory.left_while_healthy {
            return false;
        }

        let reason = node.annotation(annotation::REASON);
        if node.has_failed() && !reason.starts_with("failed to drain") {
            return true;
        }
        if let Some(started) = node.drain_started()
            && policy.has_drain_timeout
        {
            return may_have_lasted(started, DRAIN_TIMEOUT, api);
        }
        if node.has_failed() {
            return !policy.has_drain_timeout;
        }

        let timeout = api.pools[&pool].node_timeout();
        if !node.is_done() {
            return !node.has_open_request() && may_have_lasted(memory.timeout_start, timeout, api);
        }
        let Some(since) = node.unhealthy_since() else {
            return false;
        };
        let began_soon_after_update = since <= memory.timeout_start + timeout + LONGEST_LAG;
        let is_canary = self.pools[&pool].record.is_canary(&node.name);
        (began_soon_after_update || is_canary)
            && !memory.was_unhealthy_before_turn
            && may_have_lasted(since, timeout, api)
    }

    pub(super) fn note_deletion_of_started_node(
        &mut self,
        node: &NodeObject,
        pool: PoolName,
        api: &Api,
    ) {
        let may_seem_in_trouble = self.may_seem_in_trouble(node, api);
        let was_killed = self.was_clearly_killed(node, pool, api);

        let memory = self.pool_mut(pool);
        if may_seem_in_trouble {
            memory.evidence.vanished_nodes += 1;
        }
        if was_killed && !memory.record.is_complete() {
            memory.evidence.killed_nodes += 1;
        }
    }

    /// Trouble that has only just ended counts too, because the controller may not know its end.
    pub(super) fn may_seem_in_trouble(&self, node: &NodeObject, api: &Api) -> bool {
        let memory = &self.nodes[&node.name];
        let was_recently_in_trouble = api.now - memory.last_in_trouble <= LONGEST_LAG;
        let is_in_trouble = !node.is_healthy() || node.has_failed();
        (is_in_trouble || was_recently_in_trouble) && !memory.left_while_healthy
    }

    /// Whether the node's config has killed it, and the controller must have seen that.
    fn was_clearly_killed(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let Some(unhealthy_since) = node.unhealthy_since() else {
            return false;
        };
        let memory = &self.nodes[&node.name];
        api.now - unhealthy_since > LONGEST_LAG
            && api.pool_of(node) == Some(pool)
            && api.effect_of(node.current_config()) == ConfigEffect::KillsNode
            && memory.is_unhealthy_since_update
            && !memory.was_unhealthy_before_turn
            && !node.is_leaving()
            && node.is_done()
    }
}

/// Checking the controller against the evidence.
impl Checker {
    /// Checks that a pool which reports a halt has cause for it.
    pub(crate) fn check_status(
        &self,
        pool: PoolName,
        status: &ReportedStatus,
        api: &Api,
    ) -> Result<(), Violation> {
        if status.state != "Halted" || self.has_recent_cause_to_fail(pool, api) {
            return Ok(());
        }
        let is_about_round = !status.message.starts_with("No further node starts");
        if is_about_round && self.pools[&pool].round_evidence.has_recent_cause(api.now) {
            return Ok(());
        }
        let is_about_patch = status.message.starts_with("No other node is patched");
        if is_about_patch && self.pools[&pool].patch_evidence.has_recent_cause(api.now) {
            return Ok(());
        }
        let details = format!("{pool} is halted without cause: {}", status.message);
        Err(Promise::OnlyEvidenceFails.broken(details))
    }

    pub(super) fn check_rejection_has_cause(
        &self,
        pool: PoolName,
        new_record: &RecordJson,
        api: &Api,
    ) -> Result<(), Violation> {
        let Some(rejection) = new_record.latest_rejection_by_policy() else {
            return Ok(());
        };
        let config = rejection["config"].as_str().unwrap_or_default();
        let was_rejected_before = self.pools[&pool].record.is_rejected(config);
        if was_rejected_before || self.has_recent_cause_to_fail(pool, api) {
            return Ok(());
        }
        let reason = &rejection["reason"];
        let details = format!("{config} is rolled back without cause: {reason}");
        Err(Promise::OnlyEvidenceFails.broken(details))
    }

    /// Checks that no node in service starts once killed nodes have vanished. Their replacements
    /// free the budget, so nothing else would keep the config from killing the whole pool.
    pub(super) fn check_deadly_config_does_not_spread(
        &self,
        node: &NodeObject,
        pool: PoolName,
    ) -> Result<(), Violation> {
        let killed = self.pools[&pool].evidence.killed_nodes;
        if killed < VANISHED_FOR_FAILURE || !node.is_done() || !node.is_healthy() {
            return Ok(());
        }
        Err(Promise::OnlyEvidenceFails.broken(format!(
            "{} starts, although the rollout has killed {killed} nodes that were then deleted",
            node.name
        )))
    }

    fn has_recent_cause_to_fail(&self, pool: PoolName, api: &Api) -> bool {
        self.pools[&pool].evidence.has_recent_cause(api.now)
    }
}

/// Whether something has lasted for `limit`, or will have before a stale cache could show its end.
pub(super) fn may_have_lasted(since: i64, limit: i64, api: &Api) -> bool {
    api.now - since >= limit - LONGEST_LAG
}
