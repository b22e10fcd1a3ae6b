//! Refusing an update, undoing one, and releasing a host.

use std::fs;

use serde_json::{Value, json};

use super::support::{STATE_FILE, TestHost, assert_contains_all, config_with_files};
use crate::host::state::Failure;
use crate::host::transaction::outcome::UpdateOutcome;

#[track_caller]
fn expect_undone(outcome: UpdateOutcome) -> Failure {
    match outcome {
        UpdateOutcome::Undone(failure) => failure,
        other => panic!("the update was not undone: {other:?}"),
    }
}

#[track_caller]
fn assert_spec_is_refused(host: &TestHost, spec: Value, expected: &[&str]) {
    let error = host.prepare_spec(spec).err().unwrap();
    assert_contains_all(&error.to_string(), expected);
}

#[test]
fn what_a_folder_cannot_do_is_refused_with_the_reason() {
    let host = TestHost::new();

    let kernel_arguments = json!({"kernelArguments": ["nosmt"]});
    let expected = [
        "can't reconcile config none with new",
        "spec.kernelArguments",
        "grubby",
    ];
    assert_spec_is_refused(&host, kernel_arguments, &expected);

    let os_image = json!({"osImageURL": "example.com/os"});
    assert_spec_is_refused(&host, os_image, &["spec.osImageURL", "bootc"]);

    let kernel_type = json!({"kernelType": "realtime"});
    assert_spec_is_refused(&host, kernel_type, &["spec.kernelType"]);

    let extensions = json!({"extensions": ["usbguard"]});
    assert_spec_is_refused(&host, extensions, &["spec.extensions"]);

    let fips = json!({"fips": true});
    assert_spec_is_refused(&host, fips, &["can't reconcile", "fips"]);

    let remote_file = json!({"config": {
        "ignition": {"version": "3.5.0"},
        "storage": {"files": [{"path": "/a", "contents": {"source": "https://example.com"}}]},
    }});
    assert_spec_is_refused(&host, remote_file, &["can't reconcile", "source"]);

    let unit_that_needs_a_reboot = json!({"config": {
        "ignition": {"version": "3.5.0"},
        "systemd": {"units": [{"name": "other.service", "mask": true}]},
    }});
    let expected = ["unit other.service", "\"reboot\"", "no systemd answers"];
    assert_spec_is_refused(&host, unit_that_needs_a_reboot, &expected);

    // Whatever was staged for a refused update has been removed again.
    assert_eq!(host.content_store_size(), 0);
}

#[test]
fn a_write_that_fails_half_way_is_undone_and_may_be_tried_again() {
    let host = TestHost::new();
    host.create_file("/etc/a", "original");
    host.create_directory("/z");
    let old_files = [("/etc/a", "old"), ("/etc/gone", "old")];
    host.apply(config_with_files(&old_files));

    let new_files = [("/etc/a", "new"), ("/etc/b", "new"), ("/z/last", "new")];
    let prepared = host.prepare(config_with_files(&new_files)).unwrap();
    // The checks have passed, but the last write will find its directory gone.
    fs::remove_dir(host.real_path("/z")).unwrap();
    host.create_file("/z", "now a file");
    let before = host.snapshot();

    host.host.begin(prepared).unwrap();
    let failure = expect_undone(host.host.advance().unwrap());

    assert_contains_all(&failure.reason, &["was undone", "cannot write \"/z/last\""]);
    assert!(failure.is_retryable);
    assert_eq!(host.snapshot(), before);
}

#[test]
fn the_timer_undoes_an_unconfirmed_update_once_and_no_confirmed_one() {
    let host = TestHost::new();
    host.apply(config_with_files(&[("/a", "old")]));
    assert_eq!(host.host.undo().unwrap(), UpdateOutcome::Idle);

    host.write_unconfirmed(config_with_files(&[("/a", "new")]))
        .unwrap();
    let failure = expect_undone(host.host.undo().unwrap());
    let expected = ["did not reach the API server within 10m"];
    assert_contains_all(&failure.reason, &expected);
    assert!(!failure.is_retryable);

    // A confirmation that comes too late changes nothing.
    host.host.confirm().unwrap();
    assert_eq!(host.describe("/a"), "644 old");
    assert_eq!(host.host.undo().unwrap(), UpdateOutcome::Idle);
}

#[test]
fn a_release_restores_everything_even_in_mid_update_but_not_under_a_daemon() {
    let host = TestHost::new();
    host.create_file("/etc/a", "original");
    let pristine = host.snapshot();
    host.apply(config_with_files(&[("/etc/a", "old"), ("/etc/b", "old")]));
    let unconfirmed = config_with_files(&[("/etc/a", "new"), ("/etc/d/c", "new")]);
    host.write_unconfirmed(unconfirmed).unwrap();

    let daemon_lock = host.host.lock_out_other_daemons().unwrap();
    let error = host.host.release().unwrap_err();
    assert_contains_all(&error.to_string(), &["stop it first"]);
    daemon_lock.unlock().unwrap();

    assert!(host.host.release().unwrap().is_some());
    assert_eq!(host.snapshot(), pristine);
    assert_eq!(host.describe("/var/lib/machine-config-daemon"), "nothing");

    assert_eq!(host.host.release().unwrap(), None);
}

/// Checks that an update and a release both fail with `expected`, and leave the state file alone.
#[track_caller]
fn assert_state_is_left_alone(stored: &str, expected: &str) {
    let host = TestHost::new();
    host.create_file(STATE_FILE, stored);

    let update_error = host.expect_refusal(config_with_files(&[("/a", "")]));
    let release_error = format!("{:#}", host.host.release().unwrap_err());

    for error in [update_error, release_error] {
        assert_contains_all(&error, &[expected]);
        assert!(!error.contains("secret"), "{error}");
    }
    assert_eq!(host.describe(STATE_FILE), format!("644 {stored}"));
}

#[test]
fn a_state_in_a_newer_format_is_left_alone() {
    assert_state_is_left_alone(r#"{"format": 4}"#, "it has format 4");
}

#[test]
fn a_damaged_state_is_left_alone_and_is_not_quoted() {
    assert_state_is_left_alone(r#"{"format": 1, "current": "$6$secret"}"#, "damaged");
}
