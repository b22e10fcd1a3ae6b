//! Our own binaries. Cargo does not build one package's binaries for another's tests, so we ask it to.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, anyhow, ensure};

/// The path of one of the workspace's binaries, built from the current source in this program's own profile.
///
/// `MCO_BINARIES` names a folder to take them from instead.
pub fn binary(name: &str) -> anyhow::Result<PathBuf> {
    if let Some(folder) = std::env::var_os("MCO_BINARIES") {
        return Ok(std::path::absolute(folder)?.join(name));
    }
    static BUILT: OnceLock<Result<Vec<PathBuf>, String>> = OnceLock::new();
    let built = BUILT
        .get_or_init(|| build().map_err(|error| format!("{error:#}")))
        .as_ref()
        .map_err(|error| anyhow!("{error}"))?;
    built
        .iter()
        .find(|path| path.ends_with(name))
        .cloned()
        .with_context(|| format!("cargo built no binary named {name}"))
}

fn build() -> anyhow::Result<Vec<PathBuf>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--workspace",
        "--bins",
        "--message-format=json-render-diagnostics",
    ]);
    cargo
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))
        .stderr(Stdio::inherit());
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    if cfg!(debug_assertions)
        && std::env::current_exe()?
            .parent()
            .is_some_and(|folder| folder.ends_with("deps"))
    {
        // In a test, ask for what `cargo test` has built already: dev-dependencies change the features of the rest.
        cargo.args(["--tests", "--quiet"]);
    }
    // The outer cargo's description of this package would make build scripts think that they must run again.
    let describes_us = |key: &str| {
        [
            "CARGO_PKG_",
            "CARGO_MANIFEST_",
            "CARGO_CRATE_",
            "CARGO_BIN_",
        ]
        .iter()
        .any(|prefix| key.starts_with(prefix))
    };
    for (key, _) in std::env::vars_os().filter(|(key, _)| key.to_str().is_some_and(describes_us)) {
        cargo.env_remove(key);
    }
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "cargo could not build the binaries"
    );
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .flatten();
    let programs = messages.filter(|message| message["profile"]["test"] == false);
    Ok(programs
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .collect())
}
