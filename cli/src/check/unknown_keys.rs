//! Finds the keys of a spec that its CRD does not describe.

use kube::CustomResourceExt;
use serde_json::{Value, json};

/// The schema of the `spec` of the kind `K`.
pub(super) fn spec_schema<K: CustomResourceExt>() -> Value {
    let crd = json!(K::crd());
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"].clone()
}

/// The dotted paths of the keys that `value` has and `schema` lacks.
pub(super) fn unknown_keys(value: &Value, schema: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    match value {
        Value::Array(items) => {
            for item in items {
                paths.extend(unknown_keys(item, &schema["items"]));
            }
        }
        // A schema without properties describes a map, in which any key is allowed.
        Value::Object(fields) if schema["properties"].is_object() => {
            for (key, field) in fields {
                let field_schema = &schema["properties"][key];
                if field_schema.is_null() {
                    paths.push(key.clone());
                    continue;
                }
                for inner_path in unknown_keys(field, field_schema) {
                    paths.push(format!("{key}.{inner_path}"));
                }
            }
        }
        _ => {}
    }
    paths
}
