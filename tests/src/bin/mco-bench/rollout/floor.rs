//! A client that makes the controller's writes blindly: it reads nothing, and keeps no budget.
//!
//! It uses the controller's ServiceAccount, so the API server authorises and audits its writes as it
//! does the controller's. It takes one step on all nodes before it begins the next.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, Preconditions};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use mco_crds::names::{UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation};
use mco_tests::StandInDaemons;
use serde_json::{Value, json};

use super::cluster::{BenchCluster, RolloutCost, time};
use super::{CONTROLLER_CPU, WRITES_PER_NODE};
use crate::concurrent::for_each_index_at_most;
use crate::objects::{annotate, node_name};
use crate::report::Report;

/// The controller may have 16 each of evictions, writes for drains, and writes that start nodes.
const CONCURRENT_WRITES: usize = 48;

/// The API server's work on a write grows with the number of managers on the node. Without the
/// controller's name, these writes would share one with the stand-ins.
const FIELD_MANAGER: &str = "machine-config-controller";

/// What the blind client's writes cost.
pub(super) struct Floor {
    seconds: f64,
    writes_per_node: f64,
}

impl Floor {
    /// How many floors the controller has needed.
    pub(super) fn ratio_of(&self, rollout: &RolloutCost) -> f64 {
        rollout.seconds / self.seconds
    }

    /// Prints what the controller needed for the same work. Its time may be `limit` floors.
    pub(super) fn compare(
        &self,
        report: &mut Report,
        rollout: &RolloutCost,
        limit: f64,
    ) -> anyhow::Result<()> {
        report.note("time", rollout.seconds, "s")?;
        report.note("the floor", self.seconds, "s")?;
        report.at_most("time, in floors", self.ratio_of(rollout), limit, "")?;
        report.note(WRITES_PER_NODE, rollout.writes_per_node, "")?;
        report.note("the floor's writes for each node", self.writes_per_node, "")?;
        report.note(CONTROLLER_CPU, rollout.controller_cpu_seconds, "s")
    }
}

/// A pod in the namespace `default`.
pub(super) struct PodIdentity {
    pub(super) name: String,
    pub(super) uid: Option<String>,
}

/// No controller may be running while this writes.
pub(super) struct BlindClient<'a> {
    cluster: &'a BenchCluster,
    daemons: &'a StandInDaemons,
    client: Client,
}

impl<'a> BlindClient<'a> {
    pub(super) async fn connect(
        cluster: &'a BenchCluster,
        daemons: &'a StandInDaemons,
    ) -> anyhow::Result<Self> {
        let kubeconfig = Kubeconfig::read_from(cluster.sandbox.plane.kubeconfig("controller"))?;
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        // Ignore any proxy in the environment.
        config.proxy_url = None;
        Ok(Self {
            cluster,
            daemons,
            client: config.try_into()?,
        })
    }

    /// Measures `work`, which writes through this client.
    pub(super) async fn measure(
        &self,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<Floor> {
        let writes_before = self.cluster.count_writes("controller")?;
        let seconds = time(work).await?;
        let writes = self.cluster.count_writes("controller")? - writes_before;
        Ok(Floor {
            seconds,
            writes_per_node: writes as f64 / self.cluster.nodes as f64,
        })
    }

    /// Taints as many nodes as the controller did in `rollout`, where each node also needed
    /// `other_writes`. The controller taints only the nodes that it does not get to start first.
    pub(super) async fn taint_as_in(
        &self,
        rollout: &RolloutCost,
        other_writes: usize,
    ) -> anyhow::Result<()> {
        let nodes = self.cluster.nodes;
        let further_writes = rollout
            .accepted_node_writes
            .saturating_sub(other_writes * nodes);

        let taint = json!({"key": UPDATE_TAINT, "effect": UPDATE_TAINT_EFFECT});
        let patch = json!({"spec": {"taints": [taint]}});
        for_each_index_at_most(
            CONCURRENT_WRITES,
            further_writes.min(nodes),
            async |index| self.patch_node(index, &patch).await,
        )
        .await
    }

    /// Gives each node a turn by setting this annotation, and lifts its taint.
    pub(super) async fn start_nodes(&self, key: &str, value: &str) -> anyhow::Result<()> {
        let mut patch = annotate(json!({
            key: value,
            annotation::TURN: json!({"rollout": 0}).to_string(),
            annotation::UPDATE_STARTED: now(),
        }));
        patch["spec"] = json!({"taints": []});
        self.for_each_node(async |index| self.patch_node(index, &patch).await)
            .await
    }

    /// Patches each node once its daemon has set this annotation. An earlier patch would make the
    /// daemon repeat its write.
    pub(super) async fn answer_nodes(
        &self,
        key: &str,
        request: &str,
        patch: Value,
    ) -> anyhow::Result<()> {
        self.for_each_node(async |index| self.answer_node(index, key, request, &patch).await)
            .await
    }

    /// As [`Self::answer_nodes`], for one node.
    pub(super) async fn answer_node(
        &self,
        index: usize,
        key: &str,
        request: &str,
        patch: &Value,
    ) -> anyhow::Result<()> {
        let node = node_name(index);
        self.daemons
            .wait_for_annotation(&node, key, request)
            .await?;
        self.patch_node(index, patch).await
    }

    pub(super) async fn for_each_node(
        &self,
        write: impl AsyncFn(usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        for_each_index_at_most(CONCURRENT_WRITES, self.cluster.nodes, write).await
    }

    pub(super) async fn evict(&self, pods: &[PodIdentity]) -> anyhow::Result<()> {
        let api = Api::<Pod>::namespaced(self.client.clone(), "default");
        for_each_index_at_most(CONCURRENT_WRITES, pods.len(), async |index| {
            let pod = &pods[index];
            let same_pod = Preconditions {
                uid: pod.uid.clone(),
                resource_version: None,
            };
            let params = EvictParams {
                delete_options: Some(DeleteParams::default().preconditions(same_pod)),
                ..EvictParams::default()
            };
            api.evict(&pod.name, &params).await?;
            Ok(())
        })
        .await
    }

    /// Waits until every node is back on the config that it had before the controller's rollout.
    pub(super) async fn wait_for_initial_config(&self) -> anyhow::Result<()> {
        let is_initial = |config: &str| config == self.cluster.initial_config;
        self.cluster
            .wait_for_all_nodes(self.daemons, is_initial)
            .await?;
        Ok(())
    }

    async fn patch_node(&self, index: usize, patch: &Value) -> anyhow::Result<()> {
        let nodes = Api::<Node>::all(self.client.clone());
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        nodes
            .patch_metadata(&node_name(index), &params, &Patch::Merge(patch))
            .await?;
        Ok(())
    }
}

/// The time, as the controller writes it into an annotation.
pub(super) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
