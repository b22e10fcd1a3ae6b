//! A pool's spec, with each part checked on its own so that a fault in one stops only what depends on it.

use crate::{LabelSelector, MachineConfigPoolSpec, PoolConfiguration, Selector};
use serde::Deserialize;
use serde_json::Value;

use super::Budget;
use crate::diagnostic::abridged;
use crate::diagnostic::{Diagnostic, FieldPath, Severity};

/// A checked pool spec.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spec {
    /// Its `machineConfigSelector`.
    pub configs: Result<Selector, Diagnostic>,
    /// Its `nodeSelector`.
    pub nodes: Result<Selector, Diagnostic>,
    /// Its `maxUnavailable`.
    pub budget: Result<Budget, Diagnostic>,
    /// Whether it is paused.
    pub paused: bool,
    /// Its target.
    pub target: PoolConfiguration,
}

impl Spec {
    /// Reads any JSON as a pool's spec.
    pub fn read(spec: &Value) -> Self {
        let read = typed::<MachineConfigPoolSpec>(spec, 2);
        let selector = |key, pick: fn(&MachineConfigPoolSpec) -> &Option<LabelSelector>| {
            selector(
                &FieldPath::spec().key(key),
                pick(read.as_ref().map_err(Clone::clone)?).as_ref(),
            )
        };
        let configs = selector("machineConfigSelector", |spec| {
            &spec.machine_config_selector
        });
        let nodes = selector("nodeSelector", |spec| &spec.node_selector);
        let budget = read
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|spec| Budget::new(spec.max_unavailable.as_ref()));
        Self {
            configs,
            nodes,
            budget,
            paused: spec["paused"] == true,
            target: PoolConfiguration::deserialize(&spec["configuration"]).unwrap_or_default(),
        }
    }

    /// The budget, unless a fault holds the rollout.
    pub fn rollout_budget(&self) -> Result<Budget, &Diagnostic> {
        self.nodes.as_ref().and(self.budget.as_ref()).copied()
    }
}

pub(super) fn fault(field: FieldPath, problem: String, remedy: &str) -> Diagnostic {
    Diagnostic {
        field,
        ..Diagnostic::of_pool(Severity::Error, problem, remedy)
    }
}

/// An error names the field, to this depth.
pub(super) fn typed<T: serde::de::DeserializeOwned>(
    spec: &Value,
    depth: usize,
) -> Result<T, Diagnostic> {
    serde_path_to_error::deserialize(spec).map_err(|error| {
        let field =
            error
                .path()
                .iter()
                .take(depth)
                .fold(FieldPath::spec(), |path, step| match step {
                    serde_path_to_error::Segment::Seq { index } => path.index(*index, None),
                    key => path.key(key.to_string()),
                });
        fault(
            field,
            format!(
                "it cannot be read ({})",
                abridged(&error.inner().to_string())
            ),
            "correct it",
        )
    })
}

pub(super) fn selector(
    at: &FieldPath,
    labels: Option<&LabelSelector>,
) -> Result<Selector, Diagnostic> {
    Selector::new(labels).map_err(|invalid| {
        fault(
            at.key("matchExpressions").index(invalid.index, None),
            abridged(&invalid.problem),
            invalid.remedy,
        )
    })
}
