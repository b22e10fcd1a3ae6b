//! Command lines that change the OS. They are plain words, so that the journal can store them.

use crate::checkpoint::checkpoint;
use crate::programs;
use crate::rootfs::Root;

/// A program and its arguments.
pub(super) type Command = Vec<String>;

pub(super) fn command(words: &[&str]) -> Command {
    words.iter().copied().map(String::from).collect()
}

/// Runs a command on the host, and makes sure that what it wrote is on the disk.
pub(super) fn run_and_sync(root: &Root, command: &Command) -> anyhow::Result<()> {
    tracing::info!(?command, "running");
    programs::run(root, command)?;
    // Not all of the backends' tools sync what they write.
    rustix::fs::sync();
    checkpoint(format_args!("ran {command:?}"));
    Ok(())
}
