//! Publishes one event for each wave of started nodes, because one for each node would flood a
//! large cluster with events.

use std::collections::BTreeMap;
use std::time::Duration;

use mco_common::{Cluster, Context, Event, Store, counted, listing};
use mco_crds::MachineConfigPool;
use mco_rollout::{TurnCause, TurnCauses};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::observe::CachedPool;

/// The nodes that start within this time of the first one are one wave. Only the event waits for
/// this time to pass. The nodes do not.
const WAVE_DURATION: Duration = Duration::from_secs(1);

/// A node that has been given its turn.
pub(super) struct StartedNode {
    pub(super) wave: Wave,
    pub(super) node: String,
}

/// What the nodes of one wave have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wave {
    pub(super) pool: String,
    /// The nodes' new desired config, or `None` if they keep the one that they have.
    pub(super) target: Option<String>,
    pub(super) causes: TurnCauses,
}

impl Wave {
    /// The reason and the message of the wave's event.
    fn describe(&self, nodes: &[String]) -> (&'static str, String) {
        let count = counted(nodes.len(), "node");
        let names = listing(nodes, nodes.len(), ", ");
        let causes = self.causes;
        let Some(target) = &self.target else {
            return (
                "TurnStarted",
                format!("Started {count} ({causes}): {names}"),
            );
        };
        let message = if causes.is_only(TurnCause::ConfigChange) {
            format!("Targeted {count} to {target}: {names}")
        } else {
            format!("Targeted {count} to {target} ({causes}): {names}")
        };
        ("SetDesiredConfig", message)
    }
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
    for StartedNode { wave, node } in started_nodes {
        waves.entry(wave).or_default().push(node);
    }

    let pools = pools.snapshot().unwrap_or_default();
    for (wave, nodes) in waves {
        let Some(pool) = pools.get(&wave.pool) else {
            continue;
        };
        let (reason, message) = wave.describe(&nodes);
        let event = Event::normal::<MachineConfigPool>(&pool.metadata, reason, message);
        cluster.publish(event).await;
    }
}
