//! One MachineConfig, rolled out to one pool at 10% a time, against the floor that the API server sets.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Patch, PatchParams};
use mco_crds::MachineConfigPool;
use mco_crds::names::{self, WORKER, annotation, label};
use mco_tests::{Manner, Process, Sandbox, StandIns};
use serde_json::{Value, json};

use crate::measure::{Report, cpu_seconds, peak_mib};

const CONNECTIONS: usize = 8;
const PODS: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(900);

pub(crate) struct Figures {
    pub(crate) nodes: usize,
    pub(crate) floor: f64,
    pub(crate) rollout: Rollout,
}

pub(crate) struct Rollout {
    pub(crate) seconds: f64,
    pub(crate) cpu: f64,
    pub(crate) controller_mib: f64,
    pub(crate) operator_mib: f64,
    writes_per_node: f64,
}

struct Fleet {
    nodes: usize,
    /// What the nodes run.
    config: String,
    operator: Process,
    sandbox: Sandbox,
}

async fn for_each(
    count: usize,
    work: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    futures::stream::iter(0..count)
        .map(Ok)
        .try_for_each_concurrent(CONNECTIONS, |index| work(index))
        .await
}

/// As a kubelet reports it, with 50 images.
fn node(index: usize, config: &str) -> Value {
    let name = format!("node-{index}");
    let labels = json!({
        "kubernetes.io/hostname": name, label::OS: "linux", "kubernetes.io/arch": "amd64", label::ZONE: format!("zone-{}", index % 3),
        "topology.kubernetes.io/region": "region", "node.kubernetes.io/instance-type": "large",
    });
    let annotations = json!({annotation::CURRENT_CONFIG: config, annotation::DESIRED_CONFIG: config, annotation::STATE: "Done"});
    let image = |n| json!({"names": [format!("example.com/team/app-{n}@sha256:{n:064}"), format!("example.com/team/app-{n}:1.{n}")], "sizeBytes": 1 << 27});
    let condition = |type_| json!({"type": type_, "status": if type_ == "Ready" { "True" } else { "False" }, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let room = json!({"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "100Gi"});
    let status = json!({
        "images": Value::from_iter((0..50).map(image)), "capacity": room, "allocatable": room,
        "conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition)),
        "addresses": [{"type": "Hostname", "address": name}],
    });
    json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "status": status})
}

impl Fleet {
    /// Nodes that run their pool's target. No controller runs, so that its first list counts.
    async fn new(nodes: usize) -> anyhow::Result<Self> {
        let sandbox = Sandbox::empty().await?;
        sandbox.install(None).await?;
        let (operator, mut controller) = (
            sandbox.start("operator", "1", &[])?,
            sandbox.start("controller", "1", &[])?,
        );
        let config = sandbox.rolled_out(WORKER, "").await?;
        controller.terminate().await?;
        let budget = Patch::Merge(json!({"spec": {"maxUnavailable": "10%"}}));
        sandbox
            .api::<MachineConfigPool>()
            .patch(WORKER, &PatchParams::default(), &budget)
            .await?;
        let api = sandbox.api::<Node>();
        for_each(nodes, async |index| {
            Ok(api
                .create(
                    &Default::default(),
                    &serde_json::from_value(node(index, &config))?,
                )
                .await
                .map(drop)?)
        })
        .await?;
        Ok(Self {
            nodes,
            config,
            operator,
            sandbox,
        })
    }

    async fn patch_all(&self, patch: Value) -> anyhow::Result<()> {
        let (api, parameters, patch) = (
            self.sandbox.api::<Node>(),
            PatchParams::default(),
            Patch::Merge(patch),
        );
        for_each(self.nodes, async |index| {
            Ok(api
                .patch_metadata(&format!("node-{index}"), &parameters, &patch)
                .await
                .map(drop)?)
        })
        .await
    }

    async fn daemons(&self, manner: Manner) -> anyhow::Result<StandIns> {
        let daemons = StandIns::start(self.sandbox.plane.client(), manner);
        tokio::time::timeout(PATIENCE, daemons.reach(self.nodes, |_| true))
            .await?
            .map(|_| daemons)
    }

    /// A rollout's writes to nodes, with no logic and no waves. It leads back to the config that they began with.
    async fn floor(&self, daemons: &StandIns) -> anyhow::Result<f64> {
        let started = Instant::now();
        self.patch_all(
            json!({"spec": {"taints": [{"key": names::UPDATE_TAINT, "effect": names::UPDATE_TAINT_EFFECT}]}}),
        )
        .await?;
        self.patch_all(
            json!({"metadata": {"annotations": {annotation::DESIRED_CONFIG: self.config}}, "spec": {"taints": []}}),
        )
        .await?;
        tokio::time::timeout(
            PATIENCE,
            daemons.reach(self.nodes, |config| config == self.config),
        )
        .await??;
        Ok(started.elapsed().as_secs_f64())
    }

    async fn add_pods(&self) -> anyhow::Result<()> {
        self.sandbox.put(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "default"}})).await?;
        let pods = kube::Api::<Pod>::namespaced(self.sandbox.plane.client(), "default");
        let pod = |index| json!({"metadata": {"name": format!("pod-{index}")}, "spec": {"containers": [{"name": "app", "image": "example.com/app"}]}});
        for_each(PODS, async |index| {
            Ok(pods
                .create(&Default::default(), &serde_json::from_value(pod(index))?)
                .await
                .map(drop)?)
        })
        .await
    }

    fn writes(&self, program: &str) -> anyhow::Result<usize> {
        Ok(self
            .sandbox
            .plane
            .writes()?
            .iter()
            .filter(|write| write.user == program && write.resource != "leases")
            .count())
    }

    /// Also returns the controller, which still runs.
    async fn roll_out(&self, daemons: &StandIns) -> anyhow::Result<(Rollout, Process)> {
        let controller = self.sandbox.start("controller", "1", &["--settle=0s"])?;
        self.sandbox
            .pool_where(WORKER, "to be counted", |_, status| {
                status.ready_machine_count as usize == self.nodes
            })
            .await?;
        let (writes, cpu, started) = (
            self.writes("controller")?,
            cpu_seconds(&controller)?,
            Instant::now(),
        );
        self.sandbox
            .put(&crate::render::config("50-mine", WORKER, &self.config))
            .await?;
        tokio::time::timeout(
            PATIENCE,
            daemons.reach(self.nodes, |config| config != self.config),
        )
        .await??;
        self.sandbox.rolled_out(WORKER, &self.config).await?;
        let seconds = started.elapsed().as_secs_f64();
        // The last wave's event comes a second later.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let rollout = Rollout {
            seconds,
            cpu: cpu_seconds(&controller)? - cpu,
            controller_mib: peak_mib(&controller)?,
            operator_mib: peak_mib(&self.operator)?,
            writes_per_node: (self.writes("controller")? - writes) as f64 / self.nodes as f64,
        };
        Ok((rollout, controller))
    }

    /// The writes of both programs while each of up to 1,000 nodes sends a status update.
    async fn writes_at_rest(&self) -> anyhow::Result<usize> {
        let (api, writes) = (self.sandbox.api::<Node>(), || {
            anyhow::Ok(self.writes("controller")? + self.writes("operator")?)
        });
        let (before, ready) = (
            writes()?,
            json!({"type": "Ready", "lastHeartbeatTime": format!("{:.0}", jiff::Timestamp::now())}),
        );
        let heartbeat = Patch::Strategic(json!({"status": {"conditions": [ready]}}));
        for_each(self.nodes.min(1000), async |index| {
            Ok(api
                .patch_status(
                    &format!("node-{index}"),
                    &PatchParams::default(),
                    &heartbeat,
                )
                .await
                .map(drop)?)
        })
        .await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(writes()? - before)
    }
}

