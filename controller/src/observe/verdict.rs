//! What the configs loop tells the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_crds::{PoolConfiguration, Revision};
use mco_render::Diagnostic;
use mco_rollout::RenderOutcome;

/// Why the version gate is closed, so that nothing may be rendered.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Closed {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdicts {
    /// The ControllerConfig that they were reached under. Under any other they vouch for nothing.
    pub(crate) revision: Option<Revision>,
    pub(crate) closed: Option<Closed>,
    pub(crate) pools: Arc<BTreeMap<String, Verdict>>,
}

impl Verdicts {
    pub(crate) fn of(&self, pool: &str) -> Option<&Verdict> {
        self.pools.get(pool)
    }
}

/// What one pool's MachineConfigs come to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) rendering: RenderOutcome,
    /// The rendered config, with the names of its sources.
    pub(crate) configuration: Option<PoolConfiguration>,
    /// Changes whenever the sources do.
    pub(crate) sources: u64,
    /// Why the pool cannot be rendered.
    pub(crate) fault: Option<String>,
    /// About the rendered config as a whole.
    pub(crate) warnings: Vec<Diagnostic>,
    /// The ContainerRuntimeConfig behind each generated name; `None` while the version gate is closed.
    pub(crate) runtime_configs: Option<BTreeMap<String, String>>,
}
