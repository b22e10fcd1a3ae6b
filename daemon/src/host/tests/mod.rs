//! The transaction on a folder as root, with a policy under which nothing needs systemd.

mod files;
mod journal;
mod properties;
mod units;
mod users;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Host, Order, Prepared, Standing};

struct Folder {
    host: Host,
    /// Holds `root`, so that whatever escaped from there would show.
    outer: TempDir,
}

impl Folder {
    /// With these paths: `-> target` makes a link, a path that ends in a slash a directory, and anything else a file.
    fn with(paths: &[(&str, &str)]) -> Self {
        let outer = tempfile::tempdir().unwrap();
        fs::create_dir_all(outer.path().join("root/var/lib")).unwrap();
        let folder = Self {
            host: Host::open(&outer.path().join("root")).unwrap(),
            outer,
        };
        folder.host.occupy().unwrap();
        paths
            .iter()
            .for_each(|(path, what)| folder.make(path, what));
        folder
    }

    fn path(&self, path: &str) -> PathBuf {
        self.outer.path().join("root").join(&path[1..])
    }

    fn make(&self, path: &str, what: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        match what.strip_prefix("-> ") {
            _ if path.ends_with('/') => fs::create_dir_all(self.path(path)).unwrap(),
            Some(target) => std::os::unix::fs::symlink(target, self.path(path)).unwrap(),
            None => fs::write(self.path(path), what)
                .and_then(|()| self.chmod(path, 0o644))
                .unwrap(),
        }
    }

    fn chmod(&self, path: &str, mode: u32) -> std::io::Result<()> {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode))
    }

    /// What is at a path, in short.
    fn at(&self, path: &str) -> String {
        let Ok(found) = self.path(path).symlink_metadata() else {
            return "nothing".into();
        };
        match fs::read_link(self.path(path)) {
            Ok(target) => format!("-> {}", target.display()),
            _ if found.is_dir() => format!("{:o} directory", found.mode() & 0o7777),
            _ => format!(
                "{:o} {}",
                found.mode() & 0o7777,
                fs::read_to_string(self.path(path)).unwrap_or_default()
            ),
        }
    }

    /// Everything but the daemon's own.
    fn tree(&self) -> BTreeMap<String, String> {
        let entries = walkdir::WalkDir::new(self.outer.path())
            .min_depth(1)
            .into_iter()
            .map(Result::unwrap);
        let paths = entries.map(|entry| {
            format!(
                "/../{}",
                entry
                    .path()
                    .strip_prefix(self.outer.path())
                    .unwrap()
                    .display()
            )
        });
        let paths = paths
            .filter(|path| !path.contains("machine-config-daemon") && !path.ends_with(".pwd.lock"));
        paths.map(|path| (path.clone(), self.at(&path))).collect()
    }

    fn prepare(&self, mut config: Value) -> Result<Prepared, String> {
        config["ignition"] = json!({"version": "3.5.0"});
        self.prepare_spec(json!({"config": config}))
    }

    fn prepare_spec(&self, spec: Value) -> Result<Prepared, String> {
        let nothing = json!([{"type": "None"}]);
        let units = UNITS.map(|name| json!({"name": name, "actions": nothing}));
        let policy = json!({"nodeDisruptionPolicy": {"files": [{"path": "/", "actions": nothing}], "units": units}});
        let settings = serde_json::from_value(policy).unwrap();
        let order = Order {
            name: "new".into(),
            spec,
            settings,
            forced: false,
            undo_after: Duration::from_secs(600),
        };
        self.host
            .prepare(&order)
            .map_err(|refusal| refusal.to_string())
    }

    /// Writes a config, and leaves the update unconfirmed. Returns the warnings.
    fn write(&self, config: Value) -> Result<Vec<String>, String> {
        let prepared = self.prepare(config)?;
        let warnings = prepared.warnings.clone();
        self.host.begin(prepared).unwrap();
        assert_eq!(
            self.host.advance().unwrap(),
            Standing::Written {
                timer_runs: false,
                rebooted: false
            }
        );
        Ok(warnings)
    }

    #[track_caller]
    fn apply(&self, config: Value) -> Vec<String> {
        let warnings = self.write(config).unwrap();
        self.host.confirm().unwrap();
        assert_eq!(self.host.drift().unwrap(), None);
        warnings
    }

    /// The reason, having checked that the host is untouched.
    #[track_caller]
    fn refuses(&self, config: Value) -> String {
        let before = self.tree();
        let reason = self.prepare(config).err().unwrap();
        assert_eq!(self.tree(), before);
        reason
    }

    fn drift(&self) -> String {
        self.host.drift().unwrap().unwrap_or_default()
    }
}

/// Those that the policy knows.
const UNITS: [&str; 6] = [
    "a.service",
    "b.service",
    "b.socket",
    "alias.service",
    "t@.service",
    "t@x.service",
];

fn file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": mco_render::data_url(text.as_bytes())}})
}

fn files(files: &[(&str, &str)]) -> Value {
    json!({"storage": {"files": files.iter().map(|(path, text)| file(path, text)).collect::<Vec<_>>()}})
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(
        words.iter().all(|word| text.contains(word)),
        "not all of {words:?} are in: {text}"
    );
}
