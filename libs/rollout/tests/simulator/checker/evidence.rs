//! Promise 3: only evidence about this rollout can fail it.

use serde_json::Value;

use super::consent::LONGEST_LAG;
use super::{Broken, Checker, Report, ensure};
use crate::api::*;
use crate::host::drain_started;

impl Checker {
    pub(super) fn note_blame(&mut self, pool: PoolName, api: &Api) {
        let has_cause = self.pools[&pool].vanished >= 2
            || api.members(pool).any(|node| self.blames(node, pool, api));
        let memory = self.pool(pool);
        // Nothing changes between two looks, so a cause that was there at the last one has lasted until now.
        if has_cause || memory.is_blamed {
            memory.blamed_at = Some(api.now);
        }
        memory.is_blamed = has_cause;
    }

    /// Whether a node gives the pool's rollout cause to fail, or will before a stale cache could show otherwise.
    fn blames(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let memory = &self.nodes[&node.name];
        let Some(policy) = api.pools[&pool].policy else {
            return false;
        };
        if !self.was_started_by_present_rollout(node, pool) || memory.left_while_well {
            return false;
        }
        let timeout = api.pools[&pool].node_timeout();
        let has_lasted = |since: i64, limit: i64| api.now - since >= limit - LONGEST_LAG;
        if node.has_failed() && !node.get(REASON).starts_with("failed to drain") {
            return true;
        }
        if let Some(since) = drain_started(node).filter(|_| policy.limits_drains) {
            return has_lasted(since, DRAIN_LIMIT);
        }
        if node.has_failed() {
            return !policy.limits_drains;
        }
        if !node.is_done() {
            return !node.has_open_request() && has_lasted(memory.last_served, timeout);
        }
        node.unwell_since().is_some_and(|since| {
            let is_related =
                since <= memory.last_served + timeout + LONGEST_LAG || self.is_canary(node, pool);
            is_related && !memory.was_unwell_at_start && has_lasted(since, timeout)
        })
    }

    fn is_canary(&self, node: &NodeObject, pool: PoolName) -> bool {
        let canaries = self.pools[&pool].record["rollout"]["phase"]["canaries"].as_array();
        canaries.is_some_and(|canaries| canaries.iter().any(|name| *name == node.name))
    }

    pub(crate) fn node_deleted(&mut self, node: &NodeObject, api: &Api) {
        let Some((pool, _)) = self.nodes[&node.name].started_by else {
            return;
        };
        if !self.was_started_by_present_rollout(node, pool) {
            return;
        }
        let memory = &self.nodes[&node.name];
        // The controller may not have seen the last few seconds of it.
        let was_in_trouble =
            (!node.is_well() || node.has_failed() || api.now - memory.troubled_at <= LONGEST_LAG)
                && !memory.left_while_well;
        let has_been_seen_unwell = node
            .unwell_since()
            .is_some_and(|since| api.now - since > LONGEST_LAG);
        let was_killed = has_been_seen_unwell
            && api.pool_of(node) == Some(pool)
            && api.quality(node.get(CURRENT)) == Quality::KillsNode
            && memory.is_hurt
            && !memory.was_unwell_at_start
            && !node.is_leaving()
            && node.is_done();
        let of_pool = self.pool(pool);
        of_pool.vanished += usize::from(was_in_trouble);
        of_pool.killed += usize::from(was_killed && !of_pool.is_complete());
    }

    pub(super) fn check_no_killer_spreads(
        &self,
        node: &NodeObject,
        pool: PoolName,
    ) -> Result<(), Broken> {
        let killed = self.pools[&pool].killed;
        ensure(killed < 2 || !node.is_done() || !node.is_well(), 3, || {
            format!(
                "{} starts, although the rollout has killed {killed} nodes that were then deleted",
                node.name
            )
        })
    }

    pub(super) fn check_rejections(
        &self,
        pool: PoolName,
        new: &Value,
        api: &Api,
    ) -> Result<(), Broken> {
        let latest = &new["rejected"][0];
        let is_new = latest["by"] == "Policy"
            && !super::history::names(&self.pools[&pool].record["rejected"])
                .contains(&text(latest));
        ensure(!is_new || self.has_cause_to_fail(pool, api), 3, || {
            format!(
                "{} is rolled back without cause: {}",
                latest["config"], latest["reason"]
            )
        })
    }

    pub(crate) fn reported(
        &self,
        pool: PoolName,
        report: &Report,
        api: &Api,
    ) -> Result<(), Broken> {
        ensure(
            report.state != "Halted" || self.has_cause_to_fail(pool, api),
            3,
            || format!("{pool} is halted without cause: {}", report.message),
        )
    }

    fn has_cause_to_fail(&self, pool: PoolName, api: &Api) -> bool {
        self.pools[&pool]
            .blamed_at
            .is_some_and(|time| api.now - time <= LONGEST_LAG)
    }
}

fn text(entry: &Value) -> &str {
    entry["config"].as_str().unwrap_or_default()
}
