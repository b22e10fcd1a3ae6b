//! The release e69a132, built from the repository's history.

use std::path::PathBuf;
use std::process::Command;

use mco_tests::{binary, repository_folder};

const PROGRAMS: [&str; 3] = [
    "machine-config-operator",
    "machine-config-controller",
    "machine-config-daemon",
];

pub(super) struct FirstRelease {
    /// The folder of its programs.
    pub(super) programs: PathBuf,
    /// Its kustomize base.
    pub(super) manifests: PathBuf,
}

/// The first build takes some minutes, and is kept in the target folder.
pub(super) async fn build() -> FirstRelease {
    let our_programs = binary("machine-config-daemon").unwrap();
    let folder = our_programs
        .ancestors()
        .nth(2)
        .unwrap()
        .join("first-release");

    let mut script = Command::new("sh");
    script.current_dir(repository_folder());
    script
        .arg("tests/fixtures/hosts/build-release.sh")
        .arg(&folder)
        .args(PROGRAMS);
    let status = tokio::process::Command::from(script).status().await;
    assert!(
        status.unwrap().success(),
        "cannot build the release e69a132"
    );

    FirstRelease {
        programs: folder.join("debug"),
        manifests: folder.join("source/deploy"),
    }
}
