//! Ignition 2.x.

use serde_json::{Value, json};

use crate::support::*;

fn v2(config: Value) -> Value {
    versioned("2.2.0", config)
}

fn v2_file(path: &str, source: &str) -> Value {
    json!({"filesystem": "root", "path": path, "contents": {"source": source}})
}

#[test]
fn the_last_duplicate_wins_and_dropins_and_keys_are_pooled() {
    let dropin = |name, text| json!({"name": name, "contents": format!("[Unit]\nA={text}")});
    let config = merged(&[v2(json!({
        "storage": {"files": [v2_file("/a", "data:,one"), v2_file("/x/../a", "data:,two")]},
        "systemd": {"units": [
            {"name": "a.service", "enable": true, "dropins": [dropin("1.conf", 1), dropin("2.conf", 2)]},
            {"name": "a.service", "mask": true, "dropins": [dropin("1.conf", 3)]},
        ]},
        "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["a", "b"]}, {"name": "core", "sshAuthorizedKeys": ["b", "b"]}]},
    }))]);
    assert_eq!(
        config["storage"]["files"],
        json!([{"path": "/a", "overwrite": true, "contents": {"source": "data:,two"}}])
    );
    let dropins = [dropin("1.conf", 3), dropin("2.conf", 2)];
    assert_eq!(
        config["systemd"]["units"],
        json!([{"name": "a.service", "mask": true, "dropins": dropins}])
    );
    assert_eq!(
        config["passwd"]["users"],
        json!([{"name": "core", "sshAuthorizedKeys": ["b", "a"]}])
    );
}

#[test]
fn its_default_values_override_nothing() {
    let earlier =
        unit(json!({"name": "a.service", "contents": "[Unit]", "mask": true, "enabled": true}));
    let later = v2(
        json!({"systemd": {"units": [{"name": "a.service", "contents": "", "mask": false, "enable": false}]}}),
    );
    assert_eq!(
        merged(&[earlier.clone(), later])["systemd"],
        earlier["config"]["systemd"]
    );
}

#[test]
fn a_file_with_no_source_is_empty_not_inherited() {
    let later = v2(json!({"storage": {"files": [{"filesystem": "root", "path": "/a"}]}}));
    assert_eq!(
        render(&[text_file("/a", "one"), later]).name,
        render(&[text_file("/a", "")]).name
    );
}

#[test]
fn before_2_2_an_absent_mode_is_0000() {
    let old = versioned(
        "2.1.0",
        json!({"storage": {"files": [v2_file("/a", "data:,")]}}),
    );
    assert_says(
        &lines(sources(std::slice::from_ref(&old))[0].diagnostics()),
        &["mode 0000"],
    );
    assert_eq!(merged(&[old])["storage"]["files"][0]["mode"], 0);
}

#[test]
fn what_does_not_translate_is_refused_at_its_own_index() {
    let text = errors(&[v2(json!({
        "networkd": {"units": [{"name": "a.network"}]},
        "passwd": {"users": [{"name": "root"}]},
        "storage": {
            "files": [v2_file("/a", "data:,"), v2_file("/a", "data:,"), v2_file("b", "data:,"), {"filesystem": "var", "path": "/c"}, {"path": "/d"}],
            "filesystems": [{"name": "var", "mount": {"device": "/dev/sdb"}}],
            "disks": [{"device": "/dev/sdb", "partitions": [{"number": 1, "size": 2048}]}],
        },
    }))]);
    let places = [
        "networkd",
        "users[0].name",
        "files[2].path",
        "files[3].filesystem",
        "files[4] (/d)",
        "filesystems[0]",
        "sizeMiB",
    ];
    assert_says(&text, &places);
    assert_eq!(text.lines().count(), places.len(), "{text}");
}
