//! SELinux labels for managed paths, looked up in the host's own SELinux policy.
//!
//! A label is stored with its object, so a new file is labelled before it is renamed into place.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};

use super::managed_path::ManagedPaths;
use crate::programs;
use crate::rootfs::{FsObject, ObjectKind, Root};

/// How many paths go on one command line. This keeps its length far below the kernel's limit.
const BATCH_SIZE: usize = 200;

/// What `matchpathcon` prints for a path to which the policy gives no label.
const NO_LABEL: &str = "<<none>>";

/// An object that is waiting for its label.
struct Unlabelled<'a> {
    path: &'a str,
    object: &'a mut FsObject,
}

pub(crate) fn has_selinux(root: &Root) -> bool {
    root.exists("/sys/fs/selinux/enforce")
}

/// Labels a path that is not managed, and all below it, if the host uses SELinux.
pub(crate) fn restore_selinux_labels(root: &Root, path: &str) -> anyhow::Result<()> {
    if has_selinux(root) {
        programs::run(root, &["restorecon", "-R", path])?;
    }
    Ok(())
}

/// Labels every file, directory and symbolic link, if the host uses SELinux.
pub(super) fn add_labels(root: &Root, paths: &mut ManagedPaths) -> anyhow::Result<()> {
    if !has_selinux(root) {
        return Ok(());
    }

    // One run of `matchpathcon` handles paths of one class.
    let mut by_class = BTreeMap::<&str, Vec<Unlabelled>>::new();
    for (path, managed) in paths {
        if let Some(object) = &mut managed.desired
            && let Some(class) = object_class(&object.kind)
        {
            let unlabelled = Unlabelled { path, object };
            by_class.entry(class).or_default().push(unlabelled);
        }
    }

    for (class, mut objects) in by_class {
        for batch in objects.chunks_mut(BATCH_SIZE) {
            label_batch(root, class, batch)?;
        }
    }
    Ok(())
}

/// SELinux's name for a kind of object, or `None` if the daemon does not label that kind.
fn object_class(kind: &ObjectKind) -> Option<&'static str> {
    match kind {
        ObjectKind::File { .. } => Some("file"),
        ObjectKind::Directory { .. } => Some("dir"),
        ObjectKind::Symlink { .. } => Some("lnk_file"),
        ObjectKind::HardLink { .. } | ObjectKind::Special => None,
    }
}

fn label_batch(root: &Root, class: &str, batch: &mut [Unlabelled]) -> anyhow::Result<()> {
    let mut command = vec!["matchpathcon", "-n", "-m", class];
    for unlabelled in batch.iter() {
        command.push(unlabelled.path);
    }
    let labels = programs::run(root, &command)
        .context("this host uses SELinux, and its labels cannot be looked up")?;
    ensure!(
        labels.lines().count() == batch.len(),
        "matchpathcon did not give one SELinux label for each path"
    );

    for (unlabelled, label) in batch.iter_mut().zip(labels.lines()) {
        if label != NO_LABEL {
            unlabelled.object.set_selinux_label(label);
        }
    }
    Ok(())
}
