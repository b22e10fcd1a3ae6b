//! A MachineConfig reaches all workers, two at a time.

use mco_crds::names::WORKER;

use super::steps::{summarize_updates, worker_target};
use crate::cluster::DemoCluster;
use crate::terminal::heading;

const EXAMPLE: &str = "examples/chrony.yaml";

pub(super) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    heading("A rollout")?;
    let old_target = worker_target(cluster).await?;

    let repository = mco_tests::repository_folder();
    cluster
        .apply_path(EXAMPLE, &repository.join(EXAMPLE))
        .await?;
    sandbox
        .pool_where(WORKER, "to begin", |pool, status| {
            pool.spec.configuration.name != old_target && status.updated_machine_count > 0
        })
        .await?;
    cluster.oc(&["get", "mcp"]).await?;

    sandbox.rolled_out(WORKER, &old_target).await?;
    cluster.oc(&["get", "mcp"]).await?;
    cluster.show_host_file("worker-0/etc/chrony.conf")?;
    summarize_updates(cluster).await
}
