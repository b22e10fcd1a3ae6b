//! What a valid KubeletConfig or ContainerRuntimeConfig puts on nodes.

use serde_json::{Value, json};

use super::error::SpecProblem;
use crate::ignition::{OUTPUT_VERSION, data_url};

const FILE_MODE: u32 = 0o644;

/// The result of a valid object. It is the same for every pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeneratorOutput {
    pub(super) files: Vec<GeneratedFile>,
    pub(super) faults: Vec<SpecProblem>,
    pub(super) doubtful_settings: Vec<SpecProblem>,
    /// The texts of `doubtful_settings`.
    pub(super) warnings: Vec<String>,
    /// Whether the kubelet is told to run no static pods.
    pub(super) disables_static_pods: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct GeneratedFile {
    pub(super) path: String,
    pub(super) text: String,
}

impl GeneratorOutput {
    /// The Ignition config, for the `spec.config` of the generated MachineConfig.
    pub fn ignition(&self) -> Value {
        let mut files = Vec::new();
        for file in &self.files {
            files.push(json!({
                "path": file.path,
                "mode": FILE_MODE,
                "contents": {"source": data_url::encode(file.text.as_bytes())},
            }));
        }
        json!({"ignition": {"version": OUTPUT_VERSION}, "storage": {"files": files}})
    }

    /// The settings that would stop the kubelet, and the forbidden ones that are written in another
    /// letter case. They are refused in each pool that does not have this very output already.
    pub fn faults(&self) -> &[SpecProblem] {
        &self.faults
    }

    /// The settings that are accepted, but may not do what the user expects.
    pub fn doubtful_settings(&self) -> &[SpecProblem] {
        &self.doubtful_settings
    }

    /// The messages of [`Self::doubtful_settings`].
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn warn(&mut self, problem: SpecProblem) {
        self.warnings.push(problem.to_string());
        self.doubtful_settings.push(problem);
    }
}
