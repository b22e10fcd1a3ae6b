//! Changes kernel arguments through grubby.

use anyhow::bail;

use super::command::{Command, command};
use super::kernel_arguments::{self, ArgumentChange};
use crate::programs;
use crate::rootfs::Root;

/// grubby is a shell script that splits its arguments, expands globs in them and passes them to
/// sed, so it would garble these characters.
pub(super) const UNSAFE_CHARACTERS: &str = " \t\"'\\`$&|;*?[](){}<>^#";

pub(super) struct Commands {
    pub(super) update: Command,
    pub(super) rollback: Command,
}

/// The kernel arguments of the default boot entry.
pub(super) fn read_default_arguments(root: &Root) -> anyhow::Result<Vec<String>> {
    let info = programs::run(root, &["grubby", "--info=DEFAULT"])?;
    for line in info.lines() {
        if let Some(rest) = line.strip_prefix("args=\"")
            && let Some(arguments) = rest.strip_suffix('"')
        {
            return Ok(kernel_arguments::split(arguments));
        }
    }
    bail!("grubby --info=DEFAULT shows no args")
}

/// The commands for a change to a boot entry that has the arguments `current`.
///
/// When grubby adds `key=value`, it drops every other argument with that key. So each command sets
/// all the values of every key that either config uses, including the host's own values.
pub(super) fn commands(current: &[String], change: ArgumentChange) -> Commands {
    let mut keys = Vec::new();
    for argument in change.old.iter().chain(change.new) {
        if !keys.contains(&key_of(argument)) {
            keys.push(key_of(argument));
        }
    }

    let mut before = current.to_vec();
    before.retain(|argument| keys.contains(&key_of(argument)));

    let mut after = before.clone();
    for argument in change.old {
        // The old config's arguments were appended, so its copy of a repeated one is the last.
        if let Some(index) = after.iter().rposition(|other| other == argument) {
            after.remove(index);
        }
    }
    after.extend_from_slice(change.new);

    Commands {
        update: replace_command(&keys, &after),
        rollback: replace_command(&keys, &before),
    }
}

fn key_of(argument: &str) -> &str {
    argument.split('=').next().unwrap_or_default()
}

/// The command that replaces all arguments that have one of `keys` with `arguments`.
fn replace_command(keys: &[&str], arguments: &[String]) -> Command {
    let mut command = command(&["grubby", "--update-kernel=ALL"]);
    command.push(format!("--remove-args={}", keys.join(" ")));
    if !arguments.is_empty() {
        command.push(format!("--args={}", arguments.join(" ")));
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os_update::kernel_arguments::split;

    #[test]
    fn the_hosts_own_values_of_a_key_survive_in_both_directions() {
        let current = split("ro console=tty0 nosmt");
        let change = ArgumentChange {
            old: &split("nosmt"),
            new: &split("console=ttyS0 a=1 a=1"),
        };

        let commands = commands(&current, change);

        let update = [
            "grubby",
            "--update-kernel=ALL",
            "--remove-args=nosmt console a",
            "--args=console=tty0 console=ttyS0 a=1 a=1",
        ];
        assert_eq!(commands.update, update);
        let rollback = [
            "grubby",
            "--update-kernel=ALL",
            "--remove-args=nosmt console a",
            "--args=console=tty0 nosmt",
        ];
        assert_eq!(commands.rollback, rollback);
    }
}
