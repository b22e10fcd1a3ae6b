//! Finds out whether a rollout waits only for pods on nodes that are not Ready.

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};
use mco_common::{ApiError, Cluster, Endpoint};
use mco_crds::{LabelSelector, Selector};
use serde::Deserialize;
use serde_json::Value;

use super::WorkloadKind;

const PAGE_SIZE: u32 = 250;
/// The label that a DaemonSet's pods share with the revision that they were made from.
const REVISION_LABEL: &str = "controller-revision-hash";
/// Where a DaemonSet's pod names its node until it is scheduled.
const NODE_IN_AFFINITY: &str = "/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                                /nodeSelectorTerms/0/matchFields/0/values/0";

/// How many of a workload's pods are behind because their nodes are not Ready.
///
/// The count is 0 while any other pod is behind, so that it can never stand in for such a pod.
pub(in crate::apply) async fn count_excused_pods(
    cluster: &Cluster,
    kind: WorkloadKind,
    workload: &Value,
) -> Result<i64, ApiError> {
    let mut excused = 0;
    for pod in list_pods_behind(cluster, kind, workload).await? {
        if !is_on_unready_node(cluster, &pod).await? {
            return Ok(0);
        }
        // A Deployment has stopped counting a pod that is being deleted.
        if !(pod.is_terminating() && kind == WorkloadKind::Deployment) {
            excused += 1;
        }
    }

    // A DaemonSet does not count a node whose taints it does not tolerate, and a node that is down
    // has such taints. It reports the pods on those nodes as misscheduled.
    let not_counted = workload["status"]["numberMisscheduled"].as_i64();
    Ok((excused - not_counted.unwrap_or_default()).max(0))
}

/// The pods that are not Ready, are being deleted, or have yet to be replaced.
async fn list_pods_behind(
    cluster: &Cluster,
    kind: WorkloadKind,
    workload: &Value,
) -> Result<Vec<ListedPod>, ApiError> {
    let namespace = workload["metadata"]["namespace"]
        .as_str()
        .unwrap_or_default();
    let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
    let Ok(selector) = Selector::new(selector.as_ref()) else {
        return Ok(Vec::new());
    };
    let selected = ListParams::default().labels(&selector.to_string());

    let mut wanted_revision = None;
    if kind == WorkloadKind::DaemonSet && workload["spec"]["updateStrategy"]["type"] != "OnDelete" {
        wanted_revision = newest_revision(cluster, namespace, &selected).await?;
    }

    let pods = Api::<ListedPod>::namespaced(cluster.client(), namespace);
    let mut params = selected.limit(PAGE_SIZE);
    let mut behind = Vec::new();
    loop {
        let mut page = Cluster::call("list its pods", pods.list(&params)).await?;
        page.items
            .retain(|pod| pod.is_behind(wanted_revision.as_ref()));
        behind.append(&mut page.items);

        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => params.continue_token = Some(token),
            _ => return Ok(behind),
        }
    }
}

async fn newest_revision(
    cluster: &Cluster,
    namespace: &str,
    selected: &ListParams,
) -> Result<Option<String>, ApiError> {
    let api = Api::<ControllerRevision>::namespaced(cluster.client(), namespace);
    let revisions = Cluster::call("list its revisions", api.list(selected)).await?;
    let newest = revisions.iter().max_by_key(|revision| revision.revision);
    Ok(newest.and_then(|revision| revision.labels().get(REVISION_LABEL).cloned()))
}

/// A node that has been deleted is not Ready either.
async fn is_on_unready_node(cluster: &Cluster, pod: &ListedPod) -> Result<bool, ApiError> {
    let Some(name) = pod.node_name() else {
        return Ok(false);
    };
    let node = cluster.get(&Endpoint::of::<Node>(None), name).await?;
    Ok(!is_ready(&node.unwrap_or_default()["status"]["conditions"]))
}

fn is_ready(conditions: &Value) -> bool {
    let mut conditions = conditions.as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The few fields of a Pod that are needed here.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
struct ListedPod {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
    affinity: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Value,
}

impl ListedPod {
    fn is_behind(&self, wanted_revision: Option<&String>) -> bool {
        // An evicted pod may stay for days, and its workload has long replaced it.
        if matches!(self.status.phase.as_str(), "Succeeded" | "Failed") {
            return false;
        }
        let revision = self.labels().get(REVISION_LABEL);
        let is_old = wanted_revision.is_some() && revision != wanted_revision;
        is_old || self.is_terminating() || !is_ready(&self.status.conditions)
    }

    fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    fn node_name(&self) -> Option<&str> {
        match &self.spec.node_name {
            Some(name) => Some(name),
            None => self.spec.affinity.pointer(NODE_IN_AFFINITY)?.as_str(),
        }
    }
}
