//! The translation of Ignition 2.x.

use serde_json::{Value, json};

use crate::support::*;

fn v2(config: Value) -> Value {
    versioned("2.2.0", config)
}

/// An item for the `storage.files` of a 2.x config.
fn file_item(path: &str, source: &str) -> Value {
    json!({"filesystem": "root", "path": path, "contents": {"source": source}})
}

#[test]
fn the_last_duplicate_wins_and_dropins_and_keys_are_combined() {
    let files = [
        file_item("/a", "data:,one"),
        file_item("/x/../a", "data:,two"),
    ];
    let units = json!([
        {
            "name": "a.service",
            "enable": true,
            "dropins": [dropin_item("1.conf", 1), dropin_item("2.conf", 2)],
        },
        {"name": "a.service", "mask": true, "dropins": [dropin_item("1.conf", 3)]},
    ]);
    let users = json!([
        {"name": "core", "sshAuthorizedKeys": ["a", "b"]},
        {"name": "core", "sshAuthorizedKeys": ["b", "b"]},
    ]);

    let config = merged(&[v2(json!({
        "storage": {"files": files},
        "systemd": {"units": units},
        "passwd": {"users": users},
    }))]);

    assert_eq!(
        config["storage"]["files"],
        json!([{"path": "/a", "overwrite": true, "contents": {"source": "data:,two"}}])
    );
    let dropins = [dropin_item("1.conf", 3), dropin_item("2.conf", 2)];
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
fn false_and_empty_strings_override_nothing() {
    let earlier =
        unit(json!({"name": "a.service", "contents": "[Unit]", "mask": true, "enabled": true}));
    let zero_values = json!({"name": "a.service", "contents": "", "mask": false, "enable": false});
    let later = v2(json!({"systemd": {"units": [zero_values]}}));

    let config = merged(&[earlier.clone(), later]);

    assert_eq!(config["systemd"], earlier["config"]["systemd"]);
}

#[test]
fn a_file_with_no_source_is_empty_not_inherited() {
    let later = v2(json!({"storage": {"files": [{"filesystem": "root", "path": "/a"}]}}));

    let rendered = render(&[text_file("/a", "one"), later]);

    assert_eq!(rendered.name, render(&[text_file("/a", "")]).name);
}

#[test]
fn before_2_2_an_absent_mode_is_0000() {
    let spec = versioned(
        "2.1.0",
        json!({"storage": {"files": [file_item("/a", "data:,")]}}),
    );

    assert_says(&diagnostics_of(&spec), &["mode 0000"]);
    assert_eq!(merged(&[spec])["storage"]["files"][0]["mode"], 0);
}

#[test]
fn what_does_not_translate_is_refused_at_its_own_index() {
    let text = errors(&[v2(json!({
        "networkd": {"units": [{"name": "a.network"}]},
        "passwd": {"users": [{"name": "root"}]},
        "storage": {
            "files": [
                // The first file is dropped as a duplicate, and must not shift the others.
                file_item("/a", "data:,"),
                file_item("/a", "data:,"),
                file_item("b", "data:,"),
                {"filesystem": "var", "path": "/c"},
                {"path": "/d"},
            ],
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
