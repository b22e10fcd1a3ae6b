//! What a daemon costs while there is nothing to do, after it has made an update.

use std::time::Duration;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use mco_crds::MachineConfigNode;
use mco_crds::names::{WORKER, label};
use mco_tests::{FolderHost, Process, Sandbox, SimulatedFleet};
use serde_json::json;

const FILES: usize = 100;
const SECONDS: usize = 60;
const LIMIT_MIB: f64 = 15.0;

pub(crate) async fn run() -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
    fleet.add("master", &[]).await?;
    fleet.add_bare("real").await?;
    let daemon =
        FolderHost::create(&sandbox, "real").await?.start(&sandbox, &["--metrics-listen-address=127.0.0.1:0"])?;
    sandbox.wait_for::<MachineConfigNode>("real", "to exist", |_| true).await?;
    let _others = [sandbox.start("operator", "1", &[])?, sandbox.start("controller", "1", &["--settle=0s"])?];
    let empty = sandbox.rolled_out(WORKER, "").await?;

    sandbox.set_policy(json!({"files": [{"path": "/", "actions": [{"type": "Drain"}]}]})).await?;
    let file = |n| json!({"path": format!("/etc/{}/{n}", n % 10), "contents": {"source": format!("data:,{n:01024}")}});
    let config =
        json!({"ignition": {"version": "3.5.0"}, "storage": {"files": (0..FILES).map(file).collect::<Vec<_>>()}});
    sandbox
        .apply(&json!({
            "apiVersion": "machineconfiguration.openshift.io/v1",
            "kind": "MachineConfig",
            "metadata": {"name": "50-files", "labels": {label::ROLE: WORKER}},
            "spec": {"config": config},
        }))
        .await?;
    let target = sandbox.rolled_out(WORKER, &empty).await?;
    let is_updated = |node: &MachineConfigNode| {
        node.status
            .as_ref()
            .is_some_and(|status| status.config_version.current == target && status.conditions.holds("Updated"))
    };
    sandbox.wait_for("real", "to be updated", is_updated).await?;

    let writes = || anyhow::Ok(sandbox.plane.writes()?.iter().filter(|write| write.user == "daemon").count());
    let before = (writes()?, figure(&daemon, "io", "write_bytes:")?);
    let images: Vec<_> = (0..50)
        .map(|n| json!({"names": [format!("example.com/image@sha256:{n:064}")], "sizeBytes": 1 << 20}))
        .collect();
    for second in 0..SECONDS {
        let status = json!({"status": {"images": images, "conditions": [{"type": "Ready", "status": "True", "message": second.to_string()}]}});
        sandbox.api::<Node>().patch_status("real", &PatchParams::default(), &Patch::Merge(status)).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let (writes, bytes) = (writes()? - before.0, figure(&daemon, "io", "write_bytes:")? - before.1);
    let [resident, own, peak] =
        ["VmRSS:", "RssAnon:", "VmHWM:"].map(|key| figure(&daemon, "status", key).map(|kib| kib / 1024.0));
    let resident = resident?;
    println!("An idle daemon with {FILES} files, over {SECONDS} s in which its Node's status changes each second:");
    println!("  memory:  {resident:.1} MiB resident ({:.1} MiB not backed by files); peak {:.1} MiB", own?, peak?);
    println!("  writes:  {writes} to the API server, {bytes} bytes to disk");
    ensure!(resident < LIMIT_MIB && writes == 0 && bytes == 0.0, "the target is under {LIMIT_MIB} MiB, and no writes");
    Ok(())
}

/// A number from one of a process's files in /proc.
fn figure(process: &Process, file: &str, key: &str) -> anyhow::Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", process.id()))?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    value.with_context(|| format!("/proc has no {key}"))
}
