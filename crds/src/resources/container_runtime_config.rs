//! ContainerRuntimeConfig: CRI-O settings, from which the controller generates MachineConfigs.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::generator_status::GeneratorStatus;
use crate::selector::LabelSelector;

/// The CRI-O settings, and the pools that get them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "ContainerRuntimeConfig",
    shortname = "ctrcfg",
    status = "GeneratorStatus",
    derive = "PartialEq",
    doc = "Settings for CRI-O on the nodes of the selected pools. Each setting becomes a drop-in \
           file in /etc/crio/crio.conf.d. If two objects have the same setting, the one that \
           reached the pool last wins."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerRuntimeConfigSpec {
    /// Selects MachineConfigPools by their labels. It must select at least one.
    pub machine_config_pool_selector: LabelSelector,
    /// The settings for CRI-O.
    pub container_runtime_config: RuntimeSettings,
}

/// The settings for CRI-O.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuntimeSettings {
    /// The level of CRI-O's log: fatal, panic, error, warn, info, debug or trace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log_level: String,
    /// The maximum number of processes in one container. Write 20 or more, or 0 for CRI-O's own
    /// default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pids_limit: Option<i64>,
    /// The maximum size of one container's log, such as 50Mi. Write more than 8Ki, or a negative
    /// number for no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub log_size_max: Option<Value>,
    /// The maximum that one container may write to its own layer, such as 10G. The file system must
    /// support quotas.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub overlay_size: Option<Value>,
    /// The OCI runtime that containers use by default: crun or runc.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub default_runtime: String,
    /// All other fields. None of them is supported, and the status reports any that are set.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}