pub(crate) async fn by_size(report: &mut Report, sizes: &[u16]) -> anyhow::Result<Vec<Figures>> {
    let mut all = Vec::new();
    for nodes in sizes.iter().map(|size| usize::from(*size)) {
        let fleet = Fleet::new(nodes).await?;
        let daemons = fleet.daemons(Manner::Instant).await?;
        let (rollout, mut controller) = fleet.roll_out(&daemons).await?;
        let at_rest = fleet.writes_at_rest().await?;
        controller.terminate().await?;
        let floor = fleet.floor(&daemons).await?;

        report.heading(&format!("A rollout to {nodes} nodes"))?;
        report.note("time", rollout.seconds, "s")?;
        report.note("the floor", floor, "s")?;
        report.at_most(
            "time, in floors",
            rollout.seconds / floor,
            (nodes == 1000).then_some(1.5),
            "",
        )?;
        report.at_most(
            "the controller's writes for each node",
            rollout.writes_per_node,
            2.3,
            "",
        )?;
        report.note("the controller's CPU", rollout.cpu, "s")?;
        report.at_most(
            "the controller's peak memory",
            rollout.controller_mib,
            if nodes <= 1000 { 25.0 } else { 40.0 },
            "MiB",
        )?;
        report.at_most(
            "the operator's peak memory",
            rollout.operator_mib,
            20.0,
            "MiB",
        )?;
        report.at_most(
            "writes afterwards, while nodes report",
            at_rest as f64,
            0.0,
            "",
        )?;
        all.push(Figures {
            nodes,
            floor,
            rollout,
        });
    }
    if let [Some(small), Some(large)] =
        [500, 5000].map(|size| all.iter().find(|figures| figures.nodes == size))
    {
        report.heading("From 500 nodes to 5000")?;
        report.at_most(
            "the controller's CPU grows by",
            large.rollout.cpu / small.rollout.cpu,
            12.0,
            "times",
        )?;
    }
    Ok(all)
}

pub(crate) async fn with_drains_and_pods(report: &mut Report) -> anyhow::Result<()> {
    let mut fleet = Fleet::new(1000).await?;
    for (manner, what) in [
        (Manner::Draining, "with the drain handshake".into()),
        (Manner::Instant, format!("among {PODS} unrelated pods")),
    ] {
        if manner == Manner::Instant {
            fleet.add_pods().await?;
        }
        let daemons = fleet.daemons(manner).await?;
        let (rollout, mut controller) = fleet.roll_out(&daemons).await?;
        controller.terminate().await?;
        fleet.config = daemons.reach(fleet.nodes, |_| true).await?;
        report.heading(&format!("A rollout to {} nodes {what}", fleet.nodes))?;
        report.note("time", rollout.seconds, "s")?;
        report.note(
            "the controller's writes for each node",
            rollout.writes_per_node,
            "",
        )?;
        report.note("the controller's CPU", rollout.cpu, "s")?;
        report.at_most(
            "the controller's peak memory",
            rollout.controller_mib,
            (manner == Manner::Instant).then_some(25.0),
            "MiB",
        )?;
    }
    Ok(())
}
