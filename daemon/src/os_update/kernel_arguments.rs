//! Compares kernel arguments. Their order and repeats matter, and double quotes do not.

use anyhow::Context;

use crate::rootfs::Root;

/// When an update writes the kernel arguments to the boot loader.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteArguments {
    /// Only if the two configs differ in them.
    IfChanged,
    /// Even if the two configs agree, which repairs a boot loader that was changed by hand.
    Always,
}

/// The arguments that an update takes out of the boot loader, and those that it puts in.
#[derive(Clone, Copy)]
pub(super) struct ArgumentChange<'a> {
    pub(super) old: &'a [String],
    pub(super) new: &'a [String],
}

impl<'a> ArgumentChange<'a> {
    /// Returns `None` if there is nothing to write.
    pub(super) fn between(
        old: &'a [String],
        new: &'a [String],
        write: WriteArguments,
    ) -> Option<Self> {
        let must_rewrite = write == WriteArguments::Always && !new.is_empty();
        if old == new && !must_rewrite {
            return None;
        }
        Some(Self { old, new })
    }

    /// The arguments that must be gone after the reboot, because only the old config has them.
    ///
    /// If the kernel runs with more copies of an argument than the old config gave it, the host
    /// sets that argument too, and it is not expected to go.
    pub(super) fn dropped(self, running: &[String]) -> Vec<String> {
        let mut dropped = Vec::new();
        for argument in self.old {
            let host_sets_it_too = count(running, argument) > count(self.old, argument);
            if count(self.new, argument) == 0 && !host_sets_it_too {
                dropped.push(argument.clone());
            }
        }
        dropped
    }
}

/// Splits a kernel command line into its arguments.
pub(super) fn split(line: &str) -> Vec<String> {
    mco_render::split_arguments(line).map(Into::into).collect()
}

/// The arguments of the running kernel.
pub(super) fn read_running(root: &Root) -> anyhow::Result<Vec<String>> {
    let line = root
        .read("/proc/cmdline")?
        .context("there is no /proc/cmdline below the root; mount the host's /proc there")?;
    Ok(split(&line))
}

/// An argument without its double quotes.
///
/// GRUB turns `a="b c"` into `"a=b c"`, and the kernel reads both alike.
pub(super) fn unquoted(argument: &str) -> String {
    argument.replace('"', "")
}

/// The `expected` arguments that `running` lacks, or has in the wrong order.
pub(super) fn missing(running: &[String], expected: &[String]) -> Vec<String> {
    let mut missing = Vec::new();
    let mut unmatched = running;
    for argument in expected {
        match unmatched.iter().position(|other| is_same(other, argument)) {
            Some(index) => unmatched = &unmatched[index + 1..],
            None => missing.push(argument.clone()),
        }
    }
    missing
}

/// The `candidates` that `running` has, in any order.
pub(super) fn present(running: &[String], candidates: &[String]) -> Vec<String> {
    let mut present = candidates.to_vec();
    present.retain(|argument| count(running, argument) > 0);
    present
}

fn is_same(left: &str, right: &str) -> bool {
    unquoted(left) == unquoted(right)
}

fn count(arguments: &[String], argument: &str) -> usize {
    arguments
        .iter()
        .filter(|other| is_same(other, argument))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_repeats_count_and_the_place_of_quotes_does_not() {
        let running = split(r#"ro size=1G pages=4 size=2M "a=b c" quiet"#);

        let quoted_differently = split(r#"size=1G pages=4 size=2M a="b c""#);
        assert!(missing(&running, &quoted_differently).is_empty());

        let repeated = split("size=1G pages=4 size=2M pages=4");
        assert_eq!(missing(&running, &repeated), ["pages=4"]);

        let reordered = split("size=2M size=1G");
        assert_eq!(missing(&running, &reordered), ["size=1G"]);
    }

    #[test]
    fn an_argument_that_the_host_also_has_is_not_expected_to_go() {
        let running = split("quiet nosmt quiet a");
        let change = ArgumentChange {
            old: &split("nosmt quiet a"),
            new: &split("a"),
        };

        assert_eq!(change.dropped(&running), ["nosmt"]);
    }
}
