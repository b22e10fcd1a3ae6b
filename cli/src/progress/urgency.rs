//! How much attention a pool or a node needs.

/// How much attention something needs, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// The update has finished.
    Done,
    /// The update will start without anyone's help.
    Queued,
    /// The update is under way.
    Moving,
    /// Something holds the update up, and an administrator may have to act.
    Stalled,
    /// Something has failed.
    Failed,
}
