//! Command lines that change the OS. They are plain words, so that the journal can store them.

use crate::checkpoint::checkpoint;
use crate::programs::{self, Environment};
use crate::rootfs::Root;

/// A program and its arguments.
pub(super) type Command = Vec<String>;

pub(super) fn command(words: &[&str]) -> Command {
    words.iter().copied().map(String::from).collect()
}

/// Makes systemd read its units and its own settings again.
pub(super) fn reload_systemd() -> Command {
    command(&["systemctl", "daemon-reload"])
}

/// Appends `flag=value` for each value.
pub(super) fn push_flags<'a>(
    command: &mut Command,
    flag: &str,
    values: impl IntoIterator<Item = &'a String>,
) {
    for value in values {
        command.push(format!("{flag}={value}"));
    }
}

/// Runs commands on the host, and makes sure that what each of them wrote is on the disk.
pub(super) fn run_and_sync(
    root: &Root,
    commands: &[Command],
    environment: &Environment,
) -> anyhow::Result<()> {
    for command in commands {
        tracing::info!(?command, "running");
        programs::run_with(root, command, environment)?;
        // Not all of the backends' tools sync what they write.
        rustix::fs::sync();
        checkpoint(format_args!("ran {command:?}"));
    }
    Ok(())
}
