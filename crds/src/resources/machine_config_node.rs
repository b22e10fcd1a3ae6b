//! MachineConfigNode: a daemon's report on the update of its own node.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Conditions;

/// The node that this object reports on, and the config that the node is to run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "MachineConfigNode",
    status = "MachineConfigNodeStatus",
    derive = "PartialEq",
    doc = "The progress of one node's update. The node's daemon writes this object for \
           information, and nothing acts on it.",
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
    /// The Node that this object reports on. The two have the same name.
    pub node: NameReference,
    /// The pool that the desired config belongs to. While there is no such pool, the name holds the
    /// placeholder not-yet-set.
    pub pool: NameReference,
    /// The config that the node is to run.
    pub config_version: DesiredVersion,
}

/// Refers to an object by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NameReference {
    /// The name of the object.
    pub name: String,
}

/// The rendered config that a node is to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DesiredVersion {
    /// The name of a rendered MachineConfig. The name none stands for the empty config.
    pub desired: String,
}

/// How far the daemon has come with the node's update.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigNodeStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The node's current and desired configs.
    pub config_version: ConfigVersions,
    /// One condition for each step of an update. A condition is Unknown while its step runs, and
    /// True afterwards. When Updated becomes True, the conditions of the steps go back to False.
    pub conditions: Conditions,
}

/// A node's current and desired configs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ConfigVersions {
    /// The rendered config that the host has.
    pub current: String,
    /// The rendered config that the host is to run.
    pub desired: String,
}
