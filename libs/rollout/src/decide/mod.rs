//! One decision for the whole cluster, as a list of steps.
//!
//! A decision has two halves. `update_record` brings the record of each pool up to date, which
//! needs nothing of the other pools. `move_nodes` then chooses the writes to each pool's nodes. All
//! pools share the control plane's cap and the cluster's budget, so the second half begins only
//! when the first half is done for every pool.

mod decision;
mod move_nodes;
mod update_record;

use jiff::Timestamp;

pub use self::decision::{Decision, PoolDecision};
use self::move_nodes::{decide_pool, decide_poolless};
use self::update_record::{UpdatedPool, update_record};
use crate::fleet::NO_POOL;
use crate::input::{Cluster, DEFAULT_NODE_TIMEOUT};
use crate::pool::PoolNodes;
use crate::record::Record;
use crate::schedule::{Candidate, ControlPlaneBudget, SharedBudgets};
use crate::time::Deadlines;

/// The most writes that the controller has in flight for one pool. A decision asks for no more.
pub const WRITES_PER_POOL: usize = 16;

/// Decides the record, the writes and the status of every pool.
pub fn decide(cluster: &Cluster) -> Decision {
    decide_within(cluster, WRITES_PER_POOL, None)
}

/// A decision of a forecast that is made at `horizon`. It has no limit on its writes.
pub(crate) fn decide_for_forecast(cluster: &Cluster, horizon: Timestamp) -> Decision {
    decide_within(cluster, usize::MAX, Some(horizon))
}

fn decide_within(
    cluster: &Cluster,
    max_writes: usize,
    patch_horizon: Option<Timestamp>,
) -> Decision {
    let mut deadlines = Deadlines::new(cluster.now);

    // Bring each pool's record up to date.
    let mut pools = Vec::new();
    for pool in cluster.pools {
        pools.push(update_record(cluster, pool, patch_horizon, &mut deadlines));
    }
    share_cluster_budget_fairly(cluster, &mut pools);

    // Give each group of nodes its priority, and count the unavailable nodes of all pools.
    let mut candidates_by_pool = Vec::new();
    for pool in &pools {
        candidates_by_pool.push(Candidate::all(&pool.context.nodes, &pool.record));
    }
    let poolless_nodes = poolless_nodes(cluster, &mut deadlines);
    let poolless_candidates = Candidate::all(&poolless_nodes, &Record::new());
    let mut all_candidates: Vec<_> = candidates_by_pool.iter().map(Vec::as_slice).collect();
    all_candidates.push(&poolless_candidates);
    let mut shared = SharedBudgets::new(
        control_plane_budget(cluster, &pools),
        cluster.fleet.max_unavailable(),
        &all_candidates,
    );

    // Choose the writes, pool by pool. The nodes that are in no pool come last.
    let mut decision = Decision::default();
    for (pool, candidates) in pools.iter().zip(&candidates_by_pool) {
        let pool_decision = decide_pool(
            cluster,
            pool,
            candidates,
            &mut shared,
            max_writes,
            &mut deadlines,
        );
        let name = pool.context.pool.name.to_owned();
        decision.pools.insert(name, pool_decision);
    }
    decision.poolless_writes = decide_poolless(
        cluster,
        &poolless_nodes,
        &poolless_candidates,
        &mut shared,
        max_writes,
        &mut deadlines,
    );

    decision.expires = deadlines.earliest();
    decision
}

/// The pool that comes first gets any room in the cluster's budget. So the pools are sorted by how
/// long it has been since one of their nodes moved, and a pool that waits soon comes first.
fn share_cluster_budget_fairly(cluster: &Cluster, pools: &mut [UpdatedPool]) {
    if cluster.fleet.max_unavailable().is_some() {
        pools.sort_by_key(|pool| cluster.fleet.last_moved(pool.context.pool.name));
    }
}

/// Each pool with control-plane nodes reports how many Nodes the whole control plane has lost. The
/// reports are about the same Nodes, so this takes their maximum and not their sum.
fn control_plane_budget(cluster: &Cluster, pools: &[UpdatedPool]) -> ControlPlaneBudget {
    let mut missing = 0;
    for pool in pools {
        missing = missing.max(pool.holds.missing_control_plane_nodes);
    }
    let present = cluster.fleet.control_plane_nodes();
    ControlPlaneBudget::new(present, missing, cluster.controller)
}

fn poolless_nodes<'a>(cluster: &Cluster<'a>, deadlines: &mut Deadlines) -> PoolNodes<'a> {
    PoolNodes::new(
        NO_POOL,
        cluster.fleet,
        &Record::new(),
        DEFAULT_NODE_TIMEOUT,
        deadlines,
    )
}
