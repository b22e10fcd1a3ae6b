//! What the demo shows, with a file for each subject.
//!
//! Each step waits for the cluster's real state, and each figure is counted from what happened.

mod bad_config;
mod canary;
mod drift;
pub(crate) mod new_cluster;
mod rollout;
mod steps;
pub(crate) mod tutorial;
mod upgrade;
pub(crate) mod user_configs;

use crate::cluster::DemoCluster;

/// Shows the built-in scenarios. Their order matters: drift, for one, edits the rollout's file.
pub(crate) async fn show_tour(cluster: &mut DemoCluster) -> anyhow::Result<()> {
    rollout::show(cluster).await?;
    bad_config::show(cluster).await?;
    canary::show(cluster).await?;
    drift::show(cluster).await?;
    upgrade::show_refusal(cluster).await?;
    upgrade::show(cluster).await
}
