//! Promises 4 and 5: what the last good config is, and that what we know survives other writers.

use serde_json::Value;

use super::{Broken, Checker, ensure};
use crate::api::*;

/// The configs in a record's `history` or `rejected`.
pub(super) fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry["config"].as_str())
        .collect()
}

impl Checker {
    pub(super) fn check_nothing_is_lost(
        &mut self,
        pool: PoolName,
        new: &Value,
    ) -> Result<(), Broken> {
        let memory = self.pool(pool);
        for list in ["history", "rejected"] {
            for config in names(&memory.record[list]) {
                let is_kept = names(&new[list]).contains(&config);
                ensure(is_kept || memory.allowed_again.contains(config), 5, || {
                    format!("the record of {pool} has lost {config} from its list {list:?}")
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn check_not_rejected(
        &self,
        node: &NodeObject,
        pool: PoolName,
        config: &str,
    ) -> Result<(), Broken> {
        let is_rejected = names(&self.pools[&pool].record["rejected"]).contains(&config);
        ensure(!is_rejected, 5, || {
            format!("{} is aimed at {config}, which was rejected", node.name)
        })
    }

    pub(super) fn check_last_good(
        &self,
        pool: PoolName,
        new: &Value,
        api: &Api,
    ) -> Result<(), Broken> {
        let old = &self.pools[&pool].record;
        if old["rollback"].is_null()
            && new["rejected"][0]["by"] == "Policy"
            && !new["rollback"].is_null()
        {
            let rejected = names(&new["rejected"]);
            let last_good = names(&new["history"])
                .into_iter()
                .find(|config| !rejected.contains(config));
            ensure(new["rollback"]["to"].as_str() == last_good, 4, || {
                format!(
                    "{pool} goes back to {}, and the last good config is {last_good:?}",
                    new["rollback"]["to"]
                )
            })?;
        }

        let Some(config) = names(&new["history"]).first().copied() else {
            return Ok(());
        };
        if old["history"]
            .as_array()
            .is_some_and(|history| history.contains(&new["history"][0]))
        {
            return Ok(());
        }
        let was_target = old["rollout"]["target"] == config || new["rollout"]["target"] == config;
        let has_it = |node: &NodeObject| {
            if was_target {
                node.runs(config) && node.is_well()
            } else {
                node.get(CURRENT) == config
            }
        };
        let is_fallback = old["fallback"] == config
            || new["history"].as_array().is_some_and(|all| all.len() == 1);
        let has_it =
            |node: &NodeObject| has_it(node) || (is_fallback && node.get(CURRENT) == config);
        ensure(api.members(pool).any(has_it), 4, || {
            format!("{config} counts as good, and no node runs it")
        })?;
        let lacking = api
            .members(pool)
            .find(|node| !has_it(node) && !self.may_be_excused(node, pool, config, api));
        ensure(lacking.is_none(), 4, || {
            format!(
                "{config} counts as good, and has not proved itself on {}",
                lacking.unwrap().name
            )
        })?;

        let needed_soak = old["rollout"]["target"] == config
            && old["rollout"]["phase"]["name"] == "Canary"
            && old["rollout"]["cause"] == "Change"
            && new["rollout"]["cause"] == "Change"
            && api.pools[&pool]
                .policy
                .is_some_and(|policy| policy.canaries > 0);
        let has_soaked = |node: &NodeObject| {
            self.nodes[&node.name]
                .well_since
                .is_some_and(|since| api.now - since >= SOAK)
        };
        ensure(
            !needed_soak || is_fallback || api.members(pool).any(has_soaked),
            4,
            || format!("{config} counts as good without its soak"),
        )
    }

    /// Whether a rollout may end without this node.
    pub(super) fn may_be_excused(
        &self,
        node: &NodeObject,
        pool: PoolName,
        config: &str,
        api: &Api,
    ) -> bool {
        let is_long_unwell = node
            .unwell_since()
            .is_some_and(|since| api.now - since >= api.pools[&pool].node_timeout());
        if node.get(DESIRED) == config && self.was_started_by_present_rollout(node, pool) {
            return is_long_unwell && self.nodes[&node.name].was_unwell_at_start;
        }
        (node.cordoned && !node.is_drained_by_us())
            || node.held
            || node.is_leaving()
            || is_long_unwell
    }
}
