//! Changes kernel arguments through grubby.

use anyhow::bail;
use mco_render::HostConfig;

use super::command::{Command, command};
use super::kernel_arguments::{self, ArgumentChange};
use crate::programs;
use crate::rootfs::Root;

/// grubby is a shell script that splits its arguments, expands globs in them and passes them to
/// sed, so it would garble these characters.
pub(super) const UNSAFE_CHARACTERS: &str = " \t\"'\\`$&|;*?[](){}<>^#";

const GRUB_DEFAULTS: &str = "/etc/default/grub";

/// grubby also puts the arguments in these files, from which later kernels get theirs.
pub(super) const REWRITTEN_FILES: [&str; 2] = [GRUB_DEFAULTS, "/etc/kernel/cmdline"];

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

/// Whether an argument names the root device.
///
/// grubby does not list that argument with the others. So it could replace the host's own, but
/// never put it back, and the host would not boot.
pub(super) fn is_root_device(argument: &str) -> bool {
    key_of(argument) == "root"
}

/// The commands for a change to a boot entry that has the arguments `current`.
///
/// When grubby adds `key=value`, it drops every other argument with that key. So each command sets
/// all the values of every key that either config uses, including the host's own values.
pub(super) fn commands(current: &[String], change: ArgumentChange, new: &HostConfig) -> Commands {
    let mut keys = Vec::new();
    for argument in change.old.iter().chain(change.new) {
        if !keys.contains(&key_of(argument)) && !is_root_device(argument) {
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
    after.retain(|argument| !is_root_device(argument));

    let mut update = replace_command(&keys, &after);
    if new.entries().contains_key(GRUB_DEFAULTS) {
        // The file would count as drifted otherwise. Some versions of grubby skip the word after
        // this flag, so it comes last.
        update.push("--no-etc-grub-update".into());
    }
    Commands {
        update,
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

        let commands = commands(&current, change, &HostConfig::default());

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

    #[test]
    fn the_root_device_of_an_earlier_config_is_never_taken_out() {
        let change = ArgumentChange {
            old: &split("root=/dev/sdb1 nosmt"),
            new: &[],
        };

        let commands = commands(&split("ro nosmt"), change, &HostConfig::default());

        assert_eq!(commands.update[2..], ["--remove-args=nosmt"]);
        assert_eq!(
            commands.rollback[2..],
            ["--remove-args=nosmt", "--args=nosmt"]
        );
    }
}
