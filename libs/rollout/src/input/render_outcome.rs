//! The renderer's result for a pool.

use mco_crds::RenderedFrom;

/// What the renderer made of a pool's MachineConfigs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RenderOutcome {
    /// The renderer has not looked at the present MachineConfigs yet.
    Pending,
    /// The MachineConfigs render to this config.
    Rendered(RenderedFrom),
    /// The MachineConfigs cannot be rendered. The pool keeps its target, and nodes go on moving to
    /// that target.
    Failed,
    /// The version gate is closed, so nothing new may be rendered.
    VersionGateClosed {
        /// The existing rendered config that the MachineConfigs amount to, if there is one.
        matching: Option<String>,
        /// Why the version gate is closed.
        message: String,
    },
}
