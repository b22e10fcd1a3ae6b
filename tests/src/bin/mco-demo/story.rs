//! What the demo shows. Each step waits for the real state, and each figure is counted from what happened.

use std::collections::BTreeSet;
use std::path::Path;

use kube::ResourceExt;
use mco_crds::names::{self, WORKER, condition};
use mco_crds::{MachineConfig, MachineConfigPool, MachineConfigPoolStatus, Selector};
use serde_json::json;

use crate::stage::{self, NEW, OLD, OLDER, Stage};

pub(crate) async fn installation(stage: &Stage) -> anyhow::Result<()> {
    stage.chapter("A new cluster")?;
    stage.say(
        "The API server, the operator, the controller and the nine daemons are real. Each daemon's host is a folder,\n\
         which cannot reboot, so the disruption policy here asks only for a drain.",
    )?;
    stage
        .sandbox
        .wait_for::<MachineConfigPool>(WORKER, "to be created", |_| true)
        .await?;
    stage
        .oc(&[
            "patch",
            "mcp",
            WORKER,
            "--type=merge",
            "-p",
            r#"{"spec":{"maxUnavailable":2}}"#,
        ])
        .await?;
    stage.sandbox.rolled_out(WORKER, "").await?;
    stage.sandbox.version_says("Available", "True").await?;
    stage.fleet.take_history().await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.oc(&["get", "co"]).await?;
    stage.oc(&["get", "clusterversion"]).await
}

pub(crate) async fn rollout(stage: &Stage) -> anyhow::Result<()> {
    stage.chapter("A rollout")?;
    let before = target(stage, WORKER).await?;
    stage
        .apply(
            "examples/chrony.yaml",
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/chrony.yaml"),
        )
        .await?;
    let begun = stage
        .sandbox
        .pool_where(WORKER, "to begin", |pool, status| {
            pool.spec.configuration.name != before && status.updated_machine_count > 0
        });
    begun.await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.sandbox.rolled_out(WORKER, &before).await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.cat("worker-0/etc/chrony.conf")?;
    tally(stage).await
}

pub(crate) async fn bad_config(stage: &Stage) -> anyhow::Result<()> {
    stage.chapter("A bad config")?;
    stage.say("This one has `mode: 644` where its author meant 0644.")?;
    apply_file(
        stage,
        "motd",
        json!({"path": "/etc/motd", "mode": 644, "contents": {"source": "data:,hello"}}),
    )
    .await?;
    stage
        .sandbox
        .report_where("to block upgrades", |status| {
            !status.conditions.holds("Upgradeable")
        })
        .await?;
    stage.oc(&["get", "mcp"]).await?;
    stage
        .condition("mcp/worker", condition::RENDER_DEGRADED)
        .await?;
    stage.condition("co/machine-config", "Upgradeable").await?;

    stage.say("The pool holds its last good config. Deleting the bad one is all that it takes.")?;
    stage.oc(&["delete", "mc", "60-worker-motd"]).await?;
    stage
        .sandbox
        .report_where("to allow upgrades", |status| {
            status.conditions.holds("Upgradeable")
        })
        .await?;
    stage.condition("co/machine-config", "Upgradeable").await?;
    tally(stage).await
}

/// Applies the MachineConfig `60-worker-<name>`, which has this one file.
async fn apply_file(stage: &Stage, name: &str, file: serde_json::Value) -> anyhow::Result<()> {
    let config = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": format!("60-worker-{name}"), "labels": {names::label::ROLE: WORKER}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": [file]}}},
    });
    stage
        .apply(
            &format!("{name}.json"),
            &stage.sandbox.file("config.json", config.to_string())?,
        )
        .await
}

pub(crate) async fn canary(stage: &Stage) -> anyhow::Result<()> {
    stage.chapter("A canary saves the fleet")?;
    stage.say("The workers get a RolloutPolicy with one canary and `onFailure: Rollback`.")?;
    let spec = json!({"canary": {"nodes": 1, "soak": "10m"}, "onFailure": "Rollback"});
    let policy = json!({"apiVersion": "mco-rs.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": WORKER}, "spec": spec});
    stage
        .apply(
            "policy.json",
            &stage.sandbox.file("policy.json", policy.to_string())?,
        )
        .await?;
    let state = async |state: &str| {
        let has_it = |_: &_, status: &MachineConfigPoolStatus| {
            status
                .conditions
                .get(condition::ROLLOUT_WAITING)
                .is_some_and(|it| it.reason == state)
        };
        stage.sandbox.pool_where(WORKER, state, has_it).await
    };
    state("Done").await?;

    stage.say(
        "This config is valid, and can fail only on a host: it puts a file below /etc/passwd.",
    )?;
    apply_file(
        stage,
        "users",
        json!({"path": "/etc/passwd/extra", "contents": {"source": "data:,hello"}}),
    )
    .await?;
    state("RolledBack").await?;
    stage.mco(&["status"]).await?;
    stage.mco(&["history", WORKER]).await?;
    tally(stage).await?;

    stage.say(
        "The canary went there and back, and the config is not tried again. The pool is degraded until it is gone.",
    )?;
    stage
        .oc(&["delete", "mc/60-worker-users", "rolloutpolicy/worker"])
        .await?;
    stage
        .sandbox
        .report_where("to allow upgrades", |status| {
            status.conditions.holds("Upgradeable")
        })
        .await?;
    stage.mco(&["wait"]).await
}

