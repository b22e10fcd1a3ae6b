//! The cluster right after its installation.

use mco_crds::MachineConfigPool;
use mco_crds::names::WORKER;

use crate::cluster::DemoCluster;
use crate::terminal::{heading, say};

pub(crate) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    heading("A new cluster")?;
    say(
        "The API server, the operator, the controller and the nine daemons are real. \
         Each daemon's host is a folder,\n\
         which has no systemd and cannot reboot.",
    )?;

    sandbox
        .wait_for::<MachineConfigPool>(WORKER, "to be created", |_| true)
        .await?;
    let patch = r#"{"spec":{"maxUnavailable":2}}"#;
    cluster
        .oc(&["patch", "mcp", WORKER, "--type=merge", "-p", patch])
        .await?;

    sandbox.rolled_out(WORKER, "").await?;
    sandbox.version_says("Available", "True").await?;
    // The updates of the installation must not count towards the next scenario.
    cluster.fleet.take_history().await?;

    cluster.oc(&["get", "mcp"]).await?;
    cluster.oc(&["get", "co"]).await?;
    cluster.oc(&["get", "clusterversion"]).await
}
