//! Finds the keys of a spec that the API server would drop.

use kube::CustomResourceExt;
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::{Value, json};

/// Only this much of an unknown key is compared with the known ones, which bounds the work.
const MAX_COMPARED_KEY_BYTES: usize = 64;

/// Checks the keys directly under `spec`, for the kinds that have no other check of those.
pub(super) fn check_keys_of_spec(object: &Object, problems: &mut Vec<Problem>) {
    let known_keys: &[&str] = match object.kind {
        Kind::KubeletConfig => &[
            "autoSizingReserved",
            "kubeletConfig",
            "logLevel",
            "machineConfigPoolSelector",
            "tlsSecurityProfile",
        ],
        Kind::ContainerRuntimeConfig => &["containerRuntimeConfig", "machineConfigPoolSelector"],
        Kind::Image => &[
            "additionalTrustedCA",
            "allowedRegistriesForImport",
            "externalRegistryHostnames",
            "imageStreamImportMode",
            "registrySources",
        ],
        Kind::Proxy => &[
            "httpProxy",
            "httpsProxy",
            "noProxy",
            "readinessEndpoints",
            "trustedCA",
        ],
        _ => return,
    };
    warn_of_unknown_keys(object, &["spec"], known_keys, problems);
}

/// Checks the keys of the mapping at `path`.
pub(super) fn warn_of_unknown_keys(
    object: &Object,
    path: &[&str],
    known_keys: &[&str],
    problems: &mut Vec<Problem>,
) {
    let mut value = &object.value;
    for step in path {
        value = &value[step];
    }
    let Some(fields) = value.as_object() else {
        return;
    };

    for key in fields.keys() {
        if known_keys.contains(&key.as_str()) {
            continue;
        }
        let mut key_path = path.to_vec();
        key_path.push(key);
        let suggestion = most_similar_key(key, known_keys);
        problems.push(object.problem(
            Severity::Warning,
            &key_path,
            "this key is unknown, and is ignored",
            &format!("check its indentation, or did you mean {suggestion}?"),
        ));
    }
}

fn most_similar_key<'a>(key: &str, known_keys: &[&'a str]) -> &'a str {
    let compared = &key[..key.floor_char_boundary(MAX_COMPARED_KEY_BYTES)];
    let candidates = known_keys.iter().copied();
    let nearest = candidates.min_by_key(|known| strsim::osa_distance(compared, known));
    nearest.unwrap_or_default()
}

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
