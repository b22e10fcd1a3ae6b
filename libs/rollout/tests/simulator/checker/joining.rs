//! Checks the rules for nodes that join and leave. They follow from promises 1, 4 and 8.

use super::budget::check_control_plane;
use super::memory::Checker;
use super::observed::{CacheState, ReportedStatus};
use super::promise::{Promise, Violation};
use crate::api::annotation::{DO_NOT_REMOVE, TURN};
use crate::api::{Api, NO_CONFIG, NodeObject, PoolName, STARTUP_TAINT};

impl Checker {
    /// Called just before the controller sends a node to a config as a new node.
    pub(crate) fn on_first_config(
        &mut self,
        name: &str,
        config: &str,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let node = &api.nodes[name];
        self.check_may_skip_budget(node, api, caches)?;
        if caches == CacheState::Current
            && let Some(pool) = api.pool_of(node)
        {
            self.check_not_rejected(node, pool, config)?;
            self.check_no_config_is_unknown(node, pool, api)?;
            self.check_config_is_proven(node, pool, config, api)?;
        }

        let memory = self.nodes.get_mut(name).unwrap();
        memory.started_by = None;
        memory.timeout_start = api.now;
        Ok(())
    }

    /// Called just before the controller lets a node reboot without a drain.
    pub(crate) fn on_waived_drain(
        &self,
        name: &str,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        self.check_may_skip_budget(&api.nodes[name], api, caches)
    }

    /// Called just before the controller lifts a node's startup taint.
    pub(crate) fn on_lifted_taint(
        &self,
        name: &str,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let node = &api.nodes[name];
        let config = node.current_config();
        if !node.is_done() || config == NO_CONFIG {
            let details = format!("{name} is opened to workloads before it has a config");
            return Err(Promise::LastGoodIsProven.broken(details));
        }
        match api.pool_of(node) {
            Some(pool) if caches == CacheState::Current => {
                self.check_not_rejected(node, pool, config)
            }
            _ => Ok(()),
        }
    }

    fn check_may_skip_budget(
        &self,
        node: &NodeObject,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        if node.is_open_to_workloads() || node.is_treated_as_joined() {
            let details = format!("{} is disturbed as a new node, and has joined", node.name);
            return Err(Promise::BudgetBoundsHarm.broken(details));
        }
        if node.role == PoolName::Master && node.is_healthy() && caches == CacheState::Current {
            let masters = api.members(PoolName::Master);
            let others: Vec<_> = masters.filter(|other| other.name != node.name).collect();
            let size = self.pools[&PoolName::Master].control_plane_size;
            check_control_plane(node, &others, size)?;
        }
        Ok(())
    }

    /// While a healthy node serves, a new one gets only a config that is in the history.
    fn check_config_is_proven(
        &self,
        node: &NodeObject,
        pool: PoolName,
        config: &str,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        let mut joined = api.joined_members(pool);
        let has_serving_node = joined
            .any(|other| other.is_open_to_workloads() && other.is_healthy() && !other.is_leaving());
        let has_good_config = record.last_good().is_some_and(|good| api.has_config(good));
        if !has_serving_node || !has_good_config || record.is_undoing() {
            return Ok(());
        }
        if record.last_good() == Some(config) {
            return Ok(());
        }
        Err(Promise::LastGoodIsProven.broken(format!(
            "the new {} gets {config}, which is not the last good config",
            node.name
        )))
    }

    /// Called at rest. Only the reasons that the rules give may keep a new worker waiting.
    pub(super) fn check_new_nodes_do_not_wait(
        &self,
        pool: PoolName,
        status: &ReportedStatus,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        let has_good_config = record.last_good().is_some_and(|good| api.has_config(good));
        if pool == PoolName::Master
            || status.state == "UnknownConfig"
            || !has_good_config
            || !self.has_settled(pool, api)
            || self.unknown_config(pool, api).is_some()
        {
            return Ok(());
        }
        for node in api.members(pool) {
            let is_skipped = node.held || node.is_leaving();
            let waits_for_controller = node.is_done() || node.awaits_admission();
            if node.is_new && node.has_taint(STARTUP_TAINT) && waits_for_controller && !is_skipped {
                let details = format!("the new {} is left waiting", node.name);
                return Err(Promise::EveryWaitHasAName.broken(details));
            }
        }
        Ok(())
    }

    /// Called at rest. Autoscalers must spare our drained nodes and soaking canaries, and no others.
    pub(super) fn check_protection(&self, pool: PoolName, api: &Api) -> Result<(), Violation> {
        if !self.has_settled(pool, api) {
            return Ok(());
        }
        let record = &self.pools[&pool].record;
        let waits_for_canaries = record.is_in_phase("Canary") || record.is_in_phase("Soaking");
        for node in api.members(pool) {
            let is_canary = waits_for_canaries
                && record.is_canary(&node.name)
                && record.rollout_target() == Some(node.desired_config());
            let has_mark = DO_NOT_REMOVE
                .iter()
                .any(|key| !node.annotation(key).is_empty());

            let name = &node.name;
            let is_canary_of_round = record.is_canary_on_trial_in_round(name);
            let has_had_turn = record.is_turn_of_round(node.annotation(TURN));
            let needs_protection =
                node.is_drained_by_us() || is_canary || (is_canary_of_round && has_had_turn);
            if needs_protection && !node.is_protected() {
                let details = format!("an autoscaler may remove {name}");
                return Err(Promise::OnlyEvidenceFails.broken(details));
            }
            if has_mark && !needs_protection && !is_canary_of_round {
                let details = format!("{name} is still protected from autoscalers");
                return Err(Promise::FleetComesToRest.broken(details));
            }
        }
        Ok(())
    }
}
