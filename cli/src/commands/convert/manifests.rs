//! The NodeConfig and the remaining MachineConfig, as they are printed.

use std::collections::BTreeMap;

use mco_crds::NodeConfigSpec;
use mco_crds::names::label::ROLE;
use mco_manifests::{Kind, Object};
use serde::Serialize;
use serde_json::{Value, json};

/// The annotations that tools keep about one stored object.
const BOOKKEEPING_ANNOTATIONS: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "argocd.argoproj.io/tracking-id",
    "config.kubernetes.io/origin",
];

/// An object whose fields are printed in the order in which people write them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest<Spec> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

impl<Spec> Manifest<Spec> {
    /// An object with the name, the labels and the annotations of `original`.
    pub(super) fn in_place_of(original: &Object, kind: Kind, spec: Spec) -> Self {
        let metadata = original.metadata();
        let mut labels = metadata.labels.unwrap_or_default();
        if kind == Kind::NodeConfig {
            labels.remove(ROLE);
        }
        let mut annotations = metadata.annotations.unwrap_or_default();
        annotations.retain(|key, _| !BOOKKEEPING_ANNOTATIONS.contains(&key.as_str()));
        Self {
            api_version: kind.resource().api_version,
            kind: kind.resource().kind,
            metadata: Metadata {
                name: original.name.clone(),
                labels,
                annotations,
            },
            spec,
        }
    }
}

/// The spec of a MachineConfig without what has moved to a NodeConfig.
///
/// A list that becomes empty stays, because an apply removes an absent field only if an earlier
/// apply has set it.
pub(super) fn remaining_spec(original: &Object, moved: &NodeConfigSpec) -> Value {
    let mut spec = original.spec();
    for list in ["files", "directories", "links"] {
        if let Some(Value::Array(entries)) = spec.pointer_mut(&format!("/config/storage/{list}")) {
            entries.retain(|entry| !moved.files.iter().any(|file| entry["path"] == file.path));
        }
    }
    if let Some(Value::Array(units)) = spec.pointer_mut("/config/systemd/units") {
        units.retain(|entry| !moved.units.iter().any(|unit| entry["name"] == unit.name));
    }
    if !moved.kernel_arguments.is_empty() {
        spec["kernelArguments"] = json!([]);
    }
    spec
}
