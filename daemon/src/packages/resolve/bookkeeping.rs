//! Works out the marks of packages, and the daemon's own record of them.

use std::collections::{BTreeMap, BTreeSet};

use mco_render::node_config::NodeItems;

use super::Situation;
use crate::packages::change::{MarkChange, Marks, Move};
use crate::packages::inventory::{Inventory, is_held};
use crate::packages::managed::{Listed, ManagedPackages};

/// The record for the new config, still without the packages that have been added.
pub(super) fn list_packages(
    wanted: &NodeItems,
    old: &ManagedPackages,
    inventory: &Inventory,
) -> ManagedPackages {
    let mut new = ManagedPackages::default();
    for (name, package) in &wanted.packages {
        let listed = Listed {
            version: package.version.clone(),
            was_held: package.version.is_some() && is_held_by_host(name, old, inventory),
        };
        new.listed.insert(name.clone(), listed);
    }
    new
}

fn is_held_by_host(name: &str, old: &ManagedPackages, inventory: &Inventory) -> bool {
    match old.listed.get(name) {
        Some(listed) if listed.version.is_some() => listed.was_held,
        _ => is_held(inventory, name),
    }
}

/// The marks of each package that moves, and of each other one whose marks change.
pub(super) fn mark_changes(situation: &Situation, moves: &[Move]) -> BTreeMap<String, MarkChange> {
    let Situation { old, new, .. } = situation;
    let moved = BTreeMap::from_iter(moves.iter().map(|one_move| (&one_move.name, one_move)));
    let listed = old.listed.keys().chain(new.listed.keys());

    let mut changes = BTreeMap::new();
    for name in listed.chain(moved.keys().copied()) {
        let before = Marks {
            is_held: is_held(situation.inventory, name),
            is_automatic: situation.automatic.contains(name),
        };
        let is_there_afterwards = match moved.get(name) {
            Some(one_move) => !one_move.is_removal(),
            None => situation.inventory.contains_key(name),
        };
        let mut after = Marks::default();
        if is_there_afterwards {
            after = marks_after(situation, name);
        }
        if before != after || moved.contains_key(name) {
            changes.insert(name.clone(), MarkChange { before, after });
        }
    }
    changes
}

fn marks_after(situation: &Situation, name: &str) -> Marks {
    let Situation { old, new, .. } = situation;
    let is_new = !situation.inventory.contains_key(name);
    // If the daemon installed a package and the config drops it, it stays only as a dependency.
    let is_dropped = old.listed.contains_key(name) && old.added.contains(name);
    let is_dependency = is_new || is_dropped || situation.automatic.contains(name);
    Marks {
        is_held: new.pins(name) || is_held_by_host(name, old, situation.inventory),
        is_automatic: is_dependency && !new.listed.contains_key(name),
    }
}

/// What a patch installs belongs to the host, so only the config's moves add to the record.
pub(super) fn managed_after(
    situation: &Situation,
    config_moves: &[Move],
    all_moves: &[Move],
) -> ManagedPackages {
    let mut managed = situation.new.clone();
    if managed.is_empty() {
        return managed;
    }

    let is_installed = |name: &&String| situation.inventory.contains_key(*name);
    let still_there = situation.old.added.iter().filter(is_installed);
    let moved = config_moves.iter().map(|one_move| &one_move.name);
    let brought = moved.filter(|name| !is_installed(name));
    managed.added = BTreeSet::from_iter(still_there.chain(brought).cloned());
    for removal in all_moves.iter().filter(|one_move| one_move.is_removal()) {
        managed.added.remove(&removal.name);
    }
    managed
}
