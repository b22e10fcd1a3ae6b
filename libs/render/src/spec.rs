//! The spec of a MachineConfig as a type.

use mco_crds::MachineConfigSpec;
use serde::Deserialize;

use crate::ignition::json::canonical_json;
use crate::ignition::{Config, List};

/// The `kernelType` of the kernel that the OS image comes with.
pub(crate) const DEFAULT_KERNEL: &str = "default";

/// A MachineConfig's spec, with its Ignition config typed and in the shape of version 3.5.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) config: Config,
    /// One item may hold several arguments.
    pub(crate) kernel_arguments: List<String>,
    pub(crate) kernel_type: String,
    pub(crate) extensions: List<String>,
    pub(crate) fips: bool,
    #[serde(rename = "osImageURL")]
    pub(crate) os_image: String,
    #[serde(rename = "baseOSExtensionsContainerImage")]
    pub(crate) extensions_image: String,
}

impl Spec {
    /// The kernel type, unless the spec leaves it at the default.
    pub(crate) fn non_default_kernel(&self) -> Option<&str> {
        match self.kernel_type.as_str() {
            "" | DEFAULT_KERNEL => None,
            kernel_type => Some(kernel_type),
        }
    }

    /// The spec in the form that the API server stores.
    pub(crate) fn to_api_spec(&self) -> MachineConfigSpec {
        let mut spec = MachineConfigSpec::default();
        spec.config = canonical_json(&self.config);
        spec.kernel_arguments = self.kernel_arguments.iter().cloned().collect();
        spec.kernel_type = self.kernel_type.clone();
        spec.extensions = self.extensions.iter().cloned().collect();
        spec.fips = self.fips;
        spec.os_image_url = self.os_image.clone();
        spec.base_os_extensions_container_image = self.extensions_image.clone();
        spec
    }
}
