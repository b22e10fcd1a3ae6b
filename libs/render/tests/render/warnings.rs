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
        storage(json!({"directories": [{"path": "/a", "mode": 0o1777}]})),
        "are ignored",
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
