//! A Pod, reduced to what decides whether it has to leave its node.
//!
//! Pods are never cached for long. They are listed or watched for one node at a time.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::Api;
use kube::api::ListParams;
use mco_common::{ApiError, Cluster};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

const MIRROR_POD_ANNOTATION: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
pub(crate) struct NodePod {
    #[serde(deserialize_with = "deserialize_used_metadata")]
    pub(crate) metadata: ObjectMeta,
    #[serde(default)]
    pub(crate) spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

/// The fields of `ObjectMeta` that we use. The managed fields would take longer to parse than all the
/// rest of a pod.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UsedMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
}

fn deserialize_used_metadata<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<ObjectMeta, D::Error> {
    let used = UsedMetadata::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: used.name,
        namespace: used.namespace,
        uid: used.uid,
        resource_version: used.resource_version,
        deletion_timestamp: used.deletion_timestamp,
        labels: used.labels,
        annotations: used.annotations,
        owner_references: used.owner_references,
        ..ObjectMeta::default()
    })
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodSpec {
    pub(crate) tolerations: Vec<Toleration>,
    volumes: Vec<PodVolume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolume {
    name: String,
    persistent_volume_claim: Option<ClaimReference>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimReference {
    claim_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
}

impl NodePod {
    /// Asks the API server, and not a cache, for the pods of one node.
    pub(crate) async fn list_on(cluster: &Cluster, node: &str) -> Result<Vec<Self>, ApiError> {
        let api = Api::<Self>::all(cluster.client());
        let on_node = ListParams::default().fields(&Self::selector_for(node));
        let action = format!("list the pods of Node {node}");
        let pods = Cluster::call(&action, api.list(&on_node)).await?;
        Ok(pods.items)
    }

    /// The field selector for the pods of one node.
    pub(crate) fn selector_for(node: &str) -> String {
        format!("spec.nodeName={node}")
    }

    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    /// A mirror pod stands for a static pod, which cannot be evicted.
    pub(crate) fn is_mirror_pod(&self) -> bool {
        match &self.metadata.annotations {
            Some(annotations) => annotations.contains_key(MIRROR_POD_ANNOTATION),
            None => false,
        }
    }

    pub(crate) fn belongs_to_daemon_set(&self) -> bool {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.any(|owner| owner.controller == Some(true) && owner.kind == "DaemonSet")
    }

    pub(crate) fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The names of the PersistentVolumeClaims that the pod mounts.
    pub(crate) fn claim_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for volume in &self.spec.volumes {
            if let Some(claim) = &volume.persistent_volume_claim {
                names.push(claim.claim_name.clone());
            } else if volume.ephemeral.is_some() {
                names.push(format!("{}-{}", self.name(), volume.name));
            }
        }
        names
    }
}
