//! The methods through which the world tells the checker what happens.

use std::collections::BTreeSet;

use super::memory::{Checker, PoolMemory, RolloutEvidence};
use super::observed::{CacheState, Disruption};
use super::promise::Violation;
use super::record_json::RecordJson;
use crate::api::{Api, NodeObject, PoolName, annotation};

impl Checker {
    /// Called in every second in which anything may have changed, before the controller acts.
    pub(crate) fn observe(&mut self, api: &Api) {
        for pool in PoolName::ALL {
            self.pool_mut(pool).note_changes(pool, api);
            self.note_cause_to_fail(pool, api);
            self.note_trouble_in_rounds(pool, api);
            self.note_patches(pool, api);
            self.note_pause(pool, api);
        }
    }

    /// For a new Node, `previous` is the Node itself.
    pub(crate) fn on_node_change(&mut self, previous: &NodeObject, node: &NodeObject, now: i64) {
        let memory = self.nodes.entry(node.name.clone()).or_default();
        memory.note_change(previous, node, now);
    }

    pub(crate) fn on_node_deletion(&mut self, node: &NodeObject, api: &Api) {
        self.note_deletion_in_round(node, api);
        if let Some(rollout) = self.nodes[&node.name].started_by
            && self.was_started_by_present_rollout(node, rollout.pool)
        {
            self.note_deletion_of_started_node(node, rollout.pool, api);
        }
    }

    /// Called just before the controller's write starts or cordons a node.
    pub(crate) fn on_disruption(
        &mut self,
        name: &str,
        disruption: Disruption,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let node = &api.nodes[name];
        let Some(pool) = api.pool_of(node) else {
            return self.check_poolless_disruption(node, api, caches);
        };
        self.check_budget(node, pool, disruption, api, caches)?;
        if !matches!(disruption, Disruption::Drain) {
            self.check_pace(node, pool, api, caches)?;
        }

        if let Disruption::Start { config } = disruption {
            if caches == CacheState::Current {
                self.check_consent(node, pool, api)?;
                self.check_not_rejected(node, pool, config)?;
                self.check_deadly_config_does_not_spread(node, pool)?;
            }
            self.note_start(name, pool, config, api.now);
        }
        if let Disruption::TurnInRound { gives_tasks } = disruption {
            if caches == CacheState::Current {
                self.check_consent(node, pool, api)?;
                self.check_may_start_in_round(node, pool, gives_tasks, api)?;
            }
            self.nodes
                .get_mut(name)
                .unwrap()
                .note_turn_in_round(api.now);
        }
        let is_drain_in_extended_turn = matches!(disruption, Disruption::Drain)
            && node.has_refresh_granted()
            && node.current_config() == node.desired_config()
            && !self.nodes[name].last_turn_was_in_round;
        if !node.is_healthy() && !is_drain_in_extended_turn {
            self.nodes.get_mut(name).unwrap().was_unhealthy_before_turn = true;
        }
        Ok(())
    }

    fn note_start(&mut self, name: &str, pool: PoolName, config: &str, now: i64) {
        // With a stale cache, a node that has just changed pools may be started by its old pool.
        let mut pools = PoolName::ALL.into_iter();
        let starting_pool = pools.find(|pool| pool.owns(config)).unwrap_or(pool);
        let rollout = self.present_rollout(starting_pool);

        let memory = self.nodes.get_mut(name).unwrap();
        memory.started_by = rollout;
        memory.last_turn_was_in_round = false;
        memory.timeout_start = now;
        memory.was_unhealthy_before_turn = false;
    }

    /// Called just after the controller has written a pool's record.
    pub(crate) fn on_record_stored(
        &mut self,
        pool: PoolName,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let new_record = RecordJson::parse(&api.pool(pool).annotations[annotation::RECORD]);
        self.check_nothing_is_lost(pool, &new_record)?;
        self.check_rejection_has_cause(pool, &new_record, api)?;
        if caches == CacheState::Current {
            self.check_rollback_target(pool, &new_record)?;
            self.check_new_good_config(pool, &new_record, api)?;
            self.check_round_has_soaked(pool, &new_record, api)?;
        }

        let memory = self.pool_mut(pool);
        if memory.record.rollout_id() != new_record.rollout_id() {
            memory.evidence = RolloutEvidence::default();
        }
        let was_asked_to_go_on = new_record
            .rollout_target()
            .is_some_and(|target| memory.requested_configs.contains(target));
        if was_asked_to_go_on && new_record.forgives_more_than(&memory.record) {
            memory.evidence.vanished_nodes = 0;
            memory.evidence.killed_nodes = 0;
        }
        memory.record = new_record;
        Ok(())
    }

    /// An administrator has asked to retry this config, or to roll back to it.
    pub(crate) fn on_config_requested(&mut self, pool: PoolName, config: &str) {
        self.pool_mut(pool).requested_configs.insert(config.into());
    }

    /// An administrator has accepted the loss of these configs, and the control plane's size.
    pub(crate) fn on_accept(&mut self, pool: PoolName, configs: &BTreeSet<String>) {
        let memory = self.pool_mut(pool);
        memory.accepted_configs.extend(configs.iter().cloned());
        memory.control_plane_size = 0;
    }

    pub(crate) fn on_controller_restart(&mut self, now: i64) {
        self.controller_started_at = now;
    }

    /// A new installation cannot know anything of the old one's pools and rollouts.
    pub(crate) fn on_reinstall(&mut self) {
        for memory in self.pools.values_mut() {
            *memory = PoolMemory::default();
        }
        for memory in self.nodes.values_mut() {
            memory.started_by = None;
            memory.turn_ended = None;
        }
    }
}
