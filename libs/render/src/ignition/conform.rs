//! Holds a document against the schema: wrong types are errors, unknown keys are warnings, and both are dropped.

use serde_json::{Map, Value};

use super::Version;
use super::schema::{self, Field, Shape};
use crate::FieldPath;
use crate::report::Report;
use crate::tree::{is_blank, subject};
use mco_crds::diagnostic::quoted;

/// A copy of `spec` with only what the schema of `version` allows.
pub(super) fn spec(spec: &Value, version: Version, report: &mut Report) -> Value {
    let shape = Shape::Object(schema::spec(version));
    Reader { version, report }.value(spec, &shape, &FieldPath::spec())
}

/// The value at `key`. Ignition matches keys without regard to case, so configs in the wild depend on it.
pub(super) fn lookup<'a>(object: &'a Value, key: &str) -> &'a Value {
    let loosely = || {
        object
            .as_object()?
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    };
    object.get(key).or_else(loosely).unwrap_or(&Value::Null)
}

struct Reader<'a, 'b> {
    version: Version,
    report: &'a mut Report<'b>,
}

impl Reader<'_, '_> {
    fn value(&mut self, value: &Value, shape: &Shape, path: &FieldPath) -> Value {
        match (shape, value) {
            (_, Value::Null) => Value::Null,
            (Shape::Opaque, _) if is_blank(value) => Value::Null,
            // Only the presence of these matters, and their depth is unbounded.
            (Shape::Opaque, _) => Value::Bool(true),
            (Shape::Text, Value::String(_)) | (Shape::Bool, Value::Bool(_)) => value.clone(),
            (Shape::Int, Value::Number(number)) if let Some(whole) = whole(number) => whole.into(),
            (Shape::Object(fields), Value::Object(object)) => self.object(object, fields, path),
            (Shape::List(item, _), Value::Array(items)) => {
                let read = |(index, value): (usize, &Value)| {
                    let path = path.index(index, subject(value));
                    if value.is_null() {
                        self.report.error(
                            &path,
                            "the list item is empty",
                            "fill it in or remove it",
                        );
                    }
                    self.value(value, item, &path)
                };
                items.iter().enumerate().map(read).collect()
            }
            _ => {
                self.report.error(
                    path,
                    format!("this is {}", kind(value)),
                    remedy(shape, value),
                );
                Value::Null
            }
        }
    }

    fn object(&mut self, object: &Map<String, Value>, fields: &[Field], path: &FieldPath) -> Value {
        let (Version::V2(minor) | Version::V3(minor)) = self.version;
        // The keys of `spec` itself are the API server's, which minds their case.
        let any_case = path.steps().len() > 1;
        let mut out = Map::new();
        for (key, value) in object {
            let path = path.key(key.clone());
            let matches = |field: &&Field| {
                field.name == key || any_case && field.name.eq_ignore_ascii_case(key)
            };
            match fields.iter().find(matches) {
                None if is_blank(value) => {}
                None => self.report.warn(
                    &path,
                    format!("unknown key {} is ignored", quoted(key)),
                    self.hint(key, fields),
                ),
                Some(field) if field.since > minor => {
                    let major = if matches!(self.version, Version::V2(_)) {
                        2
                    } else {
                        3
                    };
                    let remedy =
                        format!("set ignition.version to {major}.{}.0 or later", field.since);
                    self.report.warn(
                        &path,
                        format!("{key} is ignored in Ignition {major}.{minor}.0"),
                        remedy,
                    );
                }
                Some(field) if field.name != key && object.contains_key(field.name) => {
                    self.report.error(
                        &path,
                        format!("{} is set twice", field.name),
                        format!("remove {key}"),
                    );
                }
                Some(field) => {
                    if field.name != key {
                        self.report.warn(
                            &path,
                            format!("{key} is read as {}", field.name),
                            "spell it that way",
                        );
                    }
                    let value = self.value(value, &field.shape, &path);
                    if !value.is_null() {
                        out.insert(field.name.into(), value);
                    }
                }
            }
        }
        Value::Object(out)
    }

    fn hint(&self, key: &str, siblings: &[Field]) -> String {
        let near = |field: &&Field| {
            key.len() < 64 && strsim::damerau_levenshtein(key, field.name) <= 1 + key.len() / 6
        };
        match key {
            "filesystem" | "enable" if matches!(self.version, Version::V3(_)) => {
                let remedy = if key == "enable" {
                    "write enabled"
                } else {
                    "remove it"
                };
                format!("it belongs to Ignition 2.x, so {remedy}")
            }
            "inline" | "local" => "it is Butane's; write source with a data: URL".into(),
            _ if let Some(field) = siblings.iter().find(near) => {
                format!("did you mean {}?", field.name)
            }
            _ if let Some(home) = home_of(key, schema::spec(self.version)) => {
                format!("check its indentation: it belongs at spec.{home}")
            }
            _ => "remove it".into(),
        }
    }
}

/// The shallowest place where the schema has `key`.
fn home_of(key: &str, fields: &[Field]) -> Option<String> {
    let below = |field: &Field| match &field.shape {
        _ if field.name == key => Some(key.to_owned()),
        Shape::Object(inner) => Some(format!("{}.{}", field.name, home_of(key, inner)?)),
        Shape::List(Shape::Object(inner), _) => {
            Some(format!("{}[].{}", field.name, home_of(key, inner)?))
        }
        _ => None,
    };
    fields
        .iter()
        .filter_map(below)
        .min_by_key(|home| home.matches('.').count())
}

/// The API server reads `420.0` as `420`, so we do.
fn whole(number: &serde_json::Number) -> Option<i64> {
    number.as_i64().or_else(|| {
        number
            .as_f64()
            .filter(|n| n.fract() == 0.0 && n.abs() < 1e15)
            .map(|n| n as i64)
    })
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

fn remedy(shape: &Shape, found: &Value) -> String {
    match (shape, found) {
        (Shape::Text, Value::Bool(_) | Value::Number(_)) => "write a string, in quotes".into(),
        (Shape::Text | Shape::Opaque, _) => "write a string".into(),
        (Shape::Bool, _) => "write true or false, without quotes".into(),
        (Shape::Int, _) => "write a whole number, without quotes".into(),
        (Shape::List(..), _) => "write a list, with \"- \" before each item".into(),
        (Shape::Object(fields), _) => {
            let keys: Vec<_> = fields.iter().take(3).map(|field| field.name).collect();
            format!("write a mapping with keys such as {}", keys.join(", "))
        }
    }
}
