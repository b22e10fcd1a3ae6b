//! A config that fails on a host reaches only the canary, and is rolled back.

use mco_crds::names::{WORKER, condition};
use serde_json::json;

use super::steps::{apply_worker_file, summarize_updates, wait_until_upgradeable};
use crate::cluster::DemoCluster;
use crate::terminal::{heading, say};

pub(super) async fn show(cluster: &DemoCluster) -> anyhow::Result<()> {
    heading("A canary saves the fleet")?;
    say("The workers get a RolloutPolicy with one canary and `onFailure: Rollback`.")?;
    let policy = json!({
        "apiVersion": "mco-rs.dev/v1alpha1",
        "kind": "RolloutPolicy",
        "metadata": {"name": WORKER},
        "spec": {"canary": {"nodes": 1, "soak": "10m"}, "onFailure": "Rollback"},
    });
    cluster.apply_object("policy.json", &policy).await?;
    wait_for_rollout_state(cluster, "Done").await?;

    say("This config is valid, and can fail only on a host: it puts a file below /etc/hostname.")?;
    let file = json!({"path": "/etc/hostname/extra", "text": "hello"});
    apply_worker_file(cluster, "mistake", file).await?;
    wait_for_rollout_state(cluster, "RolledBack").await?;
    cluster.kubectl_mco(&["status"]).await?;
    cluster.kubectl_mco(&["history", WORKER]).await?;
    summarize_updates(cluster).await?;

    say(
        "The canary went there and back, and the config is not tried again. \
         The pool is degraded until it is gone.",
    )?;
    cluster
        .oc(&["delete", "nodeconfig/mistake", "rolloutpolicy/worker"])
        .await?;
    wait_until_upgradeable(cluster).await?;
    cluster.kubectl_mco(&["wait"]).await
}

/// A pool reports the state of its rollout as the reason of the condition `RolloutWaiting`.
async fn wait_for_rollout_state(cluster: &DemoCluster, state: &str) -> anyhow::Result<()> {
    cluster
        .sandbox
        .pool_where(WORKER, state, |_, status| {
            match status.conditions.get(condition::ROLLOUT_WAITING) {
                Some(waiting) => waiting.reason == state,
                None => false,
            }
        })
        .await?;
    Ok(())
}
