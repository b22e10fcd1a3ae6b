//! Runs the host's own programs, inside its root and with no shell.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::disk::Root;

const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Enough to pull an OS image over a poor line.
const DEADLINE: Duration = Duration::from_secs(3600);
/// This program, even if its file has been replaced since it started.
pub(crate) const OURSELVES: &str = "/proc/self/exe";

pub(crate) fn is_installed(root: &Root, name: &str) -> bool {
    SEARCH_PATH
        .split(':')
        .any(|directory| root.exists(&format!("{directory}/{name}")))
}

/// Returns what the program printed.
pub(crate) fn run(root: &Root, words: &[impl AsRef<str>]) -> anyhow::Result<String> {
    let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
    let name = words.iter().take(2).copied().collect::<Vec<_>>().join(" ");
    // A child can change its root only between fork and exec, which safe Rust does not offer; so it runs us again.
    let mut command = tokio::process::Command::new(OURSELVES);
    command
        .arg("enter")
        .arg(root.path())
        .arg("--")
        .args(words)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command.env_clear().envs([
        ("PATH", SEARCH_PATH),
        ("LC_ALL", "C.UTF-8"),
        ("HOME", "/root"),
    ]);
    let output = super::runtime()?
        .block_on(async { tokio::time::timeout(DEADLINE, command.output()).await })
        .with_context(|| format!("{name} did not finish in an hour"))?
        .with_context(|| format!("cannot start {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last_lines = complaint
        .lines()
        .skip(complaint.lines().count().saturating_sub(3))
        .collect::<Vec<_>>();
    ensure!(
        output.status.success(),
        "{name} ended with {}: {}",
        output.status,
        last_lines.join(" ")
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The child's side of [`run`].
pub(crate) fn enter(
    root: &Path,
    program: &OsString,
    arguments: &[OsString],
) -> anyhow::Result<Infallible> {
    if root != Path::new("/") {
        rustix::process::chroot(root)
            .with_context(|| format!("only root can run programs inside {root:?}"))?;
    }
    let error = std::process::Command::new(program)
        .args(arguments)
        .current_dir("/")
        .exec();
    Err(error).with_context(|| format!("cannot run {program:?} on this host"))
}
