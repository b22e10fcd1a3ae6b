//! The MachineConfigs that the benchmark renders.

use std::path::{Path, PathBuf};

use mco_crds::names::label;
use mco_manifests::{Kind, Subfolders};
use serde_json::{Value, json};

/// Reads the MachineConfigs in a folder and in the folders below it.
pub(crate) fn read(folder: &str) -> Vec<Value> {
    let manifests = mco_manifests::read_paths(&[PathBuf::from(folder)], Subfolders::Include);
    let configs = manifests.of(Kind::MachineConfig);
    configs.map(|config| config.value.clone()).collect()
}

/// Makes 80 MachineConfigs for workers, each with one small file.
pub(crate) fn generate() -> Vec<Value> {
    let source = mco_render::data_url("a line\n".repeat(80).as_bytes());

    let mut configs = Vec::new();
    for index in 0..80 {
        let file = json!({
            "path": format!("/etc/file-{index}"),
            "mode": 0o644,
            "contents": {"source": source},
        });
        configs.push(json!({
            "apiVersion": "machineconfiguration.openshift.io/v1",
            "kind": "MachineConfig",
            "metadata": {"name": format!("config-{index}"), "labels": {label::ROLE: "worker"}},
            "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}},
        }));
    }
    configs
}

/// Writes this many copies of each config to `folder`, each in a file of its own.
pub(crate) fn write_copies(configs: &[Value], copies: usize, folder: &Path) -> anyhow::Result<()> {
    let mut files = Vec::new();
    for copy in 0..copies {
        for (index, config) in configs.iter().enumerate() {
            files.push((format!("{copy}-{index}.yaml"), distinct_copy(config, copy)));
        }
    }
    mco_manifests::write_tree(folder, files)?;
    Ok(())
}

/// Puts the number of the copy in front of the config's name, its paths and its units' names.
///
/// Identical copies would override one another, and the result would not grow with the input.
fn distinct_copy(config: &Value, copy: usize) -> Value {
    let mut config = config.clone();
    prepend(&format!("{copy}-"), &mut config["metadata"]["name"]);

    if let Some(Value::Array(files)) = config.pointer_mut("/spec/config/storage/files") {
        for file in files {
            prepend(&format!("/{copy}"), &mut file["path"]);
        }
    }
    if let Some(Value::Array(units)) = config.pointer_mut("/spec/config/systemd/units") {
        for unit in units {
            prepend(&copy.to_string(), &mut unit["name"]);
        }
    }
    config
}

fn prepend(prefix: &str, value: &mut Value) {
    let text = value.as_str().unwrap_or_default();
    *value = Value::String(format!("{prefix}{text}"));
}
