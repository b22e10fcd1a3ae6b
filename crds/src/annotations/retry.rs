//! The value of a Node's `retry` annotation.

use strum::{Display, EnumString, IntoStaticStr};

/// How far a request to retry a node's failed update has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[non_exhaustive]
pub enum RetryStage {
    /// An administrator has asked for the retry. The node waits until the controller allows it.
    #[strum(serialize = "requested")]
    Requested,
    /// The controller has allowed the retry. The daemon forgets the failure and removes the
    /// annotation.
    #[strum(serialize = "granted")]
    Granted,
}

impl RetryStage {
    /// The value of the annotation.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
