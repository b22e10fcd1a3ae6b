//! Checks promises 4 and 5: which config counts as the last good one, and that the record survives
//! other writers.

use super::memory::Checker;
use super::promise::{Promise, Violation};
use super::record_json::RecordJson;
use crate::api::{Api, NodeObject, PoolName, SOAK};

/// A config that a new record has put at the front of the history.
struct NewGoodConfig<'a> {
    name: &'a str,
    /// Whether it is the target of the old record's rollout, or of the new record's.
    was_rolled_out: bool,
    /// Whether it is the pool's fallback or its first good config. Nodes may have had such a config
    /// before any rollout.
    is_fallback: bool,
}

impl NewGoodConfig<'_> {
    fn is_proven_on(&self, node: &NodeObject) -> bool {
        if self.was_rolled_out && !self.is_fallback {
            node.runs(self.name) && node.is_healthy()
        } else {
            node.current_config() == self.name
        }
    }
}

/// Promise 5.
impl Checker {
    pub(super) fn check_nothing_is_lost(
        &self,
        pool: PoolName,
        new_record: &RecordJson,
    ) -> Result<(), Violation> {
        let memory = &self.pools[&pool];
        for list in ["history", "rejected"] {
            let kept = new_record.configs_in(list);
            for config in memory.record.configs_in(list) {
                if !kept.contains(&config) && !memory.requested_configs.contains(config) {
                    return Err(Promise::RecordSurvives.broken(format!(
                        "the record of {pool} has lost {config} from its list {list:?}"
                    )));
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_not_rejected(
        &self,
        node: &NodeObject,
        pool: PoolName,
        config: &str,
    ) -> Result<(), Violation> {
        if !self.pools[&pool].record.is_rejected(config) {
            return Ok(());
        }
        let details = format!("{} is sent to {config}, which was rejected", node.name);
        Err(Promise::RecordSurvives.broken(details))
    }
}

/// Promise 4.
impl Checker {
    /// Checks that a new rollback by the rollout policy leads to the last good config.
    pub(super) fn check_rollback_target(
        &self,
        pool: PoolName,
        new_record: &RecordJson,
    ) -> Result<(), Violation> {
        let Some(rollback) = new_record.rollback() else {
            return Ok(());
        };
        let is_new = self.pools[&pool].record.rollback().is_none();
        if !is_new || new_record.latest_rejection_by_policy().is_none() {
            return Ok(());
        }

        let to = &rollback["to"];
        let last_good = new_record.last_good();
        if to.as_str() == last_good {
            return Ok(());
        }
        Err(Promise::LastGoodIsProven.broken(format!(
            "{pool} goes back to {to}, and the last good config is {last_good:?}"
        )))
    }

    /// Checks that a config which has just entered the history has earned its place there.
    pub(super) fn check_new_good_config(
        &self,
        pool: PoolName,
        new_record: &RecordJson,
        api: &Api,
    ) -> Result<(), Violation> {
        let old_record = &self.pools[&pool].record;
        let Some(config) = new_good_config(old_record, new_record) else {
            return Ok(());
        };
        let name = config.name;

        if !api.members(pool).any(|node| config.is_proven_on(node)) {
            let details = format!("{name} counts as good, and no node runs it");
            return Err(Promise::LastGoodIsProven.broken(details));
        }
        for node in api.joined_members(pool) {
            if !config.is_proven_on(node) && !self.may_be_excused(node, pool, name, api) {
                return Err(Promise::LastGoodIsProven.broken(format!(
                    "{name} counts as good, and has not proved itself on {}",
                    node.name
                )));
            }
        }

        let needed_soak = has_canaries(pool, api)
            && !config.is_fallback
            && old_record.rollout_target() == Some(name)
            && old_record.is_in_phase("Canary")
            && old_record.is_change()
            && new_record.is_change();
        if needed_soak && !api.members(pool).any(|node| self.has_soaked(node, api)) {
            let details = format!("{name} counts as good without its soak");
            return Err(Promise::LastGoodIsProven.broken(details));
        }
        Ok(())
    }

    /// Whether the rollout of a config may complete without this node.
    pub(super) fn may_be_excused(
        &self,
        node: &NodeObject,
        pool: PoolName,
        config: &str,
        api: &Api,
    ) -> bool {
        let is_long_unhealthy = api.is_long_unhealthy(node, pool);
        if node.desired_config() == config && self.was_started_by_present_rollout(node, pool) {
            return is_long_unhealthy && self.nodes[&node.name].was_unhealthy_before_turn;
        }
        node.is_cordoned_by_others() || node.held || node.is_leaving() || is_long_unhealthy
    }

    pub(super) fn has_soaked(&self, node: &NodeObject, api: &Api) -> bool {
        match self.nodes[&node.name].in_service_since {
            Some(since) => api.now - since >= SOAK,
            None => false,
        }
    }
}

fn new_good_config<'a>(old: &RecordJson, new: &'a RecordJson) -> Option<NewGoodConfig<'a>> {
    let newest_entry = new.history_entries().first()?;
    if old.history_entries().contains(newest_entry) {
        return None;
    }
    let name = newest_entry["config"].as_str()?;
    Some(NewGoodConfig {
        name,
        was_rolled_out: old.rollout_target() == Some(name) || new.rollout_target() == Some(name),
        is_fallback: old.fallback() == Some(name) || new.history_entries().len() == 1,
    })
}

pub(super) fn has_canaries(pool: PoolName, api: &Api) -> bool {
    match api.pools[&pool].policy {
        Some(policy) => policy.canaries > 0,
        None => false,
    }
}
