//! Promise 6: absence is not consent.

use super::{Broken, Checker, PoolMemory, ensure};
use crate::api::*;

/// No cache is stale for longer.
pub(super) const LONGEST_LAG: i64 = 12;

impl PoolMemory {
    /// Whether the pool's budget and members have been the same for longer than any cache is stale.
    pub(super) fn has_kept_its_shape(&self, now: i64) -> bool {
        now - self.reshaped_at > LONGEST_LAG
    }
}

impl Checker {
    pub(super) fn note_changes(&mut self, pool: PoolName, api: &Api) {
        let objects = &api.pools[&pool];
        let members: Vec<_> = api.members(pool).map(|node| node.number).collect();
        let memory = self.pool(pool);

        let identity = objects
            .pool
            .as_ref()
            .map(|it| (it.uid, objects.policy.is_some(), objects.rendered.clone()));
        if memory.identity != identity {
            memory.identity = identity;
            memory.changed_at = api.now;
        }
        // A size that the controller had no time to see is not held against it.
        if pool == PoolName::Master && memory.has_kept_its_shape(api.now) {
            let odd = memory
                .shape
                .members
                .len()
                .saturating_sub(1 - memory.shape.members.len() % 2);
            memory.control_plane_size = memory.control_plane_size.max(odd);
        }
        let shape = super::Shape {
            budget: objects.pool.as_ref().map(|it| it.budget),
            timeout: objects.node_timeout(),
            members,
        };
        if memory.shape != shape {
            memory.shape = shape;
            memory.reshaped_at = api.now;
        }
    }

    pub(super) fn check_consent(
        &self,
        node: &NodeObject,
        pool: PoolName,
        api: &Api,
    ) -> Result<(), Broken> {
        let name = &node.name;
        let objects = &api.pools[&pool];
        let memory = &self.pools[&pool];
        ensure(api.now - memory.changed_at >= SETTLE, 6, || {
            format!(
                "{name} starts {}s after an object of {pool} came, went or changed",
                api.now - memory.changed_at
            )
        })?;
        ensure(!objects.pool.as_ref().unwrap().paused, 6, || {
            format!("{name} starts in a paused pool")
        })?;

        let is_unknown = |config: &&str| {
            *config != "none" && !api.exists(config) && !memory.accepted.contains(*config)
        };
        let unknown = api
            .members(pool)
            .map(|node| node.get(CURRENT))
            .find(is_unknown);
        ensure(unknown.is_none(), 6, || {
            format!("{name} starts while nodes run {unknown:?}, which the cluster lacks")
        })?;

        if !node.is_done() || !node.is_well() {
            return Ok(());
        }
        let is_frozen =
            objects.policy.is_some_and(|policy| policy.is_frozen) && api.now < FREEZE_END;
        ensure(!is_frozen || memory.is_undoing(), 6, || {
            format!("{name} starts in a freeze")
        })?;
        let members = api.members(pool).count();
        ensure(members >= memory.control_plane_size, 6, || {
            format!(
                "{name} starts in a control plane of {members} that has had {}",
                memory.control_plane_size
            )
        })
    }
}
