//! The result of checking one health gate.

/// What a check has found. A check that cannot find out returns an error instead.
pub(super) enum HealthGateState {
    Open,
    /// The text completes the sentence "Gate NAME is closed: ...".
    Closed(String),
}