pub(crate) async fn drift(stage: &Stage) -> anyhow::Result<()> {
    stage.chapter("Drift")?;
    stage.say("Someone edits /etc/chrony.conf on worker-3.")?;
    let path = stage.on_host("worker-3/etc/chrony.conf");
    let text = std::fs::read(&path)?;
    std::fs::write(&path, "server 192.0.2.1\n")?;
    let degraded = |holds| {
        stage
            .sandbox
            .pool_where(WORKER, "to notice", move |_, status| {
                status.conditions.holds(condition::DEGRADED) == holds
            })
    };
    degraded(true).await?;
    stage
        .condition("mcp/worker", condition::NODE_DEGRADED)
        .await?;
    stage.oc(&["get", "machineconfignodes"]).await?;

    stage.say("They put it back, and the node recovers by itself.")?;
    std::fs::write(&path, text)?;
    degraded(false).await?;
    stage.oc(&["get", "mcp"]).await
}

pub(crate) async fn refused_upgrade(stage: &mut Stage) -> anyhow::Result<()> {
    stage.chapter("A refused upgrade")?;
    stage.say(&format!(
        "Someone asks for release {OLDER}, which is older than what the cluster runs."
    ))?;
    let older = stage.release(OLDER).await?;
    stage.ask_for(&older).await?;
    stage
        .sandbox
        .version_says("ReleaseAccepted", "False")
        .await?;
    stage
        .condition("clusterversion/version", "ReleaseAccepted")
        .await?;

    stage.say(
        "A restart does not let it through, even with that release in the operator's own flags.",
    )?;
    stage.operator.terminate().await?;
    stage.operator = stage::operator(&stage.sandbox, OLD, &older)?;
    // A change of the spec shows when the new process has looked.
    stage
        .sandbox
        .oc([
            "patch",
            "clusterversion",
            "version",
            "--type=merge",
            "-p",
            r#"{"spec":{"channel":"stable"}}"#,
        ])
        .await?;
    stage
        .sandbox
        .version_says("ReleaseAccepted", "False")
        .await?;
    history(stage).await
}

async fn history(stage: &Stage) -> anyhow::Result<()> {
    let columns = "custom-columns=DESIRED:.status.desired.version,HISTORY:.status.history[*].version,STATES:.status.history[*].state";
    stage.oc(&["get", "clusterversion", "-o", columns]).await
}

pub(crate) async fn upgrade(stage: &mut Stage) -> anyhow::Result<()> {
    stage.chapter("An upgrade through the version gate")?;
    stage.say(&format!("Release {NEW} brings a new file for every node."))?;
    let release = stage.release(NEW).await?;
    stage.ask_for(&release).await?;
    stage
        .sandbox
        .version_says("Progressing", "waiting on machine-config")
        .await?;
    stage.oc(&["get", "clusterversion"]).await?;
    stage.say(&format!(
        "There is no kubelet here, so the demo replaces the processes that a release's Deployments would.\n\
         The operator goes first, and the controller is still {OLD}."
    ))?;
    let (before, configs) = (target(stage, WORKER).await?, rendered_configs(stage).await?);
    stage.operator.terminate().await?;
    stage.operator = stage::operator(&stage.sandbox, NEW, &release)?;
    stage
        .sandbox
        .pool_where(WORKER, "to be blocked", |_, status| {
            status.conditions.holds(condition::RENDER_BLOCKED)
        })
        .await?;
    stage
        .sandbox
        .report_where("to be progressing", |status| {
            status.conditions.holds("Progressing")
        })
        .await?;
    stage
        .condition("mcp/worker", condition::RENDER_BLOCKED)
        .await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.oc(&["get", "co"]).await?;
    stage.say(&format!(
        "The old controller has rendered {} configs. The pools still look Updated, but the operator is not fooled: it \
         still reports {OLD}.\nNow the controller is replaced too.",
        rendered_configs(stage).await?.difference(&configs).count()
    ))?;

    stage.controller.terminate().await?;
    stage.controller = stage::controller(&stage.sandbox, NEW)?;
    stage
        .sandbox
        .pool_where(WORKER, "to begin", |pool, _| {
            pool.spec.configuration.name != before
        })
        .await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.sandbox.rolled_out(WORKER, &before).await?;
    stage.sandbox.version_says("Available", NEW).await?;
    stage.oc(&["get", "mcp"]).await?;
    stage.oc(&["get", "co"]).await?;
    stage.oc(&["get", "clusterversion"]).await?;
    history(stage).await?;
    stage.cat("master-0/etc/mco-release")?;
    stage.say(&format!(
        "The upgrade made {} rendered configs for the 2 pools.",
        rendered_configs(stage).await?.difference(&configs).count()
    ))?;
    tally(stage).await
}

