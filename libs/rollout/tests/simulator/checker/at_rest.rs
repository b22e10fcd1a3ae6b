//! Checks the promises about a fleet that has stopped moving: 2, 7 and 8, and the half of promise 4
//! which says that a proven config does count as good.

use std::collections::BTreeMap;

use super::evidence::VANISHED_FOR_FAILURE;
use super::memory::Checker;
use super::observed::ReportedStatus;
use super::promise::{Promise, Violation};
use crate::api::{Api, ConfigEffect, NodeObject, PoolName, SETTLE};

impl Checker {
    /// Called after a second in which nothing has happened, if the controller has seen everything.
    pub(crate) fn check_at_rest(
        &self,
        api: &Api,
        statuses: &BTreeMap<PoolName, ReportedStatus>,
    ) -> Result<(), Violation> {
        for (pool, status) in statuses {
            self.check_wait_has_a_name(*pool, status, api)?;
            self.check_proven_config_counts_as_good(*pool, api)?;
            self.check_new_nodes_do_not_wait(*pool, status, api)?;
            self.check_protection(*pool, api)?;
        }
        Ok(())
    }

    fn check_wait_has_a_name(
        &self,
        pool: PoolName,
        status: &ReportedStatus,
        api: &Api,
    ) -> Result<(), Violation> {
        let message = &status.message;
        let target = &api.pool(pool).target;
        let has_nodes_left = api
            .members(pool)
            .any(|node| !node.is_up_to_date(target) || self.has_task_due(node, pool, api));
        let is_moving = api
            .members(pool)
            .any(|node| self.is_moving(node, pool, api));
        if has_nodes_left && !is_moving && !status.is_waiting {
            let details = format!("no node of {pool} moves, and it says {message:?}");
            return Err(Promise::EveryWaitHasAName.broken(details));
        }

        let names_node_or_config = message.contains("node-") || message.contains("rendered-");
        if status.state == "Blocked" && !names_node_or_config {
            let details = format!("{pool} names no cause in {message:?}");
            return Err(Promise::EveryWaitHasAName.broken(details));
        }
        Ok(())
    }

    /// Whether the pool may still report the node as updating.
    fn is_moving(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let time_in_update = api.now - self.nodes[&node.name].timeout_start;
        let has_time_left = time_in_update <= api.pools[&pool].node_timeout();
        node.is_updating() && (has_time_left || node.has_open_request() || !node.is_healthy())
    }

    fn check_proven_config_counts_as_good(
        &self,
        pool: PoolName,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        let target = record.rollout_target().unwrap_or_default();
        if record.is_complete()
            || self.may_delay_completion(pool, target, api)
            || !self.has_reached_all_nodes(pool, target, api)
        {
            return Ok(());
        }
        Err(Promise::LastGoodIsProven.broken(format!(
            "{target} has reached every node that can take it, and does not count as good"
        )))
    }

    /// Whether anything but the nodes' progress may keep the pool's rollout from completing.
    fn may_delay_completion(&self, pool: PoolName, target: &str, api: &Api) -> bool {
        let memory = &self.pools[&pool];
        let is_delayed_by_policy = match api.pools[&pool].policy {
            Some(policy) => policy.canaries > 0 || policy.is_invalid,
            None => false,
        };
        let may_have_failed = memory.evidence.vanished_nodes >= VANISHED_FOR_FAILURE
            || memory.record.is_rejected(target);
        is_delayed_by_policy || !self.has_settled(pool, api) || may_have_failed
    }

    /// Whether the pool has been quiet for so long that the controller must take it for settled.
    pub(super) fn has_settled(&self, pool: PoolName, api: &Api) -> bool {
        let memory = &self.pools[&pool];
        memory.has_stable_limits(api.now)
            && api.now - self.controller_started_at > 2 * SETTLE
            && api.now - memory.inputs_changed_at > 2 * SETTLE
    }

    fn has_reached_all_nodes(&self, pool: PoolName, target: &str, api: &Api) -> bool {
        let mut has_proof = false;
        for node in api.joined_members(pool) {
            let is_skipped =
                node.desired_config() != target && self.may_be_excused(node, pool, target, api);
            if node.runs(target) && node.is_healthy() {
                has_proof = true;
            } else if !is_skipped {
                return false;
            }
        }
        has_proof
    }

    /// Called when every bad config has been taken back, and all other trouble has ended.
    /// `expected_configs` has an entry for each pool whose own rollout policy is valid.
    pub(crate) fn check_at_end(
        &self,
        api: &Api,
        expected_configs: &BTreeMap<PoolName, String>,
        statuses: &BTreeMap<PoolName, ReportedStatus>,
    ) -> Result<(), Violation> {
        let has_invalid_policy_elsewhere = expected_configs.len() < PoolName::ALL.len();
        for (pool, expected) in expected_configs {
            let mut members = api.members(*pool);
            let is_left_behind = |node: &&NodeObject| {
                !is_at_rest_on(node, expected) || self.has_task_due(node, *pool, api)
            };
            let Some(left_behind) = members.find(is_left_behind) else {
                continue;
            };

            let status = &statuses[pool];
            if has_invalid_policy_elsewhere && status.state == "InvalidPolicy" {
                let details = describe_end(left_behind, *pool, expected, status);
                return Err(Promise::FaultStaysInItsPool.broken(details));
            }
            for node in api.members(*pool) {
                if api.effect_of(node.desired_config()) != ConfigEffect::Good {
                    let details = describe_end(node, *pool, expected, status);
                    return Err(Promise::UndoReachesEveryNode.broken(details));
                }
            }
            let details = describe_end(left_behind, *pool, expected, status);
            return Err(Promise::FleetComesToRest.broken(details));
        }
        Ok(())
    }
}

fn is_at_rest_on(node: &NodeObject, config: &str) -> bool {
    node.is_up_to_date(config) && node.is_healthy() && !node.cordoned && node.taints.is_empty()
}

fn describe_end(
    node: &NodeObject,
    pool: PoolName,
    expected: &str,
    status: &ReportedStatus,
) -> String {
    format!(
        "{} ends with {} and not {expected}; {pool} says {:?}",
        node.name,
        node.desired_config(),
        status.message
    )
}
