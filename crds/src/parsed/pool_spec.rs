//! Validation of a MachineConfigPool's spec.

use serde::Deserialize;
use serde_json::Value;

use super::max_unavailable::MaxUnavailable;
use super::validate::{deserialize_spec, optional_selector};
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::resources::machine_config_pool::{MachineConfigPoolSpec, PoolConfiguration};
use crate::selector::Selector;

/// How many levels below `spec` an error names, as in `spec.nodeSelector.matchLabels`.
const ERROR_PATH_DEPTH: usize = 2;

/// A pool's spec after validation.
///
/// Each part has its own result, so that an invalid part stops only the work that depends on it.
/// For example, a pool with an invalid `maxUnavailable` still renders.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValidatedPoolSpec {
    /// The pool's `machineConfigSelector`.
    pub configs: Result<Selector, Diagnostic>,
    /// The pool's `nodeSelector`.
    pub nodes: Result<Selector, Diagnostic>,
    /// The pool's `maxUnavailable`.
    pub budget: Result<MaxUnavailable, Diagnostic>,
    /// Whether the pool is paused.
    pub paused: bool,
    /// The pool's target, which is its `spec.configuration`.
    pub target: PoolConfiguration,
}

impl ValidatedPoolSpec {
    /// Validates a pool's spec. Any JSON value is accepted, and errors are kept in the result.
    pub fn read(json: &Value) -> Self {
        // These two come straight from the JSON, so they are known even if the rest is unreadable.
        let paused = json["paused"] == true;
        let target = PoolConfiguration::deserialize(&json["configuration"]).unwrap_or_default();

        match deserialize_spec::<MachineConfigPoolSpec>(json, ERROR_PATH_DEPTH) {
            Ok(spec) => Self {
                configs: optional_selector(
                    &FieldPath::spec().key("machineConfigSelector"),
                    spec.machine_config_selector.as_ref(),
                ),
                nodes: optional_selector(
                    &FieldPath::spec().key("nodeSelector"),
                    spec.node_selector.as_ref(),
                ),
                budget: MaxUnavailable::new(spec.max_unavailable.as_ref()),
                paused,
                target,
            },
            Err(error) => Self {
                configs: Err(error.clone()),
                nodes: Err(error.clone()),
                budget: Err(error),
                paused,
                target,
            },
        }
    }

    /// The pool's `maxUnavailable`, or the error that keeps the pool from rolling out.
    ///
    /// A rollout needs both a valid `nodeSelector` and a valid `maxUnavailable`.
    pub fn rollout_budget(&self) -> Result<MaxUnavailable, &Diagnostic> {
        self.nodes.as_ref()?;
        self.budget.as_ref().copied()
    }
}
