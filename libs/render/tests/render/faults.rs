//! What would go wrong on any host: refused when it is new, and tolerated where a pool has it.

use std::slice;

use mco_render::{HostConfig, Inputs, Settings, Target};
use serde_json::{Value, json};

use crate::support::*;

const UNITS: &str = "/etc/systemd/system";

/// The target of a pool for which an earlier version, without the check, has rendered `spec`.
fn earlier_target(spec: &Value) -> Target {
    let host = HostConfig::read("earlier", spec).unwrap();
    Target::new(&host.digest().name_for("worker"), &host)
}

#[track_caller]
fn assert_is_fault(spec: Value, phrase: &str) {
    let specs = slice::from_ref(&spec);
    assert_says(&errors(specs), &["MachineConfig 00-c", phrase]);
    let added = try_render(specs, Some(&earlier_target(&json!({}))));
    assert_says(&lines(&added.unwrap_err()), &[phrase]);

    let target = earlier_target(&spec);
    let unchanged = try_render(specs, Some(&target)).unwrap();
    assert_eq!(unchanged.name, target.name());
    assert_says(&lines(&unchanged.warnings), &[phrase]);

    let with_other_change = [spec.clone(), text_file("/other", "")];
    assert!(try_render(&with_other_change, Some(&target)).is_ok());
}

fn empty_file(path: &str) -> Value {
    json!({"path": path, "contents": {"source": "data:,"}})
}

fn directory(mode: u32) -> Value {
    storage(json!({"directories": [{"path": "/shared", "mode": mode}]}))
}

fn enabled_unit(name: &str, install: &str) -> Value {
    json!({"name": name, "enabled": true, "contents": format!("[Install]\n{install}\n")})
}

#[test]
fn a_user_that_no_node_can_manage_is_a_fault() {
    let other = json!({"name": "ops", "sshAuthorizedKeys": ["a"]});
    assert_is_fault(user(other), "only the user core");
    let with_shell = json!({"name": "core", "sshAuthorizedKeys": ["a"], "shell": "/bin/sh"});
    assert_is_fault(user(with_shell), "cannot set shell");
}

#[test]
fn a_file_that_defeats_a_key_or_a_password_is_a_fault() {
    let core = json!({"name": "core", "sshAuthorizedKeys": ["a"], "passwordHash": "$6$a"});
    for (path, phrase) in [("/etc/shadow", "drifted"), ("/home/core/.ssh", "SSH keys")] {
        let config = json!({"passwd": {"users": [core]}, "storage": {"files": [empty_file(path)]}});
        assert_is_fault(ignition(config), phrase);
    }
}

#[test]
fn a_path_that_no_host_can_take_is_a_fault() {
    let cases = [
        ("/var/lib/machine-config-daemon/a", "the daemon's own"),
        ("/etc/.mco-rs.tmp", "the daemon's own"),
        (
            "/etc/systemd/system/machine-config-daemon-undo.timer.d/a.conf",
            "the daemon's own",
        ),
        ("/proc/sys/vm/swappiness", "sysctl.d"),
        ("/etc", "as a directory"),
    ];
    for (path, phrase) in cases {
        assert_is_fault(text_file(path, ""), phrase);
    }
    render(&[text_file("/system/a", ""), text_file("/processes", "")]);
}

#[test]
fn a_mode_is_never_loosened_by_dropping_its_sticky_bit() {
    assert_is_fault(directory(0o1777), "sticky bit");

    // The two mean the same, so no node changes, and none loses the bit.
    let made_sticky = try_render(
        &[directory(0o1777)],
        Some(&earlier_target(&directory(0o777))),
    );
    assert_says(&lines(&made_sticky.unwrap().warnings), &["sticky bit"]);
}

/// The pool has rolled back from the config with the fault, or that config's object is missing.
#[test]
fn a_config_that_was_rendered_before_renders_again_whatever_the_target_is() {
    let spec = storage(json!({"files": [empty_file("/proc/sys/a")]}));
    let sources = sources(slice::from_ref(&spec));
    let inputs = Inputs::select(&ANY_ROLE, &sources);
    let mut settings = Settings::default();
    settings.known_configs = vec![earlier_target(&spec).name().to_owned()];

    for target in [None, Some(&earlier_target(&json!({})))] {
        let rendered = inputs.render("worker", &settings, target).unwrap();

        assert_says(&lines(&rendered.warnings), &["the kernel provides"]);
    }
}

#[test]
fn keys_may_go_through_a_link_to_a_directory_of_the_config() {
    let with_link_to = |target: &str| {
        ignition(json!({
            "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 AAAA"]}]},
            "storage": {
                "directories": [{"path": "/data/core"}],
                "links": [{"path": "/home/core", "target": target}],
            },
        }))
    };

    assert!(try_render(&[with_link_to("/data/core")], None).is_ok());
    assert_is_fault(with_link_to("/elsewhere"), "the SSH keys of core");
}

#[test]
fn a_link_that_cannot_be_made_is_a_fault() {
    let to_itself = json!([{"path": "/a/b", "target": "b"}]);
    assert_is_fault(storage(json!({"links": to_itself})), "to itself");

    let hard_to_link = json!([
        {"path": "/a", "target": "/b", "hard": true},
        {"path": "/b", "target": "/a"},
    ]);
    assert_is_fault(storage(json!({"links": hard_to_link})), "must be a file");

    let link = json!({"path": "/a", "target": format!("{UNITS}/a.service"), "hard": true});
    let hard_to_unit = json!({
        "storage": {"links": [link]},
        "systemd": {"units": [{"name": "a.service", "contents": "[Unit]"}]},
    });
    assert_is_fault(ignition(hard_to_unit), "a file of unit a.service");
}

#[test]
fn units_that_collide_are_a_fault() {
    let rivals = ["a.service", "b.service"].map(|name| enabled_unit(name, "Alias=c.service"));
    assert_is_fault(ignition(json!({"systemd": {"units": rivals}})), "its alias");

    let blocked = json!({
        "systemd": {"units": [enabled_unit("a.service", "WantedBy=b.target")]},
        "storage": {"files": [empty_file(&format!("{UNITS}/b.target.wants"))]},
    });
    assert_is_fault(ignition(blocked), "unit a.service needs");
}

#[test]
fn a_dropin_whose_contents_are_ignored_does_not_switch_off_the_hosts() {
    let misspelled = json!([{"name": "a.conf", "content": "[Unit]"}]);
    let spec = unit(json!({"name": "a.service", "dropins": misspelled}));

    assert_is_fault(spec, "gives the drop-in's contents");
}

#[test]
fn a_first_boot_section_fails_a_first_render_only_if_the_nodes_are_installed() {
    let sources = sources(&[storage(json!({"disks": [{"device": "/dev/sdb"}]}))]);
    let inputs = Inputs::select(&ANY_ROLE, &sources);
    let mut settings = Settings::default();

    let rendered = inputs.render("worker", &settings, None).unwrap();
    assert_says(&lines(&rendered.warnings), &["running nodes refuse it"]);

    settings.nodes_are_installed = true;
    let errors = inputs.render("worker", &settings, None).unwrap_err();
    assert_says(
        &lines(&errors),
        &["storage.disks", "running nodes refuse it"],
    );
}
