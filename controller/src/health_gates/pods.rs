//! The health gate on pods: all the selected pods must be Ready, and there must be enough of them.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use kube::api::ListParams;
use mco_common::{ApiError, Cluster, counted, listing};
use mco_crds::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::state::HealthGateState;

const PAGE_SIZE: u32 = 200;

/// An empty `namespace` stands for all namespaces.
pub(super) async fn check_pods(
    cluster: &Cluster,
    namespace: &str,
    selector: &Selector,
    min_ready: usize,
) -> anyhow::Result<HealthGateState> {
    let api = if namespace.is_empty() {
        Api::all(cluster.client())
    } else {
        Api::namespaced(cluster.client(), namespace)
    };
    let pods = list_readiness(&api, selector).await?;

    if !pods.not_ready.is_empty() {
        let names = listing(&pods.not_ready, pods.not_ready.len(), ", ");
        let cause = format!("these pods are not Ready: {names}");
        return Ok(HealthGateState::Closed(cause));
    }
    if pods.ready_count < min_ready {
        let needed = counted(min_ready, "Ready pod");
        let found = pods.ready_count;
        let cause = format!("it needs {needed} with {selector}, and finds {found}");
        return Ok(HealthGateState::Closed(cause));
    }
    Ok(HealthGateState::Open)
}

/// The readiness of the selected pods. Pods that have finished are left out.
#[derive(Default)]
struct PodReadiness {
    ready_count: usize,
    /// Each as `namespace/name`.
    not_ready: Vec<String>,
}

/// Lists the pods page by page, so that only one page is in memory at a time.
async fn list_readiness(
    api: &Api<ListedPod>,
    selector: &Selector,
) -> Result<PodReadiness, ApiError> {
    let mut readiness = PodReadiness::default();
    let mut params = ListParams::default()
        .labels(&selector.to_string())
        .limit(PAGE_SIZE);

    loop {
        let page = Cluster::call("list the pods", api.list(&params)).await?;
        for pod in &page.items {
            if pod.has_finished() {
                continue;
            }
            if pod.is_ready() {
                readiness.ready_count += 1;
            } else {
                readiness.not_ready.push(pod.qualified_name());
            }
        }

        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => params.continue_token = Some(token),
            _ => return Ok(readiness),
        }
    }
}

/// A Pod as this health gate lists it. Its spec is skipped.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
struct ListedPod {
    metadata: ObjectMeta,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Value>,
}

impl ListedPod {
    fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// A terminating pod can still say that it is Ready, but it is about to go.
    fn is_ready(&self) -> bool {
        if self.metadata.deletion_timestamp.is_some() {
            return false;
        }
        self.status
            .conditions
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    fn qualified_name(&self) -> String {
        let namespace = self.metadata.namespace.as_deref().unwrap_or_default();
        let name = self.metadata.name.as_deref().unwrap_or_default();
        format!("{namespace}/{name}")
    }
}
