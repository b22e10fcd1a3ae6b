//! What `kubectl apply` and `kubectl delete` would do to a state.

use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::Value;

use super::State;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const APPLIED_KINDS: [Kind; 4] = [
    Kind::RolloutPolicy,
    Kind::MachineConfig,
    Kind::MachineConfigPool,
    Kind::MachineConfiguration,
];

impl State {
    pub(crate) fn apply(&mut self, object: &Object, problems: &mut Vec<Problem>) {
        if !APPLIED_KINDS.contains(&object.kind) {
            let counts = object.kind != Kind::ConfigMap
                || object.name == mco_crds::names::OS_IMAGE_CONFIG_MAP;
            let remedy = "only MachineConfigs, pools, RolloutPolicies and the MachineConfiguration are previewed";
            return problems.extend(
                counts.then(|| object.problem(Severity::Warning, &[], "it is left out", remedy)),
            );
        }
        let mut applied = object.clone();
        if let Some(live) = self.manifests.get(object.kind, &object.name) {
            applied.value = live.value.clone();
            merge(&mut applied.value, &last_applied(live), &object.value);
            if self.is_generated(live) {
                let differs = applied.value["spec"] != live.value["spec"];
                return problems.extend(differs.then(|| restored(object)));
            }
        }
        self.put(applied);
    }

    /// Whether the cluster lacks a MachineConfig or a pool, or something that it sets.
    pub(crate) fn would_change(&self, object: &Object) -> bool {
        let differs = |live: &Object| {
            let mut applied = live.value.clone();
            merge(&mut applied, &last_applied(live), &object.value);
            applied["spec"] != live.value["spec"]
                || applied["metadata"]["labels"] != live.value["metadata"]["labels"]
        };
        [Kind::MachineConfig, Kind::MachineConfigPool].contains(&object.kind)
            && self
                .manifests
                .get(object.kind, &object.name)
                .is_none_or(differs)
    }

    pub(crate) fn delete(&mut self, object: &Object, problems: &mut Vec<Problem>) {
        if !APPLIED_KINDS.contains(&object.kind) {
            return;
        }
        if self
            .manifests
            .get(object.kind, &object.name)
            .is_some_and(|live| self.is_generated(live))
        {
            problems.push(restored(object));
        } else if !self.remove(object.kind, &object.name) {
            problems.push(object.problem(
                Severity::Warning,
                &[],
                "the cluster does not have it, so deleting it does nothing",
                "check the name",
            ));
        }
        // The operator would create them again.
        self.add_built_in_pools();
    }

    fn is_generated(&self, live: &Object) -> bool {
        live.kind == Kind::MachineConfig
            && self
                .source(&live.name)
                .is_none_or(|source| source.generated_by().is_some() && is_owned(live))
    }
}

fn last_applied(live: &Object) -> Value {
    let json = live.value["metadata"]["annotations"][LAST_APPLIED].as_str();
    json.and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

fn is_owned(object: &Object) -> bool {
    object.value["metadata"]["ownerReferences"]
        .as_array()
        .is_some_and(|owners| !owners.is_empty())
}

fn restored(object: &Object) -> Problem {
    let remedy = "override it with a MachineConfig of your own that sorts later";
    object.problem(
        Severity::Warning,
        &[],
        "a controller generates it and would undo this, so it is left as it is",
        remedy,
    )
}

/// kubectl's three-way merge for custom resources: it sets what the file has, removes what the file had last time and
/// no longer has, and leaves the rest. Lists are replaced whole.
fn merge(live: &mut Value, last: &Value, new: &Value) {
    let (Some(fields), Some(wanted)) = (live.as_object_mut(), new.as_object()) else {
        return live.clone_from(new);
    };
    fields.retain(|key, _| {
        wanted
            .get(key)
            .map_or(last.get(key).is_none(), |value| !value.is_null())
    });
    for (key, value) in wanted.iter().filter(|(_, value)| !value.is_null()) {
        merge(fields.entry(key).or_insert(Value::Null), &last[key], value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_an_earlier_apply_set_is_removed() {
        let mut live = json!({"spec": {"mine": 1, "theirs": 2, "nulled": 3, "list": [1, 2]}});
        merge(
            &mut live,
            &json!({"spec": {"mine": 1}}),
            &json!({"spec": {"nulled": null, "list": [3], "new": {"a": 1}}}),
        );
        assert_eq!(
            live,
            json!({"spec": {"theirs": 2, "list": [3], "new": {"a": 1}}})
        );
    }
}
