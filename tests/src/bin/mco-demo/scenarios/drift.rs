//! A file that is edited on a host degrades its node until the edit is undone.

use std::fs;

use mco_crds::names::{WORKER, condition};

use crate::cluster::DemoCluster;
use crate::terminal::{heading, say};

pub(super) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    heading("Drift")?;

    say("Someone edits /etc/node-location on worker-3.")?;
    let path = cluster.host_path("worker-3/etc/node-location");
    let original = fs::read(&path)?;
    fs::write(&path, "RACK=elsewhere\n")?;
    sandbox
        .pool_where(WORKER, "to notice", |_, status| {
            status.conditions.is_true(condition::DEGRADED)
        })
        .await?;
    cluster
        .show_condition("mcp/worker", condition::NODE_DEGRADED)
        .await?;
    cluster.oc(&["get", "machineconfignodes"]).await?;

    say("They put it back, and the node recovers by itself.")?;
    fs::write(&path, original)?;
    sandbox
        .pool_where(WORKER, "to notice", |_, status| {
            !status.conditions.is_true(condition::DEGRADED)
        })
        .await?;
    cluster.oc(&["get", "mcp"]).await
}
