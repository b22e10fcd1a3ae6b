//! Carries a journal forward until it is done or must wait, and backward if anything fails.
//!
//! Each stage can be repeated, and the stored journal moves on only after its stage is complete.
//! The process may therefore die at any point.
//!
//! | Module | Job |
//! |---|---|
//! | [`stages`], [`outcome`] | The work of each stage, and where an update stops to wait |
//! | [`installation`] | The stages that change packages |
//! | [`steps`] | Applies and undoes the changes to items |
//! | [`leftovers`] | What an undo has not taken back yet |
//! | [`undo_timer`] | Undoes an update that has cut the node off |
//! | [`reserve`] | Keeps disk space for an undo |
//! | [`kubelet_checkpoints`] | Has the next boot remove the kubelet's checkpoints |
//! | [`history`] | The list of the last updates |

mod history;
pub(super) mod installation;
mod kubelet_checkpoints;
mod leftovers;
pub(super) mod outcome;
pub(super) mod reserve;
pub(super) mod stages;
pub(super) mod steps;
pub(super) mod undo_timer;

use std::time::Duration;

use anyhow::{Context, bail};
use jiff::SignedDuration;

use self::history::note_update;
use self::outcome::UpdateOutcome;
use self::stages::Transition;
use super::handle::Host;
use super::prepare::prepared_update::PreparedUpdate;
use super::state::{Attempt, Failure, Journal, Stage, State, Undo};
use super::templates::{count_update, fingerprint_of};

/// What makes an update turn back.
#[derive(Clone, Copy, PartialEq)]
enum UndoTrigger {
    /// A stage returned an error.
    StageFailed,
    /// The update was not confirmed in time.
    TimerFired,
}

impl Host {
    /// Stores the journal. From here on, the update is finished or undone whatever happens.
    pub(crate) fn begin(&self, prepared: PreparedUpdate) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        let mut journal = prepared.journal;
        let config = journal.new_config.name.clone();
        if journal.post_action.needs_undo_timer() {
            journal.boot_id_at_start = Some(self.boot_id()?);
        }
        state.journal = Some(journal);

