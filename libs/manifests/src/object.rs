//! One object of a kind that we read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_render::{FieldPath, Severity, Step};
use serde::Deserialize;
use serde_json::Value;

use crate::Problem;
use crate::problem::Origin;

/// The kinds that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the kind of that name")]
pub enum Kind {
    MachineConfig,
    MachineConfigPool,
    ControllerConfig,
    MachineConfiguration,
    Node,
    ConfigMap,
    RolloutPolicy,
}

/// Each with its name and API version; ours come first.
pub(crate) const KINDS: [(Kind, &str, &str); 7] = [
    (
        Kind::MachineConfig,
        "MachineConfig",
        "machineconfiguration.openshift.io/v1",
    ),
    (
        Kind::MachineConfigPool,
        "MachineConfigPool",
        "machineconfiguration.openshift.io/v1",
    ),
    (
        Kind::ControllerConfig,
        "ControllerConfig",
        "machineconfiguration.openshift.io/v1",
    ),
    (
        Kind::MachineConfiguration,
        "MachineConfiguration",
        "operator.openshift.io/v1",
    ),
    (Kind::RolloutPolicy, "RolloutPolicy", "mco-rs.dev/v1alpha1"),
    (Kind::Node, "Node", "v1"),
    (Kind::ConfigMap, "ConfigMap", "v1"),
];

/// One object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// Its kind.
    pub kind: Kind,
    /// Its name.
    pub name: String,
    /// The whole object, without its managed fields.
    pub value: Value,
    pub(crate) origin: Option<Origin>,
}

impl Object {
    /// An object that came from no file.
    pub fn new(kind: Kind, value: Value) -> Self {
        Self {
            kind,
            name: value["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .into(),
            value,
            origin: None,
        }
    }

    /// Its name, UID, generation, labels, annotations and owners.
    pub fn metadata(&self) -> ObjectMeta {
        let field = |key| &self.value["metadata"][key];
        let strings = |key| {
            let pairs = field(key).as_object()?.iter();
            Some(
                pairs
                    .map(|(key, value)| {
                        (key.clone(), value.as_str().unwrap_or_default().to_owned())
                    })
                    .collect(),
            )
        };
        ObjectMeta {
            name: Some(self.name.clone()),
            uid: field("uid").as_str().map(Into::into),
            generation: field("generation").as_i64(),
            labels: strings("labels"),
            annotations: strings("annotations"),
            owner_references: Option::deserialize(field("ownerReferences")).unwrap_or_default(),
            ..ObjectMeta::default()
        }
    }

    /// Its spec as the API server would store it, which drops every null.
    pub fn spec(&self) -> Value {
        fn stored(value: &Value) -> Value {
            match value {
                Value::Object(fields) => fields
                    .iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key, stored(value)))
                    .collect(),
                Value::Array(items) => items.iter().map(stored).collect(),
                _ => value.clone(),
            }
        }
        Some(&self.value["spec"])
            .filter(|spec| !spec.is_null())
            .map_or_else(|| serde_json::json!({}), stored)
    }

    /// The line of each of these fields in its object's file.
    pub fn lines<'a>(
        fields: impl IntoIterator<Item = (&'a Self, &'a FieldPath)>,
    ) -> Vec<Option<usize>> {
        let mark = |(object, field): (&Self, &FieldPath)| {
            Problem::new(Severity::Warning, "", "").at(object.origin.as_ref(), field.steps())
        };
        let mut marks: Vec<_> = fields.into_iter().map(mark).collect();
        Problem::locate(&mut marks, false);
        marks
            .into_iter()
            .map(|mark| mark.place.map(|place| place.line))
            .collect()
    }

    /// The name of the file that it came from.
    pub fn file(&self) -> Option<&str> {
        self.origin.as_ref().map(|origin| &*origin.file.name)
    }

    /// A problem at the field with these keys.
    pub fn problem(
        &self,
        severity: Severity,
        keys: &[&str],
        problem: &str,
        remedy: &str,
    ) -> Problem {
        let steps: Vec<_> = keys
            .iter()
            .map(|key| Step::Key((*key).to_owned().into()))
            .collect();
        let mut found = Problem::new(severity, problem, remedy).at(self.origin.as_ref(), &steps);
        found.object = Some(format!("{:?}/{}", self.kind, self.name));
        found.field = Some(keys.join(".")).filter(|field| !field.is_empty());
        found
    }
}
