//! Runs `cargo demo` with a temporary folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use mco_tests::Process;
use tempfile::TempDir;

/// A running demo.
pub(crate) struct Demo {
    pub(crate) process: Process,
    /// Holds the demo's log and its `TMPDIR`.
    folder: TempDir,
}

impl Demo {
    pub(crate) fn start(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(tmpdir_in(&folder)).unwrap();
        let built_demo = mco_tests::binary("mco-demo").unwrap();

        let mut command = Command::new(env!("CARGO_BIN_EXE_mco-demo"));
        command.args(flags);
        command.env("TMPDIR", tmpdir_in(&folder));
        command.env("MCO_BINARIES", built_demo.parent().unwrap());
        let process = Process::spawn(&mut command, folder.path().join("demo.log")).unwrap();
        Self { process, folder }
    }

    /// Whether any process that the demo started is still running. Each of those has its working
    /// directory below the demo's `TMPDIR`.
    pub(crate) fn has_children(&self) -> bool {
        for process in fs::read_dir("/proc").unwrap().flatten() {
            if let Ok(working_directory) = process.path().join("cwd").read_link()
                && working_directory.starts_with(self.folder.path())
            {
                return true;
            }
        }
        false
    }

    /// Waits for the demo to exit with this status, and checks that it left no process or file.
    pub(crate) async fn wait_for_clean_exit(&mut self, exit_status: i32) {
        let exited = self.process.exited().await.unwrap();
        assert_eq!(exited.code(), Some(exit_status));
        assert!(!self.has_children());

        let leftovers = fs::read_dir(tmpdir_in(&self.folder)).unwrap();
        assert_eq!(leftovers.count(), 0);
    }
}

fn tmpdir_in(folder: &TempDir) -> PathBuf {
    folder.path().join("tmp")
}
