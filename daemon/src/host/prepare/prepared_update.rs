//! What preparing an update results in.

use itertools::Itertools;
use mco_render::node_config::Hooks;
use mco_render::plan::Action;

use crate::host::state::{Journal, PostAction, Stage};
use crate::os_update::Download;

/// An update that has passed every check, and is ready for [`crate::host::Host::begin`].
pub(crate) struct PreparedUpdate {
    pub(in crate::host) journal: Journal,
    /// The disk space that undoing the update needs.
    pub(in crate::host) undo_bytes: u64,
    /// All that the update calls for, including the drain, which the journal leaves out.
    pub(in crate::host) actions: Vec<Action>,
    pub(in crate::host) download: Download,
    /// The hooks of the new config, as far as they can run.
    pub(in crate::host) hooks: Hooks,
    /// Whether drift makes the update pointless or unsafe, so that the node had better give its turn back.
    pub(crate) is_stopped_by_drift: bool,
    /// The parts of the config that will not have the effect that their author probably expects.
    pub(crate) warnings: Vec<String>,
}

impl PreparedUpdate {
    pub(crate) fn needs_drain(&self) -> bool {
        self.actions.contains(&Action::Drain) || self.actions.contains(&Action::Reboot)
    }

    pub(crate) fn needs_reboot(&self) -> bool {
        self.journal.post_action == PostAction::Reboot
    }

    /// Whether any hook may do something that an `afterUpdate` hook has to take back.
    pub(crate) fn has_hooks_before_drain_or_reboot(&self) -> bool {
        !self.hooks.before_drain.is_empty() || !self.hooks.before_reboot.is_empty()
    }

    pub(crate) fn restarts_services(&self) -> bool {
        matches!(self.journal.post_action, PostAction::Services(_))
    }

    /// Whether this is only the change of packages, and the rest is to be prepared after it.
    pub(crate) fn is_first_part(&self) -> bool {
        self.journal.stage == Stage::Installing
    }

    /// Whether there is anything for [`crate::host::Host::download`] to do.
    pub(crate) fn needs_download(&self) -> bool {
        !self.download.is_empty()
    }

    /// Lists the update's actions, for the log.
    pub(crate) fn describe_actions(&self) -> String {
        if self.actions.is_empty() {
            return "none".to_owned();
        }
        self.actions.iter().join(", ")
    }
}