/// Returns whether every pool could take them.
pub(crate) async fn own_configs(stage: &mut Stage, folder: &Path) -> anyhow::Result<bool> {
    stage.chapter("Your MachineConfigs")?;
    // No node may start before the policy covers the units.
    stage.controller.terminate().await?;
    stage.apply(&folder.to_string_lossy(), folder).await?;
    let units = stage
        .sandbox
        .oc([
            "get",
            "mc",
            "-o",
            "jsonpath={.items[*].spec.config.systemd.units[*].name}",
        ])
        .await?;
    stage
        .drain_only(&Vec::from_iter(
            units.split_whitespace().collect::<BTreeSet<_>>(),
        ))
        .await?;
    stage.controller = stage::controller(&stage.sandbox, OLD)?;
    stage.say(
        "A folder has no boot loader, so its daemon refuses kernel arguments, kernel types, extensions and OS images.",
    )?;
    let configs = stage
        .sandbox
        .api::<MachineConfig>()
        .list_metadata(&Default::default())
        .await?;
    let configs: Vec<_> = configs
        .iter()
        .filter(|config| !config.name_any().starts_with("rendered-"))
        .collect();
    let (mut degraded, mut selected) = (Vec::new(), BTreeSet::new());
    for pool in stage
        .sandbox
        .api::<MachineConfigPool>()
        .list(&Default::default())
        .await?
    {
        let selector =
            Selector::new(pool.spec.machine_config_selector.as_ref()).unwrap_or_default();
        let own = configs
            .iter()
            .filter(|config| selector.matches(|key| config.labels().get(key).map(String::as_str)));
        let own: BTreeSet<_> = own.map(|config| config.name_any()).collect();
        let (name, is_degraded) = (pool.name_any(), |status: &MachineConfigPoolStatus| {
            status.conditions.holds(condition::DEGRADED)
        });
        let settled = stage
            .sandbox
            .pool_where(&name, "to settle", |pool, status| {
                let has_all = pool.spec.configuration.source.len() == own.len();
                is_degraded(status)
                    || has_all && (pool.spec.paused || status.conditions.holds(condition::UPDATED))
            });
        if settled.await?.status.as_ref().is_some_and(is_degraded) {
            degraded.push(name);
        }
        selected.extend(own);
    }
    stage.oc(&["get", "mcp"]).await?;
    for pool in &degraded {
        stage
            .condition(&format!("mcp/{pool}"), condition::DEGRADED)
            .await?;
    }
    stage
        .oc(&[
            "get",
            "events",
            "--field-selector=type=Warning",
            "-o",
            "custom-columns=WARNINGS:.message",
        ])
        .await?;
    for name in configs
        .iter()
        .map(|config| config.name_any())
        .filter(|name| !selected.contains(name))
    {
        stage.say(&format!(
            "No pool selects {name}; give it a label such as {}=worker.",
            names::label::ROLE
        ))?;
    }
    tally(stage).await?;
    Ok(degraded.is_empty())
}

async fn tally(stage: &Stage) -> anyhow::Result<()> {
    let history = stage.fleet.take_history().await?;
    let nodes: BTreeSet<_> = history.updates.iter().map(|(node, _)| node).collect();
    stage.say(&match history.updates.len() {
        0 => "No node was touched.".into(),
        updates => format!(
            "That took {updates} updates on {} of the nodes. Down at once, at most: {} of the workers and {} of the control plane.",
            nodes.len(),
            history.most_workers_down,
            history.most_masters_down
        ),
    })
}

async fn target(stage: &Stage, pool: &str) -> anyhow::Result<String> {
    Ok(stage
        .sandbox
        .api::<MachineConfigPool>()
        .get(pool)
        .await?
        .spec
        .configuration
        .name)
}

async fn rendered_configs(stage: &Stage) -> anyhow::Result<BTreeSet<String>> {
    let all = stage
        .sandbox
        .api::<MachineConfig>()
        .list_metadata(&Default::default())
        .await?;
    Ok(all
        .iter()
        .map(ResourceExt::name_any)
        .filter(|name| name.starts_with("rendered-"))
        .collect())
}
