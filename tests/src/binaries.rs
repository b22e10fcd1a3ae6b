//! Finds our own programs.
//!
//! Cargo does not build one package's programs for the tests of another, so the tests ask it to.

use std::env;
use std::path::{self, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use mco_launcher::{BINARIES_VARIABLE, build_workspace};

/// The folder of the programs, once this process has built them.
static BUILT_FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

/// The path of one of the workspace's programs, built from the current source.
///
/// If `MCO_BINARIES` names a folder, the program is taken from there and nothing is built.
pub fn binary(name: &str) -> anyhow::Result<PathBuf> {
    if let Some(folder) = env::var_os(BINARIES_VARIABLE) {
        return Ok(path::absolute(folder)?.join(name));
    }

    let mut built_folder = BUILT_FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = match built_folder.take() {
        Some(folder) => folder,
        None => build_in_our_profile()?,
    };
    Ok(built_folder.insert(folder).join(name))
}

/// Builds the programs in the profile of the running one, and returns their folder.
fn build_in_our_profile() -> anyhow::Result<PathBuf> {
    let mut folder = env::current_exe()?;
    folder.pop();
    // Test executables are one level further down.
    if folder.ends_with("deps") {
        folder.pop();
    }

    let profile_folder = folder
        .file_name()
        .context("this program is not in a target folder; set MCO_BINARIES")?;
    build_workspace(&profile_folder.to_string_lossy()).context("cannot build the programs")?;
    Ok(folder)
}
