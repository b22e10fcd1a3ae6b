//! A child process that writes to a log file, and never outlives this process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};

use crate::eventually::eventually;
use crate::watchdog::Watchdog;

const LOG_TAIL_LINES: usize = 30;

/// A command that sees none of our environment: no kubeconfig, no proxy, no release version.
pub(crate) fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home)
        .current_dir(home)
        .stdin(Stdio::null());
    command
}

/// A running program. Dropping it kills the program.
///
/// If a test panics, and the name of the log ends in `.log`, the log's last lines are printed.
pub struct Process {
    child: Child,
    /// This is `None` once the child has ended, since its id may then be given to another process.
    watchdog: Option<Watchdog>,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with its standard output and standard error in the file `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> anyhow::Result<Self> {
        let output = File::create(&log)?;
        command.stdout(output.try_clone()?).stderr(output);
        // A Ctrl-C in the terminal must reach only us, so that we can stop the children in order.
        command.process_group(0);

        let child = command
            .spawn()
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let mut process = Self {
            child,
            watchdog: None,
            log,
        };
        process.watchdog = Some(Watchdog::killing(&process.child)?);
        Ok(process)
    }

    /// Everything that the program has printed.
    pub fn log(&self) -> String {
        let bytes = fs::read(&self.log).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The last lines of [`Self::log`].
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<&str> = log.lines().collect();
        let first = lines.len().saturating_sub(LOG_TAIL_LINES);
        lines[first..].join("\n")
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends the program a signal, unless it has exited.
    pub fn signal(&mut self, signal: Signal) -> anyhow::Result<()> {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    /// How the program ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let Ok(Some(status)) = self.child.try_wait() else {
            return None;
        };
        self.watchdog = None;
        Some(status)
    }

    /// Waits until the program has ended.
    pub async fn exited(&mut self) -> anyhow::Result<ExitStatus> {
        eventually("a process to exit", async || Ok(self.exit_status())).await
    }

    /// Sends SIGTERM, and waits until the program has ended.
    pub async fn terminate(&mut self) -> anyhow::Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.exited().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.watchdog = None;
        // Both calls fail only if the child is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();

        if std::thread::panicking() && self.log.extension() == Some(OsStr::new("log")) {
            eprintln!("--- {}\n{}", self.log.display(), self.log_tail());
        }
    }
}
