//! One object of a kind that we read, and the ways to report a problem with it.

use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, Step};
use mco_crds::names::OS_IMAGE_CONFIG_MAP;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::check::{check_envelope, has_placeholder};
use crate::kind::Kind;
use crate::position::{Layout, Locator, Origin, TextFile};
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
    /// How the object was written.
    pub form: Form,
    /// The document or list item that the object was read from.
    pub(crate) origin: Option<Origin>,
}

/// How an object was written in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// As kubectl takes it.
    Manifest,
    /// As a Butane config.
    Butane,
    /// Inside a policy of Advanced Cluster Management (ACM).
    Policy(Compliance),
}

/// What an ACM policy asks of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Compliance {
    /// The object must have these fields, and may have others.
    MustHave,
    /// The object must have exactly these fields.
    MustOnlyHave,
    /// The object must not exist.
    MustNotHave,
}

impl Object {
    /// An object that came from no file.
    pub fn new(kind: Kind, value: Value) -> Self {
        let name = value["metadata"]["name"].as_str().unwrap_or_default();
        Self {
            kind,
            name: name.to_owned(),
            value,
            form: Form::Manifest,
            origin: None,
        }
    }

    /// An object that a controller generates from `source`. Its problems point at that object.
    pub fn generated_from(source: &Self, kind: Kind, value: Value) -> Self {
        let origin = source.origin.as_ref();
        Self {
            origin: origin.map(|origin| origin.with_layout(Layout::Unrelated)),
            ..Self::new(kind, value)
        }
    }

    /// Says that the object came from the file of this name, and was changed on its way here, as
    /// kustomize does. Its problems then name that file, but no line.
    pub fn attribute_to_file(&mut self, name: &str) {
        let file = Rc::new(TextFile {
            name: name.to_owned(),
            text: String::new(),
        });
        self.origin = Some(Origin::of_document(&file, 0));
    }

    /// The object's kind and name, as `Kind/name`.
    pub fn label(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    /// The object's namespace. It is empty if the manifest gives none.
    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default()
    }

    /// The object's key in [`Manifests::objects`](crate::Manifests::objects).
    pub fn key(&self) -> (Kind, String) {
        let has_namespace_in_key = match self.kind {
            Kind::Other(resource) => resource.is_namespaced,
            // The operator's ConfigMap is the same object, in whichever namespace that runs.
            Kind::ConfigMap => self.name != OS_IMAGE_CONFIG_MAP,
            kind => kind == Kind::Secret,
        };
        if has_namespace_in_key {
            (self.kind, format!("{}/{}", self.namespace(), self.name))
        } else {
            (self.kind, self.name.clone())
        }
    }

    /// What the API server would refuse or drop in the object's metadata and top-level keys.
    pub fn check_envelope(&self) -> Vec<Problem> {
        // Objects of these kinds belong to other programs.
        if matches!(self.kind, Kind::ConfigMap | Kind::Secret | Kind::Other(_)) {
            return Vec::new();
        }
        check_envelope(self)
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
        problem.object = Some(self.label());
        problem.is_about_placeholder = self.is_placeholder_at(steps);
        match self.origin_of(steps) {
            Some(origin) => problem.with_origin(origin),
            None => problem,
        }
    }

    /// A placeholder in one field of a file or a unit does not excuse a mistake in another.
    fn is_placeholder_at(&self, steps: &[Step]) -> bool {
        let value = self.value_at(steps);
        if self.kind == Kind::NodeConfig {
            // The braces in its own templates are there to stay.
            let is_template = matches!(steps.last(), Some(Step::Key(key)) if key == "template");
            let is_entry = value.is_object() || value[0].is_object();
            return !is_template && !is_entry && has_placeholder(value);
        }
        let is_in_ignition = matches!(steps.get(1), Some(Step::Key(key)) if key == "config");
        steps.len() > 1 && (value.is_string() || !is_in_ignition) && has_placeholder(value)
    }

    fn origin_of(&self, steps: &[Step]) -> Option<Origin> {
        Some(self.origin.as_ref()?.join(steps))
    }

    fn value_at(&self, steps: &[Step]) -> &Value {
        let mut value = &self.value;
        for step in steps {
            value = match step {
                Step::Key(key) => &value[key.as_ref()],
                Step::Index(index) => &value[index],
            };
        }
        value
    }

    /// Whether `steps` lead into an Ignition file entry whose mode lets everyone read the file.
    fn is_in_world_readable_entry(&self, steps: &[Step]) -> bool {
        let entry = self.value_at(&steps[..steps.len().min(FILE_ENTRY_DEPTH)]);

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
