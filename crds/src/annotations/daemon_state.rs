//! The value of a Node's `state` annotation.

use strum::{Display, EnumString, IntoStaticStr};

/// What the daemon reports about its node, in the annotation [`STATE`].
///
/// Parse it with [`str::parse`]. The annotation is missing until a daemon has run on the node and
/// adopted it. Such a node is called *unclaimed*.
///
/// [`STATE`]: crate::names::annotation::STATE
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
pub enum DaemonState {
    /// The host runs the node's current config, and no update is under way.
    #[strum(serialize = "Done")]
    Done,
    /// The node is moving to its desired config.
    #[strum(serialize = "Working")]
    Working,
    /// An update failed, or the host has drifted from its config. The `reason` annotation says why.
    #[strum(serialize = "Degraded")]
    Degraded,
    /// The desired config asks for a change that a running node cannot make.
    #[strum(serialize = "Unreconcilable")]
    Unreconcilable,
}

impl DaemonState {
    /// The value of the annotation.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_prints_and_parses_as_upstream_spells_it() {
        for (state, text) in [
            (DaemonState::Done, "Done"),
            (DaemonState::Working, "Working"),
            (DaemonState::Degraded, "Degraded"),
            (DaemonState::Unreconcilable, "Unreconcilable"),
        ] {
            assert_eq!(state.as_str(), text);
            assert_eq!(state.to_string(), text);
            assert_eq!(text.parse(), Ok(state));
        }
    }

    #[test]
    fn any_other_text_is_not_a_state() {
        for text in ["", "done", "Rebooting"] {
            assert!(text.parse::<DaemonState>().is_err(), "{text}");
        }
    }
}
