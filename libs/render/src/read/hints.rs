//! Guesses what a user meant by an unknown key or a value of the wrong type, and words the remedy.

use serde_json::Value;

use super::schema::{self, Field, Shape};
use crate::ignition::Version;

/// Longer keys are not compared with the schema's, because the comparison is slow on long text.
const MISSPELLING_LENGTH_LIMIT: usize = 64;

/// The remedy for a key that is not among `siblings`, the fields that its mapping may have.
pub(super) fn for_unknown_key(key: &str, siblings: &[Field], version: Version) -> String {
    match (key, version) {
        ("enable", Version::V3(_)) => return "it belongs to Ignition 2.x, so write enabled".into(),
        ("filesystem", Version::V3(_)) => return "it belongs to Ignition 2.x, so remove it".into(),
        // Butane is the YAML format from which people usually compile their Ignition configs.
        ("inline" | "local", _) => return "it is Butane's; write source with a data: URL".into(),
        _ => {}
    }

    if let Some(field) = siblings
        .iter()
        .find(|field| is_misspelling(key, field.name))
    {
        return format!("did you mean {}?", field.name);
    }
    match shallowest_place(key, schema::spec_fields(version)) {
        Some(place) => format!("check its indentation: it belongs at spec.{place}"),
        None => "remove it".into(),
    }
}

/// Allows one typing mistake, and one more for every six characters.
fn is_misspelling(key: &str, name: &str) -> bool {
    let allowed_mistakes = 1 + key.len() / 6;
    key.len() < MISSPELLING_LENGTH_LIMIT
        && strsim::damerau_levenshtein(key, name) <= allowed_mistakes
}

/// The shallowest place at or below `fields` where the schema has `key`, as a dotted path.
fn shallowest_place(key: &str, fields: &[Field]) -> Option<String> {
    let mut places = Vec::new();
    for field in fields {
        if let Some(place) = place_within(key, field) {
            places.push(place);
        }
    }
    places
        .into_iter()
        .min_by_key(|place| place.matches('.').count())
}

fn place_within(key: &str, field: &Field) -> Option<String> {
    let name = field.name;
    if name == key {
        return Some(name.into());
    }
    match &field.shape {
        Shape::Object(inner) => Some(format!("{name}.{}", shallowest_place(key, inner)?)),
        Shape::List(Shape::Object(inner)) => {
            Some(format!("{name}[].{}", shallowest_place(key, inner)?))
        }
        _ => None,
    }
}

/// The remedy for finding `found` where the schema has `expected`.
pub(super) fn for_wrong_type(expected: &Shape, found: &Value) -> String {
    match expected {
        Shape::String if found.is_boolean() || found.is_number() => {
            "write a string, in quotes".into()
        }
        Shape::String | Shape::Opaque => "write a string".into(),
        Shape::Boolean => "write true or false, without quotes".into(),
        Shape::Integer => "write a whole number, without quotes".into(),
        Shape::List(_) => "write a list, with \"- \" before each item".into(),
        Shape::Object(fields) => {
            let examples: Vec<_> = fields.iter().take(3).map(|field| field.name).collect();
            format!("write a mapping with keys such as {}", examples.join(", "))
        }
    }
}
