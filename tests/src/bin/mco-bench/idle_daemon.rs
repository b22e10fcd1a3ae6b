//! What a daemon costs while there is nothing to do, after it has made an update.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use mco_crds::MachineConfigNode;
use mco_crds::names::{WORKER, label};
use mco_tests::{FolderHost, Sandbox, SimulatedFleet};
use serde_json::json;

use crate::measure::{Report, figure};

const FILES: usize = 100;
const SECONDS: usize = 60;

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
    fleet.add("master", &[]).await?;
    fleet.add_bare("real").await?;
    let daemon = FolderHost::create(&sandbox, "real")
        .await?
        .start(&sandbox, &["--metrics-listen-address=127.0.0.1:0"])?;
    sandbox
        .wait_for::<MachineConfigNode>("real", "to exist", |_| true)
        .await?;
    let _others = [
        sandbox.start("operator", "1", &[])?,
        sandbox.start("controller", "1", &["--settle=0s"])?,
    ];
    let empty = sandbox.rolled_out(WORKER, "").await?;

    sandbox
        .set_policy(json!({"files": [{"path": "/", "actions": [{"type": "Drain"}]}]}))
        .await?;
    let file = |n| json!({"path": format!("/etc/{}/{n}", n % 10), "contents": {"source": format!("data:,{n:01024}")}});
    let config = json!({"ignition": {"version": "3.5.0"}, "storage": {"files": (0..FILES).map(file).collect::<Vec<_>>()}});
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
        node.status.as_ref().is_some_and(|status| {
            status.config_version.current == target && status.conditions.holds("Updated")
        })
    };
    sandbox
        .wait_for("real", "to be updated", is_updated)
        .await?;

    let writes = || {
        anyhow::Ok(
            sandbox
                .plane
                .writes()?
                .iter()
                .filter(|write| write.user == "daemon")
                .count(),
        )
    };
    let before = (writes()?, figure(&daemon, "io", "write_bytes:")?);
    let images: Vec<_> = (0..50)
        .map(|n| json!({"names": [format!("example.com/image@sha256:{n:064}")], "sizeBytes": 1 << 20}))
        .collect();
    for second in 0..SECONDS {
        let status = json!({"status": {"images": images, "conditions": [{"type": "Ready", "status": "True", "message": second.to_string()}]}});
        sandbox
            .api::<Node>()
            .patch_status("real", &PatchParams::default(), &Patch::Merge(status))
            .await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let (writes, bytes) = (
        writes()? - before.0,
        figure(&daemon, "io", "write_bytes:")? - before.1,
    );
    report.heading(&format!(
        "An idle daemon with {FILES} files, for {SECONDS} s in which its Node's status changes each second"
    ))?;
    report.at_most(
        "memory, peak",
        figure(&daemon, "status", "VmHWM:")? / 1024.0,
        15.0,
        "MiB",
    )?;
    report.at_most("writes to the API server", writes as f64, 0.0, "")?;
    report.at_most("written to disk", bytes, 0.0, "bytes")
}
