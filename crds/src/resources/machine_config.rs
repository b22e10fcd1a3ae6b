//! MachineConfig: what a user wants on nodes, and what a pool renders to.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What to put on the nodes.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "MachineConfig",
    shortname = "mc",
    derive = "PartialEq",
    doc = "Files, units, keys and kernel settings for nodes. A pool merges all the MachineConfigs that it selects, \
           usually by the label machineconfiguration.openshift.io/role, into one rendered MachineConfig.",
    printcolumn(
        name = "GeneratedByController",
        type_ = "string",
        description = "The version of the controller that wrote it; blank on your own.",
        json_path = r".metadata.annotations.machineconfiguration\.openshift\.io/generated-by-controller-version"
    ),
    printcolumn(
        name = "IgnitionVersion",
        type_ = "string",
        json_path = ".spec.config.ignition.version"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineConfigSpec {
    /// An Ignition document with the files, directories, links, systemd units and users.
    /// Where two MachineConfigs set the same thing, the later one in merge order wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::any_object")]
    pub config: Option<Value>,
    /// Arguments for the kernel's command line. Those of all MachineConfigs are joined in order, repeats included.
    #[serde(deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<Vec<String>>")]
    pub kernel_arguments: Vec<String>,
    /// Which kernel to boot: default, realtime or 64k-pages. The last one that is not default wins.
    pub kernel_type: String,
    /// Optional OS packages to install, such as usbguard or kerberos.
    pub extensions: Vec<String>,
    /// Whether the nodes run in FIPS mode. True in any MachineConfig wins, and it cannot change on a running node.
    pub fips: bool,
    /// The OS image to boot, in place of the cluster's. The last one that is set wins.
    #[serde(rename = "osImageURL")]
    pub os_image_url: String,
    /// The image that extensions are installed from, in place of the cluster's.
    #[serde(rename = "baseOSExtensionsContainerImage")]
    pub base_os_extensions_container_image: String,
}

fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
