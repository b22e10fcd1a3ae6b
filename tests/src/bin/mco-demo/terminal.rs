//! Prints the demo's text.
//!
//! Printing returns its errors, unlike `println!`, so that a closed pipe ends the demo cleanly.

use std::io::{IsTerminal, Write, stdout};

const BOLD: &str = "\x1b[1m";
const RESET: &str = "\x1b[0m";

pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    stdout().write_all(text.as_bytes())?;
    Ok(())
}

/// Prints a paragraph.
pub(crate) fn say(text: &str) -> anyhow::Result<()> {
    print(&format!("\n{text}\n"))
}

pub(crate) fn heading(title: &str) -> anyhow::Result<()> {
    let no_color = std::env::var_os("NO_COLOR").unwrap_or_default();
    if stdout().is_terminal() && no_color.is_empty() {
        say(&format!("{BOLD}== {title}{RESET}"))
    } else {
        say(&format!("== {title}"))
    }
}

/// Quotes a word if a shell would need that, so that the reader can copy a printed command.
pub(crate) fn shell_quote(word: &str) -> String {
    if word.chars().all(is_safe_in_shell) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn is_safe_in_shell(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_=./:,@".contains(character)
}
