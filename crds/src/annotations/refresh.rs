//! The value of a Node's `refresh` annotation.
//!
//! A *refresh* is a turn in which a node keeps its config, and writes it again because the output of
//! its templates has changed.

use strum::{Display, EnumString, IntoStaticStr};

/// How far a node's request for a refresh has come.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr,
)]
#[non_exhaustive]
pub enum RefreshStage {
    /// The daemon has asked for the turn. The node serves, and waits until the controller allows it.
    #[strum(serialize = "requested")]
    Requested,
    /// The controller has given the node its turn. The daemon removes the annotation when it is done.
    #[strum(serialize = "granted")]
    Granted,
}

impl RefreshStage {
    /// The value of the annotation.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
