//! Pods for drains and health gates. No kubelet runs, so the tests write the pods' status.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::cluster::Cluster;

/// A description of a pod, for [`Cluster::add_pod`].
pub(crate) struct TestPod {
    metadata: Value,
    node: String,
    phase: &'static str,
    grace_seconds: u32,
}

impl TestPod {
    /// A Running and Ready pod in the namespace `default`, on no node. It has no grace period, so
    /// the API server removes it on eviction without waiting for a kubelet.
    pub(crate) fn new(name: &str) -> Self {
        Self {
            metadata: json!({"name": name}),
            node: String::new(),
            phase: "Running",
            grace_seconds: 0,
        }
    }

    pub(crate) fn on(mut self, node: &str) -> Self {
        self.node = node.to_owned();
        self
    }

    pub(crate) fn phase(mut self, phase: &'static str) -> Self {
        self.phase = phase;
        self
    }

    /// With a grace period, an evicted pod stays until a test deletes it by force.
    pub(crate) fn grace_seconds(mut self, seconds: u32) -> Self {
        self.grace_seconds = seconds;
        self
    }

    pub(crate) fn label(mut self, key: &str, value: &str) -> Self {
        self.metadata["labels"][key] = json!(value);
        self
    }

    /// Sets any other field of the pod's metadata.
    pub(crate) fn metadata(mut self, field: &str, value: Value) -> Self {
        self.metadata[field] = value;
        self
    }
}

impl Cluster {
    pub(crate) async fn add_pod(&self, pod: TestPod) {
        let namespace = pod.metadata["namespace"].as_str().unwrap_or("default");

        // A pod needs its ServiceAccount, and the controller that would create one does not run.
        let account = json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "default", "namespace": namespace},
        });
        self.apply_server_side(account).await;

        let pods = self.api_in::<Pod>(namespace);
        let manifest = json!({
            "metadata": pod.metadata,
            "spec": {
                "nodeName": pod.node,
                "terminationGracePeriodSeconds": pod.grace_seconds,
                "containers": [{"name": "c", "image": "i"}],
            },
        });
        let manifest = serde_json::from_value(manifest).unwrap();
        let created = pods.create(&PostParams::default(), &manifest).await;
        let name = created.unwrap().name_any();

        let ready = json!({"type": "Ready", "status": "True"});
        let status = json!({"status": {"phase": pod.phase, "conditions": [ready]}});
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(status))
            .await
            .unwrap();
    }

    /// Adds a pod that keeps every drain of its node from finishing, until it is deleted by force.
    pub(crate) async fn add_stuck_pod(&self, name: &str, node: &str) {
        let pod = TestPod::new(name).on(node).grace_seconds(3600);
        self.add_pod(pod).await;
    }
}
