//! Writes the typed config back to JSON, in one canonical spelling.

use serde::Serialize;
use serde_json::{Value, json};

/// The JSON of a config or a part of one, or `None` if nothing in it is set.
///
/// Keys are sorted. Absent fields, empty mappings and lists, and an empty `compression` are left
/// out, because upstream's serialiser writes them everywhere and they mean nothing. Rendered
/// configs and their names both depend on this spelling, so it must not change.
pub(crate) fn canonical_json<T: Serialize + Default + PartialEq>(part: &T) -> Option<Value> {
    // Most configs have few of the sections, so this saves building JSON only to drop it.
    if is_default(part) {
        return None;
    }

    let mut json = json!(part);
    if is_blank(&json) {
        return None;
    }
    prune(&mut json);
    Some(json)
}

/// Whether a part of a config is as it would be if it were absent.
///
/// The fields of a file skip their serialisation with this. That is only for speed, because a
/// config can have thousands of files: [`canonical_json`] would drop those fields anyway.
pub(super) fn is_default<T: Default + PartialEq>(part: &T) -> bool {
    *part == T::default()
}

/// Whether a value holds nothing but nulls, mappings and lists. `false` and `""` are not blank.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}

fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            for item in items {
                prune(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|key, value| is_meaningful(key, value));
            // serde_json sorts keys only until some crate in the build enables its feature
            // `preserve_order`.
            fields.sort_keys();
            for value in fields.values_mut() {
                prune(value);
            }
        }
        _ => {}
    }
}

fn is_meaningful(key: &str, value: &Value) -> bool {
    let is_empty_compression = key == "compression" && value == "";
    !is_blank(value) && !is_empty_compression
}
