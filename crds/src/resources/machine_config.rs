//! MachineConfig: what a user wants on nodes. A pool's rendered config is a MachineConfig too.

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
    doc = "Files, systemd units, SSH keys and kernel settings for nodes. A pool merges all the \
           MachineConfigs that it selects into one rendered MachineConfig. Pools usually select by \
           the label machineconfiguration.openshift.io/role. In merge order, the MachineConfigs of \
           the role worker come first and all others follow, each group sorted by name.",
    printcolumn(
        name = "GeneratedByController",
        type_ = "string",
        description = "The version of the controller that wrote it; blank on your own.",
        json_path = ".metadata.annotations.machineconfiguration\\.openshift\\.io/\
                     generated-by-controller-version"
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
    /// An Ignition config with the files, directories, links, systemd units and users. If two
    /// MachineConfigs set the same thing, the later one in merge order wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::any_object")]
    pub config: Option<Value>,
    /// Arguments for the kernel's command line. The arguments of all MachineConfigs are joined in
    /// merge order, and repeated arguments are kept.
    #[serde(deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<Vec<String>>")]
    pub kernel_arguments: Vec<String>,
    /// The kernel to boot: default, realtime or 64k-pages. The last MachineConfig that asks for a
    /// kernel other than default wins.
    pub kernel_type: String,
    /// Optional OS packages to install, such as usbguard or kerberos.
    pub extensions: Vec<String>,
    /// Whether the nodes run in FIPS mode. They do if any MachineConfig says true. The mode cannot
    /// change on a running node.
    pub fips: bool,
    /// The OS image to boot instead of the cluster's own. The last MachineConfig that sets it wins.
    #[serde(rename = "osImageURL")]
    pub os_image_url: String,
    /// The image to install extensions from, instead of the cluster's own.
    #[serde(rename = "baseOSExtensionsContainerImage")]
    pub base_os_extensions_container_image: String,
}

/// Reads `null` as an empty list. Upstream's CRD allows `kernelArguments` to be null.
fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let list = Option::<Vec<String>>::deserialize(deserializer)?;
    Ok(list.unwrap_or_default())
}
