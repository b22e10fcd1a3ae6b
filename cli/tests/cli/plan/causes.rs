//! Each change names the objects that cause it, and no others.

use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::{file_config, ignition_config};

/// The causes of each change, by the item's name.
fn causes(pool: &Value) -> Value {
    let mut causes = json!({});
    for change in pool["changes"].as_array().unwrap() {
        let objects = change["causedBy"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cause| &cause["object"]);
        causes[change["item"]["name"].as_str().unwrap()] = objects.cloned().collect();
    }
    causes
}

#[test]
fn an_edit_is_blamed_only_for_the_items_in_which_it_differs() {
    let with_modes = |private_mode: u32| {
        let files = json!([{"path": "/a", "mode": 0o600}, {"path": "/b", "mode": private_mode}]);
        ignition_config("60-modes", json!({"storage": {"files": files}}))
    };
    let contents = |name, path, text| file_config(name, path, 0o644, text);
    let dump = Dump::new(&[
        contents("50-a", "/a", "a"),
        contents("50-b", "/b", "b"),
        with_modes(0o600),
    ]);

    let pool = dump.plan_of_workers(&[contents("50-a", "/a", "new"), with_modes(0o400)]);

    let expected = json!({"/a": ["MachineConfig/50-a"], "/b": ["MachineConfig/60-modes"]});
    assert_eq!(causes(&pool), expected);
}

#[test]
fn a_deletion_is_blamed_for_what_it_uncovers() {
    let overriding = file_config("60-b", "/a", 0o644, "b");
    let dump = Dump::new(&[file_config("50-a", "/a", 0o644, "a"), overriding.clone()]);
    dump.folder.save_list("old.json", &[overriding]);

    let plan = dump.mco("plan --delete old.json -o json").json();

    let expected = json!([{"object": "MachineConfig/60-b", "file": "old.json", "line": 5}]);
    assert_eq!(plan["pools"][0]["changes"][0]["causedBy"], expected);
}
