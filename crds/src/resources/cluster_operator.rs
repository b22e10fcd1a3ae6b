//! ClusterOperator: a component's report on its health and its version.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::condition::Conditions;

/// The spec is empty, because a ClusterOperator only reports a status.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "config.openshift.io",
    version = "v1",
    kind = "ClusterOperator",
    shortname = "co",
    status = "ClusterOperatorStatus",
    derive = "PartialEq",
    doc = "A component's report on whether it works, which version it has finished rolling out, \
           and whether it is safe to upgrade. The report of mco-rs is named machine-config.",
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

/// The component's health and versions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterOperatorStatus {
    /// The conditions Available, Progressing, Degraded and Upgradeable, and any that the component
    /// adds.
    pub conditions: Conditions,
    /// The versions that have been rolled out in full. They keep their old values until an upgrade
    /// has finished.
    pub versions: Vec<OperandVersion>,
    /// The objects to inspect or collect when the component misbehaves.
    pub related_objects: Vec<RelatedObject>,
    /// Further details, in a format that the component chooses. mco-rs gives one line for each
    /// pool.
    #[schemars(schema_with = "crate::schema::nullable_object")]
    pub extension: Value,
}

/// The version of one part of the component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperandVersion {
    /// The name of the part. The name operator stands for the whole component, and operator-image
    /// for its image.
    pub name: String,
    /// The version of the part, or the pull spec if the part is an image.
    pub version: String,
}

/// Refers to one object, or to all the objects of a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RelatedObject {
    /// The API group of the resource. It is empty for the core group.
    pub group: String,
    /// The plural name of the resource.
    pub resource: String,
    /// The namespace, if the resource is namespaced.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The name of the object. An empty name refers to all the objects of the resource.
    pub name: String,
}
