//! Makes a document conform to the schema. A value of the wrong type is an error, an unknown key
//! is a warning, and both are dropped.

use mco_crds::diagnostic::{FieldPath, quoted};
use serde_json::{Number, Value};

use super::hints;
use super::raw::{Object, display_name};
use super::schema::{self, Field, Shape};
use crate::ignition::Version;
use crate::ignition::json::is_blank;
use crate::report::Report;

/// A copy of `spec` with only what the schema of `version` allows.
pub(super) fn conform(spec: &Value, version: Version, report: &mut Report) -> Value {
    let shape = Shape::Object(schema::spec_fields(version));
    let mut reader = Reader { version, report };
    reader.read_value(spec, &shape, &FieldPath::spec())
}

struct Reader<'a> {
    version: Version,
    report: &'a mut Report,
}

impl Reader<'_> {
    /// Returns null for a value that is dropped.
    fn read_value(&mut self, value: &Value, shape: &Shape, location: &FieldPath) -> Value {
        match (shape, value) {
            (_, Value::Null) => Value::Null,
            (Shape::Opaque, _) if is_blank(value) => Value::Null,
            // An opaque value is not copied: only its presence matters, and it can be very deep.
            (Shape::Opaque, _) => Value::Bool(true),
            (Shape::String, Value::String(_)) | (Shape::Boolean, Value::Bool(_)) => value.clone(),
            (Shape::Integer, Value::Number(number)) if let Some(integer) = as_integer(number) => {
                integer.into()
            }
            (Shape::Object(fields), Value::Object(object)) => {
                self.read_object(object, fields, location)
            }
            (Shape::List(item_shape), Value::Array(items)) => {
                self.read_list(items, item_shape, location)
            }
            _ => {
                let problem = format!("this is {}", describe_type(value));
                let remedy = hints::for_wrong_type(shape, value);
                self.report.error(location, problem, remedy);
                Value::Null
            }
        }
    }

    /// A dropped item stays in the list as a null, so that the others keep their indexes.
    fn read_list(&mut self, items: &[Value], item_shape: &Shape, location: &FieldPath) -> Value {
        let mut conforming = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let item_location = location.index(index, display_name(item));
            if item.is_null() {
                self.report.error(
                    &item_location,
                    "the list item is empty",
                    "fill it in or remove it",
                );
            }
            conforming.push(self.read_value(item, item_shape, &item_location));
        }
        Value::Array(conforming)
    }

    fn read_object(&mut self, object: &Object, fields: &[Field], location: &FieldPath) -> Value {
        let mut conforming = Object::new();
        for (key, value) in object {
            let key_location = location.key(key.clone());
            let Some(field) = find_field(fields, key, location) else {
                if !is_blank(value) {
                    let problem = format!("unknown key {} is ignored", quoted(key));
                    let remedy = hints::for_unknown_key(key, fields, self.version);
                    self.report.warn(&key_location, problem, remedy);
                }
                continue;
            };

            if field.since_minor > self.version.minor() {
                self.warn_of_newer_field(key, field, &key_location);
                continue;
            }
            if field.name != key {
                if object.contains_key(field.name) {
                    let problem = format!("{} is set twice", field.name);
                    self.report
                        .error(&key_location, problem, format!("remove {key}"));
                    continue;
                }
                let problem = format!("{key} is read as {}", field.name);
                self.report
                    .warn(&key_location, problem, "spell it that way");
            }

            if value.is_null() && is_scalar(&field.shape) {
                let problem = "the key has no value, so it is ignored";
                self.report
                    .warn(&key_location, problem, "fill it in or remove it");
            }
            let value = self.read_value(value, &field.shape, &key_location);
            if !value.is_null() {
                conforming.insert(field.name.into(), value);
            }
        }
        Value::Object(conforming)
    }

    fn warn_of_newer_field(&mut self, key: &str, field: &Field, location: &FieldPath) {
        let major = self.version.major();
        let minor = self.version.minor();
        let needed_minor = field.since_minor;
        self.report.warn(
            location,
            format!("{key} is ignored in Ignition {major}.{minor}.0"),
            format!("set ignition.version to {major}.{needed_minor}.0 or later"),
        );
    }
}

/// The keys of `spec` itself belong to the API server, which minds their case. All keys further
/// down belong to Ignition, which does not.
fn find_field<'a>(fields: &'a [Field], key: &str, parent: &FieldPath) -> Option<&'a Field> {
    let is_key_of_spec = parent.steps().len() == 1;
    if is_key_of_spec {
        fields.iter().find(|field| field.name == key)
    } else {
        fields
            .iter()
            .find(|field| field.name.eq_ignore_ascii_case(key))
    }
}

/// Programs write an empty list or mapping as null, but they leave out a scalar that is not set.
fn is_scalar(shape: &Shape) -> bool {
    matches!(shape, Shape::String | Shape::Integer | Shape::Boolean)
}

/// The API server reads `420.0` as `420`, so the renderer does too.
fn as_integer(number: &Number) -> Option<i64> {
    /// Below this size, a float holds every integer exactly.
    const EXACT_FLOAT_LIMIT: f64 = 1e15;

    if let Some(integer) = number.as_i64() {
        return Some(integer);
    }
    let float = number.as_f64()?;
    if float.fract() == 0.0 && float.abs() < EXACT_FLOAT_LIMIT {
        Some(float as i64)
    } else {
        None
    }
}

fn describe_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}
