//! ClusterOperator: a component's report on its health and its version.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Conditions;

/// Empty: a ClusterOperator only reports.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "ClusterOperator",
    shortname = "co",
    status = "ClusterOperatorStatus",
    derive = "PartialEq",
    doc = "One component's report: whether it works, which version it has finished rolling out, and whether it is \
           safe to upgrade. Ours is named machine-config.",
    printcolumn(
        name = "Version",
        type_ = "string",
        json_path = r#".status.versions[?(@.name=="operator")].version"#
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
        name = "Degraded",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Degraded")].status"#
    ),
    printcolumn(
        name = "Since",
        type_ = "date",
        json_path = r#".status.conditions[?(@.type=="Available")].lastTransitionTime"#
    )
)]
#[non_exhaustive]
pub struct ClusterOperatorSpec {}

/// The report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterOperatorStatus {
    /// Available, Progressing, Degraded and Upgradeable, and any of the component's own.
    pub conditions: Conditions,
    /// What has been rolled out in full. During an upgrade these keep their old values.
    pub versions: Vec<OperandVersion>,
    /// The objects to look at, or to collect, when the component misbehaves.
    pub related_objects: Vec<RelatedObject>,
    /// Details in the component's own format. Ours has a line for each pool.
    #[schemars(schema_with = "crate::schema::nullable_object")]
    pub extension: Value,
}

/// The version of one part of the component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperandVersion {
    /// The part: operator for the component as a whole, operator-image for its image.
    pub name: String,
    /// The version, or the image's pull spec.
    pub version: String,
}

/// One object, or all objects of a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RelatedObject {
    /// The API group; empty for the core group.
    pub group: String,
    /// The resource's plural name.
    pub resource: String,
    /// The namespace, for a namespaced resource.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name; empty for all of them.
    pub name: String,
}
