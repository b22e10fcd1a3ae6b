//! What an administrator does on purpose: changing configs and settings, and running the CLI.

use std::collections::BTreeSet;

use mco_crds::Rollback;
use mco_rollout::{Record, Request};
use serde_json::json;

use super::state::Simulation;
use crate::api::{ConfigEffect, PolicySpec, PoolName, RenderedConfig, UpdateKind, annotation};

/// The most configs that a story's steps give one pool. With more, the oldest would leave the
/// history, and the checker would take that for a loss.
const MAX_CONFIGS: usize = 7;

/// Changes to MachineConfigs.
impl Simulation {
    pub(super) fn push_unless_history_is_full(
        &mut self,
        pool: PoolName,
        effect: ConfigEffect,
        update: UpdateKind,
    ) {
        if self.count_configs(pool) < MAX_CONFIGS {
            self.push(pool, effect, update);
        }
    }

    pub(super) fn push(&mut self, pool: PoolName, effect: ConfigEffect, update: UpdateKind) {
        let name = pool.config(self.count_configs(pool));
        self.world
            .log_event(format!("{name} is pushed: {effect:?}, {update:?}"));

        let config = RenderedConfig {
            effect,
            update,
            exists: true,
        };
        self.world.api.configs.insert(name.clone(), config);
        self.pushed.get_mut(&pool).unwrap().push(name.clone());
        self.render(pool, name);
    }

    pub(super) fn undo_push(&mut self, pool: PoolName) {
        let pushed = self.pushed.get_mut(&pool).unwrap();
        if pushed.len() <= 1 {
            return;
        }
        pushed.pop();
        let earlier = pushed.last().unwrap().clone();
        self.world.log_event(format!(
            "The last change is deleted, so that the inputs render to {earlier}"
        ));
        self.render(pool, earlier);
    }

    fn count_configs(&self, pool: PoolName) -> usize {
        let names = self.world.api.configs.keys();
        names.filter(|name| pool.owns(name)).count()
    }
}

/// Changes to a pool and its rollout policy.
impl Simulation {
    pub(super) fn pause(&mut self, pool: PoolName) {
        self.world.log_event(format!("Pool {pool} is paused"));
        self.world.edit_pool(pool, |object| object.paused = true);
    }

    pub(super) fn resume(&mut self, pool: PoolName) {
        self.world.log_event(format!("Pool {pool} is resumed"));
        self.world.edit_pool(pool, |object| object.paused = false);
    }

    pub(super) fn set_budget(&mut self, pool: PoolName, budget: usize) {
        self.world
            .log_event(format!("The budget of {pool} is set to {budget}"));
        self.world.edit_pool(pool, |object| object.budget = budget);
    }

    /// An invalid policy stays to the end, where it must not have held up any other pool.
    pub(super) fn set_policy_unless_invalid(&mut self, pool: PoolName, policy: Option<PolicySpec>) {
        if !self.pools_with_invalid_policy.contains(&pool) {
            self.set_policy(pool, policy);
        }
    }

    pub(super) fn invalidate_policy(&mut self, pool: PoolName) {
        self.pools_with_invalid_policy.insert(pool);
        let invalid = PolicySpec {
            is_invalid: true,
            ..PolicySpec::default()
        };
        self.set_policy(pool, Some(invalid));
    }

    fn set_policy(&mut self, pool: PoolName, policy: Option<PolicySpec>) {
        let spec = json!(policy.map(PolicySpec::to_json));
        self.world
            .log_event(format!("The policy of {pool} is set to {spec}"));
        self.world.objects_mut(pool).policy = policy;
    }
}

/// The CLI's commands `rollback`, `retry` and `accept`.
impl Simulation {
    pub(super) fn roll_back_to_last_good(&mut self, pool: PoolName) {
        if let Some(record) = self.read_record(pool)
            && record.rollback.is_none()
            && let Some(last_good) = record.last_good_before(&record.target)
        {
            self.roll_back(pool, &record.wanted, last_good);
        }
    }

    /// Rolls a pool back to its config 0, from whichever other config it wants or has.
    pub(crate) fn roll_back_to_first(&mut self, pool: PoolName) {
        let first = pool.config(0);
        let api = &self.world.api;
        let mut from = api.pools[&pool].rendered.clone();
        if from == first {
            let mut members = api.members(pool);
            from = match members.find(|node| node.desired_config() != first) {
                Some(node) => node.desired_config().to_owned(),
                None => String::new(),
            };
        }
        self.roll_back(pool, &from, &first);
    }

    fn roll_back(&mut self, pool: PoolName, from: &str, to: &str) {
        self.world.log_event(format!(
            "An administrator rolls {pool} back from {from} to {to}"
        ));
        self.world.checker.on_config_requested(pool, to);
        let rollback = Rollback {
            from: from.into(),
            to: to.into(),
            reason: "by hand".into(),
        };
        self.send_request(pool, &Request::Rollback(rollback));
    }

    pub(super) fn retry(&mut self, pool: PoolName) {
        let Some(record) = self.read_record(pool) else {
            return;
        };
        let config = record.wanted;
        self.world
            .log_event(format!("An administrator retries {config}"));
        self.world.checker.on_config_requested(pool, &config);
        self.send_request(pool, &Request::Retry { config });
    }

    pub(super) fn accept(&mut self, pool: PoolName) {
        let api = &self.world.api;
        let mut configs = BTreeSet::new();
        for node in api.members(pool) {
            if !api.has_config(node.current_config()) {
                configs.insert(node.current_config().to_owned());
            }
        }
        let nodes = api.nodes.values();
        let control_plane_nodes = nodes.filter(|node| node.role == PoolName::Master).count();

        self.world
            .log_event(format!("An administrator accepts what {pool} is missing"));
        self.world.checker.on_accept(pool, &configs);
        let request = Request::Accept {
            configs,
            control_plane_nodes,
        };
        self.send_request(pool, &request);
    }

    /// The record as the CLI reads it, which is from the pool alone.
    fn read_record(&self, pool: PoolName) -> Option<Record> {
        let object = self.world.api.pools[&pool].pool.as_ref()?;
        Record::parse(object.annotations.get(annotation::RECORD)?)
    }

    fn send_request(&mut self, pool: PoolName, request: &Request) {
        let patch = request.patch();
        self.world.edit_pool(pool, |object| {
            annotation::merge(&mut object.annotations, &patch);
        });
    }
}
