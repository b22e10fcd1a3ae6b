//! The promises about a fleet that has stopped moving: 2, 7 and 8, and the other half of 4.

use std::collections::BTreeMap;

use super::history::names;
use super::{Broken, Checker, Report, ensure};
use crate::api::*;

impl Checker {
    /// For a second in which nothing has happened, and the controller has seen everything.
    pub(crate) fn at_rest(
        &self,
        api: &Api,
        reports: &BTreeMap<PoolName, Report>,
    ) -> Result<(), Broken> {
        for (pool, report) in reports {
            self.check_wait_has_a_name(*pool, report, api)?;
            self.check_good_config_is_noted(*pool, api)?;
        }
        Ok(())
    }

    fn check_wait_has_a_name(
        &self,
        pool: PoolName,
        report: &Report,
        api: &Api,
    ) -> Result<(), Broken> {
        let objects = &api.pools[&pool];
        let target = &objects.pool.as_ref().unwrap().target;
        let is_moving = |node: &NodeObject| {
            let is_in_turn = !node.is_done() && !node.has_failed() && !node.awaits_admission();
            let has_time_left =
                api.now - self.nodes[&node.name].last_served <= objects.node_timeout();
            is_in_turn && (has_time_left || node.has_open_request() || !node.is_well())
        };
        let are_nodes_left = api.members(pool).any(|node| !node.runs(target));
        if are_nodes_left && !api.members(pool).any(is_moving) {
            ensure(report.is_waiting, 8, || {
                format!("no node of {pool} moves, and it says {:?}", report.message)
            })?;
        }
        let names_a_cause = ["node-", "rendered-"]
            .iter()
            .any(|word| report.message.contains(word));
        ensure(report.state != "Blocked" || names_a_cause, 8, || {
            format!("{pool} names no cause in {:?}", report.message)
        })
    }

    fn check_good_config_is_noted(&self, pool: PoolName, api: &Api) -> Result<(), Broken> {
        let memory = &self.pools[&pool];
        let objects = &api.pools[&pool];
        let target = memory.record["rollout"]["target"]
            .as_str()
            .unwrap_or_default();
        let has_other_rules = objects
            .policy
            .is_some_and(|policy| policy.canaries > 0 || policy.is_invalid);
        let is_quiet = memory.has_kept_its_shape(api.now)
            && api.now - self.restarted_at > 2 * SETTLE
            && api.now - memory.changed_at > 2 * SETTLE;
        if has_other_rules
            || !is_quiet
            || memory.vanished >= 2
            || names(&memory.record["rejected"]).contains(&target)
        {
            return Ok(());
        }
        let runs_it = |node: &NodeObject| node.runs(target) && node.is_well();
        let is_passed_over = |node: &NodeObject| {
            node.get(DESIRED) != target && self.may_be_excused(node, pool, target, api)
        };
        let has_reached_all = api.members(pool).any(runs_it)
            && api
                .members(pool)
                .all(|node| runs_it(node) || is_passed_over(node));
        ensure(!has_reached_all || memory.is_complete(), 4, || {
            format!("{target} has reached every node that can take it, and does not count as good")
        })
    }

    /// For when every bad config has been taken back, and all other trouble has ended.
    pub(crate) fn at_the_end(
        &self,
        api: &Api,
        expected: &BTreeMap<PoolName, String>,
        reports: &BTreeMap<PoolName, Report>,
        has_faulty_pool: bool,
    ) -> Result<(), Broken> {
        for (pool, config) in expected {
            let report = &reports[pool];
            let is_right = |node: &NodeObject| {
                node.runs(config)
                    && node.is_well()
                    && !node.cordoned
                    && node.taints == serde_json::json!([])
            };
            let Some(wrong) = api.members(*pool).find(|node| !is_right(node)) else {
                continue;
            };
            let hurt = api
                .members(*pool)
                .find(|node| api.quality(node.get(DESIRED)) != Quality::Good);
            let (promise, node) = match hurt {
                _ if has_faulty_pool && report.state == "InvalidPolicy" => (7, wrong),
                Some(hurt) => (2, hurt),
                None => (0, wrong),
            };
            let how = format!(
                "{} ends with {} and not {config}; {pool} says {:?}",
                node.name,
                node.get(DESIRED),
                report.message
            );
            return Err(Broken { promise, how });
        }
        Ok(())
    }
}
