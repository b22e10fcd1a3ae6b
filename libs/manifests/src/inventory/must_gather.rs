//! Finds the files that concern us in the output of `oc adm must-gather` or `oc adm inspect`.
//!
//! The rest of it is hundreds of megabytes of logs and unrelated objects.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::kind::{Kind, group_of};

const CLUSTER_SCOPED: &str = "cluster-scoped-resources";
/// An archive usually adds a folder or two above the one that is named after the gathering image.
const MAX_DEPTH_OF_GATHERED_FOLDER: usize = 4;

/// The files and folders to read if `folder` is a must-gather, and otherwise `None`.
pub fn must_gather_paths(folder: &Path) -> Option<Vec<PathBuf>> {
    let mut gathered_folders = Vec::new();
    let entries = WalkDir::new(folder)
        .max_depth(MAX_DEPTH_OF_GATHERED_FOLDER)
        .sort_by_file_name();
    for entry in entries.into_iter().flatten() {
        if entry.file_name() == CLUSTER_SCOPED
            && let Some(parent) = entry.path().parent()
        {
            gathered_folders.push(parent.to_owned());
        }
    }
    if gathered_folders.is_empty() {
        return None;
    }

    let mut paths = Vec::new();
    for gathered in gathered_folders {
        for kind in Kind::all() {
            paths.extend(paths_of_kind(&gathered, kind));
        }
    }
    Some(paths)
}

/// The objects of a kind are in one list, or in a folder with a file for each, or in both.
fn paths_of_kind(gathered: &Path, kind: Kind) -> Vec<PathBuf> {
    let resource = kind.resource();
    let scopes = match resource.only_in_namespace {
        Some(namespace) => vec![gathered.join("namespaces").join(namespace)],
        None if kind.is_mostly_unrelated() => Vec::new(),
        None if resource.is_namespaced => namespace_folders(gathered),
        None => vec![gathered.join(CLUSTER_SCOPED)],
    };
    let group = match group_of(resource.api_version) {
        "v1" => "core",
        group => group,
    };

    let mut paths = Vec::new();
    for scope in scopes {
        let folder = scope.join(group).join(resource.plural);
        paths.push(folder.with_extension("yaml"));
        paths.push(folder);
    }
    paths.retain(|path| path.is_file() || has_entries(path));
    paths
}

fn namespace_folders(gathered: &Path) -> Vec<PathBuf> {
    let entries = gathered.join("namespaces").read_dir().into_iter().flatten();
    entries.flatten().map(|entry| entry.path()).collect()
}

fn has_entries(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}
