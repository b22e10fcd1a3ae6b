//! The home of a user that we create.

use crate::managed_paths::restore_selinux_labels;
use crate::rootfs::{FinalLink, FsObject, Ownership, Root, path};

/// The home gets the files at the top of `/etc/skel`, such as `.bashrc`.
pub(super) fn create_home(root: &Root, home: &str, owner: Ownership) -> anyhow::Result<()> {
    let home = root.canonical(home, FinalLink::Follow)?;
    root.create_directory(&home, 0o700, owner)?;
    for (source, file) in skeleton_files(root)? {
        let copy = path::join(&home, path::file_name(&source));
        if root.inspect(&copy)?.is_none() {
            let bytes = root.read_for_editing(&source)?.unwrap_or_default();
            root.edit(&copy, &bytes, &FsObject::new(file.kind, owner))?;
        }
    }
    restore_selinux_labels(root, &home)
}

/// Removes a home if it holds only what [`create_home`] has put there. Returns whether it is gone.
pub(super) fn remove_unused_home(root: &Root, home: &str) -> anyhow::Result<bool> {
    let home = root.canonical(home, FinalLink::Follow)?;
    root.remove_temporary_file(&home)?;
    let skeleton = skeleton_files(root)?;
    let children = root.children(&home)?;
    for child in &children {
        let kind = root.inspect(child)?.map(|found| found.kind);
        let is_original_of = |(source, file): &(String, FsObject)| {
            path::file_name(source) == path::file_name(child) && Some(&file.kind) == kind.as_ref()
        };
        if !skeleton.iter().any(is_original_of) {
            return Ok(false);
        }
    }
    for path in children.iter().chain([&home]) {
        root.remove(path)?;
    }
    Ok(!root.exists(&home))
}

fn skeleton_files(root: &Root) -> anyhow::Result<Vec<(String, FsObject)>> {
    let mut files = Vec::new();
    for path in root.children(&root.canonical("/etc/skel", FinalLink::Follow)?)? {
        if let Some(file) = root
            .inspect(&path)?
            .filter(|found| found.sha256().is_some())
        {
            files.push((path, file));
        }
    }
    Ok(files)
}
