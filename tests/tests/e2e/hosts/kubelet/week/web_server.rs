//! The workload that must stay up, and a client that keeps calling it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::ledger::Ledger;
use crate::hosts::kubelet::images::PAUSE_IMAGE;

pub(super) const REPLICAS: usize = 3;
/// The disruption budget's `minAvailable`.
pub(super) const MIN_AVAILABLE: usize = 2;

const PORT: u16 = 8080;
const PAUSE_BETWEEN_CALLS: Duration = Duration::from_millis(250);
/// A busy machine is slow, and that must not count as an outage.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn is_replica(pod: &Pod) -> bool {
    pod.labels().get("app").is_some_and(|app| app == "web")
}

/// The replicas use their hosts' network. So the test can reach them, and no node gets two.
pub(super) fn deployment() -> Value {
    // There is no registry, so the server is the host's own Python.
    let folders = ["usr", "lib", "lib64"];
    let volume = |name| json!({"name": name, "hostPath": {"path": format!("/{name}")}});
    let mount = |name| json!({"name": name, "mountPath": format!("/{name}"), "readOnly": true});
    let container = json!({
        "name": "web",
        "image": PAUSE_IMAGE,
        "command": ["/usr/bin/python3", "-m", "http.server", PORT.to_string()],
        "ports": [{"containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 2, "timeoutSeconds": 10},
        "volumeMounts": folders.map(mount),
    });
    let pod = json!({
        "hostNetwork": true,
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": folders.map(volume),
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {
            "replicas": REPLICAS,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod},
        },
    })
}

/// A PodDisruptionBudget for the pods that have this value in their label `app`.
pub(super) fn disruption_budget(app: &str, min_available: usize) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": "default"},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}},
    })
}

/// Calls all replicas again and again. A node that is cut off still has ready pods for a while, as
/// far as the API server knows, so only a call shows whether they serve.
#[derive(Clone, Default)]
pub(super) struct Caller {
    /// For each round of calls, how many replicas have answered.
    answers: Arc<Mutex<Vec<usize>>>,
}

impl Caller {
    /// Adds the calling to `tasks`.
    pub(super) fn start(ledger: Ledger, tasks: &mut JoinSet<()>) -> Self {
        let caller = Self::default();
        let answers = Arc::clone(&caller.answers);
        tasks.spawn(async move {
            loop {
                let calls = ledger.replica_addresses().into_iter().map(is_serving);
                let answered = join_all(calls)
                    .await
                    .into_iter()
                    .filter(|is_serving| *is_serving);
                answers.lock().unwrap().push(answered.count());
                sleep(PAUSE_BETWEEN_CALLS).await;
            }
        });
        caller
    }

    /// How many replicas have answered in each round since this was last called.
    pub(super) fn take_answers(&self) -> Vec<usize> {
        std::mem::take(&mut self.answers.lock().unwrap())
    }
}

async fn is_serving(address: String) -> bool {
    let reply = timeout(CALL_TIMEOUT, call(&address)).await;
    matches!(reply, Ok(Ok(reply)) if reply.starts_with("HTTP/1.0 200"))
}

async fn call(address: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect((address, PORT)).await?;
    stream.write_all(b"HEAD / HTTP/1.0\r\n\r\n").await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    Ok(reply)
}
