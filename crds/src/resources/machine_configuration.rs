//! MachineConfiguration: cluster-wide settings for how changes are applied.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings. Those of OpenShift that are not listed here are kept, and have no effect.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "operator.openshift.io",
    version = "v1",
    kind = "MachineConfiguration",
    status = "MachineConfigurationStatus",
    derive = "PartialEq",
    doc = "Cluster-wide settings for how changes reach nodes. Only the one named cluster is read."
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigurationSpec {
    /// What a node does after a change, in place of the drain and reboot that anything unlisted costs.
    pub node_disruption_policy: DisruptionPolicy,
    /// Sections that may change although running nodes will not apply the change.
    pub irreconcilable_validation_overrides: ValidationOverrides,
}

/// Nothing is reported here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigurationStatus {}

/// Rules for files, units and SSH keys. Each replaces the built-in rule for the same thing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DisruptionPolicy {
    /// Rules for paths. The rule with the longest path that is the changed one, or a directory above it, applies.
    pub files: Vec<FileRule>,
    /// Rules for units, by exact name. A unit's rule covers its drop-ins.
    pub units: Vec<UnitRule>,
    /// The rule for SSH keys and password hashes.
    pub sshkey: SshKeyRule,
}

/// What follows a change at or below a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileRule {
    /// The absolute path of a file or a directory.
    pub path: String,
    /// What to do, in order.
    pub actions: Vec<DisruptionAction>,
}

/// What follows a change to a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnitRule {
    /// The unit's full name, such as chronyd.service.
    pub name: String,
    /// What to do, in order.
    pub actions: Vec<DisruptionAction>,
}

/// What follows a change to a user's keys or password.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SshKeyRule {
    /// What to do, in order. With none listed, nothing is done.
    pub actions: Vec<DisruptionAction>,
}

/// One thing to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DisruptionAction {
    /// Reboot, Drain, Reload, Restart, DaemonReload or None.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["Reboot", "Drain", "Reload", "Restart", "DaemonReload", "None"]))]
    pub type_: String,
    /// For Reload: which service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload: Option<ServiceReference>,
    /// For Restart: which service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<ServiceReference>,
}

/// Names a systemd unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReference {
    /// Its full name, such as crio.service.
    pub service_name: String,
}

/// Changes that are rendered although only a newly installed node would apply them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ValidationOverrides {
    /// Any of Disks, FileSystems and Raid.
    pub storage: Vec<String>,
}
