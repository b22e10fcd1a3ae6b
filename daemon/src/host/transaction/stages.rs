//! The work of each [`Stage`] of a journal, for an update and for its undo.
//!
//! A stage changes the host and says what comes next. Storing the journal is left to the caller.

use anyhow::bail;

use super::installation::{install_packages, undo_packages};
use super::kubelet_checkpoints;
use super::leftovers;
use super::leftovers::Check;
use super::outcome::UpdateOutcome;
use super::{steps, undo_timer};
use crate::checkpoint::checkpoint;
use crate::host::checks::{check_host, check_items, explain_failure, run_commands};
use crate::host::drift::describe_path_drift;
use crate::host::handle::Host;
use crate::host::hooks::HookPoint;
use crate::host::state::{
    Attempt, InstalledConfig, Journal, PostAction, ServiceAction, Stage, UpdateMode,
};
use crate::items::{Item, Moment};
use crate::os_update::RollbackOccasion;
use crate::packages::LockIsHeld;
use crate::rootfs::{Tree, converge};
use crate::systemd::Systemd;

/// How many times a service action is tried before the daemon assumes that the action kills it.
const MAX_ACTION_TRIES: u8 = 2;

/// The suffix of the lasting copy of a file that the OS backend rewrites.
const COPY_SUFFIX: &str = ".before-machine-config";

const FIRST_ACTION: Stage = Stage::Acting {
    completed: 0,
    tries: 1,
};

/// What follows a stage that did not fail.
pub(in crate::host) enum Transition {
    /// The journal moves on to this stage.
    To(Stage),
    /// A reboot lost the change, so the journal starts again from `Writing`.
    StartAgain,
    /// The journal stays in its stage until the caller has done its part.
    Wait(UpdateOutcome),
    /// The undo has done all that it can, and the journal can be dropped.
    FinishUndo,
}

/// Runs the journal's stage. `old_config` is the config that the update started from.
pub(in crate::host) fn run(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
) -> anyhow::Result<Transition> {
    match journal.stage.clone() {
        Stage::Installing => {
            install_packages(host, journal)?;
            Ok(Transition::To(Stage::Installed))
        }
        Stage::Installed => Ok(Transition::Wait(UpdateOutcome::Installed)),
        Stage::Planning => Ok(Transition::Wait(UpdateOutcome::AwaitingPlan)),
        Stage::Writing => run_writing(host, old_config, journal),
        Stage::Activating => run_activating(host, journal),
        Stage::Acting { completed, tries } => {
            run_acting(host, old_config, journal, completed, tries)
        }
        Stage::Rebooting { boot_id } => run_rebooting(host, old_config, journal, &boot_id),
        Stage::Checking => run_checking(host, old_config, journal),
        Stage::Confirming => Ok(run_confirming(journal)),
    }
}

fn run_writing(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
) -> anyhow::Result<Transition> {
    if journal.mode == UpdateMode::Forced {
        host.root.remove(&host.force_file_path()?)?;
    }

    if let Some(undo) = &journal.undo {
        // If anything may be running with the new config, the undo goes on to repeat the
        // post-update action. Otherwise restoring the host is enough.
        if !undo.took_effect {
            write_old_config(host, journal, RollbackOccasion::FailureBeforeEffect)?;
            take_packages_back(host, old_config, journal)?;
            // Units are stopped before the writes.
            take_steps(host, journal, Moment::AfterActions)?;
            return Ok(Transition::FinishUndo);
        }
        kubelet_checkpoints::remove_at_next_boot(host, &journal.stale_checkpoints)?;
        // The host may be cut off, so an item that cannot be restored must not stop the rest.
        restore_paths(host, journal)?;
        take_steps(host, journal, Moment::AfterFiles)?;
        roll_back_os(host, journal, RollbackOccasion::UndoWithReboot)?;
        take_packages_back(host, old_config, journal)?;
    } else if journal.post_action.needs_undo_timer() {
        // The timer starts before the writes, because a power cut in the middle of them may leave
        // a host on which the daemon does not start.
        undo_timer::install_and_start(host, journal.undo_after_seconds)?;
        copy_rewritten_files(host, old_config, journal)?;
        write_new_config(host, old_config, journal)?;
        run_hooks_before_reboot(host, journal)?;
        undo_timer::restart(host, journal.undo_after_seconds)?;
    } else {
        write_new_config(host, old_config, journal)?;
    }

    let next_stage = match journal.post_action {
        PostAction::Reboot => Stage::Rebooting {
            boot_id: host.boot_id()?,
        },
        _ if journal.involves_node_config(old_config) => Stage::Activating,
        PostAction::Services(_) => FIRST_ACTION,
        PostAction::Nothing => Stage::Confirming,
    };
    Ok(Transition::To(next_stage))
}

