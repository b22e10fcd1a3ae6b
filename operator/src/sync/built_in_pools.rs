//! Creates the pools `master` and `worker` when they are missing. An existing pool is never
//! changed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use mco_common::{ApiError, Requeue, Snapshot, Store};
use mco_crds::MachineConfigPool;

use crate::pool::Pool;

/// Remembers since when each built-in pool has been missing.
#[derive(Default)]
pub(super) struct BuiltInPools {
    missing_since: BTreeMap<String, Instant>,
}

impl BuiltInPools {
    /// Creates each built-in pool that has been missing for `delay`, and says when the next
    /// missing pool is due.
    ///
    /// The delay protects `kubectl replace --force`, which deletes a pool and creates it again.
    /// A built-in pool created in between would take the name. The administrator's settings, such
    /// as `paused`, would then be lost, and nodes could start to update.
    pub(super) async fn create_missing(
        &mut self,
        store: &Store<Pool>,
        existing: &Snapshot<Pool>,
        delay: Duration,
    ) -> Result<Requeue, ApiError> {
        self.missing_since
            .retain(|name, _| !existing.contains_key(name));

        let mut waits = Vec::new();
        for pool in MachineConfigPool::built_in() {
            let name = pool.name_any();
            if existing.contains_key(&name) {
                continue;
            }
            let wait = delay.saturating_sub(self.missing_for(&name));
            if wait.is_zero() {
                store.create(&pool).await?;
                tracing::info!(pool = name, "created a built-in pool");
            } else {
                waits.push(wait);
            }
        }

        let mut requeue = Requeue::default();
        requeue.at_latest = waits.into_iter().min();
        Ok(requeue)
    }

    /// How long the pool has been missing. The first call for a pool starts its clock.
    fn missing_for(&mut self, name: &str) -> Duration {
        let entry = self.missing_since.entry(name.into());
        entry.or_insert_with(Instant::now).elapsed()
    }
}
