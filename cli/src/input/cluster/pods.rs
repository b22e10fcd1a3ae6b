//! Runs pods to their end, and finds those of the daemon.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::watch_object;
use kube::{Api, ResourceExt};
use mco_crds::names::label::PROGRAM;
use serde_json::Value;
use tokio::time::timeout;

use super::connection::{Connection, REQUEST_TIMEOUT};

/// Says how a pod has ended, or returns `None` while it has not.
type Judge = fn(&Pod) -> Option<anyhow::Result<()>>;

pub(crate) struct DaemonPod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) node: String,
    pub(crate) is_terminating: bool,
}

impl Connection {
    /// Looks in every namespace, so that a forgotten `--namespace` hides no daemon.
    pub(crate) fn daemon_pods(&self) -> anyhow::Result<Vec<DaemonPod>> {
        let selection = ListParams::default().labels(&format!("{PROGRAM}=machine-config-daemon"));
        let pods: Vec<Pod> = self.list_selected("/api/v1/pods", "pods", selection)?;

        let mut daemons = Vec::new();
        for pod in pods {
            daemons.push(DaemonPod {
                namespace: pod.namespace().unwrap_or_default(),
                name: pod.name_any(),
                is_terminating: pod.metadata.deletion_timestamp.is_some(),
                node: pod.spec.and_then(|spec| spec.node_name).unwrap_or_default(),
            });
        }
        Ok(daemons)
    }

    pub(crate) fn wait_until_pod_is_gone(
        &self,
        pod: &DaemonPod,
        limit: Duration,
    ) -> anyhow::Result<()> {
        let api = Api::namespaced(self.client.clone(), &pod.namespace);
        let gone = watch_until(api, &pod.name, |pod| pod.is_none().then_some(()));
        let what = format!("the daemon on node {} to end", pod.node);
        match self.run_with_timeout(limit, gone) {
            Ok(result) => result.with_context(|| format!("cannot wait for {what}")),
            Err(_) => bail!("gave up waiting for {what}; look at that node's kubelet"),
        }
    }

    /// Runs these pods at once, each for at most `limit`, and returns their outcomes in their order.
    pub(crate) fn run_pods(
        &self,
        manifests: impl Iterator<Item = Value>,
        limit: Duration,
        judge: Judge,
    ) -> Vec<anyhow::Result<()>> {
        let runs = manifests.map(|manifest| self.run_pod(manifest, limit, judge));
        self.run(join_all(runs))
    }

    async fn run_pod(&self, manifest: Value, limit: Duration, judge: Judge) -> anyhow::Result<()> {
        let pod: Pod = serde_json::from_value(manifest)?;
        let namespace = pod.namespace().unwrap_or_default();
        let api = Api::<Pod>::namespaced(self.client.clone(), &namespace);

        let created = timeout(REQUEST_TIMEOUT, api.create(&PostParams::default(), &pod)).await;
        let created = created.map_err(|_| anyhow!("the API server did not answer"))?;
        let name = created
            .map_err(explain)
            .context("cannot create its pod")?
            .name_any();

        let end = watch_until(api.clone(), &name, |pod| match pod {
            Some(pod) => judge(pod),
            None => Some(Err(anyhow!("its pod was deleted"))),
        });
        // A pod that has not ended is left alone, as it may be in the middle of its work.
        let Ok(end) = timeout(limit, end).await else {
            bail!("its pod has not ended in time; see: kubectl describe pod -n {namespace} {name}");
        };
        let outcome = end.with_context(|| format!("cannot watch its pod {namespace}/{name}"))?;

        // A pod that stays behind does no harm, and is no reason to call its work a failure.
        let _ = timeout(REQUEST_TIMEOUT, api.delete(&name, &DeleteParams::default())).await;
        outcome
    }
}

/// Watches a pod until `test` returns a value. Fails only if the account may not watch it.
async fn watch_until<T>(
    api: Api<Pod>,
    name: &str,
    test: impl Fn(Option<&Pod>) -> Option<T>,
) -> anyhow::Result<T> {
    use kube::runtime::watcher::Error::{InitialListFailed, WatchStartFailed};

    let mut versions = pin!(watch_object(api, name).default_backoff());
    while let Some(version) = versions.next().await {
        match version {
            Ok(pod) => {
                if let Some(value) = test(pod.as_ref()) {
                    return Ok(value);
                }
            }
            Err(InitialListFailed(error) | WatchStartFailed(error)) if is_denied(&error) => {
                return Err(explain(error));
            }
            // The watch starts again by itself.
            Err(_) => {}
        }
    }
    bail!("the watch has ended")
}

fn is_denied(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 401 | 403))
}

fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!("{}", status.message),
        other => anyhow!("{}", anyhow::Error::new(other).root_cause()),
    }
}