/// An undo has nothing to fall back on, so it reports an error and goes on. Only a package manager that
/// is busy is worth another try.
fn take_packages_back(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
) -> anyhow::Result<()> {
    let Err(error) = undo_packages(host, old_config, journal) else {
        return Ok(());
    };
    if error.is::<LockIsHeld>() {
        return Err(error);
    }

    let mut note = format!(". Not every package is back: {error:#}");
    // It may be that no repository has the old versions.
    if let Ok(place) = host.with_packages(|packages| packages.keep_downloads()) {
        note += &format!(". Their files are in {place}");
    }
    if let Some(undo) = &mut journal.undo {
        undo.failure.reason += &note;
    }
    Ok(())
}

fn run_hooks_before_reboot(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    if journal.post_action != PostAction::Reboot || journal.new_config.node_config.is_none() {
        return Ok(());
    }
    let config = host.read_stored_spec(&journal.new_config)?;
    let hooks = &config.node_items().hooks.before_reboot;
    host.run_hooks(HookPoint::BeforeReboot, hooks, journal)
}

fn run_activating(host: &Host, journal: &mut Journal) -> anyhow::Result<Transition> {
    take_steps(host, journal, Moment::Live)?;
    Ok(Transition::To(match journal.post_action {
        PostAction::Services(_) => FIRST_ACTION,
        PostAction::Nothing | PostAction::Reboot => Stage::Checking,
    }))
}

/// Takes the steps of one moment. An undo has nothing to fall back on, so it reports an error and goes
/// on.
fn take_steps(host: &Host, journal: &mut Journal, moment: Moment) -> anyhow::Result<()> {
    if journal.undo.is_none() {
        return steps::apply(host, journal, moment);
    }
    if let Err(error) = steps::undo(host, journal, moment)
        && let Some(undo) = &mut journal.undo
    {
        undo.failure.reason += &format!(". With the old config: {error:#}");
    }
    Ok(())
}

