//! Plans the writes of an update, and backs up all that they will replace.

use std::collections::BTreeSet;

use anyhow::ensure;
use itertools::Itertools;
use mco_crds::names::NO_CONFIG;
use mco_render::HostConfig;

use crate::host::handle::Host;
use crate::host::state::{
    Attempt, Checks, InstalledConfig, Journal, PostAction, Stage, UpdateMode,
};
use crate::host::transaction::undo_timer;
use crate::managed_paths::{Awakening, KubeletLayout, ManagedPaths, lay_out};
use crate::os_update::{self, Download, WriteArguments};
use crate::passwords;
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
    awakening: &Awakening,
) -> anyhow::Result<PlannedWrites> {
    let write_arguments = match mode {
        UpdateMode::Normal => WriteArguments::IfChanged,
        UpdateMode::Forced => WriteArguments::Always,
    };
    let os_plan = os_update::plan(&host.root, old, new, write_arguments, &host.state_directory)?;

    let store = host.content_store();
    let layout = lay_out(&store, &current.paths, old, new, &os_plan.files, awakening)?;
    refuse_the_daemons_paths(host, &layout.paths)?;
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
    let passwords = passwords::plan_changes(&host.root, old, new)?;

    let journal = Journal {
        new_config: InstalledConfig {
            name: NO_CONFIG.into(),
            spec_hash: None,
            paths: layout.paths,
            expected_os: os_plan.expected,
        },
        tree_before,
        passwords,
        os_change: os_plan.change,
        post_action: PostAction::Nothing,
        mode,
        undo_after_seconds: 0,
        boot_id_at_start: None,
        stage: Stage::Writing,
        attempt: Attempt::First,
        undo: None,
        spared_paths: BTreeSet::new(),
        checks: Checks::default(),
        stale_checkpoints: Vec::new(),
    };
    Ok(PlannedWrites {
        journal,
        download: os_plan.download,
        os_files,
        kubelet: layout.kubelet,
        warnings: [os_plan.warnings, layout.warnings].concat(),
    })
}

/// A config may not manage the state directory, the undo timer's units or the force file.
fn refuse_the_daemons_paths(host: &Host, paths: &ManagedPaths) -> anyhow::Result<()> {
    let force_file = host.force_file_path()?;
    for path in paths.keys() {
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
