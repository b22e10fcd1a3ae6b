//! The inputs of a render that do not come from MachineConfigs.

use mco_crds::{ControllerConfigSpec, ValidationOverrides};

use crate::host::HostConfig;

/// The cluster-wide inputs of a render.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The OS image, unless a user's MachineConfig names one. An empty name leaves the OS alone.
    pub os_image: String,
    /// The image of the extensions, unless a user's MachineConfig names one.
    pub extensions_image: String,
    /// Which of the disks, filesystems and RAID arrays may change without failing the render.
    /// Running nodes ignore such a change; it reaches only machines that are installed later.
    pub overrides: ValidationOverrides,
    /// Whether the nodes are known to be installed already. A section that only a first boot applies
    /// is then an error in a pool's first render, where otherwise it is a warning.
    pub nodes_are_installed: bool,
    /// The names of configs that have been rendered for this pool before. A result with one of these
    /// names is nothing new, so what a later version finds wrong with it is only a warning.
    pub known_configs: Vec<String>,
    /// Whether the pool may have further MachineConfigs than those that are rendered, as when one
    /// folder of a repository is checked. A file with no contents is then not an error.
    pub sources_are_partial: bool,
}

impl Settings {
    /// Sets [`Self::overrides`].
    pub fn allowing(self, overrides: &ValidationOverrides) -> Self {
        Self {
            overrides: overrides.clone(),
            ..self
        }
    }

    /// The settings that have the images of `host` as the cluster's images.
    pub fn with_images_of(host: &HostConfig) -> Self {
        Self {
            os_image: host.os_image.clone(),
            extensions_image: host.extensions_image.clone(),
            ..Self::default()
        }
    }
}

impl From<&ControllerConfigSpec> for Settings {
    fn from(spec: &ControllerConfigSpec) -> Self {
        Self {
            os_image: spec.base_os_container_image.clone(),
            extensions_image: spec.base_os_extensions_container_image.clone(),
            ..Self::default()
        }
    }
}
