//! Works out a change of packages, and downloads all that it and its undo need.
//!
//! 1. [`config`] finds the moves that the config's packages take.
//! 2. [`patch`] adds those of a patch.
//! 3. [`downloads`] fetches the new versions, and the installed ones for an undo.
//! 4. [`removal`] adds the removal of what the config has dropped, and nothing needs.
//! 5. [`bookkeeping`] sets the marks, and notes what the config has on the host.
//!
//! [`cache`] keeps the result for a repeated request.

mod bookkeeping;
mod cache;
mod config;
mod downloads;
mod patch;
mod removal;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::bail;
use mco_crds::PatchOrder;
use mco_render::node_config::NodeItems;
use serde::{Deserialize, Serialize};

pub(super) use self::cache::forget;
pub(super) use self::patch::updates_in_scope;
use super::backend::{Backend, IfUnreachable};
use super::change::PackageChange;
use super::future_settings::FutureFiles;
use super::installer;
use super::inventory::{Inventory, Progress};
use super::managed::ManagedPackages;
use super::workspace::Workspace;

/// What an update wants of the packages.
pub(crate) struct PackageRequest<'a> {
    /// The items of the new config, of which the packages count.
    pub(crate) wanted: &'a NodeItems,
    /// What the old config has on this host.
    pub(crate) managed: &'a ManagedPackages,
    pub(crate) patch: Option<&'a PatchOrder>,
    /// These may add a repository.
    pub(crate) future_files: &'a FutureFiles,
}

/// The answer to a [`PackageRequest`], with everything downloaded.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ResolvedPackages {
    /// What the new config will have on this host.
    pub(crate) managed: ManagedPackages,
    pub(crate) change: PackageChange,
    pub(crate) warnings: Vec<String>,
}

/// The host's packages, and what the two configs say of them.
struct Situation<'a> {
    inventory: &'a Inventory,
    /// The installed packages that came as dependencies.
    automatic: &'a BTreeSet<String>,
    old: &'a ManagedPackages,
    /// Its `added` is not filled in yet.
    new: &'a ManagedPackages,
}

pub(super) fn resolve(
    workspace: &Workspace,
    backend: &dyn Backend,
    request: &PackageRequest,
) -> anyhow::Result<ResolvedPackages> {
    let old = request.managed;
    let inventory = backend.inventory()?;
    let new = bookkeeping::list_packages(request.wanted, old, &inventory);
    let is_settled = new.listed == old.listed && old.find_drift(&inventory).is_empty();
    if is_settled && request.patch.is_none() {
        return Ok(ResolvedPackages {
            managed: old.clone(),
            ..Default::default()
        });
    }

    installer::wait_until_idle(workspace.root, backend.lock_file())?;
    let inventory = backend.inventory()?;
    cache::resolve_once(workspace, request, &inventory, || {
        backend.ensure_supported()?;
        let situation = Situation {
            inventory: &inventory,
            automatic: &backend.automatic_packages(&inventory)?,
            old,
            new: &new,
        };
        work_out(workspace, backend, request, &situation)
    })
}

fn work_out(
    workspace: &Workspace,
    backend: &dyn Backend,
    request: &PackageRequest,
    situation: &Situation,
) -> anyhow::Result<ResolvedPackages> {
    let targets = config::missing_targets(situation);
    let candidates = removal::candidates(situation);
    let mut change = PackageChange::default();
    let mut warnings = Vec::new();
    let mut config_moves = Vec::new();

    let installs_anything = !targets.is_empty() || request.patch.is_some();
    if installs_anything || !candidates.is_empty() {
        check_is_complete(situation.inventory)?;
        // A repository that has gone must not keep a package on the host for ever.
        let mut if_unreachable = IfUnreachable::Skip;
        if installs_anything {
            if_unreachable = IfUnreachable::Fail;
        }
        let _lists = workspace.lock_lists();
        let repositories = backend.open_repositories(request.future_files, if_unreachable)?;
        let repositories = repositories.as_ref();

        let proven = request.patch.and_then(|order| order.versions.as_ref());
        config_moves = config::find_moves(repositories, situation, &targets, proven)?;
        change.moves.clone_from(&config_moves);
        if let Some(order) = request.patch {
            let patch = patch::add_to(repositories, situation, order, &targets, &config_moves)?;
            change.patched_count = patch.count;
            change.moves = patch.moves;
            warnings.extend(patch.warning);
        }

        let fetcher = downloads::Fetcher {
            workspace,
            backend,
            repositories,
            inventory: situation.inventory,
        };
        change.files = fetcher.fetch(&change.moves, &candidates)?;
        warnings.extend(removal::add_to(
            &mut change,
            backend,
            situation,
            candidates,
        )?);
    }

    change.marks = bookkeeping::mark_changes(situation, &change.moves);
    let new_hold = |name: &String| situation.new.pins(name);
    if change.marks.keys().any(new_hold) {
        backend.check_can_hold(&change.moves)?;
    }
    Ok(ResolvedPackages {
        managed: bookkeeping::managed_after(situation, &config_moves, &change.moves),
        change,
        warnings,
    })
}

/// apt would finish somebody else's install along with ours, and no undo could take that back.
fn check_is_complete(inventory: &Inventory) -> anyhow::Result<()> {
    for (name, installed) in inventory {
        if installed.progress != Progress::Complete {
            bail!(
                "the package {name} is only partly installed; run dpkg --configure -a on the host, \
                 or remove the package"
            );
        }
    }
    Ok(())
}
