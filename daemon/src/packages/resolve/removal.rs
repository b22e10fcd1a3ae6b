//! Removes the packages that the config has dropped, with the dependencies that came for them.

use std::collections::{BTreeMap, BTreeSet};

use super::Situation;
use crate::packages::backend::{Backend, Relations};
use crate::packages::change::{Move, PackageChange, find_file};
use crate::packages::inventory::is_held;

/// The packages that may go unless another needs them. The daemon has installed them all.
pub(super) fn candidates(situation: &Situation) -> BTreeSet<String> {
    let Situation { old, new, .. } = situation;
    let is_dropped =
        |name: &String| old.listed.contains_key(name) && !new.listed.contains_key(name);
    if !old.added.iter().any(is_dropped) {
        return BTreeSet::new();
    }

    let mut candidates = BTreeSet::new();
    for name in &old.added {
        // Whoever holds a package, or installs a dependency by name, wants it for its own sake.
        let is_held_by_host = is_held(situation.inventory, name) && !old.pins(name);
        let is_ours = is_dropped(name) || situation.automatic.contains(name);
        let is_unwanted = is_ours && !is_held_by_host && !new.listed.contains_key(name);
        if is_unwanted && situation.inventory.contains_key(name) {
            candidates.insert(name.clone());
        }
    }
    candidates
}

/// Adds the removals to a change whose files have been downloaded. Returns a warning for each dropped
/// package that has to stay.
pub(super) fn add_to(
    change: &mut PackageChange,
    backend: &dyn Backend,
    situation: &Situation,
    mut candidates: BTreeSet<String>,
) -> anyhow::Result<Vec<String>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }

    let mut new_files = Vec::new();
    for one_move in &change.moves {
        let version = one_move.to.as_deref().unwrap_or_default();
        new_files.extend(find_file(&change.files, &one_move.name, version));
    }
    let mut relations = backend.relations(&candidates, &new_files)?;
    for conflicting in change.moves.iter().filter(|one| one.is_removal()) {
        relations.remove(&conflicting.name);
        candidates.remove(&conflicting.name);
    }

    let mut staying = BTreeMap::new();
    for name in &candidates {
        let version = &situation.inventory[name].version;
        if find_file(&change.files, name, version).is_none() {
            let reason = "no repository has it any more, so an undo could not bring it back";
            staying.insert(name.clone(), reason.to_owned());
        }
    }
    candidates.retain(|name| !staying.contains_key(name));
    for (name, dependent) in take_out_needed(&mut candidates, &relations) {
        staying.insert(name, format!("{dependent} depends on it"));
    }

    for name in candidates {
        remove(change, situation, name);
    }
    staying.retain(|name, _| situation.old.listed.contains_key(name));
    let describe = |(name, reason)| format!("the package {name} stays, because {reason}");
    Ok(staying.into_iter().map(describe).collect())
}

/// There is no point in patching a package that goes.
fn remove(change: &mut PackageChange, situation: &Situation, name: String) {
    let length = change.moves.len();
    change.moves.retain(|one_move| one_move.name != name);
    let unpatched = length - change.moves.len();
    change.patched_count = change.patched_count.saturating_sub(unpatched);

    change.moves.push(Move {
        from: Some(situation.inventory[&name].version.clone()),
        to: None,
        name,
    });
}

/// Takes out of `candidates` each that a staying package needs, and maps it to such a package.
///
/// A package counts as needed even if it is one of several alternatives.
pub(super) fn take_out_needed(
    candidates: &mut BTreeSet<String>,
    relations: &BTreeMap<String, Relations>,
) -> BTreeMap<String, String> {
    let mut needed = BTreeMap::new();
    let mut unchecked = Vec::from_iter(relations.iter());
    unchecked.retain(|(name, _)| !candidates.contains(*name));

    while let Some((dependent, Relations { needs, .. })) = unchecked.pop() {
        let is_needed = |name: &String| {
            let provides = relations.get(name).map(|relations| &relations.provides);
            needs.contains(name) || provides.is_some_and(|provides| !provides.is_disjoint(needs))
        };
        for name in Vec::from_iter(candidates.extract_if(.., is_needed)) {
            unchecked.extend(relations.get_key_value(&name));
            needed.insert(name, dependent.clone());
        }
    }
    needed
}
