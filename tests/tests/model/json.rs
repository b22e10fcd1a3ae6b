//! Interned JSON values, which make a state cheap to copy, to compare and to hash.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

/// A JSON value that is stored once and never freed. Equal values have the same address.
#[derive(Clone, Copy)]
pub(crate) struct Json(&'static Value);

static NULL: Value = Value::Null;

impl Json {
    pub(crate) const NULL: Self = Self(&NULL);

    pub(crate) fn intern(value: Value) -> Self {
        static BY_TEXT: LazyLock<Mutex<HashMap<String, Json>>> = LazyLock::new(Mutex::default);

        if value.is_null() {
            return Self::NULL;
        }
        let text = value.to_string();
        let mut by_text = BY_TEXT.lock().unwrap();
        *by_text
            .entry(text)
            .or_insert_with(|| Self(Box::leak(Box::new(value))))
    }

    pub(crate) fn value(self) -> &'static Value {
        self.0
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self.0, state);
    }
}

/// Returns a copy of `text` that is stored once and never freed.
pub(crate) fn intern_str(text: &str) -> &'static str {
    Json::intern(text.into()).value().as_str().unwrap()
}

/// Returns the objects in the form that the product's `model` modules take.
pub(crate) fn values(objects: &[Json]) -> Vec<&'static Value> {
    objects.iter().map(|object| object.value()).collect()
}
