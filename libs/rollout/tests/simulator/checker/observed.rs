//! What the world tells the checker about the controller.

/// What a pool says of itself.
#[derive(Debug)]
pub(crate) struct ReportedStatus {
    /// The state's word in the API.
    pub(crate) state: &'static str,
    pub(crate) is_waiting: bool,
    pub(crate) message: String,
}

/// A write of the controller that disturbs a node.
#[derive(Clone, Copy)]
pub(crate) enum Disruption<'a> {
    /// The node gets this desired config.
    Start { config: &'a str },
    /// The node gets a turn in which it keeps its config.
    TurnInRound { gives_tasks: bool },
    /// The node is cordoned for its drain.
    Drain,
}

/// Whether the controller had seen everything when it made a decision. It is not held responsible
/// for what other writers did that it could not have seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CacheState {
    Current,
    Stale,
}
