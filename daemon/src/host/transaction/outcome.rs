//! The points at which an update stops and hands control back to the caller.

use crate::host::state::{Failure, PostAction};

#[derive(Debug, PartialEq)]
pub(crate) enum UpdateOutcome {
    /// No update is under way.
    Idle,
    /// The host has the new config, and this post-update action has been taken.
    ///
    /// The caller must call `Host::confirm`. If the action needs the undo timer, the caller must
    /// first prove that it can still reach the API server.
    AwaitingConfirmation(PostAction),
    /// The host has the update's packages. The caller must prove that it can still reach the API server,
    /// and call `Host::confirm_installation`.
    Installed,
    /// The caller must prepare the rest of the update, or call `Host::give_up_installation`.
    AwaitingPlan,
    /// The caller must call `Host::reboot`.
    AwaitingReboot {
        /// Set if the reboot is the last step of an undo, and leads back to the old config.
        undoing: Option<Failure>,
    },
    /// The update failed, and the host has its old config again.
    Undone(Failure),
}
