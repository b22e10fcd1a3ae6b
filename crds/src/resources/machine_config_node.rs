//! MachineConfigNode: a daemon's account of its own node.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// Which node this is, and where it is going.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "MachineConfigNode",
    status = "MachineConfigNodeStatus",
    derive = "PartialEq",
    doc = "How far one node has come with its update. The node's daemon writes it, and nothing acts on it.",
    printcolumn(name = "PoolName", type_ = "string", json_path = ".spec.pool.name"),
    printcolumn(
        name = "DesiredConfig",
        type_ = "string",
        json_path = ".spec.configVersion.desired"
    ),
    printcolumn(
        name = "CurrentConfig",
        type_ = "string",
        json_path = ".status.configVersion.current"
    ),
    printcolumn(
        name = "Updated",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updated")].status"#
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "UpdatePrepared",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="UpdatePrepared")].status"#
    ),
    printcolumn(
        name = "UpdateExecuted",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="UpdateExecuted")].status"#
    ),
    printcolumn(
        name = "UpdatePostActionComplete",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="UpdatePostActionComplete")].status"#
    ),
    printcolumn(
        name = "UpdateComplete",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="UpdateComplete")].status"#
    ),
    printcolumn(
        name = "Resumed",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Resumed")].status"#
    ),
    printcolumn(
        name = "UpdatedFilesAndOS",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="AppliedFilesAndOS")].status"#
    ),
    printcolumn(
        name = "CordonedNode",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Cordoned")].status"#
    ),
    printcolumn(
        name = "DrainedNode",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Drained")].status"#
    ),
    printcolumn(
        name = "RebootedNode",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="RebootedNode")].status"#
    ),
    printcolumn(
        name = "UncordonedNode",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Uncordoned")].status"#
    )
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigNodeSpec {
    /// The Node, which has the same name as this object.
    pub node: NameReference,
    /// The pool of the desired config, or not-yet-set.
    pub pool: NameReference,
    /// The config that the node is aimed at.
    pub config_version: DesiredVersion,
}

/// Names an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NameReference {
    /// Its name.
    pub name: String,
}

/// Names a rendered config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DesiredVersion {
    /// A rendered MachineConfig, or none for the empty config.
    pub desired: String,
}

/// What the daemon has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigNodeStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// Where the node is, and where it is going.
    pub config_version: ConfigVersions,
    /// One for each step of an update: Unknown while it runs, then True. Updated resets them all to False.
    pub conditions: Conditions,
}

/// Two rendered configs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ConfigVersions {
    /// The one that the host has.
    pub current: String,
    /// The one that it is aimed at.
    pub desired: String,
}
