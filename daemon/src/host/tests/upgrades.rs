//! Hosts on which a setting has never taken effect, as an earlier version may have left them.

use serde_json::{Value, json};

use super::support::{STATE_FILE, TestHost, assert_contains_all, file_entry};

const DROPIN: &str = "/etc/systemd/system/a.service.d/10.conf";
const KEY_FILE: &str = "/home/core/.ssh/authorized_keys.d/ignition";

#[test]
fn a_dormant_setting_is_reported_is_no_drift_and_waits_for_a_change_to_its_unit() {
    let host = TestHost::new();
    host.create_file("/usr/lib/systemd/system/a.service", "[Unit]\n");
    let unit = json!({"name": "a.service", "dropins": [{"name": "10.conf", "contents": ""}]});
    let mut config = json!({"systemd": {"units": [unit]}});
    host.apply(config.clone());
    assert_eq!(host.host.review().unwrap(), Vec::<String>::new());

    // This leaves the host as the earlier version did: it wanted the path to be absent.
    let state = std::fs::read(host.real_path(STATE_FILE)).unwrap();
    let mut state: Value = serde_json::from_slice(&state).unwrap();
    state["current"]["claims"][DROPIN]["object"] = Value::Null;
    host.create_file(STATE_FILE, &state.to_string());
    std::fs::remove_file(host.real_path(DROPIN)).unwrap();

    let before = host.snapshot();
    let warnings = host.host.review().unwrap();
    assert_contains_all(&warnings.concat(), &["next update", DROPIN]);
    assert_eq!(host.drift(), None);
    assert_eq!(host.snapshot(), before);

    config["storage"] = json!({"files": [file_entry("/etc/other", "")]});
    let warnings = host.apply(config.clone());
    assert_contains_all(&warnings.concat(), &["next update", DROPIN]);
    assert_eq!(host.describe(DROPIN), "nothing");

    config["systemd"]["units"][0]["contents"] = json!("[Unit]\nDescription=ours\n");
    assert_eq!(host.apply(config), Vec::<String>::new());
    assert_eq!(host.describe(DROPIN), "644 ");
}

#[test]
fn a_unit_that_the_host_has_gained_since_is_reported_and_enabled_by_the_next_update() {
    let host = TestHost::new();
    let link = "/etc/systemd/system/b.target.wants/a.service";
    let mut config = json!({"systemd": {"units": [{"name": "a.service", "enabled": true}]}});
    host.apply(config.clone());

    let unit_file = "/usr/lib/systemd/system/a.service";
    host.create_file(unit_file, "[Install]\nWantedBy=b.target\n");
    let warnings = host.host.review().unwrap();
    assert_contains_all(&warnings.concat(), &["next update", link]);
    assert_eq!(host.drift(), None);

    config["storage"] = json!({"files": [file_entry("/etc/other", "")]});
    host.apply(config);
    assert_eq!(host.describe(link), format!("-> {unit_file}"));
}

#[test]
fn an_installers_key_that_an_earlier_version_replaced_does_not_come_back() {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "core:x:1000:1000::/home/core:/bin/sh\n");
    host.create_file(KEY_FILE, "ssh-ed25519 AAAA1\n");
    let with_key =
        |key| json!({"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": [key]}]}});

    // This leaves the state as that version did: the file has only our key, and its backup theirs.
    let mut replacing = with_key("ssh-ed25519 AAAA2");
    replacing["storage"] = json!({"files": [file_entry(KEY_FILE, "")]});
    host.apply(replacing);
    let state = std::fs::read(host.real_path(STATE_FILE)).unwrap();
    let state: Value = serde_json::from_slice(&state).unwrap();
    assert!(state["current"]["claims"][KEY_FILE]["original"].is_object());

    host.apply(with_key("ssh-ed25519 AAAA3"));

    assert_eq!(host.describe(KEY_FILE), "600 ssh-ed25519 AAAA3\n");
}
