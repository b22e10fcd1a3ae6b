//! Checks what surrounds an object's spec: its name, labels, annotations and top-level keys.

use mco_crds::diagnostic::Severity;
use serde_json::Value;

use crate::kind::Kind;
use crate::object::Object;
use crate::problem::Problem;

const TOP_LEVEL_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_VALUE_BYTES: usize = 63;

/// A value in the metadata that the API server would refuse.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum MetadataError {
    #[error("the name is missing")]
    MissingName,
    #[error("the name is missing")]
    MissingClusterName,
    #[error("the name is invalid")]
    InvalidName,
    #[error("this is an unrendered template")]
    UnrenderedTemplate,
    #[error("this is not a mapping")]
    NotAMapping,
    #[error("the value is not a string")]
    NotAString,
    #[error("the value is invalid")]
    InvalidLabelValue,
}

impl MetadataError {
    fn remedy(self) -> &'static str {
        match self {
            Self::MissingName => "add one, such as 50-worker-chrony",
            Self::MissingClusterName => "write name: cluster",
            Self::InvalidName => {
                "write a string of up to 253 lower-case letters, digits, dashes and dots"
            }
            Self::UnrenderedTemplate => "render it first, with helm template",
            Self::NotAMapping => "write key: value on each line, with no dash",
            Self::NotAString => "put it in quotes",
            Self::InvalidLabelValue => {
                "write up to 63 letters, digits, dashes, dots and underscores"
            }
        }
    }

    fn into_problem(self, object: &Object, keys: &[&str]) -> Problem {
        object.problem(Severity::Error, keys, &self.to_string(), self.remedy())
    }
}

/// Returns an error for what the API server would refuse, and a warning for what it would drop.
pub(crate) fn check_envelope(object: &Object) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Err(error) = check_name(object) {
        problems.push(error.into_problem(object, &["metadata", "name"]));
    }
    problems.extend(check_map(object, "labels", check_label_value));
    problems.extend(check_map(object, "annotations", check_string));
    problems.extend(check_top_level_keys(object));
    problems
}

fn check_name(object: &Object) -> Result<(), MetadataError> {
    let is_one_of_a_kind = matches!(
        object.kind,
        Kind::MachineConfiguration | Kind::Image | Kind::OpenShiftNodeConfig | Kind::Proxy
    );
    match &object.value["metadata"]["name"] {
        Value::Null if is_one_of_a_kind => Err(MetadataError::MissingClusterName),
        Value::Null => Err(MetadataError::MissingName),
        Value::String(name) if name.contains("{{") => Err(MetadataError::UnrenderedTemplate),
        Value::String(name) if is_dns_subdomain(name) => Ok(()),
        _ => Err(MetadataError::InvalidName),
    }
}

/// Checks that `metadata.<field>` is a mapping or absent, and runs `check_value` on each value.
fn check_map(
    object: &Object,
    field: &str,
    check_value: fn(&Value) -> Result<(), MetadataError>,
) -> Vec<Problem> {
    let entries = match &object.value["metadata"][field] {
        Value::Object(entries) => entries,
        Value::Null => return Vec::new(),
        _ => return vec![MetadataError::NotAMapping.into_problem(object, &["metadata", field])],
    };

    let mut problems = Vec::new();
    for (key, value) in entries {
        if let Err(error) = check_value(value) {
            problems.push(error.into_problem(object, &["metadata", field, key]));
        }
    }
    problems
}

fn check_label_value(value: &Value) -> Result<(), MetadataError> {
    match value {
        Value::String(text) if text.contains("{{") => Err(MetadataError::UnrenderedTemplate),
        Value::String(text) if !is_label_value(text) => Err(MetadataError::InvalidLabelValue),
        _ => check_string(value),
    }
}

fn check_string(value: &Value) -> Result<(), MetadataError> {
    match value {
        Value::String(_) | Value::Null => Ok(()),
        _ => Err(MetadataError::NotAString),
    }
}

fn check_top_level_keys(object: &Object) -> Vec<Problem> {
    let Some(fields) = object.value.as_object() else {
        return Vec::new();
    };

    let mut problems = Vec::new();
    for key in fields.keys() {
        if !TOP_LEVEL_KEYS.contains(&key.as_str()) {
            problems.push(object.problem(
                Severity::Warning,
                &[key],
                "this key is unknown here, and is ignored",
                "check its spelling and its indentation: it may belong under metadata or spec",
            ));
        }
    }
    problems
}

/// Kubernetes' rule for the names of most objects.
fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && name.split('.').all(is_dns_label)
}

fn is_dns_label(label: &str) -> bool {
    let has_valid_characters = label
        .chars()
        .all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-'));
    has_valid_characters && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
}

/// Kubernetes' rule for the value of a label, which may be empty.
fn is_label_value(text: &str) -> bool {
    const PUNCTUATION: [char; 3] = ['-', '_', '.'];
    let has_valid_characters = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || PUNCTUATION.contains(&character));
    has_valid_characters
        && text.len() <= MAX_LABEL_VALUE_BYTES
        && !text.starts_with(PUNCTUATION)
        && !text.ends_with(PUNCTUATION)
}
