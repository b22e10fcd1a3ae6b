//! The error that tells a caller to try again soon.

/// A server did not deliver what was asked for, and may do so on a later try.
///
/// Other failures, such as a reply that is too large, would only happen again. To tell the two
/// apart, call `is::<Unavailable>()` on the [`anyhow::Error`]. That works through added context.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(
    /// The cause and the remedy, for people to read.
    pub String,
);
