//! Runs the commands that change packages.
//!
//! Each runs as a service of the host's systemd, and not as a child of the daemon. So it goes on if
//! the daemon's pod is killed, which an upgrade of the container runtime may well do. It leaves its
//! output and its exit status in files, where the next daemon finds them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rustix::fs::OFlags;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::workspace::{ToolFailure, Workspace, command_line};
use crate::programs::SEARCH_PATH;
use crate::rootfs::Root;
use crate::systemd::Systemd;

/// Each command's service has a name of its own, because systemd may be slow to forget the last one.
const UNIT_PREFIX: &str = "machine-config-daemon-packages-";

/// How long a command may take before systemd ends it.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(50 * 60);

/// How long the daemon waits for another program to give up the package manager's lock.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(10 * 60);

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A shell gives this status, or a higher one, to a command that a signal has ended.
const KILLED: u8 = 128;

/// Another program has kept the package manager busy for too long. Nothing has been tried.
#[derive(Debug, thiserror::Error)]
#[error("another program has held {lock_file} for {} minutes; let it finish, or end it", LOCK_TIMEOUT.as_secs() / 60)]
pub(crate) struct LockIsHeld {
    lock_file: String,
}

/// What a command is for. The ending of the last one of each kind is kept.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Job {
    Change,
    Repair,
    Mark,
}

/// How a command has ended.
pub(super) struct Ending {
    job: Job,
    /// `None` if it was killed, or the host lost its power.
    pub(super) status: Option<u8>,
    pub(super) output: String,
}

impl Job {
    /// The log stays for whoever looks into a failure.
    fn log(self) -> String {
        format!("{self}.log")
    }

    /// The status is among the downloads, so that it says nothing about a later change.
    fn status_file(self) -> String {
        format!("downloads/{self}.status")
    }
}

impl Ending {
    /// Returns the output if the command has succeeded.
    pub(super) fn into_result(self) -> anyhow::Result<String> {
        let ending = match self.status {
            Some(0) => return Ok(self.output),
            Some(status) => format!("exit status {status}"),
            None => "it was killed, or ran out of time".to_owned(),
        };
        bail!(ToolFailure {
            summary: format!("cannot {} the packages ({ending})", self.job),
            output: self.output,
        })
    }
}

/// Runs a command once the package manager is free, and returns all that it has printed.
pub(super) fn run(
    workspace: &Workspace,
    lock_file: &str,
    job: Job,
    words: &[String],
) -> anyhow::Result<String> {
    let root = workspace.root;
    wait_until_idle(root, lock_file)?;

    workspace.downloads()?;
    let log = workspace.write(&job.log(), b"")?;
    let status_file = workspace.write(&job.status_file(), b"")?;
    // The words go through a script, because systemd would expand variables in them.
    let script = script_for(words, &log, &status_file)?;
    let shell = [
        "/bin/sh",
        &workspace.write("command.sh", script.as_bytes())?,
    ];

    let purpose = "start the package manager";
    if Systemd::connect(root).is_ok() {
        workspace.run(purpose, &command_line(&service_launcher(), shell))?;
        wait_for_end(root)?;
    } else {
        workspace.run(purpose, &shell)?;
    }
    let ending = last_ending(workspace, job)?;
    ending
        .context("the package manager's exit status has gone")?
        .into_result()
}

/// How the last command of this kind has ended, if the present change has had one.
pub(super) fn last_ending(workspace: &Workspace, job: Job) -> anyhow::Result<Option<Ending>> {
    let root = workspace.root;
    let Some(status) = root.read_lossy(&workspace.path(&job.status_file()))? else {
        return Ok(None);
    };
    let output = root.read_lossy(&workspace.path(&job.log()))?;
    Ok(Some(Ending {
        job,
        status: status.trim().parse().ok().filter(|status| *status < KILLED),
        output: output.unwrap_or_default(),
    }))
}

/// Whether a command that a daemon has started is still running.
pub(super) fn is_running(root: &Root) -> bool {
    ask_systemd(root).unwrap_or(false)
}

/// Waits until nobody changes packages: neither an earlier daemon's command, nor another program.
pub(super) fn wait_until_idle(root: &Root, lock_file: &str) -> anyhow::Result<()> {
    if is_running(root) {
        wait_for_end(root)?;
    }

    if is_locked(root, lock_file)? {
        tracing::info!("waiting for another program to release {lock_file}");
    }
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while is_locked(root, lock_file)? {
        if Instant::now() > deadline {
            let lock_file = lock_file.to_owned();
            bail!(LockIsHeld { lock_file });
        }
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn ask_systemd(root: &Root) -> anyhow::Result<bool> {
    Systemd::connect(root)?.is_any_running(&format!("{UNIT_PREFIX}*.service"))
}

/// While systemd or D-Bus is being upgraded, a question may fail although the command is still running.
fn wait_for_end(root: &Root) -> anyhow::Result<()> {
    let mut last_answer = Instant::now();
    loop {
        match ask_systemd(root) {
            Ok(false) => return Ok(()),
            Ok(true) => last_answer = Instant::now(),
            Err(error) if last_answer.elapsed() > COMMAND_TIMEOUT => return Err(error),
            Err(_) => {}
        }
        sleep(POLL_INTERVAL);
    }
}

fn is_locked(root: &Root, lock_file: &str) -> anyhow::Result<bool> {
    let Ok(file) = root.open_following_links(lock_file, OFlags::RDONLY) else {
        return Ok(false);
    };
    let holder = fcntl_getlk(&file, &Flock::from(FlockType::ReadLock))
        .with_context(|| format!("cannot test the lock on {lock_file}"))?;
    Ok(holder.is_some())
}

fn script_for(words: &[String], log: &str, status_file: &str) -> anyhow::Result<String> {
    let command = shlex::try_join(words.iter().map(String::as_str))?;
    let log = shlex::try_quote(log)?;
    let status_file = shlex::try_quote(status_file)?;
    Ok(format!(
        "export PATH={SEARCH_PATH} LC_ALL=C.UTF-8 HOME=/root\n\
         {command} > {log} 2>&1\n\
         echo $? > {status_file}\n"
    ))
}

fn service_launcher() -> Vec<String> {
    let options = [
        format!("--unit={UNIT_PREFIX}{:08x}.service", fastrand::u32(..)),
        "--description=Change packages for the machine-config-daemon".to_owned(),
        format!("--property=RuntimeMaxSec={}", COMMAND_TIMEOUT.as_secs()),
        // The undo timer may need this on a host whose boot hangs.
        "--property=DefaultDependencies=no".to_owned(),
    ];
    command_line(&["systemd-run", "--quiet", "--collect"], options)
}
