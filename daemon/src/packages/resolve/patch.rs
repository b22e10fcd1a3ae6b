//! The moves of a patch.

use itertools::Itertools;
use mco_common::listing;
use mco_crds::{PackageVersions, PatchOrder, PatchScope};

use super::Situation;
use crate::packages::backend::{Repositories, Targets};
use crate::packages::change::Move;
use crate::packages::inventory::{Inventory, is_held, is_node_software, without_architecture};
use crate::packages::managed::ManagedPackages;
use crate::packages::workspace::ToolFailure;

pub(super) struct Patch {
    /// The moves of the config and of the patch together.
    pub(super) moves: Vec<Move>,
    /// How many of them the config alone would not make.
    pub(super) count: usize,
    /// Names the updates that are left out.
    pub(super) warning: Option<String>,
}

/// The updates that a canary would install.
pub(in crate::packages) fn updates_in_scope(
    repositories: &dyn Repositories,
    inventory: &Inventory,
    managed: &ManagedPackages,
    scope: &PatchScope,
) -> anyhow::Result<PackageVersions> {
    let mut updates = repositories.updates(scope.updates, inventory)?;
    updates.retain(|name, _| !is_left_alone(name, inventory, managed, scope));
    Ok(updates)
}

/// Adds to the moves of the config as many updates as the rules allow.
pub(super) fn add_to(
    repositories: &dyn Repositories,
    situation: &Situation,
    order: &PatchOrder,
    config_targets: &Targets,
    config_moves: &[Move],
) -> anyhow::Result<Patch> {
    let inventory = situation.inventory;
    let mut updates = updates_in_scope(repositories, inventory, situation.new, &order.scope)?;
    let is_removed = |name: &String| {
        let mut moves = config_moves.iter();
        moves.any(|one_move| one_move.name == *name && one_move.is_removal())
    };
    updates.retain(|name, _| !is_removed(name));

    let mut left_out = Vec::new();
    if let Some(proven) = &order.versions
        && !updates.is_empty()
    {
        let newer = repositories.newer_versions(inventory)?;
        let mut proven_updates = PackageVersions::new();
        for name in updates.keys() {
            let installed = inventory.get(name).map(|installed| &installed.version);
            let available = newer.get(name).map(Vec::as_slice).unwrap_or_default();
            match proven.get(name) {
                Some(version) if available.contains(version) => {
                    proven_updates.insert(name.clone(), version.clone());
                }
                // The update has come out since the canary's turn.
                Some(version) if installed == Some(version) => {}
                Some(version) => {
                    left_out.push(format!("{name} (the canary's {version} is no update here)"))
                }
                None => left_out.push(format!("{name} (the canary lacks it)")),
            }
        }
        updates = proven_updates;
    }

    let mut search = Search {
        repositories,
        situation,
        order,
        config_moves,
        preferred: order.versions.as_ref().unwrap_or(&updates),
        targets: config_targets.clone(),
        moves: config_moves.to_vec(),
        left_out,
    };
    if !updates.is_empty() {
        // On a host whose dependencies are broken already, every update would seem to be at fault.
        repositories.simulate(config_targets, search.preferred)?;
    }
    search.add(&Vec::from_iter(&updates))?;
    Ok(search.into_patch())
}

/// Finds the updates that can be installed together.
struct Search<'a> {
    repositories: &'a dyn Repositories,
    situation: &'a Situation<'a>,
    order: &'a PatchOrder,
    config_moves: &'a [Move],
    preferred: &'a PackageVersions,
    /// The targets that have been accepted so far, and the moves that they take.
    targets: Targets,
    moves: Vec<Move>,
    /// Each update that has been refused, with the reason.
    left_out: Vec<String>,
}

/// Whether a patch may install some targets.
enum Verdict {
    Allowed(Vec<Move>),
    Refused(String),
}

impl Search<'_> {
    /// Accepts all these updates if it can, and otherwise tries each half of them.
    fn add(&mut self, updates: &[(&String, &String)]) -> anyhow::Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let mut targets = self.targets.clone();
        for (name, version) in updates {
            targets.insert((*name).clone(), Some((*version).clone()));
        }

        match (self.judge(&targets)?, updates) {
            (Verdict::Allowed(moves), _) => {
                self.targets = targets;
                self.moves = moves;
            }
            (Verdict::Refused(why), [(name, _)]) => self.left_out.push(format!("{name} ({why})")),
            (Verdict::Refused(_), _) => {
                let (first_half, second_half) = updates.split_at(updates.len() / 2);
                self.add(first_half)?;
                self.add(second_half)?;
            }
        }
        Ok(())
    }

    fn judge(&self, targets: &Targets) -> anyhow::Result<Verdict> {
        let moves = match self.repositories.simulate(targets, self.preferred) {
            Ok(moves) => moves,
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(ToolFailure::is_about_dependencies) =>
            {
                return Ok(Verdict::Refused(
                    "its dependencies cannot be met".to_owned(),
                ));
            }
            Err(error) => return Err(error),
        };
        for one_move in &moves {
            if !self.config_moves.contains(one_move) && !self.allows(one_move) {
                return Ok(Verdict::Refused(format!("it would {one_move}")));
            }
        }
        Ok(Verdict::Allowed(moves))
    }

    fn allows(&self, one_move: &Move) -> bool {
        let name = &one_move.name;
        let Some(version) = &one_move.to else {
            return false;
        };
        let proven = self.order.versions.as_ref();
        let is_proven = proven.is_none_or(|proven| proven.get(name) == Some(version));
        let situation = self.situation;
        is_proven && !is_left_alone(name, situation.inventory, situation.new, &self.order.scope)
    }

    fn into_patch(self) -> Patch {
        let is_for_patch = |one_move: &&Move| !self.config_moves.contains(one_move);
        let left_out = listing(&self.left_out, self.left_out.len(), ", ");
        let warning = format!("the patch leaves out the updates of {left_out}");
        Patch {
            count: self.moves.iter().filter(is_for_patch).count(),
            moves: self.moves,
            warning: (!self.left_out.is_empty()).then_some(warning),
        }
    }
}

fn is_left_alone(
    name: &str,
    inventory: &Inventory,
    managed: &ManagedPackages,
    scope: &PatchScope,
) -> bool {
    if managed.pins(name) || matches_any(&scope.exclude, name) {
        return true;
    }
    let is_spared = is_held(inventory, name) || is_node_software(name);
    is_spared && !matches_any(&scope.include, name)
}

/// A pattern covers a package's builds for other architectures too.
fn matches_any(patterns: &[String], name: &str) -> bool {
    let name = without_architecture(name);
    patterns.iter().any(|pattern| {
        // Two stars in a row mean something else to glob.
        let letters = pattern.chars();
        let pattern = String::from_iter(letters.dedup_by(|a, b| *a == '*' && *b == '*'));
        glob::Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches(name))
    })
}
