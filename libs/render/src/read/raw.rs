//! Helpers for JSON that is not typed yet.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// The path, name or device that a diagnostic shows beside a list item's index.
pub(super) fn display_name(item: &Value) -> Option<&str> {
    for key in ["path", "name", "device"] {
        match item[key].as_str() {
            Some("") => return None,
            Some(label) => return Some(label),
            None => {}
        }
    }
    None
}

/// The value at `key`, or null. Ignition matches keys without regard to case, and real configs
/// depend on that.
pub(super) fn get_ignoring_case<'a>(object: &'a Value, key: &str) -> &'a Value {
    let Value::Object(fields) = object else {
        return &Value::Null;
    };
    if let Some(value) = fields.get(key) {
        return value;
    }

    for (name, value) in fields {
        if name.eq_ignore_ascii_case(key) {
            return value;
        }
    }
    &Value::Null
}