/// Writes the new config's paths and the items in files, and then applies its OS change.
pub(in crate::host) fn write_new_config(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<()> {
    kubelet_checkpoints::remove_at_next_boot(host, &journal.stale_checkpoints)?;
    steps::apply(host, journal, Moment::BeforeFiles)?;
    converge(&host.content_store(), &journal.tree_after(old_config))?;
    steps::apply(host, journal, Moment::AfterFiles)?;

    // If the reboot lost only files, there is no need to apply the OS change twice.
    if journal.attempt == Attempt::Second && describe_os_mismatch(host, journal)?.is_none() {
        return Ok(());
    }
    journal.os_change.apply(&host.root)
}

/// Keeps a copy beside each file that the OS backend rewrites, unless an earlier update has.
///
/// No config manages these files, so their backups last only as long as the journal. They can be
/// recognized in the journal as the paths that it backs up but does not write.
fn copy_rewritten_files(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<()> {
    let tree_after = journal.tree_after(old_config);
    let mut copies = Tree::new();
    for (path, object) in &journal.tree_before {
        let copy = format!("{path}{COPY_SUFFIX}");
        if !tree_after.contains_key(path) && !host.root.exists(&copy) {
            copies.insert(copy, object.clone());
        }
    }
    converge(&host.content_store(), &copies)
}

/// Restores the paths and the items in files from before the update, and then rolls back its OS change.
pub(in crate::host) fn write_old_config(
    host: &Host,
    journal: &Journal,
    occasion: RollbackOccasion,
) -> anyhow::Result<()> {
    restore_paths(host, journal)?;
    steps::undo(host, journal, Moment::AfterFiles)?;
    roll_back_os(host, journal, occasion)
}

fn restore_paths(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    // The files must come back even if this fails. Each of these steps is due again later.
    if let Err(error) = steps::undo(host, journal, Moment::BeforeFiles) {
        tracing::warn!("{error:#}");
    }
    converge(&host.content_store(), &journal.tree_before)
}

fn roll_back_os(host: &Host, journal: &Journal, occasion: RollbackOccasion) -> anyhow::Result<()> {
    journal.os_change.roll_back(&host.root, occasion)?;
    // The backend may have rewritten some of the restored files once more.
    converge(&host.content_store(), &journal.tree_before)
}

/// Takes the next service action.
fn run_acting(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
    completed: usize,
    tries: u8,
) -> anyhow::Result<Transition> {
    let PostAction::Services(actions) = &journal.post_action else {
        // `Writing` leads here only with service actions. A journal without any has nothing to do.
        return Ok(Transition::To(Stage::Confirming));
    };
    let Some(action) = actions.get(completed) else {
        return begin_checks(host, old_config, journal);
    };

    let result = take_action(host, action, completed, tries);
    checkpoint(format_args!("took action {}", completed + 1));
    if let Err(error) = result {
        let unit = action.unit().map(str::to_owned);
        handle_failed_action(host, journal, unit.as_deref(), error)?;
    }

    Ok(Transition::To(Stage::Acting {
        completed: completed + 1,
        tries: 1,
    }))
}

fn take_action(host: &Host, action: &ServiceAction, index: usize, tries: u8) -> anyhow::Result<()> {
    let systemd = Systemd::connect(&host.root)?;
    // The writes may have changed unit files, so systemd reads them again before the first action.
    if index == 0 || *action == ServiceAction::DaemonReload {
        systemd.daemon_reload()?;
    }

    if tries > MAX_ACTION_TRIES {
        // The daemon died twice during this action. Assume that the action restarts the daemon,
        // and count it as done.
        return Ok(());
    }
    match action {
        ServiceAction::DaemonReload => Ok(()),
        ServiceAction::Reload(unit) => systemd.reload(unit),
        ServiceAction::Restart(unit) => systemd.restart(unit),
    }
}

/// Returns an error if the update has to be undone. `unit` is the one that the action was for.
fn handle_failed_action(
    host: &Host,
    journal: &mut Journal,
    unit: Option<&str>,
    error: anyhow::Error,
) -> anyhow::Result<()> {
    if unit.is_some_and(|unit| journal.checks.failing_before.contains(unit)) {
        tracing::warn!("{error:#}; it was failing before the update too");
        return Ok(());
    }
    // An undo has nothing to fall back on, so it reports the error and takes the other actions.
    if let Some(undo) = &mut journal.undo {
        undo.failure.reason += &format!(". With the old config: {error:#}");
        return Ok(());
    }

    if let Some(unit) = unit
        && let Ok(systemd) = Systemd::connect(&host.root)
    {
        bail!(
            "{error:#}{}",
            explain_failure(host, &systemd, journal, unit)
        );
    }
    Err(error)
}

/// Waits for the boot `boot_id` to end, and then checks that the change survived the reboot.
fn run_rebooting(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
    boot_id: &str,
) -> anyhow::Result<Transition> {
    if boot_id == host.boot_id()? {
        let undoing = journal.undo.as_ref().map(|undo| undo.failure.clone());
        return Ok(Transition::Wait(UpdateOutcome::AwaitingReboot { undoing }));
    }

    match journal.undo {
        Some(_) => Ok(check_undo_after_reboot(host, old_config, journal)),
        None => check_update_after_reboot(host, old_config, journal),
    }
}

/// On an OSTree host, a hard reset loses the new deployment, which only a clean shutdown completes.
/// A new image may also replace a file that the config had set to the old image's default.
fn check_update_after_reboot(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<Transition> {
    // A config that breaks D-Bus must be undone at once. Otherwise no later config could be
    // applied, not even the one that would fix it.
    Systemd::connect(&host.root)?;

    let os_mismatch = describe_os_mismatch(host, journal)?;
    if let Some(mismatch) = &os_mismatch
        && journal.os_change.has_left_old_deployment(&host.root)?
    {
        bail!("the host booted another deployment, which is not as it should be: {mismatch}");
    }

    let path_mismatch =
        describe_path_drift(&host.root, &journal.new_config.paths, &journal.spared_paths);
    let Some(mismatch) = os_mismatch.or(path_mismatch) else {
        return begin_checks(host, old_config, journal);
    };
    if journal.attempt == Attempt::Second {
        bail!("after two reboots the host still does not have it: {mismatch}");
    }
    tracing::warn!(
        mismatch,
        "the reboot lost part of the change, so it is made again"
    );
    Ok(Transition::StartAgain)
}

fn check_undo_after_reboot(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
) -> Transition {
    // With two deployments, the files of each may need a reboot of their own.
    let max_repeats = if journal.os_change.makes_deployment() {
        2
    } else {
        1
    };
    let repeats = journal.undo.as_ref().map_or(0, |undo| undo.repeats);
    let check = if repeats < max_repeats {
        Check::CanRepeatUndo
    } else {
        Check::Last
    };

    let leftover = match leftovers::describe(host, old_config, journal, check) {
        Ok(None) => return Transition::To(Stage::Confirming),
        Ok(Some(leftover)) => leftover,
        Err(error) => format!("{error:#}"),
    };
    if let Some(undo) = &mut journal.undo
        && check == Check::Last
    {
        // An undo has nothing to fall back on, so it ends here, and says what is left.
        let old_name = &old_config.name;
        undo.failure.reason += &format!(". The host is only partly back at {old_name}: {leftover}");
        return Transition::FinishUndo;
    }
    tracing::warn!(leftover, "the undo is not complete, so it is made again");
    Transition::StartAgain
}

fn describe_os_mismatch(host: &Host, journal: &Journal) -> anyhow::Result<Option<String>> {
    let expected = &journal.new_config.expected_os;
    journal.os_change.describe_mismatch(&host.root, expected)
}

/// Without a NodeConfig the checks get no stage of their own, which an earlier daemon could not read.
fn begin_checks(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<Transition> {
    if journal.involves_node_config(old_config) {
        return Ok(Transition::To(Stage::Checking));
    }
    if journal.undo.is_none() {
        check_host(host, journal)?;
    }
    Ok(Transition::To(Stage::Confirming))
}

fn run_checking(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &mut Journal,
) -> anyhow::Result<Transition> {
    take_steps(host, journal, Moment::AfterActions)?;
    if journal.undo.is_some() {
        return Ok(Transition::To(Stage::Confirming));
    }

    set_remaining_units(host, journal)?;
    if journal.post_action.needs_undo_timer() {
        check_host(host, journal)?;
    }
    check_items(host, journal)?;
    run_commands(host, journal)?;
    if !journal.has_nothing_to_do(old_config) {
        run_hooks_after_update(host, journal)?;
    }
    Ok(Transition::To(Stage::Confirming))
}

fn run_hooks_after_update(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    let config = host.read_stored_spec(&journal.new_config)?;
    let hooks = &config.node_items().hooks.after_update;
    host.run_hooks(HookPoint::AfterUpdate, hooks, journal)?;
    // The hooks must not use up the time that the daemon has to reach the API server.
    if !hooks.is_empty() && journal.post_action.needs_undo_timer() {
        undo_timer::restart(host, journal.undo_after_seconds)?;
    }
    Ok(())
}

/// The units whose states the update does not change may have lost them in a reboot.
fn set_remaining_units(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    let is_unit = |item: &&Item| matches!(item, Item::UnitState(_));
    let units = Vec::from_iter(journal.new_config.desired_items().filter(is_unit));
    if units.is_empty() {
        return Ok(());
    }
    if host.has_rebooted_during(journal)? {
        for unit in units {
            let has_step = journal.steps.iter().any(|step| step.after == *unit);
            if !has_step && !journal.spared_items.contains(&unit.name()) {
                steps::apply_item(host, journal, unit)?;
            }
        }
    }
    host.note_that_units_are_set()
}

fn run_confirming(journal: &Journal) -> Transition {
    if journal.undo.is_some() {
        return Transition::FinishUndo;
    }
    let post_action = journal.post_action.clone();
    Transition::Wait(UpdateOutcome::AwaitingConfirmation(post_action))
}
