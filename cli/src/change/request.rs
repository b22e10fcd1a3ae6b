//! What the user asks for, and the edits that come of it.

use mco_manifests::{Kind, Manifests, Object, Problem};
use serde_json::Value;

/// The objects to apply and to delete, each in the order of their files.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) applied: Vec<Object>,
    pub(crate) deleted: Vec<Object>,
    /// What the files said of the applied objects before, as far as that is known.
    pub(crate) earlier_manifests: Manifests,
    /// The objects that ACM policies ask for, or forbid.
    pub(crate) in_policies: Vec<Object>,
    /// The documents that may change nodes, and could not be read.
    pub(crate) unread: Vec<Problem>,
}

impl Request {
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.applied
            .iter()
            .chain(&self.deleted)
            .chain(&self.in_policies)
    }
}

/// One object that a change creates, alters or deletes.
pub(crate) struct Edit {
    /// What the user passed.
    pub(crate) manifest: Object,
    /// The object before the change. It is `None` if it is new, or if a dump lacks it.
    pub(crate) old: Option<Object>,
    /// The object after the change. It is `None` if it is deleted.
    pub(crate) new: Option<Object>,
}

impl Edit {
    pub(crate) fn kind(&self) -> Kind {
        self.manifest.kind
    }

    /// The spec before the change, or null.
    pub(super) fn old_spec(&self) -> Value {
        self.old.as_ref().map(Object::spec).unwrap_or_default()
    }

    /// The spec after the change, or null.
    pub(super) fn new_spec(&self) -> Value {
        self.new.as_ref().map(Object::spec).unwrap_or_default()
    }

    /// Whether a field of the spec differs. An empty value is the same as none, except in a kind
    /// whose fields we do not know: there an empty mapping may turn a feature on.
    pub(super) fn changes(&self, field: &str) -> bool {
        let old = &self.old_spec()[field];
        let new = &self.new_spec()[field];
        let has_known_fields = !matches!(self.kind(), Kind::Other(_));
        let are_both_empty = has_known_fields && is_empty(old) && is_empty(new);
        old != new && !are_both_empty
    }

    /// The fields of the spec that differ.
    pub(super) fn changed_fields(&self) -> Vec<String> {
        let mut fields = Vec::new();
        for spec in [self.old_spec(), self.new_spec()] {
            for field in spec.as_object().into_iter().flat_map(|spec| spec.keys()) {
                if self.changes(field) && !fields.contains(field) {
                    fields.push(field.clone());
                }
            }
        }
        fields
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
