//! Which changes running nodes can make.

use mco_crds::ValidationOverrides;
use mco_render::{Inputs, Settings, Target};
use serde_json::{Value, json};

use crate::support::*;

/// The errors of moving from `old` to `new`.
fn refusals(old: &Value, new: &Value) -> String {
    let old = render(std::slice::from_ref(old));
    let moved = try_render(
        std::slice::from_ref(new),
        Some(&Target::new(&old.name, &old.host)),
    );
    lines(&moved.err().unwrap_or_default())
}

#[test]
fn first_boot_settings_can_be_kept_but_neither_added_nor_removed() {
    for (spec, what) in [
        (json!({"fips": true}), "fips"),
        (
            ignition(json!({"storage": {"disks": [{"device": "/dev/sdb", "wipeTable": true}]}})),
            "storage.disks",
        ),
        (
            ignition(json!({"storage": {"filesystems": [{"device": "/dev/sdb"}]}})),
            "storage.filesystems",
        ),
        (
            ignition(json!({"storage": {"luks": [{"name": "a", "device": "/dev/sdb"}]}})),
            "storage.luks",
        ),
        (
            ignition(json!({"passwd": {"groups": [{"name": "ops"}]}})),
            "passwd.groups",
        ),
        (
            ignition(json!({"kernelArguments": {"shouldExist": ["a"]}})),
            "spec.kernelArguments",
        ),
    ] {
        assert_says(&refusals(&json!({}), &spec), &["MachineConfig 00-c", what]);
        assert_says(&refusals(&spec, &json!({})), &["any more", what]);
        let mut with_more = spec.clone();
        with_more["kernelArguments"] = json!(["nosmt"]);
        assert_eq!(refusals(&spec, &with_more), "");
    }
}

#[test]
fn only_the_keys_and_password_of_core_can_change() {
    let refused = |account| refusals(&json!({}), &user(account));
    assert_eq!(
        refused(json!({"name": "core", "sshAuthorizedKeys": ["a"], "passwordHash": "$6$a"})),
        ""
    );
    assert_says(
        &refused(json!({"name": "ops", "sshAuthorizedKeys": ["a"]})),
        &["users[0] (ops)", "only the user core"],
    );
    assert_says(
        &refused(json!({"name": "core", "sshAuthorizedKeys": ["a"], "shell": "/bin/sh"})),
        &["cannot set shell"],
    );
    assert_says(&refused(json!({"name": "core"})), &["neither"]);
    assert_eq!(
        refusals(
            &user(json!({"name": "core", "passwordHash": "$6$a"})),
            &json!({})
        ),
        ""
    );
}

#[test]
fn an_override_lets_only_its_own_section_change() {
    let empty = render(&[json!({})]);
    let disks = sources(&[ignition(
        json!({"storage": {"disks": [{"device": "/dev/sdb"}]}}),
    )]);
    let renders = |allowed: &str| {
        let settings = Settings::default().allowing(&ValidationOverrides {
            storage: vec![allowed.into()],
        });
        Inputs::select(&ANY_ROLE, &disks)
            .render(
                "worker",
                &settings,
                Some(&Target::new(&empty.name, &empty.host)),
            )
            .is_ok()
    };
    assert_eq!(
        ["Disks", "FileSystems", "Raid"].map(renders),
        [true, false, false]
    );
}

#[test]
fn directories_and_links_can_change() {
    let both = ignition(
        json!({"storage": {"directories": [{"path": "/d"}], "links": [{"path": "/l", "target": "/d"}]}}),
    );
    assert_eq!(
        refusals(&json!({}), &both) + &refusals(&both, &json!({})),
        ""
    );
}
