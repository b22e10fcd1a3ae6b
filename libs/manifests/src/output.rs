//! Writes objects as JSON or YAML, in forms that are safe to print on a terminal.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use mco_crds::diagnostic::printable;
use serde::Serialize;
use serde_json::Value;

use crate::parse::parse_documents;

/// Formats a value as indented JSON. Every control character is escaped, and not only those that
/// JSON requires.
pub fn to_json(value: &Value) -> String {
    let json = format!("{value:#}\n");

    // serde_json has already escaped the control characters below DEL.
    if !json.contains(|character| character >= '\x7f' && needs_escape(character)) {
        return json;
    }

    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Formats a value as YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &Value) -> String {
    // Long lines are not folded, because folded text is hard to search and to compare.
    let options = serde_saphyr::ser_options! {
        folded_wrap_chars: usize::MAX,
        min_fold_chars: usize::MAX,
    };
    match serde_saphyr::to_string_with_options(value, options) {
        Ok(yaml) if is_safe_to_print(&yaml) && reads_back_as(&yaml, value) => yaml,
        // JSON is also YAML, and it can hold any text.
        _ => to_json(value),
    }
}

/// Like [`to_yaml`], but keeps the order of a struct's fields, for a document that people edit.
pub fn to_yaml_in_order(data: &impl Serialize) -> serde_json::Result<String> {
    let value = serde_json::to_value(data)?;
    // A block scalar cannot hold every text, and a string in quotes can.
    for prefer_block_scalars in [true, false] {
        let options = serde_saphyr::ser_options! {
            folded_wrap_chars: usize::MAX,
            min_fold_chars: usize::MAX,
            prefer_block_scalars: prefer_block_scalars,
        };
        if let Ok(yaml) = serde_saphyr::to_string_with_options(data, options)
            && is_safe_to_print(&yaml)
            && reads_back_as(&yaml, &value)
        {
            return Ok(yaml);
        }
    }
    Ok(to_json(&value))
}

fn is_safe_to_print(yaml: &str) -> bool {
    !yaml.contains(|character| character != '\t' && needs_escape(character))
}

fn reads_back_as(yaml: &str, value: &Value) -> bool {
    match parse_documents(yaml) {
        Ok(documents) => documents.first() == Some(value),
        Err(_) => false,
    }
}

/// Whether a terminal might act on this character. A line break does no harm.
fn needs_escape(character: char) -> bool {
    let mut buffer = [0; 4];
    let text = character.encode_utf8(&mut buffer);
    // `printable` allocates only when it has something to escape.
    character != '\n' && matches!(printable(text), Cow::Owned(_))
}

/// Writes each object as YAML, to the path below `folder` that comes with it.
///
/// Only their owner can read the new files, because configs hold secrets.
pub fn write_tree(
    folder: &Path,
    objects: impl IntoIterator<Item = (String, impl Serialize)>,
) -> io::Result<()> {
    for (relative_path, object) in objects {
        let path = folder.join(relative_path);
        if let Err(error) = write_object(folder, &path, &object) {
            let message = format!("cannot write {path:?}: {error}");
            return Err(io::Error::new(error.kind(), message));
        }
    }
    Ok(())
}

fn write_object(folder: &Path, path: &Path, object: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mut file = create_private_file(path)?;
    let yaml = to_yaml(&serde_json::to_value(object)?);
    file.write_all(yaml.as_bytes())
}

fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.open(path)
}
