//! Runs pods to their end, and finds those of the daemon.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::watch_object;
use kube::{Api, ResourceExt};
use mco_crds::names::label::PROGRAM;
use serde_json::Value;
use tokio::time::timeout;

use super::connection::{Connection, REQUEST_TIMEOUT, innermost_cause};

/// Says how a pod has ended, or returns `None` while it has not.
type Judge = fn(&Pod) -> Option<anyhow::Result<()>>;

const DAEMON: &str = "machine-config-daemon";

pub(crate) struct Daemons {
    /// This is `None` if the DaemonSet is gone, or is being deleted.
    pub(crate) daemon_set: Option<DaemonSet>,
    pub(crate) pods: Vec<LivePod>,
}

/// A pod that has neither succeeded nor failed.
pub(crate) struct LivePod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// This is empty until the pod is scheduled.
    pub(crate) node: String,
    pub(crate) is_terminating: bool,
}

impl Connection {
    /// Looks in every namespace, so that a forgotten `--namespace` hides no daemon.
    pub(crate) fn daemons(&self) -> anyhow::Result<Daemons> {
        let by_name = ListParams::default().fields(&format!("metadata.name={DAEMON}"));
        let mut daemon_sets: Vec<DaemonSet> = self.list_selected(
            "/apis/apps/v1/daemonsets",
            "daemonsets in all namespaces",
            by_name,
        )?;
        daemon_sets.retain(|daemon_set| daemon_set.metadata.deletion_timestamp.is_none());
        Ok(Daemons {
            daemon_set: daemon_sets.pop(),
            pods: self.live_pods_of(DAEMON)?,
        })
    }

    pub(crate) fn live_pods_of(&self, program: &str) -> anyhow::Result<Vec<LivePod>> {
        let selection = ListParams::default()
            .labels(&format!("{PROGRAM}={program}"))
            .fields("status.phase!=Succeeded,status.phase!=Failed");
        let pods: Vec<Pod> =
            self.list_selected("/api/v1/pods", "pods in all namespaces", selection)?;

        let mut live_pods = Vec::new();
        for pod in pods {
            live_pods.push(LivePod {
                namespace: pod.namespace().unwrap_or_default(),
                name: pod.name_any(),
                is_terminating: pod.metadata.deletion_timestamp.is_some(),
                node: pod.spec.and_then(|spec| spec.node_name).unwrap_or_default(),
            });
        }
        Ok(live_pods)
    }

    pub(crate) fn wait_until_pod_is_gone(
        &self,
        pod: &LivePod,
        limit: Duration,
    ) -> anyhow::Result<()> {
        let api = Api::namespaced(self.client.clone(), &pod.namespace);
        let gone = watch_until(api, &pod.name, |pod| pod.is_none().then_some(()));
        let what = format!("the daemon on node {} to end", pod.node);
        match self.run_with_timeout(limit, gone) {
            Ok(result) => result.with_context(|| format!("cannot wait for {what}")),
            Err(_) => bail!(
                "gave up waiting for {what}; see: kubectl describe pod -n {} {}",
                pod.namespace,
                pod.name
            ),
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

        let name = create(&api, &pod).await?;

        let end = watch_until(api.clone(), &name, |pod| match pod {
            Some(pod) => judge(pod),
            None => Some(Err(anyhow!("its pod was deleted"))),
        });
        let outcome = match timeout(limit, end).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => Err(error.context("cannot watch its pod")),
            Err(_) => Err(anyhow!("its pod has not ended in time")),
        };

        let clean_up = timeout(REQUEST_TIMEOUT, delete_unless_running(&api, &name)).await;
        match (outcome, clean_up) {
            // A pod that has succeeded does no harm if it stays.
            (Ok(()), _) => Ok(()),
            (Err(error), Ok(Ok(CleanUp::Done))) => Err(error),
            (Err(error), Ok(Ok(CleanUp::DeletedWhileWaiting { reason }))) => {
                bail!("{error:#} (its last state was {reason})")
            }
            (Err(error), _) => bail!(
                "{error:#}. It may yet do its work; see: kubectl describe pod -n {namespace} {name}"
            ),
        }
    }
}

/// Returns the name that the pod has been given.
async fn create(api: &Api<Pod>, pod: &Pod) -> anyhow::Result<String> {
    let namespace = pod.namespace().unwrap_or_default();
    match timeout(REQUEST_TIMEOUT, api.create(&PostParams::default(), pod)).await {
        Ok(Ok(created)) => Ok(created.name_any()),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => bail!(
            "its pod needs the namespace {namespace}, which does not exist; create that again, or \
             name another with --namespace"
        ),
        Ok(Err(error)) => Err(innermost_cause(error).context("cannot create its pod")),
        Err(_) => bail!(
            "the API server did not answer, but may have created its pod; see: kubectl get pods -n \
             {namespace}"
        ),
    }
}

/// What has become of a pod, once the wait for it was over.
enum CleanUp {
    /// The pod has ended, or is gone.
    Done,
    /// The kubelet had given this reason why the pod did not start.
    DeletedWhileWaiting {
        reason: String,
    },
    LeftRunning,
}

/// A pod that runs may be in the middle of its work. One that has not started must not do so later.
async fn delete_unless_running(api: &Api<Pod>, name: &str) -> kube::Result<CleanUp> {
    let Some(pod) = api.get_opt(name).await? else {
        return Ok(CleanUp::Done);
    };
    let status = pod.status.unwrap_or_default();
    let mut states = Vec::new();
    for container in status.container_statuses.unwrap_or_default() {
        states.extend(container.state);
    }
    if states.iter().any(|state| state.running.is_some()) {
        return Ok(CleanUp::LeftRunning);
    }

    let deletion = api.delete(name, &DeleteParams::default()).await;
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        // Such a pod does no harm if its deletion has failed.
        return Ok(CleanUp::Done);
    }
    deletion?;
    let waiting_reason = states.into_iter().find_map(|state| state.waiting?.reason);
    Ok(match waiting_reason {
        Some(reason) => CleanUp::DeletedWhileWaiting { reason },
        None => CleanUp::Done,
    })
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
                return Err(innermost_cause(error));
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
