//! The events that put stored state at risk: other tools overwrite objects, and the controller
//! restarts or falls behind.

use super::state::Simulation;
use crate::api::{PoolName, PoolObject, PoolObjects};
use crate::checker::Violation;
use crate::story::{ObjectKind, RestoreScope};

/// How long a recreated object is missing. This is less than the settle time.
const TIME_MISSING: i64 = 3;
/// No cache is stale for longer than this.
const LONGEST_STALENESS: i64 = 10;

/// Other tools.
impl Simulation {
    pub(super) fn recreate(&mut self, kind: ObjectKind, pool: PoolName) -> Result<(), Violation> {
        self.world.log_event(format!(
            "The {kind:?} of {pool} is deleted, and created again {TIME_MISSING}s later"
        ));
        // A controller with a stale cache could see the object missing for longer than it is, and
        // so for longer than the settle time. The caches therefore get time to catch up first.
        let controller = &self.world.controller;
        let stale_until = controller
            .nodes_stale_until
            .max(controller.pools_stale_until);
        if stale_until > self.world.api.now {
            self.world.pass_time(LONGEST_STALENESS)?;
        }

        let original = self.world.api.pools[&pool].clone();
        self.delete_object(kind, pool);
        self.world.pass_time(TIME_MISSING)?;
        self.create_object_again(kind, pool, original);
        Ok(())
    }

    fn delete_object(&mut self, kind: ObjectKind, pool: PoolName) {
        match kind {
            ObjectKind::MachineConfig => self.render(pool, self.pushed[&pool][0].clone()),
            ObjectKind::RolloutPolicy => self.world.objects_mut(pool).policy = None,
            ObjectKind::MachineConfigPool => self.world.objects_mut(pool).pool = None,
        }
    }

    fn create_object_again(&mut self, kind: ObjectKind, pool: PoolName, original: PoolObjects) {
        let uid = self.world.next_id();
        match kind {
            ObjectKind::MachineConfig => self.render(pool, original.rendered),
            ObjectKind::RolloutPolicy => self.world.objects_mut(pool).policy = original.policy,
            ObjectKind::MachineConfigPool => {
                self.world.objects_mut(pool).pool = original.pool;
                self.world.edit_pool(pool, |object| {
                    object.uid = uid;
                    object.reset_to_manifest();
                });
            }
        }
    }

    pub(super) fn replace_pool(&mut self, pool: PoolName) {
        self.world
            .log_event(format!("Pool {pool} is replaced with its own manifest"));
        self.world.edit_pool(pool, PoolObject::reset_to_manifest);
    }

    pub(super) fn export_pools(&mut self) {
        self.world.log_event("The pools are exported");
        for (name, objects) in &self.world.api.pools {
            if let Some(pool) = &objects.pool {
                self.export.insert(*name, pool.clone());
            }
        }
    }

    pub(super) fn apply_export(&mut self) {
        self.world.log_event("The last export is applied");
        for (name, exported) in self.export.clone() {
            self.world.edit_pool(name, |pool| {
                pool.annotations.extend(exported.annotations);
                pool.target = exported.target;
            });
        }
    }

    pub(super) fn restore(&mut self, scope: RestoreScope) -> Result<(), Violation> {
        // Just after a pool has been overwritten, only its ConfigMap has the record. A backup from
        // that moment without ConfigMaps would lose it, so the controller first writes it back.
        self.world.pass_time(LONGEST_STALENESS + 1)?;

        self.world
            .log_event(format!("Everything is restored with new UIDs: {scope:?}"));
        for pool in PoolName::ALL {
            let uid = self.world.next_id();
            self.world.edit_pool(pool, |object| object.uid = uid);
            if scope == RestoreScope::WithoutConfigMaps {
                self.world.objects_mut(pool).backup = None;
            }
        }
        self.world.restart_controller();
        self.world.pass_time(1)
    }

    /// The Nodes keep their annotations, and the hosts keep their configs.
    pub(super) fn reinstall(&mut self) {
        self.world
            .log_event("The product is removed and installed again");
        for config in self.world.api.configs.values_mut() {
            config.exists = false;
        }
        self.export.clear();
        self.pools_with_invalid_policy.clear();

        for pool in PoolName::ALL {
            let uid = self.world.next_id();
            let object = PoolObject {
                uid,
                resource_version: uid,
                budget: 1,
                ..PoolObject::default()
            };
            *self.world.objects_mut(pool) = PoolObjects {
                pool: Some(object),
                ..PoolObjects::default()
            };
            self.pushed.insert(pool, vec![pool.config(0)]);
            self.render(pool, pool.config(0));
        }

        self.world.checker.on_reinstall();
        self.world.restart_controller();
    }
}

/// The controller. A cache becomes stale only while both caches are current, so that none is ever
/// more than [`LONGEST_STALENESS`] behind.
impl Simulation {
    pub(super) fn restart_controller(&mut self) {
        self.world.log_event("The controller restarts");
        self.world.restart_controller();
    }

    pub(super) fn keep_nodes_stale(&mut self, seconds: i64) {
        let world = &mut self.world;
        if !world.controller.is_behind(&world.api) {
            world.log_event(format!("The cache of nodes is stale for {seconds}s"));
            world.controller.nodes_stale_until = world.api.now + seconds;
        }
    }

    pub(super) fn keep_pools_stale(&mut self, seconds: i64) {
        let world = &mut self.world;
        if !world.controller.is_behind(&world.api) {
            world.log_event(format!("The cache of pools is stale for {seconds}s"));
            world.controller.pools_stale_until = world.api.now + seconds;
        }
    }
}
