//! Changes a snapshot as `kubectl apply` and `kubectl delete` would change the cluster.

use std::collections::BTreeMap;

use mco_manifests::{Form, Kind, Object, Problem};
use mco_render::{HostConfig, Item, Severity};
use serde_json::{Map, Value};

use super::objects::Snapshot;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The annotations that act on nodes begin with one of these.
const ACTIVE_ANNOTATIONS: [&str; 3] = [
    "kubeletconfig.experimental",
    "performance.openshift.io/",
    "machineconfiguration.openshift.io/desired",
];

impl Snapshot {
    /// Stores the object as it is after the apply, and returns whether that is a change. A generated
    /// MachineConfig stays as it is. The fields that only an `earlier_manifest` has are removed.
    pub(crate) fn apply(
        &mut self,
        manifest: &Object,
        earlier_manifest: Option<&Object>,
        problems: &mut Vec<Problem>,
    ) -> bool {
        let mut applied = manifest.clone();
        if let Some(live) = self.manifests.counterpart(manifest) {
            applied.value = value_after_apply(live, manifest, earlier_manifest);
            if self.is_generated(live) {
                if applied.spec() != live.spec() {
                    problems.push(generated_warning(manifest));
                }
                return false;
            }
            if !differs(&applied, live) {
                // This keeps what is known of the live object, and lets problems name the file.
                self.manifests.put(applied);
                return false;
            }
        }
        self.put(applied);
        true
    }

    /// Returns whether the object was there, and is gone now.
    pub(crate) fn delete(&mut self, manifest: &Object, problems: &mut Vec<Problem>) -> bool {
        let Some(live) = self.manifests.counterpart(manifest) else {
            // Most ConfigMaps and Secrets are never read, so the cluster may well have this one.
            if self.configs_generated_from(manifest).is_empty() && !manifest.kind.holds_data() {
                problems.push(missing_warning(manifest));
            }
            return false;
        };
        if self.is_generated(live) {
            problems.push(generated_warning(manifest));
            return false;
        }

        self.remove(manifest);
        // The operator would create a deleted built-in pool again.
        self.add_built_in_pools();
        true
    }

    /// Whether applying a NodeConfig, a MachineConfig or a pool would create it, or change its spec
    /// or labels. Objects of other kinds are not compared.
    pub(crate) fn is_unapplied(&self, manifest: &Object) -> bool {
        let compared = [
            Kind::NodeConfig,
            Kind::MachineConfig,
            Kind::MachineConfigPool,
        ];
        if !compared.contains(&manifest.kind) {
            return false;
        }
        let Some(live) = self.manifests.get(manifest.kind, &manifest.name) else {
            return true;
        };

        let applied = value_after_apply(live, manifest, None);
        applied["spec"] != live.value["spec"]
            || applied["metadata"]["labels"] != live.value["metadata"]["labels"]
    }

    /// Whether this is a MachineConfig that a controller writes, and would restore.
    fn is_generated(&self, live: &Object) -> bool {
        if live.kind != Kind::MachineConfig {
            return false;
        }
        match self.source(&live.name) {
            Some(source) => source.generated_by().is_some() && has_owner(live),
            // A MachineConfig that is not a source is a rendered config.
            None => true,
        }
    }
}

/// Whether two versions of an object differ in anything that an operator acts on.
pub(crate) fn differs(first: &Object, second: &Object) -> bool {
    first.spec() != second.spec()
        || fields_beside_spec(first) != fields_beside_spec(second)
        || labels_of(first) != labels_of(second)
        || active_annotations(first) != active_annotations(second)
}

/// Some kinds have no spec, and keep what they say in fields such as `data`.
fn fields_beside_spec(object: &Object) -> Vec<(&String, &Value)> {
    if !matches!(object.kind, Kind::Other(_) | Kind::ConfigMap | Kind::Secret) {
        return Vec::new();
    }
    let mut fields: Vec<_> = object.value.as_object().into_iter().flatten().collect();
    let usual_keys = ["apiVersion", "kind", "metadata", "spec", "status"];
    fields.retain(|(key, _)| !usual_keys.contains(&key.as_str()));
    fields
}

fn labels_of(object: &Object) -> BTreeMap<String, String> {
    object.metadata().labels.unwrap_or_default()
}

