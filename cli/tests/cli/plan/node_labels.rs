//! A change to a Node's labels can move it to another pool.

use serde_json::{Value, json};

use super::dump::{DESIRED_CONFIG, Dump};
use crate::support::{custom_pool, kernel_argument_config};

fn node(name: &str, metadata_key: &str, entries: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, metadata_key: entries}})
}

#[test]
fn a_label_moves_only_its_node() {
    let mut dump = Dump::new(&[]);
    dump.objects
        .extend([custom_pool("infra"), kernel_argument_config("a", "infra")]);

    let plan = dump.plan(&[node("worker-3", "labels", json!({"infra": ""}))]);

    plan.assert_exit(1)
        .assert_prints(&["wave 1: worker-3 (from worker; reboot)", "1 node to update"]);
}

#[test]
fn a_label_that_no_pool_selects_changes_nothing() {
    Dump::new(&[])
        .plan(&[node("worker-3", "labels", json!({"rack": "7"}))])
        .assert_exit(0);
}

#[test]
fn an_unknown_node_or_a_config_set_by_hand_is_not_previewed() {
    let dump = Dump::new(&[]);

    dump.plan(&[node("other", "labels", json!({"infra": ""}))])
        .assert_exit(3)
        .assert_prints(&["Node/other", "no such node"]);
    dump.plan(&[node(
        "worker-3",
        "annotations",
        json!({DESIRED_CONFIG: "x"}),
    )])
    .assert_exit(3)
    .assert_prints(&["Node/worker-3", "by hand"]);
}

#[test]
fn deleting_a_node_is_not_previewed() {
    let dump = Dump::new(&[]);
    dump.folder
        .save_list("old.json", &[node("worker-3", "labels", json!({}))]);

    dump.mco("plan --delete old.json")
        .assert_exit(3)
        .assert_prints(&["deletes the node"]);
}
