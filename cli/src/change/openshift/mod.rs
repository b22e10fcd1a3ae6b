//! What OpenShift's operators make of the edited objects.
//!
//! | Module | Job |
//! |---|---|
//! | `kubelet` | KubeletConfigs, and the kubelet's base in a new pool |
//! | `hidden_settings` | Warns of the settings that one KubeletConfig hides in another |
//! | `runtime` | ContainerRuntimeConfigs |
//! | `registries` | Mirror sets and the Image config |
//! | `cluster_config` | The Node config and the Proxy |
//! | `performance` | PerformanceProfiles |
//! | `files` | Collects the files of one generated MachineConfig |

mod cluster_config;
mod files;
mod hidden_settings;
mod kubelet;
mod performance;
mod registries;
mod runtime;

use mco_manifests::{Kind, Object};
use mco_render::generators::GeneratorOutput;

use super::generators::WantedConfig;
use super::reaction::Reaction;
use crate::openshift::Version;

/// The Image config, the Node config and the Proxy are read only under this name.
const ONLY_NAME: &str = "cluster";

impl Reaction<'_> {
    pub(super) fn react_as_openshift(&mut self, version: Version) {
        self.give_new_pools_a_kubelet_base();
        self.warn_of_hidden_settings(version);
        self.regenerate_registries(version);
        self.follow_node_config(version);
        self.follow_proxy();
        self.follow_performance_profiles();
    }

    /// Writes the MachineConfig of a KubeletConfig or a ContainerRuntimeConfig. `output` is what our
    /// own controller would make of the object.
    pub(super) fn write_as_openshift(
        &mut self,
        object: &Object,
        config: &WantedConfig,
        output: &GeneratorOutput,
        version: Version,
    ) {
        if object.kind == Kind::KubeletConfig {
            self.write_kubelet_config(object, config, output, version);
        } else {
            self.write_runtime_config(object, config, output);
        }
    }
}
