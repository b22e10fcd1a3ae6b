//! Collects the files of one MachineConfig that OpenShift generates.
//!
//! We know what such a file says, but not every byte of it, and OpenShift reboots for any byte. So
//! if the cluster has a file that says the same, its entry is taken over as it is written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mco_render::generators::GeneratorOutput;
use mco_render::{HostConfig, Item};
use serde_json::{Value, json};

use crate::snapshot::Snapshot;

pub(super) struct GeneratedFiles<'a> {
    snapshot: &'a Snapshot,
    /// The MachineConfigs in which to look for a file that says the same, best first.
    stored_configs: Vec<&'a str>,
    entries: Vec<Value>,
}

impl<'a> GeneratedFiles<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, stored_configs: Vec<&'a str>) -> Self {
        Self {
            snapshot,
            stored_configs,
            entries: Vec::new(),
        }
    }

    /// Adds a file with this text. If `says_the_same` accepts the bytes of the cluster's file at this
    /// path, that file is added instead.
    pub(super) fn add(&mut self, path: &str, text: &str, says_the_same: impl Fn(&[u8]) -> bool) {
        if self.keep_if(path, says_the_same) {
            return;
        }
        let source = format!(
            "data:text/plain;charset=utf-8;base64,{}",
            STANDARD.encode(text)
        );
        self.entries.push(json!({
            "path": path,
            "mode": 0o644,
            "overwrite": true,
            "contents": {"compression": "", "source": source},
        }));
    }

    /// Adds a file whose text is known to the letter.
    pub(super) fn add_exactly(&mut self, path: &str, text: &str) {
        self.add(path, text, |stored| stored == text.as_bytes());
    }

    /// Adds the stored file at this path, if there is one.
    pub(super) fn keep(&mut self, path: &str) {
        self.keep_if(path, |_| true);
    }

    /// Returns whether a stored file was added.
    pub(super) fn keep_if(&mut self, path: &str, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        for name in &self.stored_configs {
            if self
                .snapshot
                .file_in(name, path)
                .is_some_and(|bytes| is_wanted(&bytes))
                && let Some(entry) = stored_entries(self.snapshot, name).find(|e| e["path"] == path)
            {
                self.entries.push(entry.clone());
                return true;
            }
        }
        false
    }

    /// Adds all stored files but those at `paths`.
    pub(super) fn keep_all_but(&mut self, paths: &[&str]) {
        for name in &self.stored_configs {
            for entry in stored_entries(self.snapshot, name) {
                if !paths.iter().any(|path| entry["path"] == *path) {
                    self.entries.push(entry.clone());
                }
            }
        }
    }

    /// Every release reads this version of Ignition.
    pub(super) fn into_ignition(self) -> Value {
        json!({"ignition": {"version": "3.1.0"}, "storage": {"files": self.entries}})
    }
}

fn stored_entries<'a>(snapshot: &'a Snapshot, name: &str) -> impl Iterator<Item = &'a Value> {
    let config = snapshot.machine_config(name);
    let files =
        config.and_then(|config| config.value["spec"]["config"]["storage"]["files"].as_array());
    files.into_iter().flatten()
}

/// The path and the text of each file that our own generator has made.
pub(super) fn files_of(output: &GeneratorOutput) -> Vec<(String, String)> {
    let config = HostConfig::read("", &json!({"config": output.ignition()})).unwrap_or_default();
    let mut files = Vec::new();
    for path in config.entries().keys() {
        let description = config
            .describe(&Item::Path(path.clone()))
            .unwrap_or_default();
        let bytes = description.contents.unwrap_or_default();
        files.push((path.clone(), String::from_utf8_lossy(&bytes).into_owned()));
    }
    files
}
