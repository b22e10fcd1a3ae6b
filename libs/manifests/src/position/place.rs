//! A place in a file, with a snippet that is safe to show.
//!
//! A snippet is built from one key and its value. It is never cut out of the line, because a single
//! line of JSON can hold a whole Secret.

use std::ops::Range;

use mco_crds::diagnostic::printable;
use serde::Serialize;

/// The indentation and the text of a snippet are each cut off after this many characters.
pub(super) const MAX_SNIPPET_CHARS: usize = 100;
/// In a text that does not parse, anything longer before a colon is not taken for a key.
const MAX_KEY_BYTES: usize = 64;

/// The fields whose values are never secret, in lower case.
const PUBLIC_FIELDS: [&str; 27] = [
    "apiversion",
    "kind",
    "name",
    "path",
    "mode",
    "version",
    "variant",
    "filesystem",
    "compression",
    "hash",
    "overwrite",
    "target",
    "id",
    "enable",
    "enabled",
    "mask",
    "device",
    "label",
    "format",
    "level",
    "fips",
    "kerneltype",
    "kernelarguments",
    "extensions",
    "osimageurl",
    "operator",
    "maxunavailable",
];

/// Whether a snippet shows a value that may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    /// Show `...` for every value that is not known to be public.
    Hide,
    /// Show every value.
    Show,
}

/// A line and a column. Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Position {
    /// The line of `text` that this position is on. It is empty if the text has no such line.
    pub(crate) fn line_in(self, text: &str) -> &str {
        let index = self.line.saturating_sub(1);
        text.lines().nth(index).unwrap_or_default()
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The line, counted from 1.
    pub line: usize,
    /// The column in characters, counted from 1.
    pub column: usize,
    /// The line's text without anything that may be secret. It is empty if nothing can be shown.
    #[serde(skip)]
    pub snippet: String,
    /// The characters of the snippet to underline.
    #[serde(skip)]
    pub marked: Range<usize>,
}

impl Place {
    /// A place in a text that does not parse. We cannot tell what the line holds, so the snippet
    /// shows only what is plainly a key.
    pub(crate) fn in_unparsed_text(text: &str, position: Position) -> Self {
        let line = position.line_in(text);
        let content = line.trim_start_matches([' ', '-', '\t']);
        let indentation = &line[..line.len() - content.len()];

        let shown = match content.split_once(':') {
            Some((key, _)) if !looks_like_key(key) => String::new(),
            Some((key, value)) if value.trim().is_empty() => format!("{key}:"),
            Some((key, _)) => format!("{key}: ..."),
            None => String::new(),
        };
        Self::new(position, indentation, &shown)
    }

    fn new(position: Position, indentation: &str, content: &str) -> Self {
        let indentation = shorten(&indentation.replace('\t', "    "));
        let content = shorten(content);

        let start = indentation.chars().count();
        let end = start + content.chars().count();
        let snippet = if content.is_empty() {
            String::new()
        } else {
            indentation + &content
        };
        Self {
            line: position.line,
            column: position.column,
            snippet,
            marked: start..end,
        }
    }
}

/// A field, a list item or a document, as it is written in a text that parses.
pub(crate) struct YamlNode<'a> {
    pub(crate) position: Position,
    /// What precedes the node on its line, or `None` if that is more than indentation and dashes.
    pub(super) indentation: Option<&'a str>,
    /// The field that the value belongs to, in lower case. For a list item it is the list's field.
    pub(crate) field: String,
    /// The key as it is written, with any quotes.
    pub(super) key: Option<&'a str>,
    /// The first line of the value as it is written, if the value is a scalar.
    pub(super) value: Option<&'a str>,
}

impl YamlNode<'_> {
    pub(crate) fn place(&self, secrets: Secrets) -> Place {
        let content = match (self.key, self.shown_value(secrets)) {
            (Some(key), Some(value)) => format!("{key}: {value}"),
            (Some(key), None) => format!("{key}:"),
            (None, Some(value)) => value.to_owned(),
            (None, None) => String::new(),
        };
        Place::new(self.position, self.indentation.unwrap_or("... "), &content)
    }

    fn shown_value(&self, secrets: Secrets) -> Option<&str> {
        let value = self.value?;
        let is_role_label = self.field.ends_with("/role");
        let is_public = is_role_label || PUBLIC_FIELDS.contains(&self.field.as_str());
        if is_public || secrets == Secrets::Show {
            Some(value)
        } else {
            Some("...")
        }
    }
}

fn looks_like_key(text: &str) -> bool {
    text.len() <= MAX_KEY_BYTES && text.chars().all(is_key_character)
}

fn is_key_character(character: char) -> bool {
    character.is_ascii_alphabetic() || matches!(character, '.' | '/' | '"')
}

/// Cuts a long text short, and escapes its control characters.
fn shorten(text: &str) -> String {
    let kept: String = text.chars().take(MAX_SNIPPET_CHARS).collect();
    let mut shortened = printable(&kept).into_owned();
    if kept.len() < text.len() {
        shortened.push_str("...");
    }
    shortened
}
