//! Prepares the part of an update that changes packages.
//!
//! The rest of a config may need what a package brings: a unit to enable, a user who owns a file, a
//! module to load. So an update that changes packages is prepared twice. The first time gives a journal
//! that only installs. The second time plans the rest on the host as it then is, and gives a journal
//! that replaces the first and can undo both parts.

use anyhow::{Context, ensure};
use mco_render::EntryKind;
use mco_render::plan::Action;

use super::planned_writes::back_up_intact_paths;
use super::prepared_update::PreparedUpdate;
use super::{ConfigChange, post_action, tasks};
use crate::host::checks::choose_checks;
use crate::host::handle::Host;
use crate::host::package_output::Privacy;
use crate::host::state::{
    Checks, Installation, InstalledConfig, Journal, PostAction, Stage, State,
};
use crate::host::transaction::undo_timer;
use crate::items::{Item, Step};
use crate::os_update::Download;
use crate::packages::{FutureFiles, PackageRequest, ResolvedPackages};
use crate::rootfs::{FinalLink, FsObject};
use crate::systemd::Systemd;

impl Host {
    /// Plans the change of packages if there is one, and otherwise the whole update.
    pub(super) fn plan_first_part(
        &self,
        state: &State,
        change: &mut ConfigChange,
    ) -> anyhow::Result<PreparedUpdate> {
        // Even if it is to be planned again, this finds most faults while nothing has changed.
        let whole_update = match self.plan_update(state, change, None) {
            Ok(update) if update.is_stopped_by_drift => return Ok(update),
            Ok(update) => Ok(update),
            // The packages may bring what is missing.
            Err(error) if change.changes_packages() => Err(error),
            Err(error) => return Err(error),
        };

        let resolved = self.resolve_packages(&state.current, change)?;
        if resolved.change.is_empty() {
            let mut update = whole_update?;
            update.journal.new_config.set_packages(resolved.managed);
            update.warnings.extend(resolved.warnings);
            return Ok(update);
        }

        if resolved.change.patched_count() > 0 && !change.changes_packages() {
            // A host that cannot tell whether it needs a reboot must not be patched, or a canary could
            // pass with a kernel that it has never booted. If the config changes packages too, it may
            // install dnf's plugin for that, so this check then comes after the install.
            self.find_reboot_signal().map_err(anyhow::Error::msg)?;
        }

        let actions = match whole_update {
            Ok(update) => update.actions,
            Err(_) => post_action::required_actions(&change.plan, change.request.mode),
        };
        self.plan_installation(state, change, resolved, actions)
    }

    /// Plans what follows the change of packages in `first_part`.
    pub(super) fn plan_second_part(
        &self,
        state: &State,
        change: &mut ConfigChange,
        first_part: &Journal,
    ) -> anyhow::Result<PreparedUpdate> {
        ensure!(first_part.awaits_plan(), "another update is under way");
        let installation = first_part.installation.as_ref();
        let installation = installation.context("the journal has lost its packages")?;

        let mut update = self.plan_update(state, change, Some(installation))?;
        let journal = &mut update.journal;
        journal
            .new_config
            .set_packages(installation.managed.clone());
        journal.installation = Some(installation.clone());
        hold_to_earlier_health(&mut journal.checks, &first_part.checks);
        hold_to_earlier_unit_states(journal, first_part);
        Ok(update)
    }

    fn resolve_packages(
        &self,
        current: &InstalledConfig,
        change: &ConfigChange,
    ) -> anyhow::Result<ResolvedPackages> {
        let wanted = change.new.node_items();
        let managed = current.packages();
        let patch = change.request.patch();
        if wanted.packages.is_empty() && managed.is_empty() && patch.is_none() {
            return Ok(ResolvedPackages::default());
        }

        let request = PackageRequest {
            wanted,
            managed: &managed,
            patch,
            future_files: &self.future_files(current, change)?,
        };
        let privacy = Privacy::Configs(current, Some(change.new));
        self.with_packages(|packages| packages.resolve(&request))
            .map_err(|error| self.quote_package_manager(error, &privacy))
    }

