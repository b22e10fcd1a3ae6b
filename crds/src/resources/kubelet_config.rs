//! KubeletConfig: kubelet settings, from which the controller generates MachineConfigs.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::generator_status::GeneratorStatus;
use crate::selector::LabelSelector;

/// The kubelet settings, and the pools that get them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "KubeletConfig",
    status = "GeneratorStatus",
    derive = "PartialEq",
    doc = "Settings for the kubelets of the selected pools. Each KubeletConfig becomes one drop-in \
           file in the kubelet's config directory. If two set the same field, the one whose name \
           sorts last wins."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeletConfigSpec {
    /// Selects MachineConfigPools by their labels. It must select at least one.
    pub machine_config_pool_selector: LabelSelector,
    /// Fields of the kubelet's own KubeletConfiguration, version v1beta1, such as maxPods.
    #[schemars(schema_with = "crate::schema::any_object")]
    pub kubelet_config: Map<String, Value>,
    /// The verbosity of the kubelet's log, from 0 to 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<i32>,
    /// If true, the host is asked to calculate systemReserved itself. This works only on a host
    /// that reads /etc/node-sizing-enabled.env.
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
    /// The profile: Old (TLS 1.0 and later), Intermediate (TLS 1.2 and later), Modern (TLS 1.3) or
    /// Custom. The default is Intermediate.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// The versions and ciphers to use if the type is Custom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<CustomTls>,
}

/// The TLS versions and ciphers of a Custom profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct CustomTls {
    /// The ciphers by their OpenSSL names, such as ECDHE-RSA-AES128-GCM-SHA256.
    pub ciphers: Vec<String>,
    /// The oldest TLS version to accept, from VersionTLS10 to VersionTLS13.
    #[serde(rename = "minTLSVersion", skip_serializing_if = "String::is_empty")]
    pub min_tls_version: String,
}
