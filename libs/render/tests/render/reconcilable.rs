//! Which changes running nodes can make.

use std::slice;

use mco_crds::ValidationOverrides;
use mco_render::{Inputs, Settings, Target};
use serde_json::{Value, json};

use crate::support::*;

fn empty() -> Value {
    json!({})
}

fn target(spec: &Value) -> Target {
    let rendered = render(slice::from_ref(spec));
    Target::new(&rendered.name, &rendered.host)
}

/// The errors of moving a pool from `old` to `new`, one to a line.
fn errors_of_change(old: &Value, new: &Value) -> String {
    match try_render(slice::from_ref(new), Some(&target(old))) {
        Ok(_) => String::new(),
        Err(errors) => lines(&errors),
    }
}

/// Asserts that what `spec` sets can be kept, but neither added nor removed.
#[track_caller]
fn assert_fixed_at_installation(spec: Value, phrase: &str) {
    let mut with_other_change = spec.clone();
    with_other_change["kernelArguments"] = json!(["nosmt"]);

    let adding = errors_of_change(&empty(), &spec);
    let removing = errors_of_change(&spec, &empty());
    let keeping = errors_of_change(&spec, &with_other_change);

    assert_says(&adding, &["MachineConfig 00-c", phrase]);
    assert_says(&removing, &["any more", phrase]);
    assert_eq!(keeping, "");
}

#[test]
fn first_boot_settings_can_be_kept_but_neither_added_nor_removed() {
    assert_fixed_at_installation(json!({"fips": true}), "fips");
    assert_fixed_at_installation(
        storage(json!({"disks": [{"device": "/dev/sdb", "wipeTable": true}]})),
        "storage.disks",
    );
    assert_fixed_at_installation(
        storage(json!({"filesystems": [{"device": "/dev/sdb"}]})),
        "storage.filesystems",
    );
    assert_fixed_at_installation(
        storage(json!({"luks": [{"name": "a", "device": "/dev/sdb"}]})),
        "storage.luks",
    );
    assert_fixed_at_installation(
        ignition(json!({"passwd": {"groups": [{"name": "ops"}]}})),
        "passwd.groups",
    );
    assert_fixed_at_installation(
        ignition(json!({"kernelArguments": {"shouldExist": ["a"]}})),
        "spec.kernelArguments",
    );
}

fn errors_of_adding_user(account: Value) -> String {
    errors_of_change(&empty(), &user(account))
}

#[test]
fn the_keys_and_password_of_core_can_be_added_and_removed() {
    let both = json!({"name": "core", "sshAuthorizedKeys": ["a"], "passwordHash": "$6$a"});
    assert_eq!(errors_of_adding_user(both), "");

    let password = user(json!({"name": "core", "passwordHash": "$6$a"}));
    assert_eq!(errors_of_change(&password, &empty()), "");
}

#[test]
fn nothing_else_about_users_can_change() {
    let other_user = json!({"name": "ops", "sshAuthorizedKeys": ["a"]});
    assert_says(
        &errors_of_adding_user(other_user),
        &["users[0] (ops)", "only the user core"],
    );

    let other_field = json!({"name": "core", "sshAuthorizedKeys": ["a"], "shell": "/bin/sh"});
    assert_says(&errors_of_adding_user(other_field), &["cannot set shell"]);

    let no_credentials = json!({"name": "core"});
    assert_says(&errors_of_adding_user(no_credentials), &["neither"]);
}

fn can_add_a_disk_with_override(section: &str) -> bool {
    let disk = sources(&[storage(json!({"disks": [{"device": "/dev/sdb"}]}))]);
    let settings = Settings::default().allowing(&ValidationOverrides {
        storage: vec![section.into()],
    });
    let inputs = Inputs::select(&ANY_ROLE, &disk);
    inputs
        .render("worker", &settings, Some(&target(&empty())))
        .is_ok()
}

#[test]
fn an_override_lets_only_its_own_section_change() {
    assert!(can_add_a_disk_with_override("Disks"));
    assert!(!can_add_a_disk_with_override("FileSystems"));
    assert!(!can_add_a_disk_with_override("Raid"));
}

#[test]
fn directories_and_links_can_change() {
    let both = storage(json!({
        "directories": [{"path": "/d"}],
        "links": [{"path": "/l", "target": "/d"}],
    }));

    assert_eq!(errors_of_change(&empty(), &both), "");
    assert_eq!(errors_of_change(&both, &empty()), "");
}
