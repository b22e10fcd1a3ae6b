//! Measures what a daemon costs while it has nothing to do, after it has made an update.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use mco_crds::MachineConfigNode;
use mco_crds::names::WORKER;
use mco_tests::{FolderHost, Process, Sandbox, SimulatedFleet};
use serde_json::json;

use crate::objects::{IMAGES_PER_NODE, ignition_file, machine_config};
use crate::report::Report;
use crate::usage::{bytes_written_to_disk, peak_memory_mib};

/// The node that has a real daemon.
const NODE: &str = "real";
const FILES: usize = 100;
const IDLE_SECONDS: usize = 60;

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
    fleet.add("master", &[]).await?;
    fleet.add_for_real_daemon(NODE).await?;
    let daemon = start_daemon(&sandbox).await?;
    let _operator = sandbox.start("operator", "1", &[])?;
    let _controller = sandbox.start("controller", "1", &["--settle=0s"])?;
    roll_out_files(&sandbox).await?;

    let writes_before = daemon_writes(&sandbox)?;
    let bytes_before = bytes_written_to_disk(&daemon)?;
    change_node_status_each_second(&sandbox).await?;
    let writes = daemon_writes(&sandbox)? - writes_before;
    let bytes = bytes_written_to_disk(&daemon)? - bytes_before;

    report.heading(&format!(
        "An idle daemon with {FILES} files, \
         for {IDLE_SECONDS} s in which its Node's status changes each second"
    ))?;
    report.at_most("memory, peak", peak_memory_mib(&daemon)?, 15.0, "MiB")?;
    report.at_most("writes to the API server", writes as f64, 0.0, "")?;
    report.at_most("written to disk", bytes, 0.0, "bytes")
}

/// Starts the daemon with its metrics server, and waits until it has adopted its node.
async fn start_daemon(sandbox: &Sandbox) -> anyhow::Result<Process> {
    let host = FolderHost::create(sandbox, NODE).await?;
    let daemon = host.start(sandbox, &["--metrics-listen-address=127.0.0.1:0"])?;
    sandbox
        .wait_for::<MachineConfigNode>(NODE, "to exist", |_| true)
        .await?;
    Ok(daemon)
}

/// Gives the daemon files of 1 KiB in ten folders, which it then has to watch for drift.
async fn roll_out_files(sandbox: &Sandbox) -> anyhow::Result<()> {
    let empty_config = sandbox.rolled_out(WORKER, "").await?;

    // A folder cannot reboot, so the change must need no more than a drain.
    let policy = json!({"files": [{"path": "/", "actions": [{"type": "Drain"}]}]});
    sandbox.set_policy(policy).await?;

    let mut files = Vec::new();
    for index in 0..FILES {
        let path = format!("/etc/{}/{index}", index % 10);
        files.push(ignition_file(&path, &format!("{index:01024}")));
    }
    let config = machine_config("50-files", WORKER, &files);
    sandbox.apply(&config).await?;

    let target = sandbox.rolled_out(WORKER, &empty_config).await?;
    sandbox
        .wait_for(NODE, "to be updated", |node| is_updated_to(node, &target))
        .await?;
    Ok(())
}

fn is_updated_to(node: &MachineConfigNode, config: &str) -> bool {
    let Some(status) = &node.status else {
        return false;
    };
    status.config_version.current == config && status.conditions.is_true("Updated")
}

/// Plays a busy kubelet. The daemon sees each change, and none of them concerns it.
async fn change_node_status_each_second(sandbox: &Sandbox) -> anyhow::Result<()> {
    let mut images = Vec::new();
    for index in 0..IMAGES_PER_NODE {
        let name = format!("example.com/image@sha256:{index:064}");
        images.push(json!({"names": [name], "sizeBytes": 1 << 20}));
    }

    let nodes = sandbox.api::<Node>();
    for second in 0..IDLE_SECONDS {
        let ready = json!({"type": "Ready", "status": "True", "message": second.to_string()});
        let patch = Patch::Merge(json!({"status": {"images": images, "conditions": [ready]}}));
        nodes
            .patch_status(NODE, &PatchParams::default(), &patch)
            .await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

fn daemon_writes(sandbox: &Sandbox) -> anyhow::Result<usize> {
    let writes = sandbox.plane.writes()?;
    Ok(writes.iter().filter(|write| write.user == "daemon").count())
}
