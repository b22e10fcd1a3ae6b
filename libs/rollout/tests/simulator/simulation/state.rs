//! A story in progress.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{PoolName, PoolObject, SETTLE};
use crate::checker::Violation;
use crate::story::Setup;
use crate::world::World;

/// A world, and what its administrator remembers.
pub(crate) struct Simulation {
    pub(crate) world: World,
    /// For each pool, the configs that its MachineConfigs have rendered to, oldest first. Undoing a
    /// push removes the last one.
    pub(super) pushed: BTreeMap<PoolName, Vec<String>>,
    /// The pools as they were last exported.
    pub(super) export: BTreeMap<PoolName, PoolObject>,
    pub(super) pools_with_invalid_policy: BTreeSet<PoolName>,
}

impl Simulation {
    /// A cluster at rest, in which every pool has rolled out its config 0.
    pub(crate) fn new(setup: &Setup) -> Result<Self, Violation> {
        // The rollout policy comes second, so that the first rollout needs no soak.
        let mut world = World::new(setup);
        world.pass_time(2 * SETTLE)?;
        world.objects_mut(PoolName::Worker).policy = setup.policy;
        world.pass_time(2 * SETTLE)?;

        let mut pushed = BTreeMap::new();
        for pool in PoolName::ALL {
            pushed.insert(pool, vec![pool.config(0)]);
        }
        Ok(Self {
            world,
            pushed,
            export: BTreeMap::new(),
            pools_with_invalid_policy: BTreeSet::new(),
        })
    }

    /// Makes the pool's MachineConfigs render to this config, which the renderer then creates.
    pub(super) fn render(&mut self, pool: PoolName, config: String) {
        self.world.api.configs.get_mut(&config).unwrap().exists = true;
        self.world.objects_mut(pool).rendered = config;
    }
}
