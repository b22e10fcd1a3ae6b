//! ClusterVersion: which release the cluster runs, and which it is asked to run.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::condition::Conditions;

/// The release that the administrator asks for, and where to look for updates.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "ClusterVersion",
    status = "ClusterVersionStatus",
    derive = "PartialEq",
    doc = "The release that the cluster runs, its earlier releases, and any request for another. \
           Only the ClusterVersion named version is used, and only while the operator runs with \
           --manage-cluster-version.",
    printcolumn(
        name = "Version",
        type_ = "string",
        json_path = r#".status.history[?(@.state=="Completed")].version"#
    ),
    printcolumn(
        name = "Available",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].status"#
    ),
    printcolumn(
        name = "Progressing",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].status"#
    ),
    printcolumn(
        name = "Since",
        type_ = "date",
        json_path = r#".status.conditions[?(@.type=="Progressing")].lastTransitionTime"#
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].message"#
    )
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct ClusterVersionSpec {
    /// A random UUID that identifies this cluster to the server of the update graph.
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    /// The release to move to. Nothing changes until the operator accepts the request. Removing the
    /// request after that does not undo the update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_update: Option<Update>,
    /// The URL of the update graph. If it is empty, no updates are listed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub upstream: String,
    /// The channel of the update graph to follow.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub channel: String,
    /// Objects of the release that the operator must leave alone. While there are any, minor and
    /// major upgrades are refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
}

/// A request for a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [
    json!({
        "rule": "!has(self.architecture) || self.architecture == '' \
                 || !has(self.image) || self.image == ''",
        "message": "cannot set both Architecture and Image",
    }),
    json!({
        "rule": "!has(self.architecture) || self.architecture == '' \
                 || has(self.version) && self.version != ''",
        "message": "Version must be set if Architecture is set",
    }),
]))]
#[non_exhaustive]
pub struct Update {
    /// Set this to Multi to ask for the multi-architecture image of the current version.
    #[schemars(extend("enum" = ["Multi", ""]))]
    pub architecture: String,
    /// The version to move to. Without an image, it must be one of status.availableUpdates. With an
    /// image, it must be the version that the image contains.
    pub version: String,
    /// The pull spec of the release image, which must name it by digest.
    pub image: String,
    /// If true, the release is accepted even if its signature or a precondition fails, or its image
    /// is named by tag.
    pub force: bool,
}

/// Names one object of the release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Override {
    /// The API group of the object. It is empty for the core group.
    pub group: String,
    /// The kind of the object.
    pub kind: String,
    /// The namespace of the object. It is empty for a cluster-scoped object.
    pub namespace: String,
    /// The name of the object.
    pub name: String,
    /// If true, the operator stops applying the object.
    pub unmanaged: bool,
}

/// The releases that the operator has accepted, and how far it has applied the latest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterVersionStatus {
    /// The release that was accepted last. This is the release that the operator applies.
    pub desired: Release,
    /// The accepted releases, newest first. Beyond 100 entries the least informative are dropped,
    /// but never the release that was installed first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// A hash of the files of the desired release.
    pub version_hash: String,
    /// The conditions Available, Progressing, Failing, ReleaseAccepted and RetrievedUpdates.
    /// Upgradeable and Invalid appear only when they have a problem to report.
    pub conditions: Conditions,
    /// The updates that the update graph recommends for this cluster, highest version first.
    pub available_updates: Option<Vec<Release>>,
    /// The updates that the update graph lists with known risks, highest version first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditional_updates: Vec<ConditionalUpdate>,
    /// All other fields, which are kept unchanged.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

/// A version, and the image that contains it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Release {
    /// The semantic version of the release.
    pub version: String,
    /// The pull spec of the release image.
    pub image: String,
    /// This is Multi if the image supports several architectures.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub architecture: String,
    /// The URL of a page that describes the release.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The channels that contain the release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
}

impl Release {
    /// The only value that `architecture` can have, other than empty.
    pub const MULTI: &str = "Multi";

    /// A release of which only the version and the image are known.
    pub fn new(version: &str, image: &str) -> Self {
        Self {
            version: version.into(),
            image: image.into(),
            ..Self::default()
        }
    }
}

/// One release that was accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// This is Completed once the whole release has been applied and is healthy, and Partial
    /// otherwise.
    pub state: String,
    /// When the release was accepted.
    #[schemars(schema_with = "crate::schema::time")]
    pub started_time: Option<Time>,
    /// When the release was completed, or when another release replaced it.
    #[schemars(schema_with = "crate::schema::time")]
    pub completion_time: Option<Time>,
    /// The version of the release.
    pub version: String,
    /// The pull spec of the release image.
    pub image: String,
    /// Whether the signature of the release was checked and found valid.
    pub verified: bool,
    /// The warnings that applied when the release was accepted, and any failures that force
    /// overrode.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub accepted_risks: String,
}

/// An update that has known risks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ConditionalUpdate {
    /// The release that the update leads to.
    pub release: Release,
    /// What may go wrong in the update.
    pub risks: Vec<Risk>,
    /// The condition Recommended. It is False if a risk applies to this cluster, and Unknown if a
    /// risk cannot be evaluated.
    pub conditions: Conditions,
}

/// Something that may go wrong in an update.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Risk {
    /// A short name for the risk.
    pub name: String,
    /// A description of the risk.
    pub message: String,
    /// The URL of a page with more about the risk.
    pub url: String,
    /// Rules that tell which clusters have the risk. The first rule that can be evaluated decides.
    pub matching_rules: Vec<MatchingRule>,
}

/// A rule that tells whether a cluster has a risk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct MatchingRule {
    /// The type of the rule: Always or PromQL. PromQL rules are listed, but never evaluated.
    #[serde(rename = "type")]
    pub type_: String,
    /// The query, if the type is PromQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promql: Option<PromQuery>,
}

/// A Prometheus query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PromQuery {
    /// A query that returns 1 in a cluster that has the risk, and 0 in any other.
    pub promql: String,
}
