//! Builds every program of the workspace, for the tests and the tools that start them.
//!
//! Cargo picks the features of each dependency from the packages and targets that a command
//! selects, and compiles the dependency again for each different choice. So the demo, the fault
//! runs and the tests all build through [`build_workspace`], which makes the same selection as
//! `cargo test --workspace`.

use std::io;
use std::path::Path;
use std::process::Command;

/// The variable that names a folder of programs that are built already.
pub const BINARIES_VARIABLE: &str = "MCO_BINARIES";

/// Cargo describes the running package to its programs in variables with these prefixes.
const PACKAGE_VARIABLE_PREFIXES: [&str; 4] = [
    "CARGO_BIN_",
    "CARGO_CRATE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
];

/// Builds the programs in the profile that Cargo keeps in the folder of this name, such as `debug`.
pub fn build_workspace(profile_folder: &str) -> io::Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    cargo.args(["build", "--workspace", "--bins"]);

    if profile_folder == "debug" {
        // There are no examples to build. Asking for them turns on the features that
        // dev-dependencies add, as a test build does.
        cargo.arg("--examples");
    } else {
        cargo.args(["--profile", profile_folder]);
    }
    remove_package_variables(&mut cargo);

    let status = cargo.status()?;
    if !status.success() {
        return Err(io::Error::other(format!("cargo build ended with {status}")));
    }
    Ok(())
}

/// Some build scripts watch these variables, and would run again if they inherited ours.
fn remove_package_variables(cargo: &mut Command) {
    for (variable, _) in std::env::vars_os() {
        for prefix in PACKAGE_VARIABLE_PREFIXES {
            if variable.to_string_lossy().starts_with(prefix) {
                cargo.env_remove(&variable);
            }
        }
    }
}
