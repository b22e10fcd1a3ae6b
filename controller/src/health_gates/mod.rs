//! The loop that looks at a policy's gates, for as long as a node waits behind them.
//!
//! Each pool's look is a task of its own, so a gate that hangs delays no other pool.

mod look;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use mco_common::{ApiError, Context, Next, Reconciler, Stored};
use mco_rollout::{HealthGateQuery, HealthGateReading};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::look::Looker;
use crate::observe::{CachedPolicy, Caches, HealthGateReadings};

/// How often a gate is read again.
const PERIOD: SignedDuration = SignedDuration::from_secs(3);

pub(crate) fn start(context: &mut Context, caches: &Caches) {
    let looker = Looker {
        cluster: context.cluster().clone(),
    };
    context.reconcile(
        Gates {
            looker,
            caches: caches.clone(),
            looks: BTreeMap::new(),
        },
        caches.decision_triggers(),
    );
}

struct Gates {
    looker: Looker,
    caches: Caches,
    /// By pool, the latest look, which may still be running.
    looks: BTreeMap<String, AbortOnDropHandle<()>>,
}

/// A pool whose gates need reading.
struct Due {
    policy: Arc<Stored<CachedPolicy>>,
    query: HealthGateQuery,
}

impl Reconciler for Gates {
    const NAME: &'static str = "gates";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let now = Timestamp::now();
        let has_gates = self.has_gates();
        let due = if has_gates {
            self.due(now)
        } else {
            BTreeMap::new()
        };

        self.looks
            .retain(|pool, look| due.contains_key(pool) && !look.is_finished());
        self.caches
            .health_gate_readings
            .send_if_modified(|readings| {
                readings
                    .extract_if(.., |pool, _| !due.contains_key(pool))
                    .count()
                    > 0
            });
        for (pool, due) in due {
            if !self.looks.contains_key(&pool) && !self.has_recent_reading(&pool, &due.query, now) {
                let look = read_gates(
                    self.looker.clone(),
                    due,
                    self.caches.health_gate_readings.clone(),
                );
                self.looks
                    .insert(pool, AbortOnDropHandle::new(tokio::spawn(look)));
            }
        }

        let mut next = Next::default();
        // Also for a window that opens, which no watch tells of.
        next.at_latest = has_gates.then_some(Duration::from_secs(1));
        next.not_before = Duration::from_millis(100);
        Ok(next)
    }
}

impl Gates {
    fn has_gates(&self) -> bool {
        let policies = self.caches.policies.snapshot().unwrap_or_default();
        let mut valid = policies.values().flat_map(|stored| &stored.spec);
        valid.any(|policy| !policy.gates.is_empty())
    }

    fn due(&self, now: Timestamp) -> BTreeMap<String, Due> {
        let mut due = BTreeMap::new();
        self.caches.with_decision(now, |view, _, decision| {
            for (pool, decided) in decision.pools {
                if let (Some(policy), Some(query)) = (view.policies.get(&pool), decided.gate_query)
                {
                    due.insert(
                        pool,
                        Due {
                            policy: policy.clone(),
                            query,
                        },
                    );
                }
            }
        });
        due
    }

    fn has_recent_reading(&self, pool: &str, query: &HealthGateQuery, now: Timestamp) -> bool {
        let readings = self.caches.health_gate_readings.borrow();
        readings.get(pool).is_some_and(|last| {
            last.query == *query && now.duration_since(last.read_at).abs() < PERIOD
        })
    }
}

async fn read_gates(looker: Looker, due: Due, readings: watch::Sender<HealthGateReadings>) {
    let at = Timestamp::now();
    let gates: Vec<_> = due
        .policy
        .spec
        .iter()
        .flat_map(|policy| &policy.gates)
        .collect();
    let mut looks = Vec::new();
    for (name, check) in &gates {
        looks.push(looker.look(name, check));
    }
    let mut closed = BTreeMap::new();
    for ((name, _), why) in gates.iter().zip(join_all(looks).await) {
        if let Some(why) = why {
            closed.insert(name.clone(), why);
        }
    }
    let reading = HealthGateReading {
        query: due.query,
        read_at: at,
        closed,
    };
    readings.send_modify(|all| drop(all.insert(due.policy.name().to_owned(), reading)));
}
