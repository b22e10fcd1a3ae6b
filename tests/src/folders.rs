//! Folders of the repository that tests and the demo read.

use std::path::{Path, PathBuf};

/// The top of the repository.
pub fn repository_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The folder of the manifests, `deploy`.
pub fn deploy_folder() -> PathBuf {
    repository_folder().join("deploy")
}
