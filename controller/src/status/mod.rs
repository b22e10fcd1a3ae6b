//! The loop that writes the pools' status.

mod pool;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Reconciler, Wake};
use tokio::sync::watch;

use self::pool::Facts;
use crate::configs::Verdicts;
use crate::drain::Blocks;
use crate::metrics::Metrics;
use crate::observe::Caches;

/// A change after a quiet spell is written at once. Those that follow it within this time become one write.
const COALESCE: Duration = Duration::from_millis(250);
const POOLS_AT_ONCE: usize = 8;

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    verdicts: watch::Receiver<Verdicts>,
    blocks: watch::Receiver<Blocks>,
    metrics: Metrics,
) {
    let wake =
        Wake::default().on(caches.fleet.subscribe()).on(caches.pools.changes()).on(verdicts.clone()).on(blocks.clone());
    context.reconcile(Status { caches: caches.clone(), verdicts, blocks, metrics, measured: BTreeSet::new() }, wake);
}

struct Status {
    caches: Caches,
    verdicts: watch::Receiver<Verdicts>,
    blocks: watch::Receiver<Blocks>,
    metrics: Metrics,
    /// The pools that have metrics.
    measured: BTreeSet<String>,
}

impl Reconciler for Status {
    const NAME: &'static str = "status";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let (mut next, now) = (Next::default(), Timestamp::now());
        let verdicts = self.verdicts.borrow().clone();
        let blocks = self.blocks.borrow().clone();
        let statuses = self.caches.with_fleet(|pools, fleet| {
            let decide = |(name, pool): (&String, &Arc<mco_common::Stored<_>>)| {
                (Arc::clone(pool), Facts { name, pool, fleet, verdicts: &verdicts, blocks: &blocks, now }.status())
            };
            pools.iter().map(decide).collect::<Vec<_>>()
        });
        let Some(mut statuses) = statuses else { return Ok(next) };

        self.measure(statuses.iter().map(|(pool, _)| pool.name().to_owned()).collect());
        statuses.iter().for_each(|(pool, status)| self.metrics.set_counts(pool.name(), status));
        next.at_latest =
            statuses.iter().filter_map(|(_, status)| pool::blocked_grace_left(&status.conditions, now)).min();

        statuses.retain(|(pool, status)| pool.status != *status);
        if !statuses.is_empty() {
            next.not_before = COALESCE;
        }
        let writes: Vec<_> =
            statuses.iter().map(|(pool, status)| self.caches.pools.patch_status(pool, status)).collect();
        let outcomes: Vec<_> = futures::stream::iter(writes).buffer_unordered(POOLS_AT_ONCE).collect().await;
        outcomes.into_iter().collect::<Result<(), _>>().map(|()| next)
    }
}

impl Status {
    fn measure(&mut self, pools: BTreeSet<String>) {
        self.measured.difference(&pools).for_each(|gone| self.metrics.forget(gone));
        self.measured = pools;
    }
}

/// A standby must not go on serving the counts from when it led.
impl Drop for Status {
    fn drop(&mut self) {
        self.measure(BTreeSet::new());
        self.metrics.render_blocked.set(0);
    }
}
