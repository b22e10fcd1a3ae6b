//! A downgrade that is refused, and an upgrade that passes through the version gate.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::ListParams;
use mco_crds::MachineConfig;
use mco_crds::names::{WORKER, condition};

use super::steps::{summarize_updates, worker_target};
use crate::cluster::{DemoCluster, INITIAL_VERSION, NEW_VERSION, set_drain_only_policy};
use crate::commands::cluster_version_patch;
use crate::terminal::{heading, say};

const OLDER_VERSION: &str = "0.9.0";

pub(super) async fn show_refusal(cluster: &mut DemoCluster) -> anyhow::Result<()> {
    heading("A refused upgrade")?;
    say(&format!(
        "Someone asks for release {OLDER_VERSION}, which is older than what the cluster runs."
    ))?;
    let older_release = cluster.push_release(OLDER_VERSION).await?;
    cluster.request_release(&older_release).await?;
    wait_for_refusal(cluster).await?;
    cluster
        .show_condition("clusterversion/version", "ReleaseAccepted")
        .await?;

    say("A restart does not let it through, even with that release in the operator's own flags.")?;
    cluster
        .replace_operator(INITIAL_VERSION, &older_release)
        .await?;
    // Change the spec, so that the next refusal is known to come from the new process.
    let patch = cluster_version_patch(r#"{"spec":{"channel":"stable"}}"#);
    cluster.sandbox.oc(patch).await?;
    wait_for_refusal(cluster).await?;
    show_version_history(cluster).await
}

pub(super) async fn show(cluster: &mut DemoCluster) -> anyhow::Result<()> {
    heading("An upgrade through the version gate")?;
    let release = request_upgrade(cluster).await?;

    say(&format!(
        "There is no kubelet here, so the demo replaces the processes that a release's \
         Deployments would.\n\
         The operator goes first, and the controller is still {INITIAL_VERSION}."
    ))?;
    let old_target = worker_target(cluster).await?;
    let old_configs = rendered_configs(cluster).await?;
    cluster.replace_operator(NEW_VERSION, &release).await?;
    show_closed_version_gate(cluster).await?;

    let rendered = count_new_rendered_configs(cluster, &old_configs).await?;
    say(&format!(
        "The old controller has rendered {rendered} configs. The pools still look Updated, but \
         the operator is not fooled: it still reports {INITIAL_VERSION}.\n\
         Now the controller is replaced too."
    ))?;
    cluster.stop_controller().await?;
    cluster.start_controller(NEW_VERSION)?;
    show_rollout_of_upgrade(cluster, &old_target).await?;

    let rendered = count_new_rendered_configs(cluster, &old_configs).await?;
    say(&format!(
        "The upgrade made {rendered} rendered configs for the 2 pools."
    ))?;
    summarize_updates(cluster).await
}

/// Asks for the new release, and returns its image once the upgrade waits for our operator.
async fn request_upgrade(cluster: &DemoCluster) -> anyhow::Result<String> {
    say(&format!(
        "Release {NEW_VERSION} brings a new file for every node. In place of a reboot, a \
         disruption policy asks for a drain."
    ))?;
    set_drain_only_policy(&cluster.sandbox, &[]).await?;
    let release = cluster.push_release(NEW_VERSION).await?;
    cluster.request_release(&release).await?;
    cluster
        .sandbox
        .version_says("Progressing", "waiting on machine-config")
        .await?;
    cluster.oc(&["get", "clusterversion"]).await?;
    Ok(release)
}

async fn show_closed_version_gate(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    sandbox
        .pool_where(WORKER, "to be blocked", |_, status| {
            status.conditions.is_true(condition::RENDER_BLOCKED)
        })
        .await?;
    sandbox
        .report_where("to be progressing", |status| {
            status.conditions.is_true("Progressing")
        })
        .await?;

    cluster
        .show_condition("mcp/worker", condition::RENDER_BLOCKED)
        .await?;
    cluster.oc(&["get", "mcp"]).await?;
    cluster.oc(&["get", "co"]).await
}

async fn show_rollout_of_upgrade(cluster: &DemoCluster, old_target: &str) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    sandbox
        .pool_where(WORKER, "to begin", |pool, _| {
            pool.spec.configuration.name != old_target
        })
        .await?;
    cluster.oc(&["get", "mcp"]).await?;

    sandbox.rolled_out(WORKER, old_target).await?;
    sandbox.version_says("Available", NEW_VERSION).await?;
    cluster.oc(&["get", "mcp"]).await?;
    cluster.oc(&["get", "co"]).await?;
    cluster.oc(&["get", "clusterversion"]).await?;
    show_version_history(cluster).await?;
    cluster.show_host_file("master-0/etc/mco-release")
}

async fn wait_for_refusal(cluster: &DemoCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    sandbox.version_says("ReleaseAccepted", "False").await?;
    Ok(())
}

async fn show_version_history(cluster: &DemoCluster) -> anyhow::Result<()> {
    let columns = "custom-columns=DESIRED:.status.desired.version,\
                   HISTORY:.status.history[*].version,\
                   STATES:.status.history[*].state";
    cluster.oc(&["get", "clusterversion", "-o", columns]).await
}

async fn count_new_rendered_configs(
    cluster: &DemoCluster,
    old_configs: &BTreeSet<String>,
) -> anyhow::Result<usize> {
    let configs = rendered_configs(cluster).await?;
    Ok(configs.difference(old_configs).count())
}

async fn rendered_configs(cluster: &DemoCluster) -> anyhow::Result<BTreeSet<String>> {
    let api = cluster.sandbox.api::<MachineConfig>();
    let mut names = BTreeSet::new();
    for config in api.list_metadata(&ListParams::default()).await? {
        let name = config.name_any();
        if name.starts_with("rendered-") {
            names.insert(name);
        }
    }
    Ok(names)
}
