//! A cursor over a JSON document that knows where it is.

use serde_json::Value;

use crate::FieldPath;

/// The lists of `storage` that share one key space: the path.
pub(crate) const ENTRY_LISTS: [&str; 3] = ["files", "directories", "links"];

/// A value and its place. What is absent reads as null, so lookups chain.
#[derive(Clone)]
pub(crate) struct At<'a> {
    pub(crate) value: &'a Value,
    pub(crate) path: FieldPath,
}

impl<'a> At<'a> {
    pub(crate) fn spec(value: &'a Value) -> Self {
        Self {
            value,
            path: FieldPath::spec(),
        }
    }

    pub(crate) fn get(&self, key: &'static str) -> Self {
        Self {
            value: &self.value[key],
            path: self.path.key(key),
        }
    }

    /// The items of the list at `key`. A null stands in for an item that was dropped, and is skipped.
    pub(crate) fn items(&self, key: &'static str) -> impl Iterator<Item = At<'a>> + use<'a> {
        let list = self.get(key);
        let items = list
            .value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(_, item)| !item.is_null());
        items.map(move |(index, value)| At {
            value,
            path: list.path.index(index, subject(value)),
        })
    }

    /// The files, directories and links of a `storage` section, each with the name of its list.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'static str, At<'a>)> + use<'a> {
        let storage = self.clone();
        ENTRY_LISTS
            .into_iter()
            .flat_map(move |list| storage.items(list).map(move |entry| (list, entry)))
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn is_true(&self) -> bool {
        self.value == &Value::Bool(true)
    }

    /// The string here, or an empty one.
    pub(crate) fn text(&self) -> &'a str {
        text(self.value)
    }
}

/// The string in `value`, or an empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list, without the stand-ins for dropped ones.
pub(crate) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .filter(|item| !item.is_null())
}

/// What people call a list item.
pub(crate) fn subject(item: &Value) -> Option<&str> {
    ["path", "name", "device"]
        .into_iter()
        .find_map(|key| item[key].as_str())
        .filter(|name| !name.is_empty())
}

/// Whether a value says nothing: null, or an empty mapping or list.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}
