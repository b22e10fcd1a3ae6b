//! Carries a journal forward until it is done or must wait, and backward if anything fails.
//!
//! Each stage can be repeated, and the journal moves on only after it, so the process may die anywhere.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use mco_crds::names::FORCE_FILE;

use super::state::{Applied, Effect, Failure, Journal, ServiceAction, Stage, State, Undo};
use super::{Host, Prepared, RESERVE, drift, timer};
use crate::checkpoint::checkpoint;
use crate::disk::converge;
use crate::disk::path::Last;
use crate::system::{Systemd, program, shadow};

/// Names this boot. /run is empty after the next one, also where hosts share a kernel and so its boot id.
pub(super) const BOOT_MARK: &str = "/run/machine-config-daemon-boot";
/// For most services a restart succeeds as soon as the process exists. One with a bad config dies just afterwards.
const DYING_TIME: Duration = Duration::from_secs(2);

/// Where a journal has come to rest.
#[derive(Debug, PartialEq)]
pub(crate) enum Standing {
    /// There is none.
    Idle,
    /// The host is new. Call [`Host::confirm`]; if the timer runs, only once the API server has been reached.
    Written { timer_runs: bool, rebooted: bool },
    /// Call [`Host::reboot`]. With a failure, that is to finish an undo.
    RebootDue(Option<Failure>),
    /// The host is old again.
    Undone(Failure),
}

enum Step {
    Go(Stage),
    /// A reboot lost the update.
    Redo,
    Rest(Standing),
    FinishUndo,
}

impl Host {
    /// From here on, the update is finished or undone whatever happens.
    pub(crate) fn begin(
        &self,
        Prepared {
            mut journal, room, ..
        }: Prepared,
    ) -> anyhow::Result<()> {
        let (_lock, mut state) = self.load()?;
        let name = journal.to.name.clone();
        journal.began_in = (journal.effect != Effect::Nothing)
            .then(|| self.boot())
            .transpose()?;
        state.journal = Some(journal);
        let begun = self.reserve(&state, room).and_then(|()| self.save(&state));
        if begun.is_err() {
            self.root.remove(&self.path(RESERVE))?;
        }
        begun.with_context(|| format!("cannot update to {name}"))
    }

    /// An error means that the undo is stuck too. The journal then stays, and the next call goes on with it.
    pub(crate) fn advance(&self) -> anyhow::Result<Standing> {
        let (_lock, mut state) = self.load()?;
        self.drive(&mut state)
    }

    /// Makes a written update the host's current config, unless the timer was quicker.
    pub(crate) fn confirm(&self) -> anyhow::Result<()> {
        let (_lock, mut state) = self.load()?;
        let Some(journal) = state
            .journal
            .take_if(|journal| journal.stage == Stage::Confirming && journal.undo.is_none())
        else {
            return Ok(());
        };
        (state.current, state.failure) = (journal.to, None);
        self.close(&state)
    }

    pub(crate) fn reboot(&self) -> anyhow::Result<()> {
        match Systemd::connect(&self.root) {
            Ok(systemd) => systemd.reboot()?,
            // A bad config may have stopped the bus. systemctl has a way round it, through the host's /run.
            Err(_) => drop(program::run(&self.root, &["systemctl", "reboot"])?),
        }
        checkpoint("asked for a reboot");
        Ok(())
    }

    /// What the timer runs. With no update under way it does nothing.
    pub(crate) fn undo(&self) -> anyhow::Result<Standing> {
        if !self.root.exists(&self.directory) {
            return Ok(Standing::Idle);
        }
        let (_lock, mut state) = self.load()?;
        if let Some(journal) = state
            .journal
            .as_mut()
            .filter(|journal| journal.undo.is_none())
        {
            let limit =
                jiff::SignedDuration::try_from(Duration::from_secs(journal.undo_after_seconds))?;
            let reason = match &journal.stage {
                Stage::Rebooting { from } if *from == self.boot()? => {
                    format!("the host did not reboot within {limit:#}")
                }
                _ => format!("the daemon did not reach the API server within {limit:#}"),
            };
            self.turn_back(journal, &reason, false)?;
            self.save(&state)?;
        }
        self.drive(&mut state)
    }

