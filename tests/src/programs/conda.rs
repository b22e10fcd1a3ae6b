//! Installs programs from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use super::bundle::Bundle;
use super::search::find_first_program;

/// Creates a conda environment in `prefix`, with a package manager from `search_path`.
pub(super) fn create_environment(
    bundle: Bundle,
    prefix: &Path,
    search_path: &[PathBuf],
) -> anyhow::Result<()> {
    let package_manager = find_first_program(&["micromamba", "mamba", "conda"], search_path)
        .context("none of micromamba, mamba and conda is installed")?;

    let output = Command::new(package_manager)
        .args(["create", "--yes", "--quiet"])
        .args(["--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(prefix)
        .args(bundle.conda_packages())
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
