//! Tells a patch, which sets only some fields, from a whole object.

use mco_crds::names::{MASTER, WORKER, label};
use mco_manifests::{Compliance, Form, Kind, Object};
use serde_json::{Value, json};

use crate::snapshot::GENERATOR_KINDS;

const POOL_SELECTOR: &str = "machineConfigPoolSelector";
const CONFIG_SELECTOR: &str = "machineConfigSelector";

/// Whether the object says nothing that could be checked.
pub(super) fn only_names_its_target(object: &Object) -> bool {
    // Hive's patches have the kind of their target, and the patch itself as a string.
    let is_patch_of_hive = object.value["patch"].is_string() && object.value["metadata"].is_null();
    is_patch_of_hive
        || object.form == Form::Policy(Compliance::MustNotHave)
        || object.value["$patch"] == "delete"
}

/// Whether the object lacks what every whole one has, in a way that is no likely mistake.
pub(super) fn has_shape_of_patch(object: &Object) -> bool {
    let spec = &object.value["spec"];
    let may_be_partial = object.form == Form::Policy(Compliance::MustHave);
    match object.kind {
        Kind::MachineConfigPool => {
            let exists_anyway = [MASTER, WORKER].contains(&object.name.as_str()) || may_be_partial;
            let parts = [spec, &object.value, &object.value["metadata"]];
            let was_meant_whole = parts.into_iter().any(has_selector_like_key);
            spec[CONFIG_SELECTOR].is_null() && (exists_anyway || !was_meant_whole)
        }
        Kind::MachineConfig => {
            let has_role = !object.value["metadata"]["labels"][label::ROLE].is_null();
            let lacks_version = spec["config"].is_object() && spec["config"]["ignition"].is_null();
            may_be_partial && (!has_role || lacks_version)
        }
        kind if GENERATOR_KINDS.contains(&kind) => may_be_partial && spec[POOL_SELECTOR].is_null(),
        Kind::NodeConfig => may_be_partial && spec["pools"].is_null(),
        _ => may_be_partial && object.name.is_empty(),
    }
}

/// A selector of nodes counts, and so does a selector that is misspelled or in the wrong place.
fn has_selector_like_key(mapping: &Value) -> bool {
    let mut keys = mapping
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    keys.any(|key| key.to_lowercase().contains("select"))
}

/// Fills in what a patch may leave to its target, so that the usual checks apply to the rest.
pub(super) fn complete(patch: &mut Object) {
    remove_directives(&mut patch.value);
    if patch.value["spec"].is_null() {
        patch.value["spec"] = json!({});
    }
    let Some(Value::Object(spec)) = patch.value.get_mut("spec") else {
        return;
    };

    let selects_nothing_known = json!({"matchLabels": {"mco-rs.dev/patched": ""}});
    if patch.kind == Kind::MachineConfigPool {
        spec.entry("nodeSelector").or_insert(selects_nothing_known);
    } else if patch.kind == Kind::NodeConfig {
        spec.entry("pools").or_insert(json!([WORKER]));
    } else if GENERATOR_KINDS.contains(&patch.kind) {
        spec.entry(POOL_SELECTOR).or_insert(selects_nothing_known);
    } else if let Some(Value::Object(config)) = spec.get_mut("config") {
        config
            .entry("ignition")
            .or_insert(json!({"version": "3.2.0"}));
    }
}

/// Removes the keys, such as `$patch`, that tell kustomize how to merge.
fn remove_directives(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_directives),
        Value::Object(fields) => {
            fields.retain(|key, _| !key.starts_with('$'));
            fields.values_mut().for_each(remove_directives);
        }
        _ => {}
    }
}
