//! The summary of a host's state on which the daemon bases its decisions.

use mco_crds::PastUpdate;
use mco_crds::names::FORCE_FILE;

use super::handle::Host;
use super::state::Failure;
use super::templates::OutdatedOutput;

#[derive(Clone, Debug, Default)]
pub(crate) struct HostStatus {
    /// The config that the host has. If the Node's annotation disagrees, the host is right.
    pub(crate) current_config: String,
    /// The config of the update that is under way, if any.
    pub(crate) updating_to: Option<String>,
    /// The last update that was undone.
    pub(crate) failure: Option<Failure>,
    pub(crate) has_force_file: bool,
    /// Set if the config's templates need a refresh. The host alone cannot know, so the caller adds it.
    pub(crate) outdated_output: Option<OutdatedOutput>,
    /// The last updates, newest first.
    pub(crate) history: Vec<PastUpdate>,
}

impl Host {
    pub(crate) fn status(&self) -> anyhow::Result<HostStatus> {
        let state = self.lock_state()?;
        let journal = state.journal.as_ref();
        Ok(HostStatus {
            current_config: state.current.name.clone(),
            updating_to: journal.map(|journal| journal.new_config.name.clone()),
            failure: state.failure.clone(),
            has_force_file: self.root.exists(FORCE_FILE),
            outdated_output: None,
            history: state.history.clone(),
        })
    }
}
