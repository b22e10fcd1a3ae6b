//! Measures the time from the write of a MachineConfig to its pool's new target.

use std::time::{Duration, Instant};

use anyhow::Context;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use mco_crds::MachineConfigPool;
use mco_crds::names::WORKER;
use mco_tests::Sandbox;

use crate::objects::{custom_pool, small_config};
use crate::report::Report;
use crate::usage::peak_memory_mib;

/// The number is odd, so that one of the edits has the median time.
const EDITS: usize = 41;
/// The pause keeps an edit from queueing behind the work that the previous one caused.
const PAUSE_BETWEEN_EDITS: Duration = Duration::from_millis(400);
const RENDER_TIMEOUT: Duration = Duration::from_secs(30);

const POOLS: usize = 100;
/// The pools `master` and `worker` exist already.
const CUSTOM_POOLS: usize = POOLS - 2;
const CONFIGS: usize = 2000;
const CONCURRENT_WRITES: usize = 8;

type PoolWatch = BoxStream<'static, watcher::Result<MachineConfigPool>>;

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let operator = sandbox.start("operator", "1", &[])?;
    let controller = sandbox.start("controller", "1", &[])?;
    sandbox.rolled_out(WORKER, "").await?;

    report.heading(&format!(
        "A MachineConfig's write to its pool's new target, {EDITS} times"
    ))?;
    let times = time_edits(&sandbox, WORKER).await?;
    report_times(report, "two pools", times)?;

    // No controller runs while the objects are created, so each pool is rendered only once. The
    // killed controller still holds the lease, so its successor runs without an election.
    drop(controller);
    create_pools_and_configs(&sandbox).await?;
    let controller = sandbox.start("controller", "1", &["--leader-elect=false"])?;
    for index in 0..CUSTOM_POOLS {
        sandbox.rolled_out(&pool_name(index), "").await?;
    }

    let times = time_edits(&sandbox, &pool_name(0)).await?;
    let cluster_size = format!("{CONFIGS} MachineConfigs, {POOLS} pools");
    report_times(report, &cluster_size, times)?;

    let memory = peak_memory_mib(&controller)?;
    report.note("the controller's peak memory among those", memory, "MiB")?;
    let memory = peak_memory_mib(&operator)?;
    report.at_most(
        "the operator's peak memory among those",
        memory,
        20.0,
        "MiB",
    )
}

fn pool_name(index: usize) -> String {
    format!("pool-{index}")
}

/// Creates the custom pools, and spreads the configs evenly over them.
async fn create_pools_and_configs(sandbox: &Sandbox) -> anyhow::Result<()> {
    let mut objects = Vec::new();
    for index in 0..CUSTOM_POOLS {
        objects.push(custom_pool(&pool_name(index)));
    }
    for index in 0..CONFIGS {
        let name = format!("50-config-{index}");
        let role = pool_name(index % CUSTOM_POOLS);
        objects.push(small_config(&name, &role, &format!("{index:0200}")));
    }

    futures::stream::iter(&objects)
        .map(Ok)
        .try_for_each_concurrent(CONCURRENT_WRITES, |object| sandbox.put(object))
        .await
}

/// Edits one of the pool's configs again and again, and returns the seconds that each render took.
async fn time_edits(sandbox: &Sandbox, pool: &str) -> anyhow::Result<Vec<f64>> {
    let only_this_pool = watcher::Config::default().fields(&format!("metadata.name={pool}"));
    let mut pool_watch = watcher(sandbox.api::<MachineConfigPool>(), only_this_pool)
        .applied_objects()
        .boxed();
    let mut target = next_target(&mut pool_watch).await?;

    let mut times = Vec::new();
    for edit in 0..EDITS {
        let old_target = target.clone();
        let config = small_config(&format!("99-{pool}"), pool, &edit.to_string());

        let started = Instant::now();
        sandbox.put(&config).await?;
        while target == old_target {
            target = tokio::time::timeout(RENDER_TIMEOUT, next_target(&mut pool_watch)).await??;
        }
        times.push(started.elapsed().as_secs_f64());

        tokio::time::sleep(PAUSE_BETWEEN_EDITS).await;
    }
    Ok(times)
}

/// Waits for the pool's next event, and returns the target that the pool has then.
async fn next_target(pool_watch: &mut PoolWatch) -> anyhow::Result<String> {
    let pool = pool_watch.try_next().await?.context("the watch ended")?;
    Ok(pool.spec.configuration.name)
}

fn report_times(
    report: &mut Report,
    cluster_size: &str,
    mut times: Vec<f64>,
) -> anyhow::Result<()> {
    times.sort_by(f64::total_cmp);
    let median = times[EDITS / 2];
    let worst = times[EDITS - 1];
    report.at_most(&format!("{cluster_size}: median"), median, 0.1, "s")?;
    report.at_most(&format!("{cluster_size}: worst"), worst, 0.5, "s")
}
