//! Reads the end of a file as Butane does.
//!
//! A file may end inside a block of text, with no line break. kubectl then adds one, and so does our
//! parser. Butane does not, so the file on the node has none.

use serde_json::Value;

use crate::parse::parse_documents;

/// A character for private use, which a config has no reason to hold.
const END_MARK: char = '\u{f8f7}';

/// The last document of `text` without the added line break, or `None` if none was added.
pub(crate) fn document_without_added_break(text: &str) -> Option<Value> {
    let (_, last_line) = text.rsplit_once('\n')?;
    if last_line.trim().is_empty() || text.contains(END_MARK) {
        return None;
    }

    // The mark shows which text the end of the file belongs to.
    let mut document = parse_documents(&format!("{text}{END_MARK}")).ok()?.pop()?;
    remove_marked_break(&mut document).then_some(document)
}

/// Returns whether a text in `value` ended with the mark and a line break.
fn remove_marked_break(value: &mut Value) -> bool {
    match value {
        Value::String(text) => {
            let marked = text
                .strip_suffix('\n')
                .and_then(|rest| rest.strip_suffix(END_MARK));
            let Some(length) = marked.map(str::len) else {
                return false;
            };
            text.truncate(length);
            true
        }
        Value::Array(items) => items.last_mut().is_some_and(remove_marked_break),
        Value::Object(fields) => fields.values_mut().any(remove_marked_break),
        _ => false,
    }
}
