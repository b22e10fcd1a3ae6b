//! Reads manifests through the public API, and checks what the problems point at.
//!
//! The CLI's tests cover the many ways in which people save files.

#![cfg(test)]

use mco_crds::diagnostic::Severity;
use mco_manifests::{Kind, Manifests, Place, Problem, Secrets, Subfolders, read_paths, write_tree};
use serde_json::json;

const CONFIG_AFTER_AN_EMPTY_DOCUMENT: &str = "\
---
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: motd
spec:
  kernelType: realtime
  token: hunter2
";

fn read_text(text: &str) -> Manifests {
    let mut manifests = Manifests::default();
    manifests.add("a.yaml", text.into());
    manifests
}

fn place_of(keys: &[&str], secrets: Secrets) -> Place {
    let manifests = read_text(CONFIG_AFTER_AN_EMPTY_DOCUMENT);
    let config = manifests.get(Kind::MachineConfig, "motd").unwrap();
    let mut problems = vec![config.problem(Severity::Error, keys, "wrong", "correct it")];
    Problem::locate_and_sort(&mut problems, secrets);
    problems.remove(0).place.unwrap()
}

#[test]
fn a_problem_points_at_its_field() {
    let place = place_of(&["spec", "kernelType"], Secrets::Hide);

    assert_eq!(place.line, 8);
    assert_eq!(place.column, 3);
    assert_eq!(place.snippet, "  kernelType: realtime");
}

#[test]
fn a_problem_with_a_missing_field_points_at_the_parent() {
    let place = place_of(&["spec", "fips"], Secrets::Hide);

    assert_eq!(place.line, 7);
    assert_eq!(place.snippet, "spec:");
}

#[test]
fn a_value_that_may_be_secret_is_shown_only_on_request() {
    let hidden = place_of(&["spec", "token"], Secrets::Hide);
    let shown = place_of(&["spec", "token"], Secrets::Show);

    assert_eq!(hidden.snippet, "  token: ...");
    assert_eq!(shown.snippet, "  token: hunter2");
}

#[test]
fn the_items_of_a_typed_list_get_its_kind() {
    let manifests = read_text("{apiVersion: v1, kind: NodeList, items: [{metadata: {name: a}}]}");

    assert!(manifests.get(Kind::Node, "a").is_some());
}

#[test]
fn failing_takes_the_errors_and_leaves_the_warnings() {
    let mut manifests = read_text("apiVersion: v1\nkind: Node\nmetadata:\n  labels: []\nspek: {}");

    let errors = manifests.fail_on_errors().unwrap_err();

    assert_eq!(
        errors.to_string(),
        "a.yaml:3: Node/: metadata.name: the name is missing; add one, such as 50-worker-chrony\n\
         error: a.yaml:4: Node/: metadata.labels: this is not a mapping; \
         write key: value on each line, with no dash"
    );
    assert_eq!(manifests.problems.len(), 1);
    assert!(manifests.fail_on_errors().is_ok());
}

#[test]
fn a_written_tree_is_read_back_only_with_its_subfolders() {
    let folder = tempfile::tempdir().unwrap();
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}});
    write_tree(folder.path(), [("nodes/a.yaml".to_owned(), &node)]).unwrap();
    let paths = [folder.path().to_owned()];

    let shallow = read_paths(&paths, Subfolders::Skip);
    let deep = read_paths(&paths, Subfolders::Include);

    assert!(shallow.objects.is_empty());
    assert_eq!(deep.get(Kind::Node, "a").unwrap().value, node);
}
