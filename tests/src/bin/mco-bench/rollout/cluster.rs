//! A cluster with many simulated workers, and the measurements that can be taken on it.

use std::time::{Duration, Instant};

use anyhow::ensure;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use mco_crds::MachineConfigPool;
use mco_crds::names::{self, WORKER, annotation};
use mco_tests::{DaemonBehavior, Process, Sandbox, StandInDaemons, Write};
use serde_json::{Value, json};

use crate::concurrent::for_each_index;
use crate::objects::{self, node_name};
use crate::usage::{cpu_seconds, peak_memory_mib};

pub(super) const PODS: usize = 10_000;
/// At most this many nodes send a heartbeat while the writes at rest are counted.
const MAX_HEARTBEATS: usize = 1000;
/// No rollout should come near this. It only turns a hang into a failure.
const ROLLOUT_TIMEOUT: Duration = Duration::from_secs(900);

/// What one rollout cost.
pub(crate) struct RolloutCost {
    pub(crate) seconds: f64,
    pub(crate) controller_cpu_seconds: f64,
    /// The controller's peak memory since it started.
    pub(crate) controller_mib: f64,
    /// The operator's peak memory since it started.
    pub(crate) operator_mib: f64,
    /// The controller's writes of any kind but leases, divided by the number of nodes.
    pub(super) writes_per_node: f64,
    /// How many of the controller's writes to nodes were accepted.
    pub(super) accepted_node_writes: usize,
}

pub(super) struct BenchCluster {
    pub(super) nodes: usize,
    /// The rendered config that the nodes run before the measured rollout.
    pub(super) initial_config: String,
    operator: Process,
    pub(super) sandbox: Sandbox,
}

impl BenchCluster {
    /// Creates workers that already run their pool's target.
    ///
    /// No controller runs afterwards. Each measurement starts one, so that the peak memory
    /// includes the controller's first list of all nodes.
    pub(super) async fn create(nodes: usize) -> anyhow::Result<Self> {
        Self::create_with(nodes, &[]).await
    }

    /// As [`Self::create`], with a target that is rendered from these objects.
    pub(super) async fn create_with(nodes: usize, inputs: &[Value]) -> anyhow::Result<Self> {
        let sandbox = Sandbox::empty().await?;
        sandbox.install(None).await?;
        for input in inputs {
            sandbox.put(input).await?;
        }
        let operator = sandbox.start("operator", "1", &[])?;
        let mut controller = sandbox.start("controller", "1", &[])?;
        let initial_config = sandbox.rolled_out(WORKER, "").await?;
        controller.terminate().await?;

        patch_pool(&sandbox, json!({"maxUnavailable": "10%"})).await?;

        let api = sandbox.api::<Node>();
        for_each_index(nodes, async |index| {
            let node = serde_json::from_value(objects::node(index, &initial_config))?;
            api.create(&PostParams::default(), &node).await?;
            Ok(())
        })
        .await?;

        Ok(Self {
            nodes,
            initial_config,
            operator,
            sandbox,
        })
    }

