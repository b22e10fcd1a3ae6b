//! The end of every seeded story: all trouble stops, and the administrator takes back every bad
//! config. Each pool must then come to rest on the right config.

use std::collections::BTreeMap;

use super::state::Simulation;
use crate::api::{
    ConfigEffect, NodeObject, Platform, PoolName, Release, SETTLE, UpdateKind, annotation,
};
use crate::checker::{Promise, Violation};
use crate::story::{NodeEvent, Undo};

/// Long enough for any rollout in a story, with every timeout in it.
const TIME_FOR_ANY_ROLLOUT: i64 = 40_000;
/// Long enough for every pool to finish its round of patching, even one node at a time.
const TIME_FOR_ANY_ROUND: i64 = 20_000;
const MONTH: i64 = 30 * 24 * 3600;

impl Simulation {
    pub(super) fn run_ending(&mut self, undo: Undo) -> Result<(), Violation> {
        self.world.pass_time(20)?;
        self.repair_nodes();
        self.mend_releases();
        self.patch_every(TIME_FOR_ANY_ROLLOUT / 2);
        self.end_pauses_and_freezes();
        // Nothing mends the nodes of such a pool, and they would use the cluster's budget for ever.
        if !self.pools_with_invalid_policy.is_empty() && self.world.api.cluster_budget.is_some() {
            self.set_cluster_budget(None);
        }
        self.world.pass_time(100)?;
        for pool in PoolName::ALL {
            self.accept(pool);
        }
        self.world.pass_time(20)?;

        let mut expected_configs = BTreeMap::new();
        for pool in PoolName::ALL {
            if !self.pools_with_invalid_policy.contains(&pool) {
                expected_configs.insert(pool, self.undo_bad_configs(pool, undo)?);
            }
        }
        self.world.pass_time(TIME_FOR_ANY_ROLLOUT)?;

        // Only a rollback is promised to get past a health gate that a bad config has closed.
        for (pool, expected) in &mut expected_configs {
            if self.world.statuses[pool].state == "GateClosed" {
                self.roll_back_to_first(*pool);
                *expected = pool.config(0);
            }
        }
        self.retry_failed_tasks();
        self.world.pass_time(TIME_FOR_ANY_ROLLOUT)?;
        self.patch_every(MONTH);
        self.world.pass_time(TIME_FOR_ANY_ROUND)?;

        let world = &self.world;
        world
            .checker
            .check_at_end(&world.api, &expected_configs, &world.statuses)?;
        self.check_hosts_are_patched()
    }

    /// The checker sees no hosts, and so has to take their reports for true.
    fn check_hosts_are_patched(&self) -> Result<(), Violation> {
        let api = &self.world.api;
        for (pool, objects) in &api.pools {
            let patching = objects.policy.and_then(|policy| policy.patching);
            if patching.is_none_or(|patching| patching.excludes_package) {
                continue;
            }
            for node in api.members(*pool) {
                let os = &self.world.hosts[&node.name].os;
                if os.platform != Platform::Image && os.release + 1 < api.releases.len() {
                    let details = format!("{} ends with release {}", node.name, os.release);
                    return Err(Promise::FleetComesToRest.broken(details));
                }
            }
        }
        Ok(())
    }

    /// Ends all trouble that no config has caused. The Nodes show that as time passes.
    fn repair_nodes(&mut self) {
        let world = &mut self.world;
        world.log_event("Every node is repaired and uncordoned, and loses its hold label");
        for name in world.api.node_names() {
            let host = world.host_mut(&name);
            if host.deletion_time.is_some() {
                world.delete_node(&name);
            } else {
                host.repair();
                host.os.has_old_daemon = false;
                world.edit_node(&name, remove_hold_and_cordon);
            }
        }
    }

    /// Ends the harm that any release does, and publishes one that no host has yet.
    fn mend_releases(&mut self) {
        for release in &mut self.world.api.releases {
            release.effect = ConfigEffect::Good;
        }
        self.publish_release(Release {
            effect: ConfigEffect::Good,
            update: UpdateKind::Restart,
        });
    }

    /// Undoing a config is not promised to mend a node whose reboot or patch has failed.
    fn retry_failed_tasks(&mut self) {
        for name in self.world.api.node_names() {
            let has_failed_tasks = self.world.hosts[&name].has_failed_tasks();
            if has_failed_tasks && self.world.api.nodes[&name].has_failed() {
                self.apply_to_named_node(&name, NodeEvent::Retry);
            }
        }
    }

    /// Sets the time between rounds in every pool that is patched.
    fn patch_every(&mut self, seconds: i64) {
        for pool in PoolName::ALL {
            if let Some(policy) = &mut self.world.objects_mut(pool).policy
                && let Some(patching) = &mut policy.patching
            {
                patching.every = seconds;
            }
        }
    }

    fn end_pauses_and_freezes(&mut self) {
        for pool in PoolName::ALL {
            self.world.edit_pool(pool, |object| object.paused = false);
            if let Some(policy) = &mut self.world.objects_mut(pool).policy {
                policy.is_frozen = false;
            }
        }
    }

    /// Returns the config that the pool must end on.
    fn undo_bad_configs(&mut self, pool: PoolName, undo: Undo) -> Result<String, Violation> {
        let first = pool.config(0);
        let has_changes = self.world.api.pools[&pool].rendered != first;
        match undo {
            Undo::Edit => {
                self.push(pool, ConfigEffect::Good, UpdateKind::Reboot);
                return Ok(self.world.api.pools[&pool].rendered.clone());
            }
            Undo::Rollback if has_changes => self.roll_back_to_first(pool),
            Undo::Rollback | Undo::Deletion => self.delete_all_changes(pool)?,
        }
        Ok(first)
    }

    fn delete_all_changes(&mut self, pool: PoolName) -> Result<(), Violation> {
        self.world
            .log_event(format!("Every change to {pool} is deleted"));
        self.render(pool, pool.config(0));
        self.world.pass_time(2 * SETTLE)?;

        // Config 0 may have been rejected or halted because of a node's own trouble, which is over.
        self.retry(pool);
        self.world.pass_time(2 * SETTLE)
    }
}

/// The controller's own cordon stays, because the controller must lift that itself.
fn remove_hold_and_cordon(node: &mut NodeObject) {
    node.held = false;
    if node.annotation(annotation::CORDON) != "ours" {
        node.cordoned = false;
    }
}
