//! Measures the rollout of one MachineConfig to one pool, at 10% of the nodes at a time.
//!
//! Most of a rollout's time is the API server's. So the time is compared with a *floor*: the time
//! that the same writes to the nodes take when they are sent with no controller and no waves.
//!
//! This file measures a plain rollout. `evictions`, `secret` and `template` each add one real load,
//! and `floor` has the client that makes their floors. All of them run on a `cluster`.

mod cluster;
pub(crate) mod evictions;
mod floor;
pub(crate) mod secret;
pub(crate) mod template;

use mco_tests::DaemonBehavior;

use self::cluster::{BenchCluster, PODS, RolloutCost};
use crate::report::Report;

const WRITES_PER_NODE: &str = "the controller's writes for each node";
const CONTROLLER_CPU: &str = "the controller's CPU";
const CONTROLLER_MEMORY: &str = "the controller's peak memory";

/// The size of cluster at which the time has a target, and drains and pods are measured.
const REFERENCE_SIZE: usize = 1000;

/// What was measured on a cluster of one size.
pub(crate) struct SizeResult {
    pub(crate) nodes: usize,
    pub(crate) rollout: RolloutCost,
    pub(crate) floor_seconds: f64,
    /// The writes of our programs after the rollout, while nodes send heartbeats.
    writes_at_rest: usize,
}

/// Measures a rollout on a new cluster of each size.
pub(crate) async fn run_at_each_size(
    report: &mut Report,
    sizes: &[u16],
) -> anyhow::Result<Vec<SizeResult>> {
    let mut results = Vec::new();
    for size in sizes {
        let result = measure_size(usize::from(*size)).await?;
        report_size(report, &result)?;
        results.push(result);
    }
    report_growth(report, &results)?;
    Ok(results)
}

async fn measure_size(nodes: usize) -> anyhow::Result<SizeResult> {
    let cluster = BenchCluster::create(nodes).await?;
    let daemons = cluster.start_daemons(DaemonBehavior::Instant).await?;

    let mut controller = cluster.start_controller().await?;
    let rollout = cluster.measure_rollout(&controller, &daemons).await?;
    let writes_at_rest = cluster.count_writes_at_rest().await?;
    controller.terminate().await?;

    let floor_seconds = cluster.measure_floor(&daemons).await?;
    Ok(SizeResult {
        nodes,
        rollout,
        floor_seconds,
        writes_at_rest,
    })
}

fn report_size(report: &mut Report, result: &SizeResult) -> anyhow::Result<()> {
    let rollout = &result.rollout;
    report.heading(&format!("A rollout to {} nodes", result.nodes))?;

    report.note("time", rollout.seconds, "s")?;
    report.note("the floor", result.floor_seconds, "s")?;
    let floors = rollout.seconds / result.floor_seconds;
    if result.nodes == REFERENCE_SIZE {
        report.at_most("time, in floors", floors, 1.5, "")?;
    } else {
        report.note("time, in floors", floors, "")?;
    }

    report.at_most(WRITES_PER_NODE, rollout.writes_per_node, 2.3, "")?;
    report.note(CONTROLLER_CPU, rollout.controller_cpu_seconds, "s")?;

    let is_small = result.nodes <= REFERENCE_SIZE;
    let limit = if is_small { 25.0 } else { 40.0 };
    report.at_most(CONTROLLER_MEMORY, rollout.controller_mib, limit, "MiB")?;
    report.at_most(
        "the operator's peak memory",
        rollout.operator_mib,
        20.0,
        "MiB",
    )?;

    let writes = result.writes_at_rest as f64;
    report.at_most("writes afterwards, while nodes report", writes, 0.0, "")
}

/// Checks that the controller's work grows about linearly, if both sizes were measured.
fn report_growth(report: &mut Report, results: &[SizeResult]) -> anyhow::Result<()> {
    let Some(small) = results.iter().find(|result| result.nodes == 500) else {
        return Ok(());
    };
    let Some(large) = results.iter().find(|result| result.nodes == 5000) else {
        return Ok(());
    };

    let growth = large.rollout.controller_cpu_seconds / small.rollout.controller_cpu_seconds;
    report.heading("From 500 nodes to 5000")?;
    report.at_most("the controller's CPU grows by", growth, 12.0, "times")
}

/// Measures one rollout with the drain handshake, and one in a cluster that is full of pods.
pub(crate) async fn run_with_drains_and_pods(report: &mut Report) -> anyhow::Result<()> {
    let mut cluster = BenchCluster::create(REFERENCE_SIZE).await?;

    let rollout = measure_next_rollout(&mut cluster, DaemonBehavior::Draining).await?;
    report_variant(report, "with the drain handshake", &rollout)?;
    report.note(CONTROLLER_MEMORY, rollout.controller_mib, "MiB")?;

    cluster.add_pods().await?;
    let rollout = measure_next_rollout(&mut cluster, DaemonBehavior::Instant).await?;
    report_variant(report, &format!("among {PODS} unrelated pods"), &rollout)?;
    report.at_most(CONTROLLER_MEMORY, rollout.controller_mib, 25.0, "MiB")
}

/// Measures a rollout with a new controller, and leaves the cluster ready for another rollout.
async fn measure_next_rollout(
    cluster: &mut BenchCluster,
    behavior: DaemonBehavior,
) -> anyhow::Result<RolloutCost> {
    let daemons = cluster.start_daemons(behavior).await?;
    let mut controller = cluster.start_controller().await?;
    let rollout = cluster.measure_rollout(&controller, &daemons).await?;
    controller.terminate().await?;
    cluster.prepare_next_rollout(&daemons).await?;
    Ok(rollout)
}

fn report_variant(report: &Report, variant: &str, rollout: &RolloutCost) -> anyhow::Result<()> {
    report.heading(&format!("A rollout to {REFERENCE_SIZE} nodes {variant}"))?;
    report.note("time", rollout.seconds, "s")?;
    report.note(WRITES_PER_NODE, rollout.writes_per_node, "")?;
    report.note(CONTROLLER_CPU, rollout.controller_cpu_seconds, "s")
}
