//! Turns a KubeletConfig or a ContainerRuntimeConfig into the Ignition config of a MachineConfig.
//!
//! [`generate`] is the only way in. It does the work that is the same for every pool. The
//! [`GeneratedConfig`] that it returns has the checks and the names that depend on the pool.

mod duration;
mod error;
mod generated_config;
mod kind;
mod kubelet;
mod output;
mod quantity;
mod runtime;
mod spec;

use std::str::FromStr;

use serde_json::value::RawValue;

pub use self::duration::parse_go_duration;
pub use self::error::{GeneratorError, SpecProblem};
pub use self::generated_config::{GeneratedConfig, SelectedPool};
pub use self::kind::GeneratorKind;
pub use self::kubelet::{kubelet_cipher_name, kubelet_field_name};
pub use self::output::GeneratorOutput;
pub use self::quantity::parse_quantity;
use crate::paths::shortest_path;

/// The cluster-wide inputs of the generators.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GeneratorSettings {
    /// The kubelets' `--config-dir`, as an absolute path without a trailing slash.
    pub kubelet_config_dir: String,
}

impl GeneratorSettings {
    /// Where KubeletConfigs are written unless the controller is told otherwise.
    pub const DEFAULT_KUBELET_CONFIG_DIR: &str = "/etc/kubernetes/kubelet.conf.d";

    /// The settings for kubelets that read their drop-ins from `kubelet_config_dir`.
    pub fn new(kubelet_config_dir: impl Into<String>) -> Self {
        Self {
            kubelet_config_dir: kubelet_config_dir.into(),
        }
    }
}

impl Default for GeneratorSettings {
    fn default() -> Self {
        Self::new(Self::DEFAULT_KUBELET_CONFIG_DIR)
    }
}

/// The text is not an absolute path in its shortest form.
#[derive(Debug, thiserror::Error)]
#[error("write an absolute path with no . or .. in it")]
#[non_exhaustive]
pub struct InvalidDirectory;

/// Parses the value of `--kubelet-config-dir`. Trailing slashes are dropped.
impl FromStr for GeneratorSettings {
    type Err = InvalidDirectory;

    fn from_str(kubelet_config_dir: &str) -> Result<Self, InvalidDirectory> {
        let path = kubelet_config_dir.trim_end_matches('/');
        if path != shortest_path(path) {
            return Err(InvalidDirectory);
        }
        Ok(Self::new(path))
    }
}

/// Checks the object `name` of the given kind, and generates its Ignition config.
///
/// `spec` is the object's `spec`, and may be any JSON. It is taken unparsed so that the pool
/// selector can be read even if the rest is nested too deeply to parse. Whatever is wrong with the
/// spec shows in the result.
pub fn generate(
    kind: GeneratorKind,
    name: &str,
    spec: &RawValue,
    settings: &GeneratorSettings,
) -> GeneratedConfig {
    GeneratedConfig {
        kind,
        pool_selector: spec::read_pool_selector(spec),
        output: generate_output(kind, name, spec, settings),
    }
}

fn generate_output(
    kind: GeneratorKind,
    name: &str,
    spec: &RawValue,
    settings: &GeneratorSettings,
) -> Result<GeneratorOutput, GeneratorError> {
    match kind {
        GeneratorKind::KubeletConfig => {
            let dropin_path = format!("{}/50-{name}.conf", settings.kubelet_config_dir);
            kubelet::generate(spec::read(spec)?, dropin_path)
        }
        GeneratorKind::ContainerRuntimeConfig => runtime::generate(&spec::read(spec)?),
    }
}
