//! Steps that several scenarios share.

use std::collections::BTreeSet;

use mco_crds::MachineConfigPool;
use mco_crds::names::{WORKER, label};
use serde_json::{Value, json};

use crate::cluster::DemoCluster;
use crate::terminal::say;

/// Applies the MachineConfig `60-worker-<name>`, which holds this one Ignition file.
pub(super) async fn apply_worker_file(
    cluster: &DemoCluster,
    name: &str,
    file: Value,
) -> anyhow::Result<()> {
    let config = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": format!("60-worker-{name}"), "labels": {label::ROLE: WORKER}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": [file]}}},
    });
    cluster.apply_object(&format!("{name}.json"), &config).await
}

/// Returns the name of the worker pool's target.
pub(super) async fn worker_target(cluster: &DemoCluster) -> anyhow::Result<String> {
    let pools = cluster.sandbox.api::<MachineConfigPool>();
    let pool = pools.get(WORKER).await?;
    Ok(pool.spec.configuration.name)
}

pub(super) async fn wait_until_upgradeable(cluster: &DemoCluster) -> anyhow::Result<()> {
    cluster
        .sandbox
        .report_where("to allow upgrades", |status| {
            status.conditions.is_true("Upgradeable")
        })
        .await?;
    Ok(())
}

/// Says how many node updates have happened since the last summary.
pub(super) async fn summarize_updates(cluster: &DemoCluster) -> anyhow::Result<()> {
    let history = cluster.fleet.take_history().await?;
    if history.updates.is_empty() {
        return say("No node was touched.");
    }

    let mut nodes = BTreeSet::new();
    for update in &history.updates {
        nodes.insert(&update.node);
    }
    say(&format!(
        "That took {} updates on {} of the nodes. \
         Down at once, at most: {} of the workers and {} of the control plane.",
        history.updates.len(),
        nodes.len(),
        history.most_workers_updating,
        history.most_masters_updating
    ))
}
