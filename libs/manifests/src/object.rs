//! One object of a kind that we read, and the ways to report a problem with it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, Step};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::kind::Kind;
use crate::position::{Locator, Origin};
use crate::problem::Problem;

/// The number of steps in `spec.config.storage.files[N]`.
const FILE_ENTRY_DEPTH: usize = 5;

/// A Kubernetes object, as untyped JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The object's kind.
    pub kind: Kind,
    /// The object's name. It is empty if the manifest gives none.
    pub name: String,
    /// The whole object, without its managed fields.
    pub value: Value,
    /// The document or list item that the object was read from.
    pub(crate) origin: Option<Origin>,
}

impl Object {
    /// An object that came from no file.
    pub fn new(kind: Kind, value: Value) -> Self {
        let name = value["metadata"]["name"].as_str().unwrap_or_default();
        Self {
            kind,
            name: name.to_owned(),
            value,
            origin: None,
        }
    }

    /// The object's name, UID, generation, labels, annotations and owners.
    pub fn metadata(&self) -> ObjectMeta {
        let metadata = &self.value["metadata"];
        ObjectMeta {
            name: Some(self.name.clone()),
            uid: metadata["uid"].as_str().map(str::to_owned),
            generation: metadata["generation"].as_i64(),
            labels: string_map(&metadata["labels"]),
            annotations: string_map(&metadata["annotations"]),
            owner_references: Vec::deserialize(&metadata["ownerReferences"]).ok(),
            ..ObjectMeta::default()
        }
    }

    /// The spec as the API server would store it, which is without the fields that are null.
    pub fn spec(&self) -> Value {
        match &self.value["spec"] {
            Value::Null => Value::Object(Map::new()),
            spec => without_null_fields(spec),
        }
    }

    /// The name of the file that the object came from.
    pub fn file(&self) -> Option<&str> {
        Some(&self.origin.as_ref()?.file.name)
    }

    /// The line of each of these fields in its object's file, or `None` if the object has no file.
    ///
    /// Each call scans the files again, so ask for all the fields at once.
    pub fn lines<'a>(
        fields: impl IntoIterator<Item = (&'a Self, &'a FieldPath)>,
    ) -> Vec<Option<usize>> {
        let mut origins = Vec::new();
        for (object, field) in fields {
            origins.push(object.origin_of(field.steps()));
        }
        let known_origins: Vec<Origin> = origins.iter().flatten().cloned().collect();
        let locator = Locator::new(&known_origins);

        let mut lines = Vec::new();
        for origin in &origins {
            lines.push(match origin {
                Some(origin) => locator.find(origin).map(|node| node.position.line),
                None => None,
            });
        }
        lines
    }

    /// A problem with the field that `keys` lead to. With no keys it is about the whole object.
    pub fn problem(
        &self,
        severity: Severity,
        keys: &[&str],
        problem: &str,
        remedy: &str,
    ) -> Problem {
        let mut steps = Vec::new();
        for &key in keys {
            steps.push(Step::Key(key.to_owned().into()));
        }
        let mut problem = self.attach(Problem::new(severity, problem, remedy), &steps);

        let field = keys.join(".");
        if !field.is_empty() {
            problem.field = Some(field);
        }
        problem
    }

    /// Names this object in the problem, and points the problem at the value that `steps` lead to.
    fn attach(&self, mut problem: Problem, steps: &[Step]) -> Problem {
        problem.object = Some(format!("{}/{}", self.kind, self.name));
        match self.origin_of(steps) {
            Some(origin) => problem.with_origin(origin),
            None => problem,
        }
    }

    fn origin_of(&self, steps: &[Step]) -> Option<Origin> {
        Some(self.origin.as_ref()?.join(steps))
    }

    /// Whether `steps` lead into an Ignition file entry whose mode lets everyone read the file.
    fn is_in_world_readable_entry(&self, steps: &[Step]) -> bool {
        let mut entry = &self.value;
        for step in steps.iter().take(FILE_ENTRY_DEPTH) {
            entry = match step {
                Step::Key(key) => &entry[key.as_ref()],
                Step::Index(index) => &entry[index],
            };
        }

        // An entry without a mode may inherit a private mode from another MachineConfig.
        let Some(mode) = entry["mode"].as_u64() else {
            return false;
        };
        mode <= 0o777 && mode & 0o004 != 0
    }
}

impl Problem {
    /// The problem that reports a diagnostic about `object`.
    pub fn of(diagnostic: &Diagnostic, object: &Object) -> Self {
        let steps = diagnostic.field.steps();
        let mut problem = Self::new(diagnostic.severity, &diagnostic.problem, &diagnostic.remedy);
        if !steps.is_empty() {
            problem.field = Some(diagnostic.field.to_string());
        }
        problem.in_world_readable_entry = object.is_in_world_readable_entry(steps);
        object.attach(problem, steps)
    }
}

/// Reads labels or annotations. A value that is not a string counts as an empty one.
fn string_map(mapping: &Value) -> Option<BTreeMap<String, String>> {
    let mut strings = BTreeMap::new();
    for (key, value) in mapping.as_object()? {
        strings.insert(key.clone(), value.as_str().unwrap_or_default().to_owned());
    }
    Some(strings)
}

fn without_null_fields(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (key, field) in fields {
                if !field.is_null() {
                    kept.insert(key.clone(), without_null_fields(field));
                }
            }
            Value::Object(kept)
        }
        Value::Array(items) => items.iter().map(without_null_fields).collect(),
        scalar => scalar.clone(),
    }
}
