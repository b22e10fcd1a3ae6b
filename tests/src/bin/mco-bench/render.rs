//! From a MachineConfig's write to the pool's new target.

use std::time::{Duration, Instant};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use mco_crds::MachineConfigPool;
use mco_crds::names::{WORKER, label};
use mco_tests::Sandbox;
use serde_json::{Value, json};

use crate::measure::{Report, peak_mib};

const EDITS: usize = 41;
const POOLS: usize = 100;
const CONFIGS: usize = 2000;

/// One small file.
pub(crate) fn config(name: &str, role: &str, text: &str) -> Value {
    let file =
        json!({"path": format!("/etc/{name}"), "contents": {"source": format!("data:,{text}")}});
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": name, "labels": {label::ROLE: role}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": [file]}}},
    })
}

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let (operator, controller) = (
        sandbox.start("operator", "1", &[])?,
        sandbox.start("controller", "1", &[])?,
    );
    sandbox.rolled_out(WORKER, "").await?;
    report.heading(&format!(
        "A MachineConfig's write to its pool's new target, {EDITS} times"
    ))?;
    edits(report, &sandbox, WORKER, "two pools").await?;

    drop(controller);
    let role = |index: usize| format!("pool-{}", index % (POOLS - 2));
    let pools = (0..POOLS - 2).map(|index| {
        let roles = json!({"matchExpressions": [{"key": label::ROLE, "operator": "In", "values": [WORKER, role(index)]}]});
        let spec = json!({"machineConfigSelector": roles, "nodeSelector": {"matchLabels": {"pool": role(index)}}});
        json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfigPool", "metadata": {"name": role(index)}, "spec": spec})
    });
    let configs = (0..CONFIGS).map(|index| {
        config(
            &format!("50-config-{index}"),
            &role(index),
            &format!("{index:0200}"),
        )
    });
    futures::stream::iter(pools.chain(configs))
        .map(Ok)
        .try_for_each_concurrent(8, async |object| sandbox.put(&object).await)
        .await?;
    let controller = sandbox.start("controller", "1", &["--leader-elect=false"])?;
    for index in 0..POOLS - 2 {
        sandbox.rolled_out(&role(index), "").await?;
    }
    edits(
        report,
        &sandbox,
        &role(0),
        &format!("{CONFIGS} MachineConfigs, {POOLS} pools"),
    )
    .await?;
    report.note(
        "the controller's peak memory among those",
        peak_mib(&controller)?,
        "MiB",
    )?;
    report.at_most(
        "the operator's peak memory among those",
        peak_mib(&operator)?,
        20.0,
        "MiB",
    )
}

async fn edits(
    report: &mut Report,
    sandbox: &Sandbox,
    pool: &str,
    among: &str,
) -> anyhow::Result<()> {
    let only = watcher::Config::default().fields(&format!("metadata.name={pool}"));
    let mut targets = watcher(sandbox.api::<MachineConfigPool>(), only)
        .applied_objects()
        .map_ok(|it| it.spec.configuration.name)
        .boxed();
    let (mut target, mut times) = (
        targets.try_next().await?.context("the watch ended")?,
        Vec::new(),
    );
    for edit in 0..EDITS {
        let (before, started) = (target.clone(), Instant::now());
        sandbox
            .put(&config(&format!("99-{pool}"), pool, &edit.to_string()))
            .await?;
        while target == before {
            target = tokio::time::timeout(Duration::from_secs(30), targets.try_next())
                .await??
                .context("the watch ended")?;
        }
        times.push(started.elapsed().as_secs_f64());
        // Edits come apart, so that none queues behind the last one's aftermath.
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
    times.sort_by(f64::total_cmp);
    report.at_most(&format!("{among}: median"), times[EDITS / 2], 0.1, "s")?;
    report.at_most(&format!("{among}: worst"), times[EDITS - 1], 0.5, "s")
}