fn active_annotations(object: &Object) -> BTreeMap<String, String> {
    let mut annotations = object.metadata().annotations.unwrap_or_default();
    if object.kind == Kind::Node {
        // A template may use any annotation of a node.
        annotations.remove(LAST_APPLIED);
        return annotations;
    }
    annotations.retain(|key, _| {
        ACTIVE_ANNOTATIONS
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    annotations
}

fn has_owner(object: &Object) -> bool {
    match object.value["metadata"]["ownerReferences"].as_array() {
        Some(owners) => !owners.is_empty(),
        None => false,
    }
}

fn generated_warning(manifest: &Object) -> Problem {
    let problem = "a controller generates it and would undo this, so it is left as it is";
    let remedy = "override it with a MachineConfig of your own that sorts later";
    manifest.problem(Severity::Warning, &[], problem, remedy)
}

fn missing_warning(manifest: &Object) -> Problem {
    let problem = "the cluster does not have it, so deleting it does nothing";
    manifest.problem(Severity::Warning, &[], problem, "check the name")
}

fn value_after_apply(live: &Object, manifest: &Object, earlier_manifest: Option<&Object>) -> Value {
    let mut value = merge(live, &last_applied(live), manifest);
    if let Some(earlier) = earlier_manifest {
        value = merge(&Object::new(live.kind, value), &earlier.value, manifest);
    }
    if manifest.form == Form::Butane {
        keep_compressed_sources(&mut value, live, manifest);
    }
    value
}

/// The live object with the fields of `patch` set, and none removed.
pub(crate) fn merged_onto(live: &Object, patch: &Object) -> Object {
    Object::new(live.kind, merge(live, &Value::Null, patch))
}

fn merge(live: &Object, last_applied: &Value, manifest: &Object) -> Value {
    // kubectl adds an annotation of its own to each manifest, so it never removes them all.
    let mut applied = manifest.value.clone();
    if let Some(Value::Object(metadata)) = applied.get_mut("metadata")
        && metadata.get("annotations").is_none_or(Value::is_null)
    {
        metadata.insert("annotations".to_owned(), Value::Object(Map::new()));
    }

    let mut value = live.value.clone();
    three_way_merge(&mut value, last_applied, &applied);
    // The API server ignores the status in a manifest.
    value["status"] = live.value["status"].clone();
    value
}

/// We cannot reproduce the bytes of Butane's compressor. So if the cluster has a compressed file
/// with the same contents, that is taken to be what Butane gives.
fn keep_compressed_sources(applied: &mut Value, live: &Object, manifest: &Object) {
    const FILES: &str = "/spec/config/storage/files";
    let Ok(old) = HostConfig::read(&live.name, &live.value["spec"]) else {
        return;
    };
    let Ok(new) = HostConfig::read(&manifest.name, &manifest.value["spec"]) else {
        return;
    };
    let Some(Value::Array(files)) = applied.pointer_mut(FILES) else {
        return;
    };

    for live_file in live
        .value
        .pointer(FILES)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
    {
        let item = Item::Path(live_file["path"].as_str().unwrap_or_default().to_owned());
        let contents_in = |config: &HostConfig| config.describe(&item)?.contents;
        if live_file["contents"]["compression"] == "gzip"
            && contents_in(&old) == contents_in(&new)
            && let Some(file) = files
                .iter_mut()
                .find(|file| file["path"] == live_file["path"])
        {
            file["contents"] = live_file["contents"].clone();
        }
    }
}

/// The manifest that kubectl last applied to an object, or null if that is unknown.
fn last_applied(live: &Object) -> Value {
    match live.value["metadata"]["annotations"][LAST_APPLIED].as_str() {
        Some(json) => serde_json::from_str(json).unwrap_or_default(),
        None => Value::Null,
    }
}

/// Merges as kubectl does for custom resources. It sets the fields that the manifest has, removes
/// those that the last applied manifest had and this one lacks, and leaves the rest. A null removes
/// a field, and a list is replaced as a whole.
fn three_way_merge(live: &mut Value, last_applied: &Value, manifest: &Value) {
    if let Some(manifest_fields) = manifest.as_object()
        && let Some(live_fields) = live.as_object_mut()
    {
        merge_fields(live_fields, last_applied, manifest_fields);
    } else {
        live.clone_from(manifest);
    }
}

fn merge_fields(
    live_fields: &mut Map<String, Value>,
    last_applied: &Value,
    manifest_fields: &Map<String, Value>,
) {
    live_fields
        .retain(|key, _| manifest_fields.contains_key(key) || last_applied.get(key).is_none());

    for (key, value) in manifest_fields {
        if value.is_null() {
            live_fields.remove(key);
        } else {
            let live_value = live_fields.entry(key).or_insert(Value::Null);
            three_way_merge(live_value, &last_applied[key], value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_an_earlier_apply_set_is_removed() {
        let mut live = json!({"spec": {"mine": 1, "theirs": 2, "nulled": 3, "list": [1, 2]}});
        let last_applied = json!({"spec": {"mine": 1}});
        let manifest = json!({"spec": {"nulled": null, "list": [3], "new": {"a": 1}}});

        three_way_merge(&mut live, &last_applied, &manifest);

        let expected = json!({"spec": {"theirs": 2, "list": [3], "new": {"a": 1}}});
        assert_eq!(live, expected);
    }
}
