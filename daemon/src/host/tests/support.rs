//! A host in a temporary folder, and builders for the Ignition configs that the tests apply.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mco_crds::TurnMark;
use mco_render::node_config::NodeValues;
use mco_sealing::DataKeys;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::host::handle::Host;
use crate::host::prepare::PrepareError;
use crate::host::prepare::prepared_update::PreparedUpdate;
use crate::host::prepare::request::UpdateRequest;
use crate::host::state::{PostAction, UpdateMode};
use crate::host::transaction::outcome::UpdateOutcome;

pub(super) const STATE_FILE: &str = "/var/lib/machine-config-daemon/state.json";

/// The units that may change with no action. A change to any other unit calls for a reboot.
const UNITS_WITHOUT_ACTION: [&str; 6] = [
    "a.service",
    "b.service",
    "b.socket",
    "alias.service",
    "t@.service",
    "t@x.service",
];

pub(super) struct TestHost {
    pub(super) host: Host,
    pub(super) turn: TurnMark,
    pub(super) node_values: NodeValues,
    pub(super) data_keys: DataKeys,
    /// The one path, if any, whose change costs a drain.
    pub(super) path_that_drains: Option<&'static str>,
    /// The folder that holds the root. A write that escaped from the root would show up here.
    enclosing_folder: TempDir,
}

impl TestHost {
    pub(super) fn new() -> Self {
        let enclosing_folder = tempfile::tempdir().unwrap();
        let root = enclosing_folder.path().join("root");
        fs::create_dir_all(root.join("var/lib")).unwrap();

        let host = Host::open(&root).unwrap();
        // Taking the lock creates the state directory, as the start of a daemon does.
        host.lock_out_other_daemons().unwrap();
        Self {
            host,
            turn: TurnMark::default(),
            node_values: NodeValues::default(),
            data_keys: DataKeys::new(),
            path_that_drains: None,
            enclosing_folder,
        }
    }

    pub(super) fn enclosing_folder(&self) -> &Path {
        self.enclosing_folder.path()
    }

    /// Where an absolute path of the host is in the test's own file system.
    pub(super) fn real_path(&self, path: &str) -> PathBuf {
        self.enclosing_folder().join("root").join(&path[1..])
    }

    pub(super) fn create_directory(&self, path: &str) {
        fs::create_dir_all(self.real_path(path)).unwrap();
    }

    /// Creates or overwrites a file, with mode 0644.
    pub(super) fn create_file(&self, path: &str, text: &str) {
        self.create_parents(path);
        fs::write(self.real_path(path), text).unwrap();
        self.chmod(path, 0o644);
    }

    pub(super) fn create_symlink(&self, path: &str, target: &str) {
        self.create_parents(path);
        std::os::unix::fs::symlink(target, self.real_path(path)).unwrap();
    }

    fn create_parents(&self, path: &str) {
        fs::create_dir_all(self.real_path(path).parent().unwrap()).unwrap();
    }

    pub(super) fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.real_path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(super) fn metadata(&self, path: &str) -> fs::Metadata {
        self.real_path(path).metadata().unwrap()
    }

    /// What is at a path: `nothing`, `-> target`, `755 directory`, or a file's mode and text.
    pub(super) fn describe(&self, path: &str) -> String {
        describe(&self.real_path(path))
    }

    /// Describes everything in the enclosing folder but the daemon's own files. The keys are
    /// relative to that folder, so those of the host start with `root/`.
    pub(super) fn snapshot(&self) -> BTreeMap<String, String> {
        let mut snapshot = BTreeMap::new();
        for entry in WalkDir::new(self.enclosing_folder()).min_depth(1) {
            let entry = entry.unwrap();
            let relative = entry.path().strip_prefix(self.enclosing_folder()).unwrap();
            let relative = relative.display().to_string();
            if !relative.contains("machine-config-daemon") && !relative.ends_with(".pwd.lock") {
                snapshot.insert(relative, describe(entry.path()));
            }
        }
        snapshot
    }

