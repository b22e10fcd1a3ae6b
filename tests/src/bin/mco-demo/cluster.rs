//! The demo's cluster: a control plane, a registry, and all of our programs.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use mco_crds::{MachineConfigNode, names};
use mco_tests::{FolderHost, Process, Registry, Sandbox, SimulatedFleet};
use serde_json::json;

/// The version with which the cluster is installed.
pub(crate) const INITIAL_VERSION: &str = "1.0.0";
/// The version to which the cluster upgrades.
pub(crate) const NEW_VERSION: &str = "1.1.0";

const NODES: [&str; 9] = [
    "master-0", "master-1", "master-2", "worker-0", "worker-1", "worker-2", "worker-3", "worker-4",
    "worker-5",
];

/// The reader sees nothing during the settle time, so it is short. It only has to cover the
/// objects that one `oc` command changes together.
const SETTLE_FLAG: &str = "--settle=250ms";

pub(crate) struct DemoCluster {
    // The fields are dropped in this order, so the programs stop before their API server.
    operator: Process,
    controller: Process,
    _daemons: Vec<Process>,
    /// The nodes have real daemons, so the fleet only records their history.
    pub(crate) fleet: SimulatedFleet,
    registry: Registry,
    pub(crate) sandbox: Sandbox,
}

impl DemoCluster {
    pub(crate) async fn start() -> anyhow::Result<Self> {
        let sandbox = Sandbox::empty().await?;
        sandbox.install(None).await?;
        sandbox.allow_releases().await?;

        let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
        let registry = Registry::in_memory().await?;
        let (daemons, release) = futures::try_join!(
            start_nodes(&sandbox, &fleet),
            push_release(&registry, &sandbox, INITIAL_VERSION),
        )?;

        Ok(Self {
            operator: start_operator(&sandbox, INITIAL_VERSION, &release)?,
            controller: start_controller(&sandbox, INITIAL_VERSION)?,
            _daemons: daemons,
            fleet,
            registry,
            sandbox,
        })
    }

    /// Stops the operator, and starts this version with `release` as its `--release-image`.
    pub(crate) async fn replace_operator(
        &mut self,
        version: &str,
        release: &str,
    ) -> anyhow::Result<()> {
        self.operator.terminate().await?;
        self.operator = start_operator(&self.sandbox, version, release)?;
        Ok(())
    }

    pub(crate) async fn stop_controller(&mut self) -> anyhow::Result<()> {
        self.controller.terminate().await?;
        Ok(())
    }

    pub(crate) fn start_controller(&mut self, version: &str) -> anyhow::Result<()> {
        self.controller = start_controller(&self.sandbox, version)?;
        Ok(())
    }

    /// Pushes the release of this version, and returns its image.
    pub(crate) async fn push_release(&self, version: &str) -> anyhow::Result<String> {
        push_release(&self.registry, &self.sandbox, version).await
    }

    /// Turns a path such as `worker-0/etc/motd` into a path on this machine.
    pub(crate) fn host_path(&self, path: &str) -> PathBuf {
        self.sandbox.plane.folder().join("hosts").join(path)
    }
}

/// Sets a disruption policy under which a change to any file or to these units needs only a drain.
///
/// Without the policy a change to a MachineConfig would need a reboot, and a folder cannot reboot.
pub(crate) async fn set_drain_only_policy(sandbox: &Sandbox, units: &[&str]) -> anyhow::Result<()> {
    let actions = json!([{"type": "Drain"}]);
    let mut unit_rules = Vec::new();
    for name in units {
        unit_rules.push(json!({"name": name, "actions": actions}));
    }
    let policy = json!({"files": [{"path": "/", "actions": actions}], "units": unit_rules});
    sandbox.set_policy(policy).await
}

/// Creates the nodes, and returns their daemons once each has adopted its node.
async fn start_nodes(sandbox: &Sandbox, fleet: &SimulatedFleet) -> anyhow::Result<Vec<Process>> {
    let mut daemons = Vec::new();
    for node in NODES {
        fleet.add_for_real_daemon(node).await?;
        let host = FolderHost::create(sandbox, node).await?;
        daemons.push(host.start(sandbox, &[])?);
    }
    for node in NODES {
        sandbox
            .wait_for::<MachineConfigNode>(node, "to be adopted", |_| true)
            .await?;
    }
    Ok(daemons)
}

/// No kubelet would run a Deployment here, so a release holds only the version that our
/// ClusterOperator must report.
async fn push_release(
    registry: &Registry,
    sandbox: &Sandbox,
    version: &str,
) -> anyhow::Result<String> {
    let cluster_operator = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": names::CLUSTER_OPERATOR},
        "status": {"versions": [{"name": "operator", "version": version}]},
    });
    let manifests = [("0000_80_machine-config_operator", cluster_operator)];
    registry.release(sandbox, version, &manifests, &[]).await
}

fn start_operator(sandbox: &Sandbox, version: &str, release: &str) -> anyhow::Result<Process> {
    let image = format!("example.com/mco-rs:{version}");
    let flags = [
        "--operator-image",
        &image,
        "--manage-cluster-version",
        "--release-image",
        release,
    ];
    sandbox.start("operator", version, &flags)
}

/// The new version brings a template, so that the upgrade has something to change on every node.
fn start_controller(sandbox: &Sandbox, version: &str) -> anyhow::Result<Process> {
    let etc_templates = sandbox.plane.folder().join("templates/common/files/etc");
    fs::create_dir_all(&etc_templates)?;
    if version == NEW_VERSION {
        let template = "release {{ release }}, role {{ role }}\n";
        fs::write(etc_templates.join("mco-release"), template)?;
    }
    let flags = [SETTLE_FLAG, "--templates=templates"];
    sandbox.start("controller", version, &flags)
}
