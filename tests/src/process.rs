//! A child process with a log file, which never outlives us.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};

/// Killed when dropped.
pub struct Process {
    child: Child,
    /// Kills the child when our end of its pipe closes, which covers our own death by SIGKILL.
    watchdog: Child,
    log: PathBuf,
}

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

impl Process {
    /// Starts `command` with its output in `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> anyhow::Result<Self> {
        let output = File::create(&log)?;
        // Groups of their own keep a terminal's Ctrl-C from both, so that we can stop things in order.
        let child = command
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .spawn();
        let mut child =
            child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", r#"read -r _; kill -9 "$0""#, &child.id().to_string()])
            .process_group(0);
        let watchdog = watchdog
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Ok(Self {
            watchdog: watchdog.inspect_err(|_| drop(child.kill()))?,
            child,
            log,
        })
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into()
    }

    /// The last lines of [`Self::log`].
    pub fn log_tail(&self) -> String {
        let log = self.log();
        log.lines()
            .skip(log.lines().count().saturating_sub(30))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends it a signal, unless it has exited.
    pub fn signal(&mut self, signal: Signal) -> anyhow::Result<()> {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok().flatten();
        if status.is_some() {
            // The id may now be given to another process.
            let _ = self.watchdog.kill();
        }
        status
    }

    /// Waits until it has ended.
    pub async fn exited(&mut self) -> anyhow::Result<ExitStatus> {
        crate::eventually("a process to exit", async || Ok(self.exit_status())).await
    }

    /// Sends SIGTERM, and waits.
    pub async fn terminate(&mut self) -> anyhow::Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.exited().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking()
            && self
                .log
                .extension()
                .is_some_and(|extension| extension == "log")
        {
            eprintln!("--- {}\n{}", self.log.display(), self.log_tail());
        }
    }
}