    /// The contents that the files of both configs will have, by canonical path.
    fn future_files(
        &self,
        current: &InstalledConfig,
        change: &ConfigChange,
    ) -> anyhow::Result<FutureFiles> {
        let mut files = FutureFiles::new();
        for (path, entry) in change.old.entries() {
            let path = self.root.canonical(path, FinalLink::Keep)?;
            if let (EntryKind::File { .. }, Some(managed)) = (&entry.kind, current.paths.get(&path))
            {
                let hash = managed.original.as_ref().and_then(FsObject::sha256);
                let original = hash.map(|hash| self.content_store().read(hash));
                files.insert(path, original.transpose()?);
            }
        }
        for (path, entry) in change.new.entries() {
            if let EntryKind::File { contents, .. } = &entry.kind {
                let bytes = contents
                    .bytes()
                    .with_context(|| format!("the contents of {path:?} cannot be decoded"))?;
                let path = self.root.canonical(path, FinalLink::Keep)?;
                files.insert(path, Some(bytes.to_vec()));
            }
        }
        Ok(files)
    }

    /// `actions` are those of the whole update, as far as they are known.
    fn plan_installation(
        &self,
        state: &State,
        change: &ConfigChange,
        resolved: ResolvedPackages,
        mut actions: Vec<Action>,
    ) -> anyhow::Result<PreparedUpdate> {
        let request = change.request;
        let signal = self.find_reboot_signal();
        let was_signal_unknown = signal.is_err();
        let signal = signal.unwrap_or_default();
        let memory = &state.maintenance.signals;
        let reboots =
            tasks::calls_for_reboot(request.tasks.as_ref(), None, signal.as_ref(), memory);
        if reboots || resolved.change.needs_drain() {
            actions.push(Action::Drain);
        }

        let mut journal = self.journal_that_keeps(&state.current)?;
        journal.new_config.name.clone_from(&request.name);
        journal.stage = Stage::Installing;
        journal.mode = request.mode;
        journal.undo_after_seconds = request.undo_after.as_secs();
        journal.installation = Some(Installation {
            change: resolved.change,
            managed: resolved.managed,
            earlier_signal: signal.map(|signal| signal.stamp),
            was_signal_unknown,
        });
        if change.survey.facts.systemd {
            let systemd = Systemd::connect(&self.root)?;
            undo_timer::copy_executable(self)?;
            journal.post_action = PostAction::Services(Vec::new());
            let restarts = post_action::only_restarts(&actions);
            let facts = &change.survey.facts;
            journal.checks = choose_checks(&systemd, facts, change.new, &change.plan, &restarts)?;
        }

        Ok(PreparedUpdate {
            journal,
            undo_bytes: 0,
            actions,
            download: Download::default(),
            hooks: Default::default(),
            is_stopped_by_drift: false,
            warnings: resolved.warnings,
        })
    }

    /// A journal that writes nothing new, and that can put back what a package disturbs of `current`: its
    /// files, and the states of its units.
    fn journal_that_keeps(&self, current: &InstalledConfig) -> anyhow::Result<Journal> {
        let mut journal = Journal::new(InstalledConfig::default());
        journal.tree_before = back_up_intact_paths(self, &current.paths)?;
        for item in current.desired_items() {
            let is_intact = match item {
                Item::UnitState(_) => item.plan_undo(&self.root).is_ok_and(|found| found == *item),
                _ => item.as_part_of_file().is_some() && matches!(item.check(&self.root), Ok(None)),
            };
            if is_intact {
                journal.steps.push(Step {
                    before: item.clone(),
                    after: item.clone(),
                });
            }
        }
        Ok(journal)
    }
}

/// A unit that the packages have broken must not pass for one that was failing before the update.
fn hold_to_earlier_health(checks: &mut Checks, earlier: &Checks) {
    checks.must_run.extend(earlier.must_run.iter().cloned());
    for unit in &earlier.must_not_fail {
        if checks.failing_before.remove(unit) {
            checks.must_not_fail.insert(unit.clone());
        }
    }
}

/// A package's scripts may have stopped, started or broken a unit that the config gives a state. That
/// is no drift, and an undo must return to the state from before the packages.
fn hold_to_earlier_unit_states(journal: &mut Journal, first_part: &Journal) {
    for first_step in &first_part.steps {
        let earlier = &first_step.before;
        let Item::UnitState(state) = earlier else {
            continue;
        };
        let name = earlier.name();
        journal.spared_items.remove(&name);
        match journal
            .steps
            .iter_mut()
            .find(|step| step.before.name() == name)
        {
            Some(step) => step.before = earlier.clone(),
            None => journal.steps.push(Step {
                before: earlier.clone(),
                after: earlier.clone(),
            }),
        }

        let is_still_wanted = journal
            .new_config
            .desired_items()
            .any(|item| item == earlier);
        if is_still_wanted && state.is_started {
            journal.checks.failing_before.remove(&state.unit);
            journal.checks.must_not_fail.insert(state.unit.clone());
        }
    }
}
