//! Predicts what a cluster will do, by running the real decision again and again on a copy of it.
//!
//! A forecast assumes that every update succeeds and takes equally long, that health gates are
//! open, and that nothing else changes. The one exception is a node that has been unhealthy or
//! updating for `nodeTimeout`, which is not expected to come back.
//!
//! It covers the round of patching that is under way or due, and no round after that.

mod projected_cluster;
mod projected_pool;
mod projected_tasks;

use std::collections::BTreeMap;

use self::projected_cluster::ProjectedCluster;
pub use self::projected_pool::{NodeForecast, PoolForecast};
use crate::input::Cluster;

/// Far more decisions than are needed between two waves. The limit only keeps a bug from becoming
/// a hang.
const MAX_DECISIONS_PER_WAVE: usize = 100;

/// Runs a cluster forward until nothing more happens, and returns what happened in each pool.
pub fn forecast(cluster: &Cluster) -> BTreeMap<String, PoolForecast> {
    let mut projected = ProjectedCluster::new(cluster);
    let mut decisions_in_wave = 0;
    while decisions_in_wave < MAX_DECISIONS_PER_WAVE {
        let decision = projected.decide();
        decisions_in_wave += 1;

        let has_changed = projected.apply(&decision);
        if has_changed {
            continue;
        }
        let has_finished_updates = projected.finish_wave();
        if has_finished_updates {
            decisions_in_wave = 0;
            continue;
        }

        // Only time can change the decision now, as when a soak ends or a window opens.
        match decision.expires {
            Some(time) if projected.has_work_left(&decision) => projected.skip_to(time),
            _ => break,
        }
    }
    projected.into_forecasts()
}
