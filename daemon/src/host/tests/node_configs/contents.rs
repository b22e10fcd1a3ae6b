//! Files from templates and from secrets.

use std::collections::BTreeMap;

use mco_render::node_config::NodeValues;
use serde_json::{Value, json};

use super::{KEY, node_config};
use crate::host::tests::support::{TestHost, assert_contains_all, empty_config};
use crate::host::{OutdatedOutput, PrepareError};
use crate::rootfs::sha256;

const SECRET: &str = "hunter2-xyzzy";

fn rack_file() -> Value {
    node_config(json!({"files": [{"path": "/etc/rack", "template": "{{ node.labels.rack }}"}]}))
}

/// Gives the node another label, and returns what the host then finds.
fn move_to_rack(host: &mut TestHost, rack: &str) -> Option<OutdatedOutput> {
    let labels = BTreeMap::from([("rack".to_owned(), rack.to_owned())]);
    host.node_values = NodeValues::new("n", labels, BTreeMap::new(), &Value::Null);
    host.host.find_outdated_output(&host.node_values).unwrap()
}

fn host_in_rack_a() -> TestHost {
    let mut host = TestHost::new();
    move_to_rack(&mut host, "a");
    host.apply(rack_file());
    host
}

#[test]
fn only_another_output_is_outdated_and_that_is_no_drift() {
    let mut host = host_in_rack_a();
    assert_eq!(host.text("/etc/rack"), "a");
    assert_eq!(move_to_rack(&mut host, "a"), None);

    assert!(move_to_rack(&mut host, "b").is_some());
    assert_eq!(host.drift(), None);
    host.assert_undo_is_exact(rack_file());
    host.apply(rack_file());
    assert_eq!(host.text("/etc/rack"), "b");
    assert_eq!(move_to_rack(&mut host, "b"), None);
}

#[test]
fn an_output_that_changes_in_each_of_two_turns_is_a_loop_until_a_retry() {
    let mut host = host_in_rack_a();
    assert_eq!(move_to_rack(&mut host, "b").unwrap().endless_loop, None);
    host.apply(rack_file());

    let reason = move_to_rack(&mut host, "c").unwrap().endless_loop.unwrap();
    assert_contains_all(&reason, &["/etc/rack", "2 turns"]);
    host.host.allow_retry().unwrap();
    assert_eq!(move_to_rack(&mut host, "c").unwrap().endless_loop, None);
}

#[test]
fn an_output_that_changes_just_after_each_turn_is_a_loop_too() {
    let mut host = host_in_rack_a();
    let mut rack = "a".to_owned();
    for _ in 0..5 {
        assert_eq!(move_to_rack(&mut host, &rack), None);
        rack.push('a');
        assert_eq!(move_to_rack(&mut host, &rack).unwrap().endless_loop, None);
        host.apply(rack_file());
    }
    assert_eq!(move_to_rack(&mut host, &rack), None);

    assert!(move_to_rack(&mut host, "b").unwrap().endless_loop.is_some());
}

fn secret_file(mode: &str) -> Value {
    json!({"path": "/etc/token", "mode": mode, "secretKeyRef": {"name": SECRET, "key": "v1"}})
}

fn host_with_key() -> TestHost {
    let mut host = TestHost::new();
    host.data_keys.insert("v1".to_owned(), KEY.clone());
    host
}

#[test]
fn a_secret_needs_its_key_once_and_leaves_the_host_with_its_config() {
    let config = |mode| node_config(json!({"files": [secret_file(mode)]}));
    let without_key = TestHost::new().prepare(config("0600"));
    assert!(matches!(without_key, Err(PrepareError::NeedsKeys)));

    let mut host = host_with_key();
    host.apply(config("0600"));
    host.data_keys.clear();
    host.apply(config("0400"));
    assert_eq!(host.describe("/etc/token"), format!("400 {SECRET}"));

    host.apply(empty_config());
    let hash = sha256(SECRET.as_bytes()).unwrap();
    assert_eq!(
        host.describe(&format!("/var/lib/machine-config-daemon/contents/{hash}")),
        "nothing"
    );
}

#[test]
fn no_drift_report_shows_a_secret_whatever_the_mode_and_wherever_it_was_copied() {
    let host = host_with_key();
    let files = json!([secret_file("0644"), {"path": "/etc/motd", "text": "hello\n"}]);
    host.apply(node_config(json!({"files": files})));
    let hash = sha256(SECRET.as_bytes()).unwrap();
    host.create_file("/etc/token", &format!("{SECRET}\nedited\n"));
    host.create_file("/etc/motd", &format!("{SECRET}\nits hash is {hash}\n"));
    let report = || json!(host.host.report_drift().unwrap()).to_string();

    assert_contains_all(&report(), &["holds a secret", "-hello", "+its hash is ***"]);
    assert!(!report().contains("xyzzy"));

    // The file is spared, and so still holds the secret after the config has let go of it.
    host.write_unconfirmed(node_config(
        json!({"files": [{"path": "/etc/token", "text": ""}]}),
    ))
    .unwrap();
    host.host.confirm().unwrap();
    assert_contains_all(&report(), &["holds a secret"]);
}
