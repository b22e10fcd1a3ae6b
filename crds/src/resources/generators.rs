//! KubeletConfig and ContainerRuntimeConfig: settings from which the controller generates MachineConfigs.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Condition, LabelSelector};

/// The settings, and the pools that get them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "KubeletConfig",
    status = "GeneratorStatus",
    derive = "PartialEq",
    doc = "Settings for the kubelets of some pools. Each object becomes one drop-in in the kubelet's config \
           directory. Where two set the same field, the one whose name sorts last wins."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeletConfigSpec {
    /// Picks pools by their own labels. It must pick at least one.
    pub machine_config_pool_selector: LabelSelector,
    /// Fields of the kubelet's KubeletConfiguration, version v1beta1, such as maxPods.
    #[schemars(schema_with = "crate::schema::any_object")]
    pub kubelet_config: Map<String, Value>,
    /// How much the kubelet logs, from 0 to 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<i32>,
    /// Asks the host to work out systemReserved. Only a host that reads /etc/node-sizing-enabled.env does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_sizing_reserved: Option<bool>,
    /// The TLS versions and ciphers that the kubelet's server offers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_security_profile: Option<TlsProfile>,
}

/// A choice of TLS versions and ciphers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct TlsProfile {
    /// Old (TLS 1.0 and up), Intermediate (1.2 and up, the default), Modern (1.3) or Custom.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// For Custom: the versions and ciphers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<CustomTls>,
}

/// TLS versions and ciphers of your own choosing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct CustomTls {
    /// Ciphers by their OpenSSL names, such as ECDHE-RSA-AES128-GCM-SHA256.
    pub ciphers: Vec<String>,
    /// From VersionTLS10 to VersionTLS13.
    #[serde(rename = "minTLSVersion", skip_serializing_if = "String::is_empty")]
    pub min_tls_version: String,
}

/// The settings, and the pools that get them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "ContainerRuntimeConfig",
    shortname = "ctrcfg",
    status = "GeneratorStatus",
    derive = "PartialEq",
    doc = "Settings for CRI-O on the nodes of some pools. Each setting becomes a drop-in in /etc/crio/crio.conf.d. \
           Where two objects have the same setting, the one that reached the pool last wins."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerRuntimeConfigSpec {
    /// Picks pools by their own labels. It must pick at least one.
    pub machine_config_pool_selector: LabelSelector,
    /// The settings.
    pub container_runtime_config: RuntimeSettings,
}

/// CRI-O's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuntimeSettings {
    /// fatal, panic, error, warn, info, debug or trace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log_level: String,
    /// The most processes in one container: 20 or more, or 0 for CRI-O's own default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pids_limit: Option<i64>,
    /// The largest log of one container, such as 50Mi: more than 8Ki, or negative for no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub log_size_max: Option<Value>,
    /// The most that one container may write to its own layer, such as 10G. The file system must have quotas.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub overlay_size: Option<Value>,
    /// crun or runc.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub default_runtime: String,
    /// Every other field. None is supported, and the status says so.
    #[serde(flatten)]
    pub other: std::collections::BTreeMap<String, Value>,
}

/// What the controller made of the object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GeneratorStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The latest outcomes, oldest first. The last is Success or Failure, and is the one that counts.
    pub conditions: Vec<Condition>,
}
