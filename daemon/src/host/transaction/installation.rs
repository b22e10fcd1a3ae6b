//! The stages in which an update changes packages, and their undo.

use anyhow::ensure;

use super::outcome::UpdateOutcome;
use super::{UndoTrigger, steps, undo_timer};
use crate::checkpoint::checkpoint;
use crate::host::handle::Host;
use crate::host::package_output::Privacy;
use crate::host::state::{InstalledConfig, Journal, Stage};
use crate::items::Moment;
use crate::rootfs::converge;

impl Host {
    /// Notes that the daemon has reached the API server with the new packages. The undo timer stops,
    /// because the rest of the update may have to wait for a drain.
    pub(crate) fn confirm_installation(&self) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        let Some(journal) = &mut state.journal else {
            return Ok(());
        };
        if journal.stage != Stage::Installed {
            return Ok(());
        }
        undo_timer::uninstall(self)?;
        journal.stage = Stage::Planning;
        self.save_state(&state)
    }

    /// Takes the packages back, because the rest of their update cannot follow.
    pub(crate) fn give_up_installation(&self, cause: &str) -> anyhow::Result<UpdateOutcome> {
        let mut state = self.lock_state()?;
        if let Some(journal) = &mut state.journal
            && journal.awaits_plan()
        {
            self.start_undo(journal, UndoTrigger::StageFailed, cause)?;
            self.save_state(&state)?;
        }
        self.run_stages(&mut state)
    }

    /// The install outlives a daemon that is killed, and the undo timer must not cut it short. systemd
    /// starts the timer's service again after this error.
    pub(super) fn refuse_undo_in_mid_install(&self, journal: &Journal) -> anyhow::Result<()> {
        ensure!(
            journal.stage != Stage::Installing || !self.is_installing_packages(),
            "packages are still being installed, so the undo has to wait"
        );
        Ok(())
    }
}

pub(super) fn install_packages(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    let has_timer = journal.post_action.needs_undo_timer();
    if has_timer {
        undo_timer::install_and_start(host, journal.undo_after_seconds)?;
    }
    if let Some(installation) = &journal.installation {
        host.with_packages(|packages| packages.apply(&installation.change))
            .map_err(|error| host.quote_package_manager(error, &Privacy::Update(journal)))?;
        checkpoint("changed packages");
    }

    // A package may have overwritten or removed what the host's config manages.
    converge(&host.content_store(), &journal.tree_before)?;
    steps::apply(host, journal, Moment::AfterFiles)?;

    if has_timer {
        undo_timer::restart(host, journal.undo_after_seconds)?;
    }
    Ok(())
}

/// Takes back the journal's packages, if it has any. The files must have been restored, so that a
/// service which a package restarts finds its old settings.
pub(in crate::host) fn undo_packages(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<()> {
    let Some(installation) = &journal.installation else {
        return Ok(());
    };
    let undone = host.with_packages(|packages| packages.undo(&installation.change));
    checkpoint("took packages back");

    // The other paths of the journal may be those of a package that has just gone.
    let mut managed = journal.tree_before.clone();
    managed.retain(|path, _| old_config.paths.contains_key(path));
    converge(&host.content_store(), &managed)?;
    undone.map_err(|error| host.quote_package_manager(error, &Privacy::Update(journal)))
}
