//! Releasing a host: undoing all that configs have done to it, and removing the daemon's state.

use anyhow::Context;
use mco_render::HostConfig;
use mco_render::kubelet::KubeletDropins;

use super::handle::{Host, STATE_FILE};
use super::packages::Occasion;
use super::prepare::planned_writes::plan_writes;
use super::state::UpdateMode;
use super::transaction::installation::undo_packages;
use super::transaction::stages;
use super::transaction::steps;
use super::transaction::undo_timer;
use crate::items::Moment;
use crate::managed_paths::Awakening;
use crate::os_update::RollbackOccasion;

impl Host {
    /// Releases the host. Units go back to the states that they had, and nothing is restarted.
    ///
    /// Returns the name of the config that the host had, or `None` if it had no state.
    pub(crate) fn release(&self) -> anyhow::Result<Option<String>> {
        if !self.has_state_directory() {
            return Ok(None);
        }
        let _daemon_lock = self.lock_out_other_daemons()?;
        let mut state = self.lock_state()?;

        if let Some(unfinished_update) = state.journal.take() {
            stages::write_old_config(self, &unfinished_update, RollbackOccasion::Release)?;
            undo_packages(self, &state.current, &unfinished_update)?;
            steps::undo(self, &unfinished_update, Moment::Live)?;
            steps::undo(self, &unfinished_update, Moment::AfterActions)?;
            self.save_state(&state)?;
        }

        // Releasing a host is an update to the empty config. It can be repeated from any point, so
        // its journal is not stored.
        let current = self.read_stored_spec(&state.current)?;
        let empty = HostConfig::default();
        // This comes before the files, because those may name the packages' repositories.
        if !state.current.packages().is_empty() {
            let remaining = self
                .change_packages_without_undo(&state.current, &empty, Occasion::Release)
                .context(
                    "cannot remove the config's packages; remove them by hand and try again",
                )?;
            state.current.set_packages(remaining);
            self.save_state(&state)?;
        }
        let survey = self.survey(&state.current, &current)?;
        let mut planned = plan_writes(
            self,
            &state.current,
            &current,
            &empty,
            UpdateMode::Normal,
            &survey.facts,
            &Awakening::unchanged(survey.has_dormant_configs()),
        )?;
        let pins_resources = survey
            .facts
            .kubelet
            .is_some_and(|kubelet| kubelet.pins_resources);
        if pins_resources && !KubeletDropins::of(&current).is_empty() {
            planned.journal.stale_checkpoints = survey.kubelet_checkpoints;
        }
        stages::write_new_config(self, &state.current, &planned.journal)?;
        steps::apply(self, &planned.journal, Moment::Live)?;
        steps::apply(self, &planned.journal, Moment::AfterActions)?;

        undo_timer::uninstall(self)?;
        self.root.remove(&self.state_path(STATE_FILE))?;
        self.remove_marks_of_boot()?;
        self.remove_state_directory()?;
        Ok(Some(state.current.name.clone()))
    }

    fn remove_state_directory(&self) -> anyhow::Result<()> {
        let pinned = self.root.pin(&self.state_directory)?;
        let pinned = pinned.context("the state directory has gone")?;
        std::fs::remove_dir_all(pinned.path())
            .with_context(|| format!("cannot remove {:?}", self.state_directory))
    }
}
