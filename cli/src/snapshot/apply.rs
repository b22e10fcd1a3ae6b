//! Changes a snapshot as `kubectl apply` and `kubectl delete` would change the cluster.

use mco_crds::names::OS_IMAGE_CONFIG_MAP;
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::{Map, Value};

use super::objects::Snapshot;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const PREVIEWED_KINDS: [Kind; 4] = [
    Kind::RolloutPolicy,
    Kind::MachineConfig,
    Kind::MachineConfigPool,
    Kind::MachineConfiguration,
];

impl Snapshot {
    /// A generated MachineConfig, or an object of a kind that is not previewed, changes nothing.
    pub(crate) fn apply(&mut self, manifest: &Object, problems: &mut Vec<Problem>) {
        if !PREVIEWED_KINDS.contains(&manifest.kind) {
            if !is_unrelated_config_map(manifest) {
                problems.push(left_out_warning(manifest));
            }
            return;
        }

        let mut applied = manifest.clone();
        if let Some(live) = self.manifests.get(manifest.kind, &manifest.name) {
            applied.value = value_after_apply(live, manifest);
            if self.is_generated(live) {
                if applied.value["spec"] != live.value["spec"] {
                    problems.push(generated_warning(manifest));
                }
                return;
            }
        }
        self.put(applied);
    }

    pub(crate) fn delete(&mut self, manifest: &Object, problems: &mut Vec<Problem>) {
        if !PREVIEWED_KINDS.contains(&manifest.kind) {
            return;
        }

        match self.manifests.get(manifest.kind, &manifest.name) {
            None => problems.push(missing_warning(manifest)),
            Some(live) if self.is_generated(live) => problems.push(generated_warning(manifest)),
            Some(_) => self.remove(manifest.kind, &manifest.name),
        }

        // The operator would create a deleted built-in pool again.
        self.add_built_in_pools();
    }

    /// Whether applying a MachineConfig or a pool would create it, or change its spec or labels.
    /// Objects of other kinds are not compared.
    pub(crate) fn is_unapplied(&self, manifest: &Object) -> bool {
        if !matches!(manifest.kind, Kind::MachineConfig | Kind::MachineConfigPool) {
            return false;
        }
        let Some(live) = self.manifests.get(manifest.kind, &manifest.name) else {
            return true;
        };

        let applied = value_after_apply(live, manifest);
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

/// Most ConfigMaps belong to other programs. The one that names the OS image does change nodes.
fn is_unrelated_config_map(object: &Object) -> bool {
    object.kind == Kind::ConfigMap && object.name != OS_IMAGE_CONFIG_MAP
}

fn has_owner(object: &Object) -> bool {
    match object.value["metadata"]["ownerReferences"].as_array() {
        Some(owners) => !owners.is_empty(),
        None => false,
    }
}

fn left_out_warning(manifest: &Object) -> Problem {
    let remedy =
        "only MachineConfigs, pools, RolloutPolicies and the MachineConfiguration are previewed";
    manifest.problem(Severity::Warning, &[], "it is left out", remedy)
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

fn value_after_apply(live: &Object, manifest: &Object) -> Value {
    let mut value = live.value.clone();
    three_way_merge(&mut value, &last_applied(live), &manifest.value);
    value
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
