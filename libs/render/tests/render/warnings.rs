//! What renders with a warning, and what renders without one.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_renders_with_warning(spec: Value, phrase: &str) {
    assert_says(&diagnostics_of(&spec), &[phrase]);
    render(&[spec]);
}

#[test]
fn an_unknown_or_misplaced_key_is_a_warning() {
    assert_renders_with_warning(
        json!({"kernelArgument": ["a"]}),
        "did you mean kernelArguments?",
    );
    assert_renders_with_warning(
        storage(json!({"systemd": {"units": [{"name": "a.service"}]}})),
        "belongs at spec.config.systemd",
    );
    assert_renders_with_warning(
        versioned("3.2.0", json!({"kernelArguments": {"shouldExist": ["a"]}})),
        "3.3.0 or later",
    );
    assert_renders_with_warning(
        file(json!({"Path": "/a", "contents": {"source": "data:,"}})),
        "read as path",
    );
}

#[test]
fn a_doubtful_mode_is_a_warning() {
    assert_renders_with_warning(file_with_mode("3.5.0", json!(444)), "write 0444");
    assert_renders_with_warning(
        storage(json!({"directories": [{"path": "/a", "mode": 0o2755}]})),
        "cannot manage",
    );
}

#[test]
fn a_doubtful_unit_is_a_warning() {
    assert_renders_with_warning(
        unit(json!({"name": "a.service", "enabled": true, "contents": "[Unit]"})),
        "no [Install]",
    );
    assert_renders_with_warning(
        unit(json!({"name": "a.service", "contents": "data:,a"})),
        "not a data: URL",
    );
}

#[test]
fn no_empty_value_passes_in_silence() {
    let with_source = |mut entry: Value| {
        entry["path"] = json!("/a");
        entry["contents"] = json!({"source": "data:,a"});
        file(entry)
    };
    let empty_dropin = json!([{"name": "a.conf", "contents": ""}]);
    let cases = [
        (file_with_source(""), "write \"data:,\""),
        (file_with_source("data:text/plain;base64,"), "is emptied"),
        (with_source(json!({"user": {"name": ""}})), "means root"),
        (with_source(json!({"mode": null})), "has no value"),
        (
            unit(json!({"name": "a.service", "contents": ""})),
            "no unit file",
        ),
        (unit(json!({"name": "a.service"})), "only a name"),
        (
            unit(json!({"name": "a.service", "dropins": empty_dropin})),
            "switches off",
        ),
        (
            user(json!({"name": "core", "sshAuthorizedKeys": ["a", " "]})),
            "key is empty",
        ),
        (
            user(json!({"name": "core", "sshAuthorizedKeys": ["a"], "passwordHash": ""})),
            "locks",
        ),
        (file_with_source("data:text/plain,"), "is emptied"),
        (with_source(json!({"user": {"name": " "}})), "only space"),
        (with_source(json!({"user": {"name": "1000"}})), "as the id"),
        (
            unit(json!({"name": "a.service", "contents": "\n"})),
            "only space",
        ),
        (
            unit(json!({"name": ".service", "mask": true})),
            "only a suffix",
        ),
        (
            unit(
                json!({"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=.target"}),
            ),
            "no link to make",
        ),
        (
            user(json!({"name": "core", "sshAuthorizedKeys": ["<no value>"]})),
            "not a public key",
        ),
        (json!({"osImageURL": "example.com/os:"}), "no node can pull"),
        (json!({"osImageURL": "/os:1"}), "no node can pull"),
        (json!({"kernelArguments": ["=1"]}), "nothing before its ="),
        (json!({"kernelArguments": [""]}), "argument is empty"),
        (
            json!({"kernelArguments": ["a hugepages= b"]}),
            "nothing after its =",
        ),
    ];
    for (spec, phrase) in cases {
        assert_renders_with_warning(spec, phrase);
    }
    assert_eq!(diagnostics_of(&file_with_source("data:,")), "");
}

#[test]
fn what_a_node_would_not_do_as_written_is_a_warning() {
    let keeping = json!({"path": "/a", "overwrite": false, "contents": {"source": "data:,"}});
    assert_renders_with_warning(file(keeping), "running nodes ignore this");
    assert_renders_with_warning(text_file("/run/a", ""), "a reboot empties");
    assert_renders_with_warning(
        user(json!({"name": "core", "passwordHash": "hunter2"})),
        "does not look like a hash",
    );
}

#[test]
fn ordinary_modes_get_no_warning() {
    for mode in [
        0o400, 0o440, 0o444, 0o600, 0o640, 0o644, 0o700, 0o750, 0o755, 0o777,
    ] {
        assert_eq!(diagnostics_of(&file_with_mode("3.6.0", json!(mode))), "");
    }
}

#[test]
fn ordinary_configs_get_no_warning() {
    let as_upstream_serialises = ignition(json!({
        "networkd": {},
        "passwd": {},
        "ignition": {"config": {"replace": {"verification": {}}}},
    }));

    assert_eq!(diagnostics_of(&as_upstream_serialises), "");
    assert_eq!(diagnostics_of(&file_with_hash(SHA256_OF_HI)), "");
    assert_eq!(diagnostics_of(&json!(null)), "");
}
