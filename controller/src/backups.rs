//! The loop that keeps each record's backup current, and deletes those of pools that are gone for good.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Reconciler, Wake};
use mco_rollout::Fleet;

use crate::observe::Caches;

const WRITES_AT_ONCE: usize = 2;
/// How often to look whether the last node has left a pool that is gone.
const LEFTOVER_PERIOD: Duration = Duration::from_secs(1);

pub(crate) fn start(context: &mut Context, caches: &Caches) {
    let wake = Wake::default()
        .on(caches.pools.changes())
        .on(caches.backups.changes())
        .on(caches.policies.changes())
        .on(caches.configs.changes());
    context.reconcile(
        Keeper {
            caches: caches.clone(),
            missing_since: BTreeMap::new(),
        },
        wake,
    );
}

struct Keeper {
    caches: Caches,
    missing_since: BTreeMap<String, Timestamp>,
}

impl Reconciler for Keeper {
    const NAME: &'static str = "backups";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let store = self.caches.backups.clone();
        let Some(pools) = self.caches.pools.snapshot() else {
            return Ok(Next::default());
        };
        for (name, pool) in pools.iter() {
            if let Some(record) = &pool.annotations.record {
                store.remember(name, record);
            }
        }
        let Some(newest) = store.newest_records() else {
            return Ok(Next::default());
        };

        let now = Timestamp::now();
        self.missing_since
            .retain(|pool, _| newest.contains_key(pool) && !pools.contains_key(pool));
        for pool in newest.keys().filter(|pool| !pools.contains_key(*pool)) {
            self.missing_since.entry(pool.clone()).or_insert(now);
        }
        let mut writes = Vec::new();
        for (pool, record) in newest.iter() {
            let is_gone = self.is_gone_for_good(pool, now);
            let store = &store;
            writes.push(async move {
                if is_gone {
                    store.delete(pool).await
                } else {
                    store.save(pool, record).await
                }
            });
        }
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(WRITES_AT_ONCE)
            .collect()
            .await;
        outcomes.into_iter().collect::<Result<(), _>>()?;

        let mut next = Next::default();
        next.at_latest = (!self.missing_since.is_empty()).then_some(LEFTOVER_PERIOD);
        Ok(next)
    }
}

impl Keeper {
    /// Whether a pool has been missing for the settle time, and no node has a config of it any more.
    fn is_gone_for_good(&self, pool: &str, now: Timestamp) -> bool {
        let has_settled = self
            .missing_since
            .get(pool)
            .is_some_and(|since| now.duration_since(*since) >= self.caches.settle);
        has_settled && !may_have_nodes(pool, &self.caches.fleet.borrow())
    }
}

fn may_have_nodes(pool: &str, fleet: &Fleet) -> bool {
    let is_of_pool = |config: &str| mco_crds::names::pool_of(config) == Some(pool);
    !fleet.is_synced()
        || fleet
            .all_groups()
            .any(|(node, _)| is_of_pool(&node.current) || is_of_pool(&node.desired))
}
