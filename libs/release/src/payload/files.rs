//! Recognises the files of a release that hold manifests, and parses them.

use mco_manifests::{SyntaxError, parse_documents};
use serde_json::Value;

/// Whether a release's file of this name is read as manifests. Case matters.
pub fn is_manifest_file(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")
}

/// Parses the documents of a text, and replaces each list with its items.
pub(super) fn parse_objects(text: &str) -> Result<Vec<Value>, SyntaxError> {
    let mut objects = Vec::new();
    for mut document in parse_documents(text)? {
        let kind = document["kind"].as_str().unwrap_or_default();
        if kind.ends_with("List")
            && let Some(Value::Array(items)) = document.get_mut("items")
        {
            objects.append(items);
        } else {
            objects.push(document);
        }
    }
    Ok(objects)
}
