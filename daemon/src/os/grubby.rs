//! Kernel arguments through grubby.

use anyhow::Context;
use itertools::Itertools;

use super::{Command, command};
use crate::disk::Root;
use crate::system::program;

/// grubby is a shell script that splits, globs and runs sed over its arguments.
pub(super) const UNSAFE: &str = " \t\"'\\`$&|;*?[](){}<>^#";

/// The arguments of the default boot entry.
pub(super) fn current(root: &Root) -> anyhow::Result<Vec<String>> {
    let info = program::run(root, &["grubby", "--info=DEFAULT"])?;
    let line = info
        .lines()
        .find_map(|line| line.strip_prefix("args=\"")?.strip_suffix('"'));
    Ok(
        mco_render::split_arguments(line.context("grubby --info=DEFAULT shows no args")?)
            .map(Into::into)
            .collect(),
    )
}

/// The way there and the way back.
///
/// grubby drops every argument that has the key of one that it adds. So each command sets all values of the keys
/// that either config uses, the host's own among them.
pub(super) fn commands(current: &[String], old: &[String], new: &[String]) -> (Command, Command) {
    let key = |argument: &String| argument.split('=').next().unwrap_or_default().to_owned();
    let keys: Vec<_> = old.iter().chain(new).map(key).unique().collect();
    let before: Vec<_> = current
        .iter()
        .filter(|argument| keys.contains(&key(argument)))
        .collect();
    let mut after = before.clone();
    for argument in old {
        after
            .iter()
            .rposition(|other| *other == argument)
            .map(|place| after.remove(place));
    }
    after.extend(new);
    let set = |arguments: Vec<&String>| {
        let mut words = command([
            "grubby",
            "--update-kernel=ALL",
            &format!("--remove-args={}", keys.join(" ")),
        ]);
        words.extend(
            (!arguments.is_empty()).then(|| format!("--args={}", arguments.iter().join(" "))),
        );
        words
    };
    (set(after), set(before))
}

#[cfg(test)]
mod tests {
    use super::super::arguments::words;
    use super::*;

    #[test]
    fn the_hosts_own_values_of_a_key_survive_in_both_directions() {
        let (forward, backward) = commands(
            &words("ro console=tty0 nosmt"),
            &words("nosmt"),
            &words("console=ttyS0 a=1 a=1"),
        );
        let head = [
            "grubby",
            "--update-kernel=ALL",
            "--remove-args=nosmt console a",
        ];
        assert_eq!(
            forward,
            [&head[..], &["--args=console=tty0 console=ttyS0 a=1 a=1"]].concat()
        );
        assert_eq!(
            backward,
            [&head[..], &["--args=console=tty0 nosmt"]].concat()
        );
    }
}