    fn drive(&self, state: &mut State) -> anyhow::Result<Standing> {
        if let Some(Journal {
            stage: Stage::Acting { tries, .. },
            ..
        }) = &mut state.journal
        {
            *tries = tries.saturating_add(1);
            self.save_journal(state)?;
        }
        while let Some(journal) = &mut state.journal {
            match (self.step(&state.current, journal), &journal.undo) {
                (Ok(Step::Go(stage)), _) => journal.stage = stage,
                (Ok(Step::Redo), _) => (journal.stage, journal.redone) = (Stage::Writing, true),
                (Ok(Step::Rest(standing)), _) => return Ok(standing),
                (Ok(Step::FinishUndo), _) => {
                    state.failure = state
                        .journal
                        .take()
                        .and_then(|journal| journal.undo)
                        .map(|undo| undo.failure);
                    return self.close(state).map(|()| {
                        state
                            .failure
                            .clone()
                            .map_or(Standing::Idle, Standing::Undone)
                    });
                }
                (Err(error), None) => self.turn_back(journal, &format!("{error:#}"), true)?,
                (Err(error), Some(Undo { failure, .. })) => {
                    bail!(
                        "{}. The host is only partly back at {}: {error:#}",
                        failure.reason,
                        state.current.name
                    )
                }
            }
            self.save_journal(state)?;
        }
        Ok(Standing::Idle)
    }

    fn step(&self, from: &Applied, journal: &mut Journal) -> anyhow::Result<Step> {
        let failure = journal.undo.as_ref().map(|undo| undo.failure.clone());
        match journal.stage.clone() {
            Stage::Writing => self.write(from, journal),
            Stage::Acting { done, tries } => self.act(journal, done, tries),
            Stage::Rebooting { from } if from == self.boot()? => {
                Ok(Step::Rest(Standing::RebootDue(failure)))
            }
            Stage::Rebooting { .. } => self.check_boot(from, journal),
            Stage::Confirming if failure.is_some() => Ok(Step::FinishUndo),
            Stage::Confirming => Ok(Step::Rest(Standing::Written {
                timer_runs: journal.effect != Effect::Nothing,
                rebooted: journal.effect == Effect::Reboot,
            })),
        }
    }

    fn write(&self, from: &Applied, journal: &Journal) -> anyhow::Result<Step> {
        if journal.forced {
            self.root
                .remove(&self.root.canonical(FORCE_FILE, Last::Keep)?)?;
        }
        if let Some(undo) = &journal.undo {
            self.write_old(journal)?;
            if !undo.took_effect {
                return Ok(Step::FinishUndo);
            }
        } else if journal.effect == Effect::Nothing {
            self.write_new(from, journal)?;
        } else {
            // Before the writes, since a power cut may leave a host on which the daemon does not start.
            timer::start(self, journal.undo_after_seconds)?;
            self.write_new(from, journal)?;
            timer::restart(self)?;
        }
        Ok(Step::Go(match journal.effect {
            Effect::Nothing => Stage::Confirming,
            Effect::Services(_) => Stage::Acting { done: 0, tries: 1 },
            Effect::Reboot => Stage::Rebooting { from: self.boot()? },
        }))
    }

    pub(super) fn write_new(&self, from: &Applied, journal: &Journal) -> anyhow::Result<()> {
        converge(&self.contents(), &journal.after(from))?;
        journal
            .passwords
            .iter()
            .try_for_each(|(user, password)| shadow::set(&self.root, user, &password.after))?;
        // A second deployment on top of a booted one would push out the one that we may have to return to.
        let is_booted = journal.redone
            && journal
                .os
                .mismatch(&self.root, &journal.to.booted)?
                .is_none();
        if is_booted {
            Ok(())
        } else {
            journal.os.apply(&self.root)
        }
    }

    pub(super) fn write_old(&self, journal: &Journal) -> anyhow::Result<()> {
        converge(&self.contents(), &journal.before)?;
        journal
            .passwords
            .iter()
            .try_for_each(|(user, password)| shadow::set(&self.root, user, &password.before))?;
        journal.os.undo(
            &self.root,
            journal.undo.as_ref().is_none_or(|undo| undo.took_effect),
        )
    }

