//! Makes a field go when a release drops it, even if kubectl installed the object first.
//!
//! Server-side apply removes a field only when its last manager lets go of it. Whoever installed
//! an object before we took it over still manages every field that we have not changed since. So
//! before an apply, we take the fields that it drops out of that installer's `managedFields`.
//!
//! A set of fields is a tree in Kubernetes' format `FieldsV1`. Its keys are `f:<name>` for a field,
//! `k:<JSON>` for the list item with those keys, `v:<JSON>` for a list item by its value, and `.`
//! for the parent itself.

use serde_json::{Map, Value};

type FieldSet = Map<String, Value>;

/// The manager that our applies record.
const OPERATOR: &str = "machine-config-operator";
/// The manager that `kubectl apply --server-side` records.
const KUBECTL: &str = "kubectl";

/// Maps whose keys are independent of each other, and to which an administrator may have added.
const MAPS: [&str; 4] = ["f:annotations", "f:labels", "f:data", "f:binaryData"];

/// The `managedFields` of `live`, with the installers' claims taken off the fields that we applied
/// before and `manifest` lacks. Returns `None` if there are no such claims.
pub(super) fn without_dropped(live: &Value, manifest: &Value) -> Option<Vec<Value>> {
    let stored = live["metadata"]["managedFields"].as_array()?;
    let ours = stored.iter().find(|entry| is_our_apply(entry))?;
    let our_fields = ours["fieldsV1"].as_object()?;

    let mut entries = stored.clone();
    for entry in &mut entries {
        if is_installer(entry)
            && let Some(Value::Object(their_fields)) = entry.get_mut("fieldsV1")
        {
            remove_dropped(their_fields, our_fields, manifest);
        }
    }
    (entries != *stored).then_some(entries)
}

fn is_our_apply(entry: &Value) -> bool {
    entry["manager"] == OPERATOR && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// Any other program that uses server-side apply has said that it wants its fields to stay.
fn is_installer(entry: &Value) -> bool {
    let merely_wrote = entry["operation"] == "Update" || entry["manager"] == KUBECTL;
    merely_wrote && entry["subresource"].is_null()
}

/// Removes from `theirs` what `ours` has and `manifest` lacks. All three describe the same place
/// in the object.
fn remove_dropped(theirs: &mut FieldSet, ours: &FieldSet, manifest: &Value) {
    for (key, our_children) in ours {
        let (Some(Value::Object(their_children)), Value::Object(our_children)) =
            (theirs.get_mut(key), our_children)
        else {
            continue;
        };
        if key == "." {
            continue;
        }

        let kept = find_in(manifest, key);
        let is_dropped_block = kept.is_none() && !is_collection(key, our_children);
        if is_dropped_block {
            // A dropped block goes whole. The installer also manages the defaults that the API
            // server filled in, and those alone would make an invalid block, such as a probe that
            // has a period and no action.
            if has_installed(their_children, our_children) {
                theirs.remove(key);
            }
            continue;
        }
        if their_children.is_empty() {
            continue;
        }

        remove_dropped(their_children, our_children, kept.unwrap_or(&Value::Null));
        if kept.is_none() {
            their_children.remove(".");
        }
        if their_children.is_empty() {
            theirs.remove(key);
        }
    }
}

fn is_collection(key: &str, children: &FieldSet) -> bool {
    let is_list_item = |child: &String| child.starts_with("k:") || child.starts_with("v:");
    MAPS.contains(&key) || children.keys().any(is_list_item)
}

/// Tells the installer of a block from someone who has only added a field to it.
fn has_installed(theirs: &FieldSet, ours: &FieldSet) -> bool {
    let has_created_block = theirs.contains_key(".");
    has_created_block || shares_a_field(theirs, ours)
}

fn shares_a_field(theirs: &FieldSet, ours: &FieldSet) -> bool {
    if theirs.is_empty() || ours.is_empty() {
        return true;
    }
    ours.iter().any(
        |(key, our_children)| match (theirs.get(key), our_children) {
            (Some(Value::Object(theirs)), Value::Object(ours)) => shares_a_field(theirs, ours),
            _ => false,
        },
    )
}

/// The part of `parent` that one key of a field set stands for.
fn find_in<'a>(parent: &'a Value, key: &str) -> Option<&'a Value> {
    let (prefix, text) = key.split_once(':')?;
    if prefix == "f" {
        return parent.get(text);
    }

    let wanted: Value = serde_json::from_str(text).ok()?;
    let mut items = parent.as_array()?.iter();
    match (prefix, &wanted) {
        ("k", Value::Object(keys)) => items.find(|item| has_keys(item, keys)),
        _ => items.find(|item| **item == wanted),
    }
}

/// A manifest may leave out a key that has a default, such as the protocol of a port.
fn has_keys(item: &Value, keys: &Map<String, Value>) -> bool {
    keys.iter()
        .all(|(name, value)| item.get(name).is_none_or(|found| found == value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What another manager still has after we, who had applied `ours`, apply `manifest`.
    fn left_to(manager: &str, theirs: &Value, ours: Value, manifest: Value) -> Option<Value> {
        let entries = json!([
            {"manager": manager, "operation": "Apply", "fieldsV1": theirs},
            {"manager": OPERATOR, "operation": "Apply", "fieldsV1": ours},
        ]);
        let live = json!({"metadata": {"managedFields": entries}});
        Some(without_dropped(&live, &manifest)?[0]["fieldsV1"].clone())
    }

    #[test]
    fn nothing_is_written_while_nothing_is_dropped() {
        let port = r#"k:{"port":1,"protocol":"TCP"}"#;
        let fields = json!({"f:ports": {port: {".": {}, "f:port": {}}}, "f:set": {"v:1": {}}});
        let manifest = json!({"ports": [{"port": 1}], "set": [1]});

        assert_eq!(left_to(KUBECTL, &fields, fields.clone(), manifest), None);
    }

    #[test]
    fn a_dropped_list_or_map_keeps_the_entries_that_were_never_ours() {
        let theirs = json!({"f:set": {"v:1": {}, "v:2": {}}, "f:data": {"f:a": {}, "f:b": {}}});
        let ours = json!({"f:set": {"v:1": {}}, "f:data": {"f:a": {}}});

        let left = left_to(KUBECTL, &theirs, ours, json!({}));

        assert_eq!(
            left.unwrap(),
            json!({"f:set": {"v:2": {}}, "f:data": {"f:b": {}}})
        );
    }

    #[test]
    fn a_field_that_someone_only_added_to_a_dropped_block_stays_theirs() {
        let theirs = json!({"f:resources": {"f:limits": {"f:cpu": {}}}});
        let ours = json!({"f:resources": {"f:limits": {"f:memory": {}}}});

        assert_eq!(left_to(KUBECTL, &theirs, ours, json!({})), None);
    }

    #[test]
    fn another_program_that_applies_a_field_keeps_it() {
        let fields = json!({"f:a": {}});

        assert_eq!(left_to("other", &fields, fields.clone(), json!({})), None);
    }
}
