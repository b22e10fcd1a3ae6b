//! Checks the pause between a pool's nodes, and that the pools share the cluster's budget fairly.

use super::memory::{Checker, LONGEST_LAG};
use super::observed::{CacheState, ReportedStatus};
use super::promise::{Promise, Violation};
use crate::api::{Api, NodeObject, PAUSE, PoolName};

/// While a pool waits for the cluster's budget, each other pool may get this many waves. One is
/// that of a pool which has waited longer, and one is allowed for a stale cache.
const MAX_WAVES_AHEAD: usize = 2;

/// Collecting the evidence.
impl Checker {
    pub(super) fn note_pause(&mut self, pool: PoolName, api: &Api) {
        let has_pause = api.pools[&pool]
            .policy
            .is_some_and(|policy| policy.has_pause);
        let since = &mut self.pool_mut(pool).has_pause_since;
        *since = has_pause.then(|| since.unwrap_or(api.now));
    }

    /// Called with each status that the controller decides.
    pub(crate) fn on_status(&mut self, pool: PoolName, status: &ReportedStatus) {
        let waits_for_room = status.message.contains("the budget over all pools");
        let waves = &mut self.pool_mut(pool).waves_ahead;
        if waits_for_room {
            waves.get_or_insert_default();
        } else {
            *waves = None;
        }
    }
}

/// Checking the controller.
impl Checker {
    /// Called just before a node starts. A node in trouble waits neither for a pause nor for
    /// another pool.
    pub(super) fn check_pace(
        &mut self,
        node: &NodeObject,
        pool: PoolName,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        if caches == CacheState::Stale || !node.is_done() || !node.is_healthy() {
            return Ok(());
        }
        self.check_pause(node, pool, api)?;
        self.check_no_pool_starves(pool, api)
    }

    fn check_pause(&self, node: &NodeObject, pool: PoolName, api: &Api) -> Result<(), Violation> {
        let memory = &self.pools[&pool];
        let Some(has_pause_since) = memory.has_pause_since else {
            return Ok(());
        };
        if memory.record.is_undoing() {
            return Ok(());
        }
        for other in api.members(pool) {
            let Some(finished) = self.nodes[&other.name].turn_ended else {
                continue;
            };
            // The controller cannot time a turn that ended before it had settled with the pause.
            let is_known = finished > has_pause_since + 2 * LONGEST_LAG;
            let elapsed = api.now - finished;
            if is_known && elapsed < PAUSE && pool.owns(other.current_config()) {
                return Err(Promise::AbsenceIsNotConsent.broken(format!(
                    "{} starts only {elapsed}s after the turn of {}",
                    node.name, other.name
                )));
            }
        }
        Ok(())
    }

    fn check_no_pool_starves(&mut self, moving: PoolName, api: &Api) -> Result<(), Violation> {
        for (waiting, memory) in &mut self.pools {
            let Some(waves) = memory.waves_ahead.as_mut().filter(|_| *waiting != moving) else {
                continue;
            };
            let times = waves.entry(moving).or_default();
            times.insert(api.now);
            if times.len() > MAX_WAVES_AHEAD {
                let details = format!("{waiting} waits while {moving} takes wave after wave");
                return Err(Promise::NoPoolStarves.broken(details));
            }
        }
        Ok(())
    }
}
