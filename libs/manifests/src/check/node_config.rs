//! Finds the keys of a NodeConfig that its schema lacks.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use mco_crds::NodeConfig;
use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity};
use serde_json::{Map, Value, json};
use strsim::osa_distance;

use crate::object::Object;
use crate::problem::Problem;

/// The words of Ignition and of similar tools, each with the key that a NodeConfig has for it.
const SYNONYMS: [(&str, &str); 9] = [
    ("content", "text"),
    ("contents", "text"),
    ("inline", "text"),
    ("machineConfigPoolSelector", "pools"),
    ("permissions", "mode"),
    ("roles", "pools"),
    ("sshAuthorizedKeys", "sshKeys"),
    ("target", "link"),
    ("user", "owner"),
];

const MAX_TYPOS: usize = 2;

/// Only this much of an unknown key is compared with the known ones, which bounds the work.
const MAX_COMPARED_KEY_BYTES: usize = 64;

static SPEC_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let crd = json!(NodeConfig::crd());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
});

impl Object {
    /// An error for each key in the spec of a NodeConfig that this version does not know.
    pub fn check_keys_of_node_config(&self) -> Vec<Problem> {
        let mut errors = Vec::new();
        find_unknown_keys(
            &self.value["spec"],
            &SPEC_SCHEMA,
            &FieldPath::spec(),
            &mut errors,
        );
        errors
            .iter()
            .map(|error| Problem::of(error, self))
            .collect()
    }
}

fn find_unknown_keys(
    value: &Value,
    schema: &Value,
    field: &FieldPath,
    errors: &mut Vec<Diagnostic>,
) {
    if let Some(items) = value.as_array() {
        for (index, item) in items.iter().enumerate() {
            find_unknown_keys(item, &schema["items"], &field.index(index, None), errors);
        }
    }
    // A schema without properties describes a map, in which any key is allowed.
    let (Some(entries), Some(known)) = (value.as_object(), schema["properties"].as_object()) else {
        return;
    };
    for (key, entry) in entries {
        match known.get(key) {
            Some(schema) => find_unknown_keys(entry, schema, &field.key(key.clone()), errors),
            None => errors.push(describe_unknown_key(key, field, known)),
        }
    }
}

fn describe_unknown_key(key: &str, parent: &FieldPath, known: &Map<String, Value>) -> Diagnostic {
    let problem = "this key is unknown, so what it asks for would not be done".to_owned();
    let remedy = if let Some(intended) = intended_key(key, known) {
        format!("did you mean {intended}?")
    } else {
        let keys: Vec<_> = known.keys().map(String::as_str).collect();
        format!(
            "check its indentation; the keys here are {}",
            keys.join(", ")
        )
    };
    let mut error = Diagnostic::of_pool(Severity::Error, problem, remedy);
    error.field = parent.key(key.to_owned());
    error
}

fn intended_key<'a>(key: &str, known: &'a Map<String, Value>) -> Option<&'a str> {
    for (word, ours) in SYNONYMS {
        if word == key && known.contains_key(ours) {
            return Some(ours);
        }
    }
    let written = key[..key.floor_char_boundary(MAX_COMPARED_KEY_BYTES)].to_lowercase();
    let typos = |candidate: &&String| osa_distance(&written, &candidate.to_lowercase());
    let nearest = known.keys().min_by_key(typos)?;
    (typos(&nearest) <= MAX_TYPOS).then_some(nearest)
}
