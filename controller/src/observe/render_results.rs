//! The results of rendering, which the configs loop publishes for the other loops.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_common::{ApiError, listing};
use mco_crds::{PoolConfiguration, Revision};
use mco_render::Diagnostic;
use mco_rollout::RenderOutcome;

/// The latest result of rendering each pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RenderResults {
    /// The ControllerConfig that the pools were rendered under, or `None` if there was none. Once
    /// the ControllerConfig has changed, no node may start because of these results.
    pub(crate) revision: Option<Revision>,
    /// Set while the version gate is closed.
    pub(crate) closed_gate: Option<ClosedVersionGate>,
    /// The results by pool name. A pool has none until the configs loop has looked at it.
    pub(crate) pools: Arc<BTreeMap<String, PoolRenderResult>>,
}

impl RenderResults {
    pub(crate) fn for_pool(&self, pool: &str) -> Option<&PoolRenderResult> {
        self.pools.get(pool)
    }
}

/// The result of rendering one pool's MachineConfigs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PoolRenderResult {
    pub(crate) outcome: RenderOutcome,
    /// The name of the rendered config, with the names of its sources.
    pub(crate) configuration: Option<PoolConfiguration>,
    /// A hash that changes whenever the pool's source MachineConfigs do.
    pub(crate) sources_version: u64,
    pub(crate) error: Option<RenderError>,
    /// Warnings about the rendered config as a whole, as opposed to one of its sources.
    pub(crate) warnings: Vec<Diagnostic>,
    /// For each MachineConfig that is generated from a ContainerRuntimeConfig, the name of that
    /// ContainerRuntimeConfig. This is `None` while the version gate is closed.
    pub(crate) runtime_configs: Option<BTreeMap<String, String>>,
}

/// Why a pool cannot be rendered. The text goes into the pool's `RenderDegraded` condition.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum RenderError {
    /// The pool's `machineConfigSelector` is invalid.
    #[error("{0}")]
    InvalidSelector(Diagnostic),
    /// The renderer has refused the pool's MachineConfigs.
    #[error("{}", list_diagnostics(.0))]
    InvalidConfigs(Arc<[Diagnostic]>),
    /// The API server has refused to store the rendered config.
    #[error(transparent)]
    WriteRefused(ApiError),
}

fn list_diagnostics(diagnostics: &[Diagnostic]) -> String {
    let lines = diagnostics.iter().map(ToString::to_string);
    listing(lines, diagnostics.len(), "\n")
}

/// The version gate is closed, so no MachineConfig may be written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClosedVersionGate {
    pub(crate) reason: ClosedReason,
    /// The cause and its remedy, as conditions show them.
    pub(crate) message: String,
}

/// Why the version gate is closed. Conditions give it as their reason.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub(crate) enum ClosedReason {
    /// The operator has not written the ControllerConfig.
    #[strum(serialize = "ControllerConfigMissing")]
    ControllerConfigMissing,
    /// The ControllerConfig does not carry this controller's version.
    #[strum(serialize = "VersionMismatch")]
    VersionMismatch,
    /// The ControllerConfig carries the right version, but its spec cannot be parsed.
    #[strum(serialize = "ControllerConfigUnreadable")]
    ControllerConfigUnreadable,
}

impl ClosedReason {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}
