//! The model's API server. Each JSON value is kept once, so that a state is a few numbers.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

/// A JSON value.
#[derive(Clone, Copy)]
pub(crate) struct Json(&'static Value);

impl Json {
    pub(crate) fn of(value: Value) -> Self {
        static ALL: LazyLock<Mutex<HashMap<String, Json>>> = LazyLock::new(Mutex::default);
        *ALL.lock()
            .unwrap()
            .entry(value.to_string())
            .or_insert_with(|| Self(Box::leak(value.into())))
    }

    pub(crate) fn null() -> Self {
        static NULL: LazyLock<Json> = LazyLock::new(|| Json::of(Value::Null));
        *NULL
    }

    pub(crate) fn get(self) -> &'static Value {
        self.0
    }

    fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// A kind and a name.
pub(crate) type Key = (&'static str, &'static str);
pub(crate) type Objects = BTreeMap<Key, Json>;

/// A merge patch, which creates what is missing. Null deletes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Write {
    pub(crate) key: Key,
    pub(crate) patch: Json,
}

impl Write {
    pub(crate) fn new(kind: &'static str, name: &str, patch: Value) -> Self {
        Self {
            key: (kind, Json::of(name.into()).get().as_str().unwrap()),
            patch: Json::of(patch),
        }
    }

    /// The object afterwards.
    pub(crate) fn onto(self, before: Json) -> Json {
        remembered!((self, before): (Write, Json) => Json, {
            let (mut after, (kind, name)) = (before.get().clone(), self.key);
            match kind {
                // It is written whole, with the nulls that a merge would drop.
                "ControllerConfig" => after.clone_from(self.patch.get()),
                _ => json_patch::merge(&mut after, self.patch.get()),
            }
            if !after.is_null() {
                // Only these two have a generation that a decision looks at.
                let is_counted = ["MachineConfigPool", "ControllerConfig"].contains(&kind) && after["spec"] != before.get()["spec"];
                let generation = before.get()["metadata"]["generation"].as_u64().unwrap_or(0) + u64::from(is_counted);
                json_patch::merge(&mut after, &json!({"kind": kind, "metadata": {"name": name, "uid": name, "generation": generation}}));
            }
            Json::of(after)
        })
    }
}

pub(crate) fn values(objects: &[Json]) -> Vec<&'static Value> {
    objects.iter().map(|object| object.get()).collect()
}
