//! One event for each wave of nodes, not one for each node.

use std::collections::BTreeMap;
use std::time::Duration;

use mco_common::{Cluster, Context, Event, Store, counted, listing};
use mco_crds::MachineConfigPool;
use tokio::sync::mpsc;

use crate::observe::CachedPool;

/// Nodes that start within this time of the first are one wave. Only the event waits, not the nodes.
const WAVE: Duration = Duration::from_secs(1);

pub(super) struct Started {
    pub(super) pool: String,
    pub(super) target: String,
    pub(super) node: String,
}

/// The task ends when the returned sender is dropped.
pub(super) fn start(
    context: &mut Context,
    pools: Store<CachedPool>,
) -> mpsc::UnboundedSender<Started> {
    let (sender, mut started) = mpsc::unbounded_channel();
    let (cluster, stop) = (context.cluster().clone(), context.stop());
    context.spawn(async move {
        while let Some(first) = started.recv().await {
            stop.run_until_cancelled(tokio::time::sleep(WAVE)).await;
            let all = std::iter::once(first).chain(std::iter::from_fn(|| started.try_recv().ok()));
            announce(&cluster, &pools, all.collect()).await;
        }
    });
    sender
}

async fn announce(cluster: &Cluster, pools: &Store<CachedPool>, started: Vec<Started>) {
    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for Started { pool, target, node } in started {
        waves.entry((pool, target)).or_default().push(node);
    }
    let pools = pools.snapshot().unwrap_or_default();
    for ((pool, target), nodes) in waves {
        let Some(pool) = pools.get(&pool) else {
            continue;
        };
        let message = format!(
            "Targeted {} to {target}: {}",
            counted(nodes.len(), "node"),
            listing(&nodes, nodes.len(), ", ")
        );
        cluster
            .publish(Event::normal::<MachineConfigPool>(
                &pool.metadata,
                "SetDesiredConfig",
                message,
            ))
            .await;
    }
}
