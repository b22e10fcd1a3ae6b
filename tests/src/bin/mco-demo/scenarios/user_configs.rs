//! `cargo demo --configs`: rolls out the reader's own configs, and says what went wrong.

use std::collections::BTreeSet;
use std::path::Path;

use kube::ResourceExt;
use kube::api::{ListParams, PartialObjectMeta};
use mco_crds::names::annotation::GENERATED_FROM;
use mco_crds::names::{condition, label};
use mco_crds::{MachineConfig, MachineConfigPool, MachineConfigPoolStatus, NodeConfig, Selector};

use super::steps::summarize_updates;
use crate::cluster::{DemoCluster, INITIAL_VERSION, set_drain_only_policy};
use crate::terminal::{heading, say};

type ConfigMetadata = PartialObjectMeta<MachineConfig>;

/// Rolls out the configs in `folder`, and returns the names of the pools that are degraded.
pub(crate) async fn show(cluster: &mut DemoCluster, folder: &Path) -> anyhow::Result<Vec<String>> {
    heading("Your configs")?;
    apply_configs(cluster, folder).await?;
    say(
        "A folder has no systemd and no boot loader, so a disruption policy asks for a drain in \
         place of a reboot.\n\
         Its daemon refuses restarts, the states of units, kernel arguments, kernel types, \
         extensions and OS images.",
    )?;
    wait_until_node_configs_are_judged(cluster).await?;

    let configs = list_input_configs(cluster).await?;
    let pools = cluster.sandbox.api::<MachineConfigPool>();
    let mut degraded_pools = Vec::new();
    let mut selected_configs = BTreeSet::new();
    for pool in pools.list(&ListParams::default()).await? {
        let inputs = configs_selected_by(&pool, &configs);
        let status = wait_for_result(cluster, &pool.name_any(), inputs.len()).await?;
        if is_degraded(&status) {
            degraded_pools.push(pool.name_any());
        }
        selected_configs.extend(inputs);
    }

    show_problems(cluster, &degraded_pools).await?;
    point_out_unselected_configs(&configs, &selected_configs)?;
    summarize_updates(cluster).await?;
    Ok(degraded_pools)
}

/// The controller is stopped meanwhile, so that no node starts its update before the disruption
/// policy covers the configs' units.
async fn apply_configs(cluster: &mut DemoCluster, folder: &Path) -> anyhow::Result<()> {
    cluster.stop_controller().await?;
    cluster
        .apply_path(&folder.to_string_lossy(), folder)
        .await?;

    let unit_names = "jsonpath={.items[*].spec.config.systemd.units[*].name}";
    let output = cluster.sandbox.oc(["get", "mc", "-o", unit_names]).await?;
    let mut units: Vec<&str> = output.split_whitespace().collect();
    units.sort_unstable();
    units.dedup();
    set_drain_only_policy(&cluster.sandbox, &units).await?;

    cluster.start_controller(INITIAL_VERSION)
}

/// The controller writes a NodeConfig's `Accepted` only after its MachineConfigs.
async fn wait_until_node_configs_are_judged(cluster: &DemoCluster) -> anyhow::Result<()> {
    let is_judged = |config: &NodeConfig| {
        let mut statuses = config.status.iter();
        statuses.any(|status| status.conditions.get(condition::ACCEPTED).is_some())
    };
    let sandbox = &cluster.sandbox;
    let api = sandbox.api::<NodeConfig>();
    for config in api.list_metadata(&ListParams::default()).await? {
        sandbox
            .wait_for(&config.name_any(), "to be judged", is_judged)
            .await?;
    }
    Ok(())
}

/// Lists every MachineConfig that is not a rendered one.
async fn list_input_configs(cluster: &DemoCluster) -> anyhow::Result<Vec<ConfigMetadata>> {
    let api = cluster.sandbox.api::<MachineConfig>();
    let mut configs = api.list_metadata(&ListParams::default()).await?.items;
    configs.retain(|config| !config.name_any().starts_with("rendered-"));
    Ok(configs)
}

fn configs_selected_by(pool: &MachineConfigPool, configs: &[ConfigMetadata]) -> BTreeSet<String> {
    let selector = Selector::new(pool.spec.machine_config_selector.as_ref()).unwrap_or_default();
    let mut names = BTreeSet::new();
    for config in configs {
        if selector.matches(|key| config.labels().get(key).map(String::as_str)) {
            names.insert(config.name_any());
        }
    }
    names
}

/// Waits until a pool is degraded, or has rendered all its inputs and has nothing more to roll out.
async fn wait_for_result(
    cluster: &DemoCluster,
    pool_name: &str,
    input_count: usize,
) -> anyhow::Result<MachineConfigPoolStatus> {
    let pool = cluster
        .sandbox
        .pool_where(pool_name, "to settle", |pool, status| {
            let is_rendered = pool.spec.configuration.source.len() == input_count;
            let is_at_rest = pool.spec.paused || status.conditions.is_true(condition::UPDATED);
            is_degraded(status) || (is_rendered && is_at_rest)
        })
        .await?;
    Ok(pool.status.unwrap_or_default())
}

fn is_degraded(status: &MachineConfigPoolStatus) -> bool {
    status.conditions.is_true(condition::DEGRADED)
}

async fn show_problems(cluster: &DemoCluster, degraded_pools: &[String]) -> anyhow::Result<()> {
    cluster.oc(&["get", "mcp"]).await?;
    for pool in degraded_pools {
        cluster
            .show_condition(&format!("mcp/{pool}"), condition::DEGRADED)
            .await?;
    }

    let only_warnings = "--field-selector=type=Warning";
    let columns = "custom-columns=WARNINGS:.message";
    cluster
        .oc(&["get", "events", only_warnings, "-o", columns])
        .await
}

fn point_out_unselected_configs(
    configs: &[ConfigMetadata],
    selected: &BTreeSet<String>,
) -> anyhow::Result<()> {
    for config in configs {
        let name = config.name_any();
        // A NodeConfig without a pool is among the warnings.
        let is_generated = config.annotations().contains_key(GENERATED_FROM);
        if !selected.contains(&name) && !is_generated {
            say(&format!(
                "No pool selects {name}; give it a label such as {}=worker.",
                label::ROLE
            ))?;
        }
    }
    Ok(())
}
