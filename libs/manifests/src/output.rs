//! Writing objects, in forms that are safe to print on a terminal.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use mco_render::printable;
use serde::Serialize;
use serde_json::Value;

fn is_raw_control(c: char) -> bool {
    c != '\n' && matches!(printable(c.encode_utf8(&mut [0; 4])), Cow::Owned(_))
}

/// Indented JSON, with every control character escaped and not only those that JSON insists on.
pub fn to_json(value: &Value) -> String {
    let json = format!("{value:#}\n");
    if !json.contains(|c| c >= '\x7f' && is_raw_control(c)) {
        return json;
    }
    json.chars()
        .map(|c| {
            if is_raw_control(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.into()
            }
        })
        .collect()
}

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &Value) -> String {
    // Folded text is hard to search and to compare.
    let options =
        serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    let yaml = serde_saphyr::to_string_with_options(value, options).ok();
    // JSON is YAML too, and can hold any text.
    let is_faithful = |yaml: &String| {
        !yaml.contains(|c: char| c != '\t' && is_raw_control(c))
            && crate::documents::parse(yaml).is_ok_and(|read| read.documents.first() == Some(value))
    };
    yaml.filter(is_faithful).unwrap_or_else(|| to_json(value))
}

/// Writes each object as YAML to its path below `folder`. Only their owner can read them: configs hold secrets.
pub fn write_tree(
    folder: &Path,
    objects: impl IntoIterator<Item = (String, impl Serialize)>,
) -> io::Result<()> {
    for (name, object) in objects {
        let path = folder.join(name);
        let write = || {
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut options = std::fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = options
                .write(true)
                .create(true)
                .truncate(true)
                .open(&path)?;
            io::Write::write_all(
                &mut file,
                to_yaml(&serde_json::to_value(&object)?).as_bytes(),
            )
        };
        write().map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot write {path:?}: {error}"))
        })?;
    }
    Ok(())
}
