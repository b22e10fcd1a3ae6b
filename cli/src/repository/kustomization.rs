//! Reads what a kustomization says about the files beside it. Building it is left to kustomize.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use mco_manifests::{decode_text, parse_documents};
use serde_json::Value;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The keys that change nothing about the objects that configure nodes. Most of those belong to no
/// namespace, so `namespace` matters only if it is [`NAMESPACE_OF_NODE_SECRETS`].
const HARMLESS_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "namespace", "resources"];

const NAMESPACE_OF_NODE_SECRETS: &str = "openshift-config";

pub(crate) fn is_kustomization(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

pub(crate) struct Kustomization(Value);

impl Kustomization {
    /// A file that cannot be read gives a kustomization that says nothing.
    pub(crate) fn read(path: &Path) -> Self {
        let text = decode_text(&fs::read(path).unwrap_or_default()).unwrap_or_default();
        let documents = parse_documents(&text).unwrap_or_default();
        Self(documents.into_iter().next().unwrap_or_default())
    }

    fn find_in(folder: &Path) -> Option<Self> {
        let mut paths = FILE_NAMES.iter().map(|name| folder.join(name));
        let path = paths.find(|path| path.is_file())?;
        Some(Self::read(&path))
    }

    /// Whether building it gives no more than reading its folder does.
    pub(crate) fn only_lists_files_beside_it(&self) -> bool {
        let mut keys = self
            .0
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        let is_file_beside = |name: &&str| {
            let name = name.trim_start_matches("./");
            !name.contains('/')
                && [".yaml", ".yml", ".json"]
                    .iter()
                    .any(|end| name.ends_with(end))
        };
        keys.all(|key| HARMLESS_KEYS.contains(&key.as_str()))
            && self.0["namespace"] != NAMESPACE_OF_NODE_SECRETS
            && self.paths_in("resources").iter().all(is_file_beside)
    }

    fn lists_patch(&self, relative_path: &Path) -> bool {
        let mut paths = self.paths_in("patches");
        paths.extend(self.paths_in("patchesStrategicMerge"));
        paths
            .iter()
            .any(|path| Path::new(path.trim_start_matches("./")) == relative_path)
    }

    /// The items of a list, each of which is a path or has one.
    fn paths_in(&self, key: &str) -> Vec<&str> {
        let items = self.0[key].as_array().into_iter().flatten();
        items
            .filter_map(|item| item.as_str().or(item["path"].as_str()))
            .collect()
    }
}

/// The kustomizations of the folders that have been asked about. They are read from the disk,
/// because a pre-commit hook passes only the files that have changed.
#[derive(Default)]
pub(super) struct Kustomizations {
    by_folder: HashMap<PathBuf, Option<Kustomization>>,
}

impl Kustomizations {
    pub(super) fn in_folder(&mut self, folder: &Path) -> Option<&Kustomization> {
        // A folder is asked about by its relative and by its absolute path, and is read only once.
        let folder = std::path::absolute(Path::new(".").join(folder)).ok()?;
        let entry = self
            .by_folder
            .entry(folder)
            .or_insert_with_key(|folder| Kustomization::find_in(folder));
        entry.as_ref()
    }

    /// Whether the kustomization of the file's folder, or of one above it, lists it as a patch.
    pub(super) fn list_as_patch(&mut self, file: &Path) -> bool {
        let Ok(file) = std::path::absolute(file) else {
            return false;
        };
        for folder in file.ancestors().skip(1) {
            if let Ok(relative_path) = file.strip_prefix(folder)
                && self
                    .in_folder(folder)
                    .is_some_and(|found| found.lists_patch(relative_path))
            {
                return true;
            }
        }
        false
    }
}
