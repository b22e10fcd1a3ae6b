//! A file system of 1 MiB that a test can fill.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use mco_tests::Process;
use tempfile::TempDir;

use crate::support::*;

/// A tmpfs in a mount namespace of its own. The mount ends when this is dropped.
pub(super) struct SmallDisk {
    /// Where the disk is seen from outside the namespace.
    pub(super) path: PathBuf,
    _namespace_holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    pub(super) async fn mount(cluster: &Cluster) -> Self {
        let mount_point = tempfile::tempdir().unwrap();
        let script =
            r#"mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec sleep infinity"#;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", script]);
        command.arg(mount_point.path());
        let holder = cluster.spawn(&mut command, "disk.log");
        wait_for_log(&holder, "mounted").await;

        let path = format!("/proc/{}/root{}", holder.id(), mount_point.path().display());
        Self {
            path: PathBuf::from(path),
            _namespace_holder: holder,
            _mount_point: mount_point,
        }
    }

    /// Takes up all free space except for this many bytes.
    pub(super) fn fill_except(&self, free_bytes: u64) {
        let error = fs::write(self.filler(), vec![1; 1 << 20]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);

        let filler = File::options().write(true).open(self.filler()).unwrap();
        let full_length = filler.metadata().unwrap().len();
        filler.set_len(full_length - free_bytes).unwrap();
    }

    /// Gives back the space that [`Self::fill_except`] took.
    pub(super) fn free(&self) {
        fs::remove_file(self.filler()).unwrap();
    }

    fn filler(&self) -> PathBuf {
        self.path.join("filler")
    }
}
