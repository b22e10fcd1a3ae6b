//! Steps that several scenarios share.

use std::collections::BTreeSet;

use mco_crds::MachineConfigPool;
use mco_crds::names::WORKER;
use serde_json::{Value, json};

use crate::cluster::DemoCluster;
use crate::terminal::say;

/// Applies a NodeConfig that gives the workers this one file.
pub(super) async fn apply_worker_file(
    cluster: &DemoCluster,
    name: &str,
    file: Value,
) -> anyhow::Result<()> {
    let config = json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "NodeConfig",
        "metadata": {"name": name},
        "spec": {"pools": [WORKER], "files": [file]},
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
