//! The syntax of the kernel's command line.

/// Splits kernel arguments at white space outside double quotes, as the kernel does.
pub fn split_arguments(text: &str) -> impl Iterator<Item = &str> {
    let mut inside_quotes = false;
    let pieces = text.split(move |character: char| {
        if character == '"' {
            inside_quotes = !inside_quotes;
        }
        !inside_quotes && character.is_ascii_whitespace()
    });
    pieces.filter(|argument| !argument.is_empty())
}

/// The arguments whose repeats add up, where the last of any other wins.
const REPEATABLE_KEYS: [&str; 10] = [
    "acpi_osi",
    "console",
    "hugepages",
    "hugepagesz",
    "ip",
    "memmap",
    "modprobe.blacklist",
    "nameserver",
    "systemd.mask",
    "video",
];

/// An argument without its value.
pub(crate) fn key_of(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(key, _)| key)
}

/// Whether giving an argument's key again adds to it. The keys of dracut, which begin with `rd.`,
/// mostly do.
pub(crate) fn may_repeat(argument: &str) -> bool {
    let key = key_of(argument);
    REPEATABLE_KEYS.contains(&key) || key.starts_with("rd.")
}
