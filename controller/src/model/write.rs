//! The form in which the model checker receives a write.

use serde_json::Value;

/// The kind of an object, its name, and a merge patch. A null patch deletes the object.
pub type Write = (&'static str, String, Value);

pub(super) fn config_write(name: &str, patch: Value) -> Write {
    ("MachineConfig", name.to_owned(), patch)
}

pub(super) fn pool_write(name: &str, patch: Value) -> Write {
    ("MachineConfigPool", name.to_owned(), patch)
}

pub(super) fn node_write(name: &str, patch: Value) -> Write {
    ("Node", name.to_owned(), patch)
}
