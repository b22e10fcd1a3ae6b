//! ClusterVersion: which release the cluster runs, and which it is asked to run.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Conditions;

/// What the administrator wants.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "ClusterVersion",
    status = "ClusterVersionStatus",
    derive = "PartialEq",
    doc = "The cluster's release, its history, and the request for another. Only the one named version counts, and \
           only while the operator runs with --manage-cluster-version.",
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
    /// A random UUID that names this cluster to the update graph's server.
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    /// The release to move to. It changes nothing until it is accepted, and removing it afterwards undoes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_update: Option<Update>,
    /// The URL of the update graph. Without one, no updates are listed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub upstream: String,
    /// Which of the graph's channels to follow.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub channel: String,
    /// Objects of the release to leave alone. While there are any, minor and major upgrades are refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
}

/// A request for a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [
    json!({
        "rule": "!has(self.architecture) || self.architecture == '' || !has(self.image) || self.image == ''",
        "message": "cannot set both Architecture and Image",
    }),
    json!({
        "rule": "!has(self.architecture) || self.architecture == '' || has(self.version) && self.version != ''",
        "message": "Version must be set if Architecture is set",
    }),
]))]
#[non_exhaustive]
pub struct Update {
    /// Multi asks for the multi-architecture image of the current version.
    #[schemars(extend("enum" = ["Multi", ""]))]
    pub architecture: String,
    /// Alone, one of status.availableUpdates. With an image, the version that the image must hold.
    pub version: String,
    /// The release image, by digest.
    pub image: String,
    /// Accept it even if its signature or a precondition fails, or it is named by tag.
    pub force: bool,
}

/// One object of the release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Override {
    /// Its API group; empty for the core group.
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace; empty if it has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether to stop applying it.
    pub unmanaged: bool,
}

/// What the operator has accepted and done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterVersionStatus {
    /// The last release that was accepted, which is the one being applied.
    pub desired: Release,
    /// The accepted releases, newest first. Of more than 100, the least telling are dropped, but never the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// A hash of the desired release's files.
    pub version_hash: String,
    /// Available, Progressing, Failing, ReleaseAccepted and RetrievedUpdates; Upgradeable and Invalid when they object.
    pub conditions: Conditions,
    /// The releases that the update graph recommends from here, highest first.
    pub available_updates: Option<Vec<Release>>,
    /// The releases that the graph lists with risks, highest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditional_updates: Vec<ConditionalUpdate>,
    /// Every other field.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

/// A version, and the image that holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Release {
    /// A semantic version.
    pub version: String,
    /// The image's pull spec.
    pub image: String,
    /// Multi if the image is for several architectures.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub architecture: String,
    /// Where people can read about it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The channels that it is in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
}

impl Release {
    /// The one value of `architecture`.
    pub const MULTI: &str = "Multi";

    /// One of which nothing more is known.
    pub fn new(version: &str, image: &str) -> Self {
        Self {
            version: version.into(),
            image: image.into(),
            ..Self::default()
        }
    }
}

/// One accepted release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// Completed once all of it has been applied and is healthy; else Partial.
    pub state: String,
    /// When it was accepted.
    #[schemars(schema_with = "crate::schema::time")]
    pub started_time: Option<Time>,
    /// When it was completed, or another release took its place.
    #[schemars(schema_with = "crate::schema::time")]
    pub completion_time: Option<Time>,
    /// Its version.
    pub version: String,
    /// Its image.
    pub image: String,
    /// Whether its signature was checked and good.
    pub verified: bool,
    /// The warnings at the time, and whatever force overrode.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub accepted_risks: String,
}

/// An update with known risks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ConditionalUpdate {
    /// Where it leads.
    pub release: Release,
    /// What may go wrong.
    pub risks: Vec<Risk>,
    /// Recommended: False if a risk applies to this cluster, Unknown if one cannot be evaluated.
    pub conditions: Conditions,
}

/// Something that may go wrong in an update.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Risk {
    /// A short name.
    pub name: String,
    /// What it is.
    pub message: String,
    /// Where people can read more.
    pub url: String,
    /// Which clusters it applies to. The first rule that can be evaluated decides.
    pub matching_rules: Vec<MatchingRule>,
}

/// A test of whether a risk applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct MatchingRule {
    /// Always, or PromQL, which is listed but never evaluated.
    #[serde(rename = "type")]
    pub type_: String,
    /// For the type PromQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promql: Option<PromQuery>,
}

/// A query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PromQuery {
    /// It gives 1 where the risk applies, and 0 where not.
    pub promql: String,
}
