//! Parses the spec of a KubeletConfig or a ContainerRuntimeConfig.

use mco_crds::{LabelSelector, Selector};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::error::GeneratorError;

/// The most steps of a field's path that an error shows. A spec can be nested to any depth.
const PATH_STEPS_SHOWN: usize = 4;

/// Parses a spec. A null counts as an empty spec.
pub(super) fn read<T: DeserializeOwned + Default>(spec: &RawValue) -> Result<T, GeneratorError> {
    let mut parser = serde_json::Deserializer::from_str(spec.get());
    let error = match serde_path_to_error::deserialize::<_, Option<T>>(&mut parser) {
        Ok(spec) => return Ok(spec.unwrap_or_default()),
        Err(error) => error,
    };

    let steps = error.path().iter().take(PATH_STEPS_SHOWN);
    let steps: Vec<String> = steps.map(ToString::to_string).collect();
    // The line and column point into JSON that the user has never seen.
    let mut cause = error.inner().to_string();
    if let Some(position) = cause.rfind(" at line ") {
        cause.truncate(position);
    }
    Err(GeneratorError::UnreadableSpec {
        field: steps.join("."),
        cause,
    })
}

/// Reads the selector apart from the rest of the spec, so that an object with a mistake elsewhere
/// is still reported on its pools.
pub(super) fn read_pool_selector(spec: &RawValue) -> Result<Selector, GeneratorError> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SelectorOnly {
        machine_config_pool_selector: Option<LabelSelector>,
    }

    let selector = read::<SelectorOnly>(spec)?.machine_config_pool_selector;
    Selector::new(selector.as_ref()).map_err(GeneratorError::InvalidPoolSelector)
}
