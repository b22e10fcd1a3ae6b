//! MachineConfiguration: cluster-wide settings for how changes are applied.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The cluster-wide settings. OpenShift's other settings may be present. They are kept, but have no
/// effect.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "operator.openshift.io",
    version = "v1",
    kind = "MachineConfiguration",
    status = "MachineConfigurationStatus",
    derive = "PartialEq",
    doc = "Cluster-wide settings for how changes are applied to nodes. Only the \
           MachineConfiguration named cluster is used."
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigurationSpec {
    /// What a node does after a change to certain files, units or SSH keys. A change that no rule
    /// covers drains and reboots the node.
    pub node_disruption_policy: DisruptionPolicy,
    /// Sections of a MachineConfig that are allowed to change, although running nodes will not
    /// apply the change.
    pub irreconcilable_validation_overrides: ValidationOverrides,
}

/// mco-rs reports nothing in this status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigurationStatus {}

/// Rules for files, units and SSH keys. A rule replaces any built-in rule for the same thing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DisruptionPolicy {
    /// Rules for paths. A rule covers its path and everything below it. If several rules cover a
    /// changed path, the rule with the longest path applies.
    pub files: Vec<FileRule>,
    /// Rules for systemd units, by their exact names. The rule for a unit also covers its drop-ins.
    pub units: Vec<UnitRule>,
    /// The rule for SSH keys and password hashes.
    pub sshkey: SshKeyRule,
}

/// What a node does after a change at or below a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileRule {
    /// The absolute path of a file or a directory.
    pub path: String,
    /// The actions to take, in order.
    pub actions: Vec<DisruptionAction>,
}

/// What a node does after a change to a systemd unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnitRule {
    /// The full name of the unit, such as chronyd.service.
    pub name: String,
    /// The actions to take, in order.
    pub actions: Vec<DisruptionAction>,
}

/// What a node does after a change to a user's SSH keys or password.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SshKeyRule {
    /// The actions to take, in order. If the list is empty, no action is taken.
    pub actions: Vec<DisruptionAction>,
}

/// One action that a node takes after a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DisruptionAction {
    /// The action: Reboot, Drain, Reload, Restart, DaemonReload or None.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["Reboot", "Drain", "Reload", "Restart", "DaemonReload", "None"]))]
    pub type_: String,
    /// The service to reload, if the type is Reload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reload: Option<ServiceReference>,
    /// The service to restart, if the type is Restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<ServiceReference>,
}

/// Refers to a systemd unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReference {
    /// The full name of the unit, such as crio.service.
    pub service_name: String,
}

/// Changes that are rendered, although only a newly installed node would apply them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ValidationOverrides {
    /// The sections of Ignition's storage that may change: any of Disks, FileSystems and Raid.
    pub storage: Vec<String>,
}
