//! Kernel arguments as a drop-in for `update-grub`.

use itertools::Itertools;

use super::arguments::unquoted;

/// GRUB hands these to the kernel with a backslash in front.
pub(super) const UNSAFE: &str = r"\'";
/// Last of all, because cloud images' drop-ins overwrite the variable.
const PATH: &str = "/etc/default/grub.d/zz-machine-config.cfg";

/// The text is read by a shell, whose output is read by GRUB, so each argument is quoted for both.
///
/// The `_DEFAULT` variable comes last on the command line, and recovery entries go without it.
pub(super) fn dropin(arguments: &[String]) -> Option<(&'static str, String)> {
    let for_grub = |argument: &String| match unquoted(argument) {
        word if word
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"_-.,:=/+@".contains(&c)) =>
        {
            word
        }
        word => format!("'{word}'"),
    };
    let for_shell = arguments
        .iter()
        .map(for_grub)
        .join(" ")
        .replace('\'', r"'\''");
    let text = format!(
        "# Written by machine-config-daemon.\nGRUB_CMDLINE_LINUX_DEFAULT=\"$GRUB_CMDLINE_LINUX_DEFAULT\"' {for_shell}'\n"
    );
    (!arguments.is_empty()).then_some((PATH, text))
}

#[cfg(test)]
mod tests {
    use super::super::arguments::words;
    use super::*;

    #[test]
    fn a_real_shell_takes_the_arguments_as_text() {
        let (_, text) = dropin(&words(r#"a=1 a=1 b="c d" e=$(false);`false`"#)).unwrap();
        let script = format!(
            "GRUB_CMDLINE_LINUX_DEFAULT=quiet\n{text}printf %s \"$GRUB_CMDLINE_LINUX_DEFAULT\""
        );
        let output = std::process::Command::new("/bin/sh")
            .args(["-c", &script])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            "quiet a=1 a=1 'b=c d' 'e=$(false);`false`'"
        );
    }
}
