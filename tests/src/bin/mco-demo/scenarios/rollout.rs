//! A NodeConfig reaches all workers, two at a time, and gives each a file of its own.

use mco_crds::names::WORKER;

use super::steps::{summarize_updates, worker_target};
use crate::cluster::DemoCluster;
use crate::terminal::{heading, print};

/// A folder has no services, so this is an example that restarts none.
const EXAMPLE: &str = "examples/per-node-file.yaml";

pub(super) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    heading("A rollout")?;
    let old_target = worker_target(cluster).await?;

    let path = mco_tests::repository_folder().join(EXAMPLE);
    let text = std::fs::read_to_string(&path)?;
    print(&format!("\n$ cat {EXAMPLE}\n{text}"))?;
    cluster
        .oc(&["label", "node", "worker-0", "example.com/rack=r12"])
        .await?;
    cluster.apply_path(EXAMPLE, &path).await?;
    sandbox
        .pool_where(WORKER, "to begin", |pool, status| {
            pool.spec.configuration.name != old_target && status.updated_machine_count > 0
        })
        .await?;
    cluster.oc(&["get", "mcp"]).await?;

    sandbox.rolled_out(WORKER, &old_target).await?;
    cluster.oc(&["get", "mcp"]).await?;
    cluster.show_host_file("worker-0/etc/node-location")?;
    cluster.show_host_file("worker-1/etc/node-location")?;
    summarize_updates(cluster).await
}