        let stored = self.reserve_and_save(&state, prepared.undo_bytes);
        if stored.is_err() {
            reserve::remove(self)?;
        }
        stored.with_context(|| format!("cannot update to {config}"))
    }

    /// Takes the update that is under way as far as it can go. An update that fails is undone.
    ///
    /// An error means that the undo is stuck too. The journal then stays, and the next call
    /// continues the undo.
    pub(crate) fn advance(&self) -> anyhow::Result<UpdateOutcome> {
        let mut state = self.lock_state()?;
        self.run_stages(&mut state)
    }

    /// Makes the written config the host's current one, unless the undo timer has fired first.
    pub(crate) fn confirm(&self) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        let Some(mut journal) = state
            .journal
            .take_if(|journal| journal.awaits_confirmation())
        else {
            return Ok(());
        };

        if !journal.has_nothing_to_do(&state.current) {
            note_update(&mut state, &journal);
            // The update has run its own `afterUpdate` hooks.
            state.maintenance.open_hooks = None;
        }
        self.note_maintenance(&mut state.maintenance, &journal);
        count_update(&state.current, &mut journal.new_config);
        state.current = journal.new_config;
        state.failure = None;
        self.end_transaction(&state)
    }

    /// Undoes the update that is under way, if there is one. The undo timer calls this.
    pub(crate) fn undo(&self) -> anyhow::Result<UpdateOutcome> {
        if !self.has_state_directory() {
            return Ok(UpdateOutcome::Idle);
        }

        let mut state = self.lock_state()?;
        if let Some(journal) = &mut state.journal
            && journal.undo.is_none()
        {
            self.refuse_undo_in_mid_install(journal)?;
            let cause = self.describe_timeout(journal)?;
            self.start_undo(journal, UndoTrigger::TimerFired, &cause)?;
            self.save_state(&state)?;
        }
        self.run_stages(&mut state)
    }

    fn run_stages(&self, state: &mut State) -> anyhow::Result<UpdateOutcome> {
        self.count_interrupted_action(state)?;

        while let Some(journal) = &mut state.journal {
            match stages::run(self, &state.current, journal) {
                Ok(Transition::To(stage)) => journal.stage = stage,
                Ok(Transition::StartAgain) => {
                    journal.stage = Stage::Writing;
                    journal.attempt = Attempt::Second;
                    if let Some(undo) = &mut journal.undo {
                        undo.repeats += 1;
                    }
                }
                Ok(Transition::Wait(outcome)) => return Ok(outcome),
                Ok(Transition::FinishUndo) => return self.finish_undo(state),
                Err(error) => {
                    if let Some(undo) = &journal.undo {
                        bail!(
                            "{}. The host is only partly back at {}: {error:#}",
                            undo.failure.reason,
                            state.current.name
                        );
                    }
                    self.start_undo(journal, UndoTrigger::StageFailed, &format!("{error:#}"))?;
                }
            }
            self.save_progress(state)?;
        }
        Ok(UpdateOutcome::Idle)
    }

    /// Counts another try at the next service action, if an earlier run ended during it.
    ///
    /// An uninterrupted run never stops in `Acting`, so a stored journal in that stage is the sign.
    fn count_interrupted_action(&self, state: &mut State) -> anyhow::Result<()> {
        if let Some(journal) = &mut state.journal
            && let Stage::Acting { tries, .. } = &mut journal.stage
        {
            *tries = tries.saturating_add(1);
            self.save_progress(state)?;
        }
        Ok(())
    }

    /// Says what had not happened by the time that the undo timer fired.
    fn describe_timeout(&self, journal: &Journal) -> anyhow::Result<String> {
        let limit = SignedDuration::try_from(Duration::from_secs(journal.undo_after_seconds))?;
        if let Stage::Rebooting { boot_id } = &journal.stage
            && *boot_id == self.boot_id()?
        {
            let mut cause = format!("the host did not reboot within {limit:#}");
            if let Some(inhibitor) = self.describe_reboot_inhibitor() {
                cause += &format!(", because {inhibitor}");
            }
            return Ok(cause);
        }
        Ok(format!(
            "the daemon did not reach the API server within {limit:#}"
        ))
    }

    /// Marks the journal as being undone, and frees the disk space that was reserved for the undo.
    /// The caller must save the state.
    fn start_undo(
        &self,
        journal: &mut Journal,
        trigger: UndoTrigger,
        cause: &str,
    ) -> anyhow::Result<()> {
        reserve::remove(self)?;

        let has_rebooted = self.has_rebooted_during(journal)?;
        let has_acted = matches!(
            journal.stage,
            Stage::Activating | Stage::Acting { .. } | Stage::Checking | Stage::Confirming
        );
        let took_effect = has_rebooted || has_acted;
        // A package's scripts restart services, so a change of packages is never repeated unasked.
        let is_harmless_to_repeat = !took_effect && journal.installation.is_none();

        let reason = format!("{} was undone: {cause}", describe_update(journal));
        tracing::warn!("{reason}");
        let installed = journal.new_config.node_config.as_ref();
        let outputs = installed.map(|installed| &installed.outputs);
        let failure = Failure {
            config: journal.new_config.name.clone(),
            reason,
            is_retryable: trigger == UndoTrigger::StageFailed && is_harmless_to_repeat,
            tasks_granted: journal.tasks_granted,
            output: outputs.map(fingerprint_of).transpose()?,
        };

        journal.undo = Some(Undo {
            failure,
            took_effect,
            repeats: 0,
        });
        journal.stage = Stage::Writing;
        journal.attempt = Attempt::First;
        Ok(())
    }

    /// Drops the journal of a completed undo, and keeps only its failure.
    fn finish_undo(&self, state: &mut State) -> anyhow::Result<UpdateOutcome> {
        if let Some(journal) = state.journal.take() {
            note_update(state, &journal);
            state.failure = journal.undo.map(|undo| undo.failure);
        }
        self.end_transaction(state)?;

        match &state.failure {
            Some(failure) => Ok(UpdateOutcome::Undone(failure.clone())),
            None => Ok(UpdateOutcome::Idle),
        }
    }

    fn reserve_and_save(&self, state: &State, undo_bytes: u64) -> anyhow::Result<()> {
        reserve::create(self, state, undo_bytes)?;
        self.save_state(state)
    }

    /// Saves the state. If that fails, perhaps on a full disk, the reserve is given up for a
    /// second try, because the journal matters more.
    fn save_progress(&self, state: &State) -> anyhow::Result<()> {
        if self.save_state(state).is_ok() {
            return Ok(());
        }
        reserve::remove(self)?;
        self.save_state(state)
    }

    /// Saves a state that has no journal any more, and removes what only the update needed.
    fn end_transaction(&self, state: &State) -> anyhow::Result<()> {
        reserve::remove(self)?;
        self.save_state(state)?;
        self.clean_up(state)
    }
}

fn describe_update(journal: &Journal) -> String {
    let config = &journal.new_config.name;
    match &journal.tasks {
        None => format!("the update to {config}"),
        Some(tasks) if tasks.patch_round.is_some() => {
            format!("the turn for patches, with {config},")
        }
        Some(_) => format!("the turn for a reboot, with {config},"),
    }
}
