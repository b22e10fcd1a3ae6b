//! The moves that the packages of a config take.

use anyhow::{Context, bail};
use mco_common::listing;
use mco_crds::PackageVersions;

use super::{Situation, removal};
use crate::packages::backend::{Repositories, Targets};
use crate::packages::change::Move;
use crate::packages::inventory::{is_held, is_node_software, is_same_version};

/// The packages of the new config that the host lacks, or has in another version.
pub(super) fn missing_targets(situation: &Situation) -> Targets {
    let mut targets = Targets::new();
    for (name, listed) in &situation.new.listed {
        let is_satisfied = situation.inventory.get(name).is_some_and(|installed| {
            let wanted = listed.version.as_ref();
            wanted.is_none_or(|wanted| installed.satisfies(wanted))
        });
        if !is_satisfied {
            targets.insert(name.clone(), listed.version.clone());
        }
    }
    targets
}

/// `proven` are the versions that a canary has, if the node is patched in the same turn.
pub(super) fn find_moves(
    repositories: &dyn Repositories,
    situation: &Situation,
    targets: &Targets,
    proven: Option<&PackageVersions>,
) -> anyhow::Result<Vec<Move>> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let none = PackageVersions::new();
    let find_and_check = || {
        let moves = repositories.simulate(targets, proven.unwrap_or(&none))?;
        check_moves(situation, targets, &moves)?;
        anyhow::Ok(moves)
    };
    find_and_check().with_context(|| {
        let names = Vec::from_iter(targets.keys());
        format!("packages: {}", listing(&names, names.len(), ", "))
    })
}

pub(super) fn check_moves(
    situation: &Situation,
    targets: &Targets,
    moves: &[Move],
) -> anyhow::Result<()> {
    for (name, wanted) in targets {
        let found = moves.iter().find(|one_move| one_move.name == *name);
        let Some(version) = found.and_then(|one_move| one_move.to.as_ref()) else {
            bail!(
                "no package is called exactly {name}; write the name of a package, and not of \
                 something that packages provide"
            );
        };
        if let Some(wanted) = wanted
            && !is_same_version(wanted, version)
        {
            bail!("{name} has no version {wanted}; write all of the version, such as {version:?}");
        }
    }

    let removable = removal::candidates(situation);
    for one_move in moves {
        let name = &one_move.name;
        if one_move.is_removal() && !removable.contains(name) {
            bail!(
                "the install would remove {name}, which the host had before or a config still \
                 needs; remove it by hand, or choose a package that does not conflict with it"
            );
        }
        let is_side_effect = one_move.from.is_some() && !one_move.is_removal();
        if is_side_effect && !targets.contains_key(name) && must_stay(situation, name) {
            bail!(
                "the install would {one_move}, which is held or belongs to the kubelet or the \
                 runtime; give that version in the config too, or choose one that does not need it"
            );
        }
    }
    Ok(())
}

fn must_stay(situation: &Situation, name: &str) -> bool {
    situation.new.pins(name) || is_held(situation.inventory, name) || is_node_software(name)
}
