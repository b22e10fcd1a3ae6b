//! A temporary folder in which the CLI runs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::output::{Output, run_with_stdin};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-mco");

/// The repository's folder of sample configs. Those directly in it are NodeConfigs.
pub(crate) fn all_examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

/// The sample MachineConfigs, from which many tests start.
pub(crate) fn examples() -> PathBuf {
    all_examples().join("machine-configs")
}

/// The working directory and the home directory of each command in a test.
pub(crate) struct Folder(TempDir);

impl Folder {
    /// Creates a folder that has only a link named `examples`, to the repository's [`examples`].
    pub(crate) fn new() -> Self {
        Self::with_link_to(&examples())
    }

    /// Creates a folder whose link `examples` leads to [`all_examples`] instead.
    pub(crate) fn with_all_examples() -> Self {
        Self::with_link_to(&all_examples())
    }

    fn with_link_to(examples: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        symlink(examples, folder.path().join("examples")).unwrap();
        Self(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, with any folders that it needs, and returns its path.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes the objects as one `List` in indented JSON.
    pub(crate) fn save_list(&self, name: &str, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.write(name, format!("{list:#}"));
    }

    /// Prepares a command with no environment but `HOME`, so that it finds no kubeconfig.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.path())
            .current_dir(self.path());
        command
    }

    /// Runs the CLI. `arguments` is split at each space, and there is no quoting.
    pub(crate) fn mco(&self, arguments: &str) -> Output {
        self.mco_with_stdin(arguments, b"")
    }

    pub(crate) fn mco_with_stdin(&self, arguments: &str, stdin: &[u8]) -> Output {
        let mut command = self.command(BINARY);
        command.args(arguments.split(' '));
        run_with_stdin(&mut command, stdin)
    }
}
