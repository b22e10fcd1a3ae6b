//! The model's API server: the objects that it stores, and the writes that change them.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::json::{Json, intern_str};
use crate::memo::Memo;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    pub(crate) kind: &'static str,
    pub(crate) name: &'static str,
}

/// A set of objects. Copies share their storage until one of them changes.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Objects(Arc<BTreeMap<ObjectKey, Json>>);

impl Objects {
    /// Returns the object, or null if it does not exist.
    pub(crate) fn get(&self, key: ObjectKey) -> Json {
        self.0.get(&key).copied().unwrap_or(Json::NULL)
    }

    /// Stores the object, or deletes it if `object` is null.
    pub(crate) fn set(&mut self, key: ObjectKey, object: Json) {
        let objects = Arc::make_mut(&mut self.0);
        if object == Json::NULL {
            objects.remove(&key);
        } else {
            objects.insert(key, object);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &Json)> {
        self.0.iter()
    }

    pub(crate) fn of_kind(&self, kind: &str) -> Self {
        let mut objects = BTreeMap::clone(&self.0);
        objects.retain(|key, _| key.kind == kind);
        Self(Arc::new(objects))
    }
}

impl Hash for Objects {
    /// Each object contains its own kind and name, so hashing the keys would only cost time.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.len().hash(state);
        for object in self.0.values() {
            object.hash(state);
        }
    }
}

/// A JSON merge patch of one object. It creates a missing object, and a null patch deletes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Write {
    pub(crate) key: ObjectKey,
    pub(crate) patch: Json,
}

impl Write {
    pub(crate) fn new(kind: &'static str, name: &str, patch: Value) -> Self {
        let name = intern_str(name);
        Self {
            key: ObjectKey { kind, name },
            patch: Json::intern(patch),
        }
    }

    /// Returns the object as it is after this write. Null stands for no object.
    pub(crate) fn apply_to(self, before: Json) -> Json {
        thread_local! {
            static APPLY: Memo<Application, Json> = Memo::new(apply);
        }
        let application = Application {
            write: self,
            before,
        };
        APPLY.with(|memo| memo.call(application))
    }
}

impl fmt::Display for Write {
    /// The patch is cut short, so that a whole trace of writes stays readable.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ObjectKey { kind, name } = self.key;
        let patch = self.patch.value().to_string();
        write!(formatter, "{kind}/{name} {patch:.300}")
    }
}

/// A write, and the object that it is applied to.
#[derive(PartialEq, Eq, Hash)]
struct Application {
    write: Write,
    before: Json,
}

fn apply(application: &Application) -> Json {
    let ObjectKey { kind, name } = application.write.key;
    let patch = application.write.patch.value();
    let before = application.before.value();

    let mut after = before.clone();
    if kind == "ControllerConfig" {
        // The operator writes this object whole, with nulls that a merge would drop.
        after.clone_from(patch);
    } else {
        json_patch::merge(&mut after, patch);
    }
    if after.is_null() {
        return Json::NULL;
    }

    let generation = next_generation(kind, before, &after);
    let set_by_server = json!({
        "kind": kind,
        "metadata": {"name": name, "uid": name, "generation": generation},
    });
    json_patch::merge(&mut after, &set_by_server);
    Json::intern(after)
}

fn next_generation(kind: &str, before: &Value, after: &Value) -> u64 {
    let generation = before["metadata"]["generation"].as_u64().unwrap_or(0);

    // No decision reads the generation of any other kind.
    let has_generation = matches!(kind, "MachineConfigPool" | "ControllerConfig");
    if has_generation && after["spec"] != before["spec"] {
        generation + 1
    } else {
        generation
    }
}