    pub(super) fn content_store_size(&self) -> usize {
        let store = self.real_path("/var/lib/machine-config-daemon/contents");
        fs::read_dir(store).unwrap().count()
    }

    /// Prepares an update to an Ignition config, which needs no `ignition` section.
    pub(super) fn prepare(&self, mut config: Value) -> Result<PreparedUpdate, PrepareError> {
        config["ignition"] = json!({"version": "3.5.0"});
        self.prepare_spec(json!({"config": config}))
    }

    /// Prepares an update to a MachineConfig named "new".
    pub(super) fn prepare_spec(&self, spec: Value) -> Result<PreparedUpdate, PrepareError> {
        let no_action = json!([{"type": "None"}]);
        let units = UNITS_WITHOUT_ACTION.map(|name| json!({"name": name, "actions": no_action}));
        let mut files = vec![json!({"path": "/", "actions": no_action})];
        if let Some(path) = self.path_that_drains {
            files.push(json!({"path": path, "actions": [{"type": "Drain"}]}));
        }
        let settings = json!({
            "nodeDisruptionPolicy": {
                "files": files,
                "units": units,
            },
        });

        self.host.prepare(&UpdateRequest {
            name: "new".into(),
            spec,
            settings: serde_json::from_value(settings).unwrap(),
            mode: UpdateMode::Normal,
            turn: self.turn,
            tasks_granted: None,
            tasks: None,
            has_asked_for_drain: false,
            node_values: self.node_values.clone(),
            data_keys: self.data_keys.clone(),
            undo_after: Duration::from_secs(600),
        })
    }

    /// Writes a config, but does not confirm the update. Returns the warnings.
    pub(super) fn write_unconfirmed(&self, config: Value) -> Result<Vec<String>, PrepareError> {
        let prepared = self.prepare(config)?;
        let warnings = prepared.warnings.clone();

        self.host.begin(prepared).unwrap();
        assert_eq!(
            self.host.advance().unwrap(),
            UpdateOutcome::AwaitingConfirmation(PostAction::Nothing)
        );
        Ok(warnings)
    }

    /// Makes a whole update, and checks that it leaves no drift. Returns the warnings.
    #[track_caller]
    pub(super) fn apply(&self, config: Value) -> Vec<String> {
        let warnings = self.write_unconfirmed(config).unwrap();
        self.host.confirm().unwrap();
        assert_eq!(self.drift(), None);
        warnings
    }

    /// Checks that a config is refused and the host is untouched. Returns the reason.
    #[track_caller]
    pub(super) fn expect_refusal(&self, config: Value) -> String {
        let before = self.snapshot();
        let error = self.prepare(config).err().unwrap();
        assert_eq!(self.snapshot(), before);
        error.to_string()
    }

    pub(super) fn drift(&self) -> Option<String> {
        self.host.describe_drift().unwrap()
    }
}

fn describe(real_path: &Path) -> String {
    let Ok(metadata) = real_path.symlink_metadata() else {
        return "nothing".to_owned();
    };
    if let Ok(target) = fs::read_link(real_path) {
        return format!("-> {}", target.display());
    }

    let mode = metadata.mode() & 0o7777;
    if metadata.is_dir() {
        return format!("{mode:o} directory");
    }
    let text = fs::read_to_string(real_path).unwrap_or_default();
    format!("{mode:o} {text}")
}

pub(super) fn empty_config() -> Value {
    json!({})
}

/// An entry for `storage.files`.
pub(super) fn file_entry(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": mco_render::data_url(text.as_bytes())}})
}

/// A config with these files, each given as its path and its text.
pub(super) fn config_with_files(files: &[(&str, &str)]) -> Value {
    let mut entries = Vec::new();
    for (path, text) in files {
        entries.push(file_entry(path, text));
    }
    json!({"storage": {"files": entries}})
}

#[track_caller]
pub(super) fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
