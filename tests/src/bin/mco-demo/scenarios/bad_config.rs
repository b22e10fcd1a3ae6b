//! A NodeConfig that conflicts with another is refused before it reaches any node.

use mco_crds::names::condition;
use serde_json::json;

use super::steps::{apply_worker_file, summarize_updates, wait_until_upgradeable};
use crate::cluster::DemoCluster;
use crate::terminal::{heading, say};

pub(super) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    heading("A bad config")?;
    say("Another team applies a NodeConfig that gives /etc/node-location other contents.")?;
    let file = json!({"path": "/etc/node-location", "text": "SITE=north\n"});
    apply_worker_file(cluster, "site", file).await?;
    cluster
        .sandbox
        .report_where("to block upgrades", |status| {
            !status.conditions.is_true("Upgradeable")
        })
        .await?;

    cluster.oc(&["get", "mcp"]).await?;
    cluster
        .show_condition("mcp/worker", condition::RENDER_DEGRADED)
        .await?;
    show_upgradeable(cluster).await?;

    say("The pool holds its last good config. Deleting the bad one is all that it takes.")?;
    cluster.oc(&["delete", "nodeconfig", "site"]).await?;
    wait_until_upgradeable(cluster).await?;
    show_upgradeable(cluster).await?;
    summarize_updates(cluster).await
}

async fn show_upgradeable(cluster: &DemoCluster) -> anyhow::Result<()> {
    cluster
        .show_condition("co/machine-config", "Upgradeable")
        .await
}
