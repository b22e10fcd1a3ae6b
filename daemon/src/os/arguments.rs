//! Comparing kernel arguments, in which order and repeats matter and double quotes do not.

use anyhow::Context;

use crate::disk::Root;

/// The running kernel's.
pub(super) fn running(root: &Root) -> anyhow::Result<Vec<String>> {
    let line = root
        .read("/proc/cmdline")?
        .context("there is no /proc/cmdline below the root; mount the host's /proc there")?;
    Ok(mco_render::split_arguments(&line).map(Into::into).collect())
}

/// GRUB turns `a="b c"` into `"a=b c"`, and the kernel reads both alike.
pub(super) fn unquoted(argument: &str) -> String {
    argument.replace('"', "")
}

fn count(arguments: &[String], argument: &str) -> usize {
    arguments
        .iter()
        .filter(|other| unquoted(other) == unquoted(argument))
        .count()
}

/// Those of `wanted` that `running` lacks in that order.
pub(super) fn missing(running: &[String], wanted: &[String]) -> Vec<String> {
    let mut rest = running;
    let mut is_next = |argument: &String| {
        let place = rest
            .iter()
            .position(|other| unquoted(other) == unquoted(argument));
        place.inspect(|place| rest = &rest[place + 1..]).is_some()
    };
    wanted
        .iter()
        .filter(|argument| !is_next(argument))
        .cloned()
        .collect()
}

/// Those that only `old` has, unless the host has them for reasons of its own too.
pub(super) fn dropped(running: &[String], old: &[String], new: &[String]) -> Vec<String> {
    let goes = |argument: &&String| {
        count(new, argument) == 0 && count(running, argument) <= count(old, argument)
    };
    old.iter().filter(goes).cloned().collect()
}

pub(super) fn among(arguments: &[String], running: &[String]) -> Vec<String> {
    arguments
        .iter()
        .filter(|argument| count(running, argument) > 0)
        .cloned()
        .collect()
}

#[cfg(test)]
pub(super) fn words(line: &str) -> Vec<String> {
    mco_render::split_arguments(line).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_repeats_count_and_the_place_of_quotes_does_not() {
        let running = words(r#"ro size=1G pages=4 size=2M "a=b c" quiet"#);
        assert_eq!(
            missing(&running, &words(r#"size=1G pages=4 size=2M a="b c""#)),
            [""; 0]
        );
        assert_eq!(
            missing(&running, &words("size=1G pages=4 size=2M pages=4")),
            ["pages=4"]
        );
        assert_eq!(missing(&running, &words("size=2M size=1G")), ["size=1G"]);
    }

    #[test]
    fn an_argument_that_the_host_also_has_is_not_expected_to_go() {
        assert_eq!(
            dropped(
                &words("quiet nosmt quiet a"),
                &words("nosmt quiet a"),
                &words("a")
            ),
            ["nosmt"]
        );
    }
}
