//! Measures a rollout in which every node is drained, and has pods to evict.

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ListParams, PostParams};
use mco_crds::names::annotation::{
    CORDON, DESIRED_CONFIG, DESIRED_DRAIN, DRAIN_STARTED, LAST_APPLIED_DRAIN,
};
use mco_crds::parsed::CordonOwner;
use mco_tests::{DaemonBehavior, StandInDaemons};
use serde_json::json;

use super::CONTROLLER_MEMORY;
use super::cluster::{BenchCluster, RolloutCost};
use super::floor::{BlindClient, Floor, PodIdentity, now};
use crate::objects::{annotate, node_name, pod_on_node};
use crate::report::Report;

const PODS_PER_NODE: usize = 10;
const CONCURRENT_CREATIONS: usize = 16;

/// Besides a taint, these are the start, the cordon, the answer to the drain, and the uncordon.
const WRITES_TO_EACH_NODE: usize = 4;

/// One turn's ratio of time to floor can be a fifth off, so the median of several counts.
const TURNS: usize = 3;

/// A rollout and its floor, on a cluster of their own.
struct Turn {
    rollout: RolloutCost,
    floor: Floor,
}

impl Turn {
    fn time_in_floors(&self) -> f64 {
        self.floor.ratio_of(&self.rollout)
    }
}

pub(crate) async fn run(report: &mut Report, sizes: &[u16]) -> anyhow::Result<()> {
    for size in sizes {
        run_at_size(report, usize::from(*size)).await?;
    }
    Ok(())
}

async fn run_at_size(report: &mut Report, nodes: usize) -> anyhow::Result<()> {
    let mut turns = Vec::new();
    for _ in 0..TURNS {
        turns.push(measure_turn(nodes).await?);
    }
    turns.sort_by(|one, other| one.time_in_floors().total_cmp(&other.time_in_floors()));
    let best = &turns[0];
    let median = &turns[TURNS / 2];
    let worst = &turns[TURNS - 1];

    report.heading(&format!(
        "A rollout to {nodes} nodes that evicts {PODS_PER_NODE} pods from each, \
         in the median of {TURNS} turns"
    ))?;
    median.floor.compare(report, &median.rollout, 1.2)?;
    report.note(CONTROLLER_MEMORY, median.rollout.controller_mib, "MiB")?;
    report.note("the best turn, in floors", best.time_in_floors(), "")?;
    report.note("the worst turn, in floors", worst.time_in_floors(), "")
}

async fn measure_turn(nodes: usize) -> anyhow::Result<Turn> {
    let cluster = BenchCluster::create(nodes).await?;
    let daemons = cluster.start_daemons(DaemonBehavior::Draining).await?;

    add_pods(&cluster).await?;
    let mut controller = cluster.start_controller().await?;
    let rollout = cluster.measure_rollout(&controller, &daemons).await?;
    controller.terminate().await?;
    check_drains_are_over(&cluster).await?;

    let pods = add_pods(&cluster).await?;
    let floor = measure_floor(&cluster, &daemons, &rollout, &pods).await?;
    check_drains_are_over(&cluster).await?;
    Ok(Turn { rollout, floor })
}

async fn add_pods(cluster: &BenchCluster) -> anyhow::Result<Vec<PodIdentity>> {
    let api = cluster.prepare_for_pods().await?;
    let create = async |index: usize| {
        let name = format!("pod-{index}");
        let pod = serde_json::from_value(pod_on_node(&name, &node_name(index / PODS_PER_NODE)))?;
        let uid = api.create(&PostParams::default(), &pod).await?.metadata.uid;
        Ok(PodIdentity { name, uid })
    };
    futures::stream::iter(0..cluster.nodes * PODS_PER_NODE)
        .map(&create)
        .buffered(CONCURRENT_CREATIONS)
        .try_collect()
        .await
}

async fn measure_floor(
    cluster: &BenchCluster,
    daemons: &StandInDaemons,
    rollout: &RolloutCost,
    pods: &[PodIdentity],
) -> anyhow::Result<Floor> {
    let config = &cluster.initial_config;
    let drain = format!("drain-{config}");
    let uncordon = format!("uncordon-{config}");

    let mut cordoned = annotate(json!({CORDON: CordonOwner::Ours.as_str(), DRAIN_STARTED: now()}));
    cordoned["spec"] = json!({"unschedulable": true});
    let drained = annotate(json!({LAST_APPLIED_DRAIN: drain, DRAIN_STARTED: null}));
    let mut uncordoned = annotate(json!({LAST_APPLIED_DRAIN: uncordon, CORDON: null}));
    uncordoned["spec"] = json!({"unschedulable": false});

    let client = BlindClient::connect(cluster, daemons).await?;
    let writes = async {
        client.taint_as_in(rollout, WRITES_TO_EACH_NODE).await?;
        client.start_nodes(DESIRED_CONFIG, config).await?;
        client.answer_nodes(DESIRED_DRAIN, &drain, cordoned).await?;
        client.evict(pods).await?;
        client.answer_nodes(DESIRED_DRAIN, &drain, drained).await?;
        client
            .answer_nodes(DESIRED_DRAIN, &uncordon, uncordoned)
            .await?;
        client.wait_for_initial_config().await
    };
    client.measure(writes).await
}

/// Fails if any pod is left, or any node is still cordoned.
async fn check_drains_are_over(cluster: &BenchCluster) -> anyhow::Result<()> {
    let pods = cluster.sandbox.api::<Pod>();
    let left = pods
        .list_metadata(&ListParams::default())
        .await?
        .items
        .len();
    ensure!(left == 0, "{left} pods were not evicted");

    let nodes = cluster.sandbox.api::<Node>();
    let only_cordoned = ListParams::default().fields("spec.unschedulable=true");
    let cordoned = nodes.list_metadata(&only_cordoned).await?.items.len();
    ensure!(cordoned == 0, "{cordoned} nodes are still cordoned");
    Ok(())
}
