//! The end of every seeded story: all trouble stops, and the administrator takes back every bad
//! config. Each pool must then come to rest on the right config.

use std::collections::BTreeMap;

use super::state::Simulation;
use crate::api::{ConfigEffect, NodeObject, PoolName, SETTLE, UpdateKind, annotation};
use crate::checker::Violation;
use crate::story::Undo;

/// Long enough for any rollout in a story, with every timeout in it.
const TIME_FOR_ANY_ROLLOUT: i64 = 40_000;

impl Simulation {
    pub(super) fn run_ending(&mut self, undo: Undo) -> Result<(), Violation> {
        self.world.pass_time(20)?;
        self.repair_nodes();
        self.end_pauses_and_freezes();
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
        self.world.pass_time(TIME_FOR_ANY_ROLLOUT)?;

        let world = &self.world;
        world
            .checker
            .check_at_end(&world.api, &expected_configs, &world.statuses)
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
                world.edit_node(&name, remove_hold_and_cordon);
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
