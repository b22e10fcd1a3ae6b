//! Refusals, undoing, releasing, and the stored format.

use super::super::state::State;
use super::*;

#[test]
fn what_a_folder_cannot_do_is_refused_with_the_reason() {
    let host = Folder::with(&[]);
    let unit = json!({"ignition": {"version": "3.5.0"}, "systemd": {"units": [{"name": "other.service", "mask": true}]}});
    let remote = json!({"ignition": {"version": "3.5.0"}, "storage": {"files": [{"path": "/a", "contents": {"source": "https://example.com"}}]}});
    for (spec, words) in [
        (
            json!({"kernelArguments": ["nosmt"]}),
            &[
                "can't reconcile config none with new",
                "spec.kernelArguments",
                "grubby",
            ][..],
        ),
        (
            json!({"osImageURL": "example.com/os"}),
            &["spec.osImageURL", "bootc"],
        ),
        (json!({"kernelType": "realtime"}), &["spec.kernelType"]),
        (json!({"extensions": ["usbguard"]}), &["spec.extensions"]),
        (json!({"fips": true}), &["can't reconcile", "fips"]),
        (json!({"config": remote}), &["can't reconcile", "source"]),
        (
            json!({"config": unit}),
            &["unit other.service", "\"reboot\"", "no systemd answers"],
        ),
    ] {
        assert_says(&host.prepare_spec(spec).err().unwrap(), words);
    }
    assert_eq!(
        fs::read_dir(host.path("/var/lib/machine-config-daemon/contents"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn a_write_that_fails_half_way_is_undone_and_may_be_tried_again() {
    let host = Folder::with(&[("/etc/a", "original"), ("/z/", "")]);
    host.apply(files(&[("/etc/a", "old"), ("/etc/gone", "old")]));
    let prepared = host
        .prepare(files(&[
            ("/etc/a", "new"),
            ("/etc/b", "new"),
            ("/z/last", "new"),
        ]))
        .unwrap();
    fs::remove_dir(host.path("/z")).unwrap();
    host.make("/z", "now a file");
    let old = host.tree();

    host.host.begin(prepared).unwrap();
    let Standing::Undone(failure) = host.host.advance().unwrap() else {
        panic!("it was not undone")
    };
    assert_says(&failure.reason, &["was undone", "cannot write \"/z/last\""]);
    assert!(failure.retry);
    assert_eq!(host.tree(), old);
}

#[test]
fn the_timer_undoes_an_unconfirmed_update_once_and_no_confirmed_one() {
    let host = Folder::with(&[]);
    host.apply(files(&[("/a", "old")]));
    assert_eq!(host.host.undo().unwrap(), Standing::Idle);

    host.write(files(&[("/a", "new")])).unwrap();
    let Standing::Undone(failure) = host.host.undo().unwrap() else {
        panic!("it was not undone")
    };
    assert_says(
        &failure.reason,
        &["did not reach the API server within 10m"],
    );
    host.host.confirm().unwrap();
    assert_eq!(
        (host.at("/a"), failure.retry, host.host.undo().unwrap()),
        ("644 old".into(), false, Standing::Idle)
    );
}

#[test]
fn a_release_restores_everything_even_in_mid_update_but_not_under_a_daemon() {
    let host = Folder::with(&[("/etc/a", "original")]);
    let pristine = host.tree();
    host.apply(files(&[("/etc/a", "old"), ("/etc/b", "old")]));
    host.write(files(&[("/etc/a", "new"), ("/etc/d/c", "new")]))
        .unwrap();

    let daemon = host.host.occupy().unwrap();
    assert_says(
        &host.host.release().unwrap_err().to_string(),
        &["stop it first"],
    );
    daemon.unlock().unwrap();
    assert!(host.host.release().unwrap().is_some());
    assert_eq!(
        (host.tree(), host.at("/var/lib/machine-config-daemon")),
        (pristine, "nothing".into())
    );
    assert_eq!(host.host.release().unwrap(), None);
}

/// The sample must never change: hosts have files like it.
#[test]
fn format_1_opens_whole() {
    let stored = include_str!("state-format-1.json");
    assert_eq!(
        json!(State::parse(stored).unwrap()),
        serde_json::from_str::<Value>(stored).unwrap()
    );
}

#[test]
fn a_state_that_is_newer_or_damaged_is_left_alone() {
    let path = "/var/lib/machine-config-daemon/state.json";
    for (stored, words) in [
        (r#"{"format": 2}"#, "it has format 2"),
        (r#"{"format": 1, "current": "$6$secret"}"#, "damaged"),
    ] {
        let host = Folder::with(&[(path, stored)]);
        let errors = [
            host.refuses(files(&[("/a", "")])),
            format!("{:#}", host.host.release().unwrap_err()),
        ];
        assert!(
            errors
                .iter()
                .all(|error| error.contains(words) && !error.contains("secret")),
            "{errors:?}"
        );
        assert_eq!(host.at(path), format!("644 {stored}"));
    }
}
