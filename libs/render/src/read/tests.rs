//! Holds the schema tables and the typed config together, so that no field can get lost.

use serde_json::{Value, json};

use super::ConformingSpec;
use super::schema::{Shape, spec_fields};
use crate::ignition::json::canonical_json;
use crate::ignition::{Version, merge};
use crate::report::Report;

/// A value with every field that the schema has below `shape`. No two strings are equal.
fn filled(shape: &Shape, path: &str) -> Value {
    match shape {
        Shape::String => path.into(),
        Shape::Boolean => true.into(),
        Shape::Integer => 1.into(),
        Shape::Opaque => Value::Null,
        Shape::List(item) => json!([filled(item, path)]),
        Shape::Object(fields) => {
            let mut object = json!({});
            for field in *fields {
                object[field.name] = filled(&field.shape, &format!("{path}/{}", field.name));
            }
            object
        }
    }
}

#[test]
fn every_field_of_the_schema_survives_typing_and_merging() {
    for version_text in ["2.2.0", "3.6.0"] {
        let version = Version::parse(version_text).unwrap();
        let mut raw_spec = filled(&Shape::Object(spec_fields(version)), "");
        raw_spec["config"]["ignition"]["version"] = version_text.into();
        let mut report = Report::new("every-field");
        let conforming = ConformingSpec::read(&raw_spec, &mut report);
        let expected = conforming.json.clone();

        let spec = conforming.into_typed(&mut report);
        let merged = merge(&[&spec.config]);

        assert_eq!(json!(spec.to_api_spec()), expected, "{version_text}");
        assert_eq!(canonical_json(&merged).unwrap(), expected["config"]);
    }
}