    /// One action. While undoing, one that fails is added to the reason, and the rest still run.
    fn act(&self, journal: &mut Journal, done: usize, tries: u8) -> anyhow::Result<Step> {
        let Effect::Services(actions) = &journal.effect else {
            return Ok(Step::Go(Stage::Confirming));
        };
        let Some(action) = actions.get(done) else {
            let restarted = actions.iter().filter_map(|action| {
                if let ServiceAction::Restart(unit) = action {
                    Some(unit)
                } else {
                    None
                }
            });
            let restarted: Vec<_> = restarted.filter(|_| journal.undo.is_none()).collect();
            if !restarted.is_empty() {
                std::thread::sleep(DYING_TIME);
                let systemd = Systemd::connect(&self.root)?;
                restarted
                    .into_iter()
                    .try_for_each(|unit| systemd.check_alive(unit))?;
            }
            return Ok(Step::Go(Stage::Confirming));
        };
        let outcome = Systemd::connect(&self.root).and_then(|systemd| {
            if done == 0 || *action == ServiceAction::DaemonReload {
                systemd.reload_units()?;
            }
            match action {
                // It has twice been the last thing that we did, so it has run, and it takes us with it.
                _ if tries > 2 => Ok(()),
                ServiceAction::DaemonReload => Ok(()),
                ServiceAction::Reload(unit) => systemd.reload(unit),
                ServiceAction::Restart(unit) => systemd.restart(unit),
            }
        });
        checkpoint(format_args!("took action {}", done + 1));
        match (outcome, &mut journal.undo) {
            (Err(error), Some(undo)) => {
                undo.failure.reason += &format!(". With the old config: {error:#}")
            }
            (outcome, _) => outcome?,
        }
        Ok(Step::Go(Stage::Acting {
            done: done + 1,
            tries: 1,
        }))
    }

    /// A hard reset loses a staged deployment, and a rollback boots an /etc that still has the new files.
    fn check_boot(&self, from: &Applied, journal: &Journal) -> anyhow::Result<Step> {
        let (config, os) = match journal.undo {
            Some(_) => (from, None),
            None => {
                // Without the bus, no later config could be applied, not even the one that mends this.
                Systemd::connect(&self.root)?;
                (
                    &journal.to,
                    journal.os.mismatch(&self.root, &journal.to.booted)?,
                )
            }
        };
        let Some(mismatch) = os.or_else(|| drift::of_paths(&self.root, &config.claims)) else {
            return Ok(Step::Go(Stage::Confirming));
        };
        if !journal.redone {
            tracing::warn!(
                mismatch,
                "the reboot lost part of the change, so it is made again"
            );
            return Ok(Step::Redo);
        }
        ensure!(
            journal.undo.is_some(),
            "after two reboots the host still does not have it: {mismatch}"
        );
        Ok(Step::FinishUndo)
    }

    fn turn_back(&self, journal: &mut Journal, cause: &str, may_retry: bool) -> anyhow::Result<()> {
        self.root.remove(&self.path(RESERVE))?;
        let has_rebooted = journal.began_in.is_some() && journal.began_in != Some(self.boot()?);
        let took_effect =
            has_rebooted || matches!(journal.stage, Stage::Acting { .. } | Stage::Confirming);
        let reason = format!("the update to {} was undone: {cause}", journal.to.name);
        tracing::warn!("{reason}");
        let failure = Failure {
            config: journal.to.name.clone(),
            reason,
            retry: may_retry && !took_effect,
        };
        (journal.undo, journal.stage, journal.redone) = (
            Some(Undo {
                failure,
                took_effect,
            }),
            Stage::Writing,
            false,
        );
        Ok(())
    }

    /// On a full disk, the journal comes before the reserve.
    fn save_journal(&self, state: &State) -> anyhow::Result<()> {
        self.save(state).or_else(|_| {
            self.root
                .remove(&self.path(RESERVE))
                .and_then(|()| self.save(state))
        })
    }

    fn close(&self, state: &State) -> anyhow::Result<()> {
        self.root.remove(&self.path(RESERVE))?;
        self.save(state)?;
        self.tidy(state)
    }

    fn boot(&self) -> anyhow::Result<String> {
        if let Some(mark) = self.root.read(BOOT_MARK)? {
            return Ok(mark);
        }
        let mark = format!("{:032x}", fastrand::u128(..));
        self.root
            .write(
                &self.root.canonical(BOOT_MARK, Last::Keep)?,
                0o644,
                mark.as_bytes(),
            )
            .map(|()| mark)
    }
}
