//! Decides when each pool's record is written.
//!
//! A pool has at most one write in flight, and a backoff of its own, so that a pool whose writes
//! fail holds up no other. `patch` says what to write, `write` sends it, and `events` announces it.

mod events;
mod patch;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_common::{ApiError, Backoff, Cluster, Snapshot, Stored};
use mco_rollout::{PoolDecision, Record};
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use self::events::record_events;
pub(crate) use self::patch::{are_essentials_stored, record_patch};
pub(crate) use self::write::{RecordErrors, RecordWrite};
use crate::observe::{CachedPool, Caches, PoolRenderResult};

/// A change that affects no node, such as which nodes are rebooting, is stored at most this often.
const MINOR_CHANGE_INTERVAL: Duration = Duration::from_secs(1);

/// The limit for each of the two queues of [`RecordWriter`].
const MAX_CONCURRENT_WRITES: usize = 4;

/// Paces the writes of records. Call [`Self::finish`] for each write that [`Self::begin`] returns.
pub(super) struct RecordWriter {
    caches: Caches,
    cluster: Cluster,
    errors: watch::Sender<RecordErrors>,
    pools: BTreeMap<String, PoolPacing>,
    /// Writes that change a pool's target have a queue of their own. When many pools begin their
    /// rollouts in the same moment, a new target then does not wait behind other pools' progress.
    new_target_queue: Arc<Semaphore>,
    same_target_queue: Arc<Semaphore>,
}

#[derive(Default)]
struct PoolPacing {
    has_write_in_flight: bool,
    last_write_began: Option<Instant>,
    backoff: Backoff,
}

impl PoolPacing {
    /// How long a minor change must still wait, if at all.
    fn minor_change_delay(&self) -> Option<Duration> {
        MINOR_CHANGE_INTERVAL.checked_sub(self.last_write_began?.elapsed())
    }
}

/// When a pool's record is to be written.
pub(super) enum NextWrite {
    Now(Box<RecordWrite>),
    /// The change is minor, and the last write was recent. Ask again after this time.
    After(Duration),
    /// The record is stored already, or a write is in flight.
    Nothing,
}

impl RecordWriter {
    pub(super) fn new(
        caches: Caches,
        cluster: Cluster,
        errors: watch::Sender<RecordErrors>,
    ) -> Self {
        Self {
            caches,
            cluster,
            errors,
            pools: BTreeMap::new(),
            new_target_queue: Arc::new(Semaphore::new(MAX_CONCURRENT_WRITES)),
            same_target_queue: Arc::new(Semaphore::new(MAX_CONCURRENT_WRITES)),
        }
    }

    pub(super) fn forget_deleted_pools(&mut self, existing: &Snapshot<CachedPool>) {
        self.pools
            .retain(|pool, pacing| pacing.has_write_in_flight || existing.contains_key(pool));
    }

    /// Prepares the write that stores the decided record, if one is needed and due.
    pub(super) fn begin(
        &mut self,
        pool: &Arc<Stored<CachedPool>>,
        decision: &PoolDecision,
        render_result: Option<&PoolRenderResult>,
    ) -> NextWrite {
        let record = &decision.record;
        let pacing = self.pools.entry(pool.name().to_owned()).or_default();
        if pacing.has_write_in_flight {
            return NextWrite::Nothing;
        }

        let Some(patch) = record_patch(pool, record, render_result) else {
            self.errors
                .send_if_modified(|errors| errors.remove(pool.name()).is_some());
            return NextWrite::Nothing;
        };
        if is_minor_change(pool, record, &patch)
            && let Some(delay) = pacing.minor_change_delay()
        {
            return NextWrite::After(delay);
        }

        pacing.has_write_in_flight = true;
        pacing.last_write_began = Some(Instant::now());
        // The write counts as a failure in advance. If it succeeds, `finish` resets the backoff.
        let retry_delay = pacing.backoff.fail();

        NextWrite::Now(Box::new(RecordWrite {
            caches: self.caches.clone(),
            cluster: self.cluster.clone(),
            errors: self.errors.clone(),
            queue: self.queue_for(pool, record),
            pool: pool.clone(),
            record: record.clone(),
            patch,
            events: record_events(pool, decision),
            retry_delay,
        }))
    }

    /// Allows the pool's next write.
    pub(super) fn finish(&mut self, pool: &str, outcome: &Result<(), ApiError>) {
        let Some(pacing) = self.pools.get_mut(pool) else {
            return;
        };
        pacing.has_write_in_flight = false;
        if outcome.is_ok() {
            pacing.backoff = Backoff::default();
        }
    }

    fn queue_for(&self, pool: &CachedPool, record: &Record) -> Arc<Semaphore> {
        if record.target == pool.spec.target.name {
            self.same_target_queue.clone()
        } else {
            self.new_target_queue.clone()
        }
    }
}

/// Whether the patch can wait: it affects no node, answers no request, and leaves the spec alone.
fn is_minor_change(pool: &CachedPool, record: &Record, patch: &Value) -> bool {
    are_essentials_stored(pool, record)
        && pool.annotations.request.is_none()
        && patch["spec"].is_null()
}
