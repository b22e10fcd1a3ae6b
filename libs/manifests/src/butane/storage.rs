//! Expands the sugar for files: contents that are `inline` or `local`, and whole `trees`.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mco_crds::diagnostic::{FieldPath, quoted};
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::contents::{Compress, set_source};
use super::{Translator, entries, is_given, list_to_extend, path_of, take};

const ANY_EXECUTE_BIT: u32 = 0o111;

/// A tree with more bytes than this could never be rendered.
const MAX_TREE_BYTES: usize = 256 << 20;

/// One file of a tree.
struct TreeFile {
    path_on_node: String,
    bytes: Vec<u8>,
    mode: u32,
}

impl Translator<'_> {
    pub(super) fn expand_files(&mut self, document: &mut Value) {
        let top = FieldPath::default();
        for file in entries(document, &top, &["storage", "files"]) {
            if is_given(file.value, &["append"]) {
                let problem = "Butane refuses this in the variant openshift";
                self.error(
                    &file.path.key("append"),
                    problem,
                    "give the file's whole contents",
                );
            }
            if let Some(contents) = file.value.get_mut("contents") {
                self.expand_resource(contents, &file.path.key("contents"));
            }
        }

        for volume in entries(document, &top, &["storage", "luks"]) {
            if let Some(key_file) = volume.value.get_mut("key_file") {
                self.expand_resource(key_file, &volume.path.key("key_file"));
            }
        }
        let merged_configs = ["ignition", "config", "merge"].as_slice();
        let authorities = ["ignition", "security", "tls", "certificate_authorities"].as_slice();
        for keys in [merged_configs, authorities] {
            for resource in entries(document, &top, keys) {
                self.expand_resource(resource.value, &resource.path);
            }
        }
    }

    /// Turns the `inline` or `local` of a resource into its `source`.
    fn expand_resource(&mut self, resource: &mut Value, path: &FieldPath) {
        let has_source = !resource["source"].is_null();
        let bytes = match (take(resource, "inline"), take(resource, "local")) {
            (None, None) => None,
            (Some(Value::String(text)), None) if !has_source => Some(text.into_bytes()),
            (Some(_), None) if !has_source => {
                self.error(
                    &path.key("inline"),
                    "this is not a string",
                    "put it in quotes",
                );
                None
            }
            (None, Some(name)) if !has_source => self.read_local(&name, &path.key("local")),
            _ => {
                let problem = "the contents are given in more than one way";
                self.error(path, problem, "keep one of inline, local and source");
                None
            }
        };
        if let Some(bytes) = bytes {
            set_source(resource, &bytes, self.compress());
        }
    }

    fn compress(&self) -> Compress {
        if self.version.compresses_files() {
            Compress::IfShorter
        } else {
            Compress::Never
        }
    }

    /// Adds the files of each tree after those that the config lists. An entry of the config that
    /// has no contents gets them from the tree, and so can set a file's mode or owner.
    pub(super) fn expand_trees(&mut self, document: &mut Value) {
        let keys = ["storage", "trees"];
        let listed = document["storage"]["trees"].as_array();
        let is_well_formed = listed.is_some_and(|trees| trees.iter().all(Value::is_object));
        if is_given(document, &keys) && !is_well_formed {
            let remedy = "write each tree as an item with the key local";
            self.error(&path_of(&keys), "this is not a list of trees", remedy);
        }

        let mut trees = Vec::new();
        for tree in entries(document, &FieldPath::default(), &keys) {
            self.check_keys_of_tree(tree.value, &tree.path);
            trees.push((self.read_tree(tree.value, &tree.path), tree.path));
        }
        if let Some(storage) = document.get_mut("storage") {
            take(storage, "trees");
        }
        if trees.is_empty() {
            return;
        }
        let Some(files) = list_to_extend(document, "storage", "files") else {
            return;
        };

        let mut index_by_path = HashMap::new();
        for (index, file) in files.iter().enumerate() {
            if let Some(path) = file["path"].as_str() {
                index_by_path.insert(path.to_owned(), index);
            }
        }
        for (tree_files, tree_path) in trees {
            for tree_file in tree_files {
                let path = &tree_file.path_on_node;
                let index = *index_by_path.entry(path.clone()).or_insert(files.len());
                if index == files.len() {
                    files.push(json!({"path": path}));
                }
                self.fill_from_tree(&mut files[index], &tree_file, &tree_path);
            }
        }
    }

    fn check_keys_of_tree(&mut self, tree: &Value, tree_path: &FieldPath) {
        for key in tree.as_object().into_iter().flat_map(Map::keys) {
            let field = tree_path.key(key.clone());
            match key.as_str() {
                "local" | "path" => {}
                "dir_mode" | "file_mode" | "group" | "user" => {
                    self.leave_sugar_untranslated(&field)
                }
                _ => self.warn_of_unused_key(&field),
            }
        }
    }

    fn fill_from_tree(&mut self, file: &mut Value, tree_file: &TreeFile, tree_path: &FieldPath) {
        if !file["contents"]["source"].is_null() {
            let path = quoted(&tree_file.path_on_node);
            let problem = format!("the tree has {path}, whose contents are given elsewhere too");
            return self.error(tree_path, &problem, "remove one of the two");
        }
        if !file["contents"].is_object() {
            file["contents"] = json!({});
        }
        set_source(&mut file["contents"], &tree_file.bytes, self.compress());
        if file["mode"].is_null() {
            file["mode"] = json!(tree_file.mode);
        }
    }

    fn read_tree(&mut self, tree: &Value, tree_path: &FieldPath) -> Vec<TreeFile> {
        let field = tree_path.key("local");
        let Some(root) = self.locate(&tree["local"], &field) else {
            return Vec::new();
        };
        if !root.is_dir() {
            self.error(
                &field,
                "this is not a folder",
                "name a folder, or list a single file",
            );
            return Vec::new();
        }
        let root_on_node = Path::new("/").join(tree["path"].as_str().unwrap_or_default());

        let mut files = Vec::new();
        let mut total_bytes = 0;
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let Ok(entry) = entry else {
                self.error(
                    &field,
                    "a part of the tree cannot be read",
                    "check its permissions",
                );
                continue;
            };
            if entry.file_type().is_dir() {
                continue;
            }

            let name = entry.path().strip_prefix(&root).unwrap_or(entry.path());
            let Some(bytes) = self.read_located(entry.path(), &name.to_string_lossy(), &field)
            else {
                continue;
            };
            total_bytes += bytes.len();
            if total_bytes > MAX_TREE_BYTES {
                self.error(
                    &field,
                    "the tree is larger than 256 MiB",
                    "name a smaller folder",
                );
                return Vec::new();
            }

            let local_mode = entry
                .metadata()
                .map_or(0, |metadata| metadata.permissions().mode());
            files.push(TreeFile {
                path_on_node: root_on_node.join(name).to_string_lossy().into_owned(),
                bytes,
                mode: if local_mode & ANY_EXECUTE_BIT == 0 {
                    0o644
                } else {
                    0o755
                },
            });
        }
        files
    }
}
