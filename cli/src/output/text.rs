//! Escapes and pads text for a terminal.

use mco_render::printable;
use unicode_width::UnicodeWidthStr;

/// Escapes control characters. Tabs stay, because they do no harm and files are full of them.
pub(super) fn escape(text: &str) -> String {
    let parts: Vec<_> = text.split('\t').map(printable).collect();
    parts.join("\t")
}

/// Appends spaces until the text fills `width` columns of a terminal.
pub(crate) fn pad(text: &str, width: usize) -> String {
    let spaces = " ".repeat(width.saturating_sub(text.width()));
    format!("{text}{spaces}")
}
