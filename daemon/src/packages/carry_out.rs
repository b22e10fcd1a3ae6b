//! Makes a change of packages from its downloaded files.
//!
//! Each step looks at what the host has, and does only what is left. So the whole can be repeated
//! after a crash, and a reversed change takes back as much as was made.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};

use super::backend::{Backend, Direction, Transaction};
use super::change::PackageChange;
use super::installer::{self, Job};
use super::inventory::{Inventory, Progress};
use super::workspace::Workspace;
use crate::checkpoint::checkpoint;

pub(super) fn carry_out(
    workspace: &Workspace,
    backend: &dyn Backend,
    change: &PackageChange,
    direction: Direction,
) -> anyhow::Result<()> {
    if change.is_empty() {
        return Ok(());
    }
    installer::wait_until_idle(workspace.root, backend.lock_file())?;

    let moved = make_moves(workspace, backend, change, direction);
    // A hold that a failed install has dropped must come back too.
    let marked = set_marks(backend, change);
    moved.and(marked)
}

fn make_moves(
    workspace: &Workspace,
    backend: &dyn Backend,
    change: &PackageChange,
    direction: Direction,
) -> anyhow::Result<()> {
    if direction == Direction::Forward {
        check_earlier_try(workspace, backend)?;
        backend.repair(change, direction)?;
    } else if let Err(error) = backend.repair(change, direction) {
        // An undo has nothing to fall back on, and the rest of it may work all the same.
        tracing::warn!("{error:#}");
    }

    let inventory = backend.inventory()?;
    if find_unmade_move(change, &inventory).is_none() {
        return Ok(());
    }
    let transaction = remaining_transaction(change, &inventory)?;
    check_removes_nothing_else(backend, &transaction)?;
    backend.install(&transaction, direction)?;
    checkpoint("ran the package manager");

    if let Some(unmade) = find_unmade_move(change, &backend.inventory()?) {
        bail!("the package manager reported success, but did not {unmade}");
    }
    Ok(())
}

/// An install may have failed while no daemon was watching. It must not be repeated, because it may be
/// what kills the daemon.
fn check_earlier_try(workspace: &Workspace, backend: &dyn Backend) -> anyhow::Result<()> {
    match installer::last_ending(workspace, Job::Change)? {
        Some(ending) if ending.status.is_some() => backend.check_scripts(&ending.into_result()?),
        _ => Ok(()),
    }
}

fn find_unmade_move(change: &PackageChange, inventory: &Inventory) -> Option<String> {
    let is_complete = |name: &String| {
        let installed = inventory.get(name);
        installed.is_none_or(|installed| installed.progress == Progress::Complete)
    };
    let mut moves = change.moves.iter();
    let unmade = moves.find(|one| !one.is_made(inventory) || !is_complete(&one.name))?;
    Some(unmade.to_string())
}

fn remaining_transaction<'a>(
    change: &'a PackageChange,
    inventory: &Inventory,
) -> anyhow::Result<Transaction<'a>> {
    let mut transaction = Transaction::default();
    for one_move in &change.moves {
        if one_move.is_made(inventory) {
            continue;
        }
        match change.file_for(one_move)? {
            Some(file) => transaction.files.push(file),
            None => transaction.removals.push(one_move),
        }
    }
    Ok(transaction)
}

/// Somebody may have installed a package since the change was worked out.
fn check_removes_nothing_else(
    backend: &dyn Backend,
    transaction: &Transaction,
) -> anyhow::Result<()> {
    for foreseen in backend.foresee(transaction)? {
        if !foreseen.is_removal() {
            continue;
        }
        let name = foreseen.name;
        let is_planned = transaction.removals.iter().any(|one| one.name == name);
        ensure!(
            is_planned,
            "the package manager would also remove {name}, which is no part of this change"
        );
    }
    Ok(())
}

/// An install drops a package's hold, and marks a package from a file as one that a person wanted.
fn set_marks(backend: &dyn Backend, change: &PackageChange) -> anyhow::Result<()> {
    let mut holds = BTreeMap::new();
    for (name, marks) in &change.marks {
        if marks.before.is_held || marks.after.is_held {
            holds.insert(name.as_str(), marks.after.is_held);
        }
    }
    if !holds.is_empty() {
        backend.set_holds(&holds)?;
    }

    let inventory = backend.inventory()?;
    let automatic = backend.automatic_packages(&inventory)?;
    let mut to_automatic = Vec::new();
    let mut to_manual = Vec::new();
    for (name, marks) in &change.marks {
        if !inventory.contains_key(name) {
            continue;
        }
        let is_automatic = automatic.contains(name);
        if marks.after.is_automatic && !is_automatic {
            to_automatic.push(name.as_str());
        } else if !marks.after.is_automatic && is_automatic {
            to_manual.push(name.as_str());
        }
    }
    if !to_automatic.is_empty() {
        backend.set_automatic(&to_automatic, true)?;
    }
    if !to_manual.is_empty() {
        backend.set_automatic(&to_manual, false)?;
    }
    Ok(())
}
