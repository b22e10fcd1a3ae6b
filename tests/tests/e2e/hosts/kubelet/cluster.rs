//! A cluster of simulated nodes, which one node with a real kubelet joins.
//!
//! The daemon of that node runs in its DaemonSet. The operator and the controller run on this machine.

use mco_crds::names::NAMESPACE;
use mco_tests::{Process, Sandbox};
use serde_json::{Value, json};

use super::host::boot_kubelet_host;
use super::images::PAUSE_IMAGE;
use crate::hosts::container::{Container, NODE};
use crate::support::*;

/// The node lifecycle controller is left out, as it would take the simulated nodes for dead.
const KUBE_CONTROLLERS: &str = "daemonset,serviceaccount,root-ca-cert-publisher";

/// The fields are dropped in their order here, so the network outlives all that uses it.
pub(super) struct KubeletCluster {
    _programs: Programs,
    _kubernetes: [Process; 2],
    pub(super) cluster: Cluster,
    pub(super) host: Container,
}

impl KubeletCluster {
    /// The real host has not booted yet.
    pub(super) async fn start(workers: Workers) -> Self {
        let host = Container::create_network().await;
        let sandbox = Sandbox::empty_on(host.gateway).await.unwrap();
        let cluster = Cluster::in_sandbox(sandbox, Masters(1), workers).await;
        cluster.fleet.hold(NODE);

        let container = json!({
            "name": "machine-config-daemon",
            "image": "example.com/mco-rs:1",
            "imagePullPolicy": "Never",
        });
        let patch = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
        let use_our_image = format!("patch -n {NAMESPACE} ds/machine-config-daemon -p {patch}");
        cluster.oc(&use_our_image).await;

        Self {
            _programs: cluster.start_programs().await,
            _kubernetes: [
                cluster.start_kube_controllers(KUBE_CONTROLLERS),
                cluster.sandbox.plane.start_scheduler().unwrap(),
            ],
            cluster,
            host,
        }
    }

    /// Boots the host, and waits until it is Ready and has no taint but its startup taint.
    pub(super) async fn register_host(&self) {
        let cluster = &self.cluster;
        boot_kubelet_host(&self.host, &cluster.sandbox.plane).await;
        let is_ready = ["wait", "--for=condition=Ready", "node", NODE];
        cluster.wait_until_oc_succeeds(&is_ready).await;

        let lift = [
            "adm",
            "taint",
            "node",
            NODE,
            "node.kubernetes.io/not-ready-",
        ];
        cluster.wait_until_oc_succeeds(&lift).await;
        assert_eq!(taint_keys(&cluster.node(NODE).await), [STARTUP_TAINT]);
    }

    /// Creates the pod `work`, which only the real node can run.
    pub(super) async fn add_workload(&self) {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "work", "namespace": "default"},
            "spec": {
                "nodeSelector": {"kubernetes.io/hostname": NODE},
                "terminationGracePeriodSeconds": 0,
                "containers": [{"name": "work", "image": PAUSE_IMAGE}],
            },
        });
        self.cluster.apply(pod).await;
    }

    /// Waits until the pod `work` is as `test` wants it, and returns it.
    pub(super) async fn wait_for_workload(&self, test: impl Fn(&Value) -> bool) -> Value {
        wait_for_some("the workload to be as expected", async || {
            let pod = self.cluster.oc_get_json("pod/work").await;
            test(&pod).then_some(pod)
        })
        .await
    }
}

pub(super) fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}
