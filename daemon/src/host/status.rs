//! The summary of a host's state on which the daemon bases its decisions.

use mco_crds::PastUpdate;
use mco_crds::names::FORCE_FILE;

use super::handle::Host;
use super::state::{Failure, Journal, TaskReceipt, TurnId};
use super::templates::OutdatedOutput;

#[derive(Clone, Debug, Default)]
pub(crate) struct HostStatus {
    /// The config that the host has. If the Node's annotation disagrees, the host is right.
    pub(crate) current_config: String,
    /// The config of the update that is under way, if any.
    pub(crate) updating_to: Option<String>,
    /// Set instead of `updating_to` while the host has the packages of this turn, and the rest of the
    /// update is yet to be prepared.
    pub(crate) installed_for: Option<TurnId>,
    /// The last update that was undone.
    pub(crate) failure: Option<Failure>,
    pub(crate) has_force_file: bool,
    /// Set if the config's templates need a refresh. The host alone cannot know, so the caller adds it.
    pub(crate) outdated_output: Option<OutdatedOutput>,
    /// Whether the OS asks for a reboot that may help. The caller adds this too.
    pub(crate) wants_reboot: bool,
    /// The last tasks that the host has carried out.
    pub(crate) finished_tasks: Option<TaskReceipt>,
    /// Whether `beforeDrain` hooks have run that no `afterUpdate` hooks have followed yet.
    pub(crate) owes_hooks: bool,
    /// The last updates, newest first.
    pub(crate) history: Vec<PastUpdate>,
}

impl Host {
    pub(crate) fn status(&self) -> anyhow::Result<HostStatus> {
        let state = self.lock_state()?;
        let running = state
            .journal
            .as_ref()
            .filter(|journal| !journal.awaits_plan());
        let waiting = state
            .journal
            .as_ref()
            .filter(|journal| journal.awaits_plan());
        Ok(HostStatus {
            current_config: state.current.name.clone(),
            updating_to: running.map(|journal| journal.new_config.name.clone()),
            installed_for: waiting.map(Journal::turn_id),
            failure: state.failure.clone(),
            has_force_file: self.root.exists(FORCE_FILE),
            outdated_output: None,
            wants_reboot: false,
            finished_tasks: state.maintenance.finished_tasks.clone(),
            owes_hooks: state.maintenance.open_hooks.is_some(),
            history: state.history.clone(),
        })
    }
}
