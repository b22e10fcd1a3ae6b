//! Runs the host's own programs, inside the host's root and without a shell.
//!
//! A child process would normally change its root between fork and exec, but safe Rust cannot run
//! code there. So [`run`] starts the daemon's own executable with the hidden `enter` command, and
//! that process calls [`enter`], which changes its root and then becomes the program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use crate::rootfs::Root;
use crate::runtime;

/// The daemon's executable. This path works even if the file was replaced after the daemon started.
pub(crate) const DAEMON_EXECUTABLE: &str = "/proc/self/exe";

pub(crate) const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Long enough to pull an OS image over a slow connection.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(3600);

/// How many lines from the end of a failed program's standard error are quoted.
const QUOTED_LINES: usize = 3;

/// How much of the end of a program's output [`run_within`] keeps.
const KEPT_OUTPUT_BYTES: usize = 16 << 10;
/// How long the output may stay open after the program has ended. A process that has left its group
/// can hold it open for ever.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);

/// Environment variables, by name.
pub(crate) type Environment = BTreeMap<String, String>;

/// Whether the host has a program of this name on the search path.
pub(crate) fn is_installed(root: &Root, name: &str) -> bool {
    SEARCH_PATH
        .split(':')
        .any(|directory| root.exists(&format!("{directory}/{name}")))
}

/// Runs a program, given with its arguments, and returns its standard output.
pub(crate) fn run(root: &Root, command_line: &[impl AsRef<str>]) -> anyhow::Result<String> {
    run_with(root, command_line, &Environment::new())
}

/// Like [`run`], with more variables in the program's environment.
pub(crate) fn run_with(
    root: &Root,
    command_line: &[impl AsRef<str>],
    environment: &Environment,
) -> anyhow::Result<String> {
    let output = output_of(root, command_line, environment)?;
    ensure!(
        output.status.success(),
        "{} ended with {}: {}",
        name_of(command_line),
        output.status,
        last_lines(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Like [`run_with`], but leaves it to the caller to judge the exit status.
pub(crate) fn output_of(
    root: &Root,
    command_line: &[impl AsRef<str>],
    environment: &Environment,
) -> anyhow::Result<Output> {
    let words: Vec<&str> = command_line.iter().map(AsRef::as_ref).collect();
    let name = name_of(command_line);

    let mut command = command_inside(root, &words);
    command.envs(environment);
    runtime::current_thread()?
        .block_on(async { tokio::time::timeout(TIMEOUT, command.output()).await })
        .with_context(|| format!("{name} did not finish in an hour"))?
        .with_context(|| format!("cannot start {name}"))
}

/// Messages name the program and its subcommand, such as "rpm-ostree status".
fn name_of(command_line: &[impl AsRef<str>]) -> String {
    command_line.iter().take(2).map(AsRef::as_ref).join(" ")
}

/// How a program has ended.
pub(crate) struct Ending {
    /// `None` if the program ran out of time.
    pub(crate) status: Option<ExitStatus>,
    /// The end of its standard output and standard error, together.
    pub(crate) output: String,
}

/// Runs a program that somebody else chose, and that may hang, print without end, or start others.
/// Whatever it has started is killed with it.
pub(crate) fn run_within(
    root: &Root,
    command_line: &[String],
    time: Duration,
) -> anyhow::Result<Ending> {
    let words = Vec::from_iter(command_line.iter().map(String::as_str));
    runtime::current_thread()?.block_on(async {
        let (reader, writer) = std::io::pipe()?;
        let child = command_inside(root, &words)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;

        let mut output = Vec::new();
        let mut reading = Box::pin(keep_end(
            pipe::Receiver::from_owned_fd(reader.into())?,
            &mut output,
        ));
        let mut waiting = Box::pin(wait_and_kill_group(child, time));
        let status = tokio::select! {
            status = &mut waiting => {
                let _ = tokio::time::timeout(OUTPUT_GRACE, &mut reading).await;
                status
            }
            () = &mut reading => waiting.await,
        };
        drop(reading);
        Ok(Ending {
            status: status?,
            output: String::from_utf8_lossy(&output).into_owned(),
        })
    })
}

async fn keep_end(mut source: pipe::Receiver, kept: &mut Vec<u8>) {
    while source.read_buf(kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
}

async fn wait_and_kill_group(
    mut child: Child,
    time: Duration,
) -> std::io::Result<Option<ExitStatus>> {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let status = tokio::time::timeout(time, child.wait())
        .await
        .ok()
        .transpose()?;
    if let Some(group) = group {
        // This fails if nothing is left of the group.
        let _ = kill_process_group(group, Signal::KILL);
    }
    // A process that is stuck in the kernel does not die at once.
    let _ = tokio::time::timeout(OUTPUT_GRACE, child.wait()).await;
    Ok(status)
}

/// Says how a program that had `time` has failed, in words that follow its name.
pub(crate) fn describe_ending(ending: &Ending, time: Duration) -> String {
    match ending.status {
        Some(status) => format!("failed with {}", describe_status(status)),
        None => format!("did not end within {}s", time.as_secs()),
    }
}

/// Such as "exit status 1" or "signal 9".
pub(crate) fn describe_status(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit status {code}"),
        None => format!("signal {}", status.signal().unwrap_or_default()),
    }
}

fn command_inside(root: &Root, words: &[&str]) -> Command {
    let mut command = Command::new(DAEMON_EXECUTABLE);
    command
        .arg("enter")
        .arg(root.path())
        .arg("--")
        .args(words)
        .env_clear()
        .env("PATH", SEARCH_PATH)
        .env("LC_ALL", "C.UTF-8")
        .env("HOME", "/root")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let skipped = text.lines().count().saturating_sub(QUOTED_LINES);
    text.lines().skip(skipped).join(" ")
}

/// Changes this process's root and replaces the process with `program`. Returns only on failure.
pub(crate) fn enter(root: &Path, program: &OsStr, arguments: &[OsString]) -> anyhow::Error {
    if root != Path::new("/")
        && let Err(error) = rustix::process::chroot(root)
    {
        return anyhow!(error).context(format!("only root can run programs inside {root:?}"));
    }

    let error = std::process::Command::new(program)
        .args(arguments)
        .current_dir("/")
        .exec();
    anyhow!(error).context(format!("cannot run {program:?} on this host"))
}
