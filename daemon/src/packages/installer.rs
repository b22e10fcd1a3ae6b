//! Runs the commands that change packages.
//!
//! Each runs as a service of the host's systemd, and not as a child of the daemon. So it goes on if
//! the daemon's pod is killed, which an upgrade of the container runtime may well do.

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

/// Whether a command that a daemon has started is still running.
pub(super) fn is_running(root: &Root) -> bool {
    ask_systemd(root).unwrap_or(false)
}

fn ask_systemd(root: &Root) -> anyhow::Result<bool> {
    Systemd::connect(root)?.is_any_running(&format!("{UNIT_PREFIX}*.service"))
}

/// An upgrade of systemd or of D-Bus leaves some questions unanswered, which does not mean the end.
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

/// Waits until nobody changes packages: neither an earlier daemon's command, nor another program.
pub(super) fn wait_until_idle(root: &Root, lock_file: &str) -> anyhow::Result<()> {
    if is_running(root) {
        wait_for_end(root)?;
    }

    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut has_logged = false;
    while is_locked(root, lock_file)? {
        if Instant::now() > deadline {
            bail!(
                "another program has held {lock_file} for {} minutes; let it finish, or end it",
                LOCK_TIMEOUT.as_secs() / 60
            );
        }
        if !has_logged {
            tracing::info!("waiting for another program to release {lock_file}");
            has_logged = true;
        }
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn is_locked(root: &Root, lock_file: &str) -> anyhow::Result<bool> {
    let Ok(file) = root.open_following_links(lock_file, OFlags::RDONLY) else {
        return Ok(false);
    };
    let holder = fcntl_getlk(&file, &Flock::from(FlockType::ReadLock))
        .with_context(|| format!("cannot test the lock on {lock_file}"))?;
    Ok(holder.is_some())
}

/// Runs a command once the package manager is free, and returns all that it has printed. `purpose`
/// completes the words "cannot".
pub(super) fn run(
    workspace: &Workspace,
    lock_file: &str,
    purpose: &str,
    words: &[String],
) -> anyhow::Result<String> {
    let root = workspace.root;
    wait_until_idle(root, lock_file)?;

    // The words go through a script, because systemd would expand variables in them.
    let log = workspace.write("install.log", b"")?;
    let status_file = workspace.write("install.status", b"")?;
    let script = script_for(words, &log, &status_file)?;
    let shell = [
        "/bin/sh",
        &workspace.write("install.sh", script.as_bytes())?,
    ];
    if Systemd::connect(root).is_ok() {
        workspace.run(purpose, &command_line(&service_launcher(), shell))?;
        wait_for_end(root)?;
    } else {
        workspace.run(purpose, &shell)?;
    }

    let output = root.read_lossy(&log)?.unwrap_or_default();
    let ending = match root.read(&status_file)?.unwrap_or_default().trim() {
        "0" => return Ok(output),
        "" => "it was killed, or ran out of time".to_owned(),
        status => format!("exit status {status}"),
    };
    bail!(ToolFailure {
        summary: format!("cannot {purpose} ({ending})"),
        output,
    })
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
