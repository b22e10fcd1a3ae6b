//! Cleans up after this process when no destructor runs, as when it is killed.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A shell that waits for our end of a pipe to close, and then runs one command.
///
/// The kernel closes the pipe however this process ends. Dropping the watchdog cancels the command.
pub(crate) struct Watchdog {
    shell: Child,
}

impl Watchdog {
    /// A watchdog that kills a child process.
    pub(crate) fn killing(child: &Child) -> io::Result<Self> {
        Self::start(r#"read -r _; kill -9 "$0""#, child.id().to_string())
    }

    /// A watchdog that removes a temporary folder.
    pub(crate) fn removing(folder: &Path) -> io::Result<Self> {
        // The pause lets the other watchdogs kill the servers that write to the folder.
        Self::start(r#"read -r _; sleep 1; rm -rf -- "$0""#, folder)
    }

    fn start(script: &str, argument: impl AsRef<OsStr>) -> io::Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", script])
            .arg(argument)
            // In a process group of its own, it survives a Ctrl-C in the terminal.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { shell })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Both calls fail only if the shell is gone already.
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
