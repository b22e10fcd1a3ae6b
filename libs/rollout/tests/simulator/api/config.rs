//! A rendered config, reduced to what it does to a node.

/// The config of a node that has just joined.
pub(crate) const NO_CONFIG: &str = "none";

#[derive(Clone, Copy, Debug)]
pub(crate) struct RenderedConfig {
    pub(crate) effect: ConfigEffect,
    pub(crate) update: UpdateKind,
    /// Whether the cluster has the config. A host that runs it keeps it either way.
    pub(crate) exists: bool,
}

/// What a node's templates give with its labels, in whichever config it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Output {
    /// Tells outputs apart. Every node begins with output 0.
    pub(crate) number: u64,
    pub(crate) effect: ConfigEffect,
    pub(crate) update: UpdateKind,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            number: 0,
            effect: ConfigEffect::Good,
            update: UpdateKind::Reboot,
        }
    }
}

/// What happens to a node that is updated to a config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConfigEffect {
    /// The update succeeds, and the node stays healthy.
    Good,
    /// The daemon undoes the update, and reports `Degraded`.
    FailsUpdate,
    /// The daemon reports `Done`, but the node never becomes Ready.
    KillsNode,
    /// The daemon reports `Done`, and the node is Ready for only three minutes.
    KillsNodeLater,
    /// The node is healthy, but its pool's health gate is closed while any node has the config.
    ClosesHealthGate,
}

/// What a daemon has to do to apply a config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UpdateKind {
    /// The node is drained and rebooted.
    Reboot,
    /// A service is restarted, without a drain.
    Restart,
}
