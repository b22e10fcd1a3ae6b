//! Removes what the daemon no longer needs on the host.

use super::handle::Host;
use super::state::{Restlessness, State};
use super::transaction::reserve;
use super::transaction::undo_timer;

impl Host {
    /// Forgets the last failed update, and removes what an update left behind.
    pub(crate) fn clear_failure(&self) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        if state.failure.is_some() {
            state.failure = None;
            self.save_state(&state)?;
        }
        self.clean_up(&state)
    }

    /// Finishes the clean-up after an undo, in case a crash has interrupted it.
    pub(crate) fn remove_leftovers(&self) -> anyhow::Result<()> {
        let state = self.lock_state()?;
        self.clean_up(&state)
    }

    /// Forgets the last failed update, and also the turns that count towards an endless loop.
    pub(crate) fn allow_retry(&self) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        if let Some(installed) = &mut state.current.node_config {
            installed.restlessness = Restlessness::default();
            self.save_state(&state)?;
        }
        self.forget_package_resolution()?;
        drop(state);
        self.clear_failure()
    }

    /// Removes every file of the daemon's that `state` has no use for.
    pub(super) fn clean_up(&self, state: &State) -> anyhow::Result<()> {
        if state.journal.is_none() {
            reserve::remove(self)?;
            undo_timer::uninstall(self)?;
            self.remove_package_downloads()?;
        }
        self.root.remove_temporary_file(&self.state_directory)?;
        self.content_store().retain(&state.referenced_hashes())
    }
}
