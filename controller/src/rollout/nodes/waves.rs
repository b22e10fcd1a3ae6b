//! Publishes one event for each wave of started nodes, because one for each node would flood a
//! large cluster with events.

use std::collections::BTreeMap;
use std::time::Duration;

use mco_common::{Cluster, Context, Event, Store, counted, listing};
use mco_crds::MachineConfigPool;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::observe::CachedPool;

/// The nodes that start within this time of the first one are one wave. Only the event waits for
/// this time to pass. The nodes do not.
const WAVE_DURATION: Duration = Duration::from_secs(1);

/// A node whose desired config has been set to its pool's target.
pub(super) struct StartedNode {
    pub(super) pool: String,
    pub(super) target: String,
    pub(super) node: String,
}

/// What the nodes of one wave have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Wave {
    pool: String,
    target: String,
}

/// Starts the task that publishes the events. It ends when the returned sender is dropped.
pub(super) fn start(
    context: &mut Context,
    pools: Store<CachedPool>,
) -> mpsc::UnboundedSender<StartedNode> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let cluster = context.cluster().clone();
    let stop = context.stop();
    context.spawn(run(receiver, cluster, pools, stop));
    sender
}

async fn run(
    mut receiver: mpsc::UnboundedReceiver<StartedNode>,
    cluster: Cluster,
    pools: Store<CachedPool>,
    stop: CancellationToken,
) {
    while let Some(first) = receiver.recv().await {
        let end_of_wave = tokio::time::sleep(WAVE_DURATION);
        stop.run_until_cancelled(end_of_wave).await;

        let mut started_nodes = vec![first];
        while let Ok(started) = receiver.try_recv() {
            started_nodes.push(started);
        }
        publish_events(&cluster, &pools, started_nodes).await;
    }
}

async fn publish_events(
    cluster: &Cluster,
    pools: &Store<CachedPool>,
    started_nodes: Vec<StartedNode>,
) {
    let mut waves = BTreeMap::<Wave, Vec<String>>::new();
    for StartedNode { pool, target, node } in started_nodes {
        waves.entry(Wave { pool, target }).or_default().push(node);
    }

    let pools = pools.snapshot().unwrap_or_default();
    for (wave, nodes) in waves {
        let Some(pool) = pools.get(&wave.pool) else {
            continue;
        };
        let message = format!(
            "Targeted {} to {}: {}",
            counted(nodes.len(), "node"),
            wave.target,
            listing(&nodes, nodes.len(), ", ")
        );
        let event = Event::normal::<MachineConfigPool>(&pool.metadata, "SetDesiredConfig", message);
        cluster.publish(event).await;
    }
}
