//! Finds out from containerd's config where it looks for the settings of registries.

use toml::{Table, Value};

/// The path of containerd's config.
pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";

/// The keys that lead to the table with `config_path`, in a config of this `version`.
pub fn registry_settings_table(version: Option<i64>) -> [&'static str; 3] {
    let plugin = match version {
        None | Some(1) => "cri",
        Some(2) => "io.containerd.grpc.v1.cri",
        Some(_) => "io.containerd.cri.v1.images",
    };
    ["plugins", plugin, "registry"]
}

/// The first directory in the `config_path` of a config with this text, if it sets one.
pub fn containerd_registry_directory(text: &str) -> Option<String> {
    let config: Table = text.parse().ok()?;
    let version = config.get("version").and_then(Value::as_integer);
    let mut table = &config;
    for key in registry_settings_table(version) {
        table = table.get(key)?.as_table()?;
    }
    let first = table.get("config_path")?.as_str()?.split(':').next()?;
    let is_absolute = first.starts_with('/');
    is_absolute.then(|| crate::paths::shortest_path(first))
}
