//! Plans the writes of an update, and backs up all that they will replace.

use std::collections::BTreeSet;

use anyhow::ensure;
use itertools::Itertools;
use mco_crds::HostFacts;
use mco_render::HostConfig;

use super::handover::{hand_over_to_whole_files, take_over_from_whole_files};
use crate::host::drift::find_drifted_paths;
use crate::host::handle::Host;
use crate::host::state::{InstalledConfig, InstalledNodeConfig, Journal, UpdateMode};
use crate::host::transaction::undo_timer;
use crate::items::{Item, ItemPlanner, ManagedItem, PlannedItems};
use crate::managed_paths::{Additions, Awakening, KubeletLayout, ManagedPaths, NewUser, lay_out};
use crate::os_update::{self, Download, WriteArguments};
use crate::rootfs::{FinalLink, FsObject, ObjectKind, Tree, path};

pub(in crate::host) struct PlannedWrites {
    /// A journal that only writes. It has no config name, spec or post-update action yet.
    pub(in crate::host) journal: Journal,
    pub(in crate::host) download: Download,
    /// The canonical paths that are written for the sake of the OS backend.
    pub(in crate::host) os_files: BTreeSet<String>,
    pub(in crate::host) kubelet: Option<KubeletLayout>,
    pub(in crate::host) warnings: Vec<String>,
}

/// Plans the move from `old` to `new`, where `current` is how `old` is installed on the host.
pub(in crate::host) fn plan_writes(
    host: &Host,
    current: &InstalledConfig,
    old: &HostConfig,
    new: &HostConfig,
    mode: UpdateMode,
    facts: &HostFacts,
    awakening: &Awakening,
) -> anyhow::Result<PlannedWrites> {
    let write_arguments = match mode {
        UpdateMode::Normal => WriteArguments::IfChanged,
        UpdateMode::Forced => WriteArguments::Always,
    };
    let os_plan = os_update::plan(&host.root, old, new, write_arguments, &host.state_directory)?;

    let mut items = ItemPlanner {
        root: &host.root,
        facts,
        old,
        new,
        installed: current.items(),
        overwrites_drift: mode == UpdateMode::Forced,
    }
    .plan()?;

    let additions = Additions {
        facts,
        os_files: &os_plan.files,
        new_users: &users_of(&items),
    };
    let store = host.content_store();
    let mut layout = lay_out(&store, &current.paths, old, new, &additions, awakening)?;
    refuse_the_daemons_paths(host, layout.paths.keys())?;
    check_files_with_blocks(host, &items.managed, &layout.paths)?;
    hand_over_to_whole_files(&store, current.items(), &mut items, &mut layout.paths)?;
    take_over_from_whole_files(&store, &current.paths, &mut items)?;

    let mut tree_before = back_up_paths(host, &current.paths, &layout.paths)?;
    for rewritten in os_plan.rewritten_files {
        let path = host.root.canonical(rewritten, FinalLink::Follow)?;
        let backup = back_up_path(host, &current.paths, &path)?;
        tree_before.insert(path, backup);
    }
    let mut os_files = BTreeSet::new();
    for file in &os_plan.files {
        os_files.insert(host.root.canonical(file.path, FinalLink::Keep)?);
    }
    let node_config = (!new.node_items().is_empty()).then(|| InstalledNodeConfig {
        items: items.managed,
        ..InstalledNodeConfig::default()
    });

    let new_config = InstalledConfig {
        paths: layout.paths,
        expected_os: os_plan.expected,
        node_config,
        ..InstalledConfig::default()
    };
    let journal = Journal {
        tree_before,
        steps: items.steps,
        spared_items: items.spared,
        os_change: os_plan.change,
        mode,
        ..Journal::new(new_config)
    };
    Ok(PlannedWrites {
        journal,
        download: os_plan.download,
        os_files,
        kubelet: layout.kubelet,
        warnings: [os_plan.warnings, items.warnings, layout.warnings].concat(),
    })
}

fn users_of(items: &PlannedItems) -> Vec<NewUser> {
    let mut users = Vec::new();
    for item in &items.managed {
        if let Item::User(user) = &item.desired {
            users.push(NewUser {
                name: user.name.clone(),
                owner: user.owner,
                home: user.home.clone(),
            });
        }
    }
    users
}

fn paths_with_blocks(items: &[ManagedItem]) -> impl Iterator<Item = &String> {
    items.iter().filter_map(|item| match &item.desired {
        Item::Blocks(blocks) => Some(&blocks.path),
        _ => None,
    })
}

/// The render cannot see that two paths are one on this host, or where a user's keys go.
fn check_files_with_blocks(
    host: &Host,
    items: &[ManagedItem],
    paths: &ManagedPaths,
) -> anyhow::Result<()> {
    for path in paths_with_blocks(items) {
        ensure!(
            !paths.contains_key(path),
            "the config writes all of {path:?}, and also has a block or SSH keys for it; keep one"
        );
    }
    refuse_the_daemons_paths(host, paths_with_blocks(items))
}

/// A config may not manage the state directory, the undo timer's units or the force file.
fn refuse_the_daemons_paths<'a>(
    host: &Host,
    paths: impl Iterator<Item = &'a String>,
) -> anyhow::Result<()> {
    let force_file = host.force_file_path()?;
    for path in paths {
        let is_state = *path == host.state_directory
            || path::ancestors(path).any(|ancestor| ancestor == host.state_directory);
        ensure!(
            !is_state && !undo_timer::is_timer_unit(path) && *path != force_file,
            "{path:?} is the daemon's own; choose another path"
        );
    }
    Ok(())
}

/// Backs up every path that either config manages, and returns the tree that an undo restores.
fn back_up_paths(
    host: &Host,
    current_paths: &ManagedPaths,
    new_paths: &ManagedPaths,
) -> anyhow::Result<Tree> {
    let mut tree = Tree::new();
    for path in current_paths.keys().chain(new_paths.keys()).unique() {
        tree.insert(path.clone(), back_up_path(host, current_paths, path)?);
    }
    Ok(tree)
}

/// Backs up the paths of the current config that have not drifted.
pub(super) fn back_up_intact_paths(host: &Host, paths: &ManagedPaths) -> anyhow::Result<Tree> {
    let drifted = find_drifted_paths(&host.root, paths);
    let mut tree = Tree::new();
    for path in paths.keys() {
        if !drifted.contains_key(path.as_str()) {
            tree.insert(path.clone(), back_up_path(host, paths, path)?);
        }
    }
    Ok(tree)
}

fn back_up_path(
    host: &Host,
    current_paths: &ManagedPaths,
    path: &str,
) -> anyhow::Result<Option<FsObject>> {
    // On the disk a hard link looks like any file, and an undo would restore it as a separate copy.
    if let Some(managed) = current_paths.get(path)
        && let Some(link) = &managed.desired
        && link.is_hard_link()
        && host.root.is_up_to_date(path, Some(link))?
    {
        return Ok(Some(link.clone()));
    }

    match host.content_store().back_up(path)? {
        // A device, socket or pipe that has appeared at a managed path cannot be restored.
        Some(found) if found.kind == ObjectKind::Special => Ok(None),
        found => Ok(found),
    }
}