    /// The API for pods in the namespace `default`, which then admits them.
    pub(super) async fn prepare_for_pods(&self) -> anyhow::Result<Api<Pod>> {
        // A pod needs a ServiceAccount, and no controller runs here that would create one.
        let account = json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "default", "namespace": "default"},
        });
        self.sandbox.put(&account).await?;
        Ok(Api::namespaced(self.sandbox.plane.client(), "default"))
    }

    /// Adds pods that have nothing to do with any rollout.
    pub(super) async fn add_pods(&self) -> anyhow::Result<()> {
        let api = self.prepare_for_pods().await?;
        for_each_index(PODS, async |index| {
            let pod = serde_json::from_value(objects::unscheduled_pod(index))?;
            api.create(&PostParams::default(), &pod).await?;
            Ok(())
        })
        .await
    }

    /// Starts the stand-in daemons, and waits until they have seen every node.
    pub(super) async fn start_daemons(
        &self,
        behavior: DaemonBehavior,
    ) -> anyhow::Result<StandInDaemons> {
        let daemons = StandInDaemons::start(self.sandbox.plane.client(), behavior);
        self.wait_for_all_nodes(&daemons, |_| true).await?;
        Ok(daemons)
    }

    pub(super) async fn set_paused(&self, is_paused: bool) -> anyhow::Result<()> {
        patch_pool(&self.sandbox, json!({"paused": is_paused})).await
    }

    /// Starts a controller, and waits until the pool's status counts every node.
    pub(super) async fn start_controller(&self) -> anyhow::Result<Process> {
        let controller = self.sandbox.start("controller", "1", &["--settle=0s"])?;
        self.sandbox
            .pool_where(WORKER, "to be counted", |_, status| {
                status.ready_machine_count as usize == self.nodes
            })
            .await?;
        Ok(controller)
    }

    /// Changes the workers' config, and measures until the pool reports that it is updated.
    pub(super) async fn measure_rollout(
        &self,
        controller: &Process,
        daemons: &StandInDaemons,
    ) -> anyhow::Result<RolloutCost> {
        // The file holds the name of the old config, so it differs from rollout to rollout.
        let config = objects::small_config("50-mine", WORKER, &self.initial_config);
        self.measure_change(controller, daemons, &config).await
    }

    /// Applies an object that gives the workers a new config, and measures its rollout.
    pub(super) async fn measure_change(
        &self,
        controller: &Process,
        daemons: &StandInDaemons,
        object: &Value,
    ) -> anyhow::Result<RolloutCost> {
        let rollout = async {
            self.sandbox.put(object).await?;
            let is_new = |config: &str| config != self.initial_config;
            let config = self.wait_for_all_nodes(daemons, is_new).await?;
            let target = self
                .sandbox
                .rolled_out(WORKER, &self.initial_config)
                .await?;
            ensure!(config == target, "the nodes run {config}, and not {target}");
            Ok(())
        };
        self.measure(controller, rollout).await
    }

    /// Measures what the controller does while `work` runs.
    pub(super) async fn measure(
        &self,
        controller: &Process,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<RolloutCost> {
        let writes_before = self.count_writes("controller")?;
        let cpu_before = cpu_seconds(controller)?;

        let seconds = time(work).await?;

        // The controller writes the last wave's event a second later, and that write counts too.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let writes = self.writes_of("controller")?.split_off(writes_before);
        let to_nodes = writes.iter().filter(|write| write.resource == "nodes");
        Ok(RolloutCost {
            seconds,
            controller_cpu_seconds: cpu_seconds(controller)? - cpu_before,
            controller_mib: peak_memory_mib(controller)?,
            operator_mib: peak_memory_mib(&self.operator)?,
            writes_per_node: writes.len() as f64 / self.nodes as f64,
            accepted_node_writes: to_nodes.filter(|write| write.succeeded).count(),
        })
    }

    /// Makes the config that the nodes run now the starting point of the next rollout.
    pub(super) async fn prepare_next_rollout(
        &mut self,
        daemons: &StandInDaemons,
    ) -> anyhow::Result<()> {
        self.initial_config = self.wait_for_all_nodes(daemons, |_| true).await?;
        Ok(())
    }

    /// Returns the seconds that a rollout's writes to the nodes take with no logic and no waves.
    ///
    /// The writes send the nodes back to their initial config, so no controller may be running.
    pub(super) async fn measure_floor(&self, daemons: &StandInDaemons) -> anyhow::Result<f64> {
        let taint = json!({"key": names::UPDATE_TAINT, "effect": names::UPDATE_TAINT_EFFECT});
        let add_taint = json!({"spec": {"taints": [taint]}});
        let start_update = json!({
            "metadata": {"annotations": {annotation::DESIRED_CONFIG: self.initial_config}},
            "spec": {"taints": []},
        });

        let started = Instant::now();
        self.patch_all_nodes(add_taint).await?;
        self.patch_all_nodes(start_update).await?;
        self.wait_for_all_nodes(daemons, |config| config == self.initial_config)
            .await?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// Counts what the operator and the controller write while nodes only send heartbeats.
    pub(super) async fn count_writes_at_rest(&self) -> anyhow::Result<usize> {
        let writes_before = self.count_writes("controller")? + self.count_writes("operator")?;

        let now = format!("{:.0}", jiff::Timestamp::now());
        let ready = json!({"type": "Ready", "lastHeartbeatTime": now});
        let heartbeat = Patch::Strategic(json!({"status": {"conditions": [ready]}}));
        let api = self.sandbox.api::<Node>();
        for_each_index(self.nodes.min(MAX_HEARTBEATS), async |index| {
            api.patch_status(&node_name(index), &PatchParams::default(), &heartbeat)
                .await?;
            Ok(())
        })
        .await?;

        // Give the programs time to react, if they are going to.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let writes_after = self.count_writes("controller")? + self.count_writes("operator")?;
        Ok(writes_after - writes_before)
    }

    /// Waits until all nodes are done with one config that passes `is_wanted`, and returns it.
    pub(super) async fn wait_for_all_nodes(
        &self,
        daemons: &StandInDaemons,
        is_wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<String> {
        let done = daemons.wait_until_done(self.nodes, is_wanted);
        tokio::time::timeout(ROLLOUT_TIMEOUT, done).await?
    }

    async fn patch_all_nodes(&self, patch: Value) -> anyhow::Result<()> {
        let api = self.sandbox.api::<Node>();
        let patch = Patch::Merge(patch);
        for_each_index(self.nodes, async |index| {
            api.patch_metadata(&node_name(index), &PatchParams::default(), &patch)
                .await?;
            Ok(())
        })
        .await
    }

    pub(super) fn count_writes(&self, program: &str) -> anyhow::Result<usize> {
        Ok(self.writes_of(program)?.len())
    }

    /// A program's writes so far. Renewals of its lease are left out.
    fn writes_of(&self, program: &str) -> anyhow::Result<Vec<Write>> {
        let mut writes = self.sandbox.plane.writes()?;
        writes.retain(|write| write.user == program && write.resource != "leases");
        Ok(writes)
    }
}

/// Returns the seconds that `work` takes.
pub(super) async fn time(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<f64> {
    let started = Instant::now();
    tokio::time::timeout(ROLLOUT_TIMEOUT, work).await??;
    Ok(started.elapsed().as_secs_f64())
}

async fn patch_pool(sandbox: &Sandbox, spec: Value) -> anyhow::Result<()> {
    let patch = Patch::Merge(json!({"spec": spec}));
    let pools = sandbox.api::<MachineConfigPool>();
    pools.patch(WORKER, &PatchParams::default(), &patch).await?;
    Ok(())
}
