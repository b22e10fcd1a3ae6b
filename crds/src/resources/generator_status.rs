//! The status that KubeletConfig and ContainerRuntimeConfig share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;

/// Whether the controller could generate MachineConfigs from this object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GeneratorStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The most recent results, oldest first. The last entry is the current result, and its type is
    /// Success or Failure.
    pub conditions: Vec<Condition>,
}
