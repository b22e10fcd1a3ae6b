//! What is refused, and how the errors are worded.

use mco_crds::Selector;
use mco_render::{Inputs, Settings};
use serde_json::{Value, json};

use crate::support::*;

/// Stands for anything that must stay out of messages.
const SECRET: &str = "hunter2";

/// Asserts that the error names the MachineConfig, has all the `phrases`, and holds neither a
/// secret nor a terminal escape.
#[track_caller]
fn assert_refused(spec: Value, phrases: &[&str]) {
    let text = errors(&[spec]);
    assert_says(&text, &["MachineConfig 00-c: spec"]);
    assert_says(&text, phrases);
    assert!(!text.contains(SECRET), "{text}");
    assert!(!text.contains('\u{1b}'), "{text}");
}

#[test]
fn a_wrong_ignition_version_is_refused() {
    assert_refused(
        versioned("3.7.0", json!({})),
        &["ignition.version", "3.7.0", "write 3.5.0"],
    );
    assert_refused(
        json!({"config": {"ignition": {"version": 3.2}}}),
        &["ignition.version", "three parts"],
    );
    assert_refused(json!({"config": {}}), &["ignition.version", "missing"]);
}

#[test]
fn a_spec_of_the_wrong_shape_is_refused() {
    assert_refused(
        json!({"config": SECRET}),
        &["spec.config", "write a mapping"],
    );
    assert_refused(
        json!({"kernelArguments": "nosmt"}),
        &["spec.kernelArguments", "write a list"],
    );
    assert_refused(
        storage(json!({"files": [null]})),
        &["files[0]", "remove it"],
    );
    assert_refused(
        ignition(json!({"networkd": {"units": [{"contents": SECRET}]}})),
        &["networkd", "/etc/systemd/network"],
    );
}

#[test]
fn wrong_os_settings_are_refused() {
    assert_refused(
        json!({"kernelArguments": ["a=\"b"]}),
        &["kernelArguments[0]", "close it"],
    );
    assert_refused(
        json!({"kernelType": "rt"}),
        &["spec.kernelType", "realtime"],
    );
    assert_refused(
        json!({"extensions": ["vim"]}),
        &["extensions[0]", "usbguard"],
    );
    assert_refused(
        json!({"osImageURL": "--force"}),
        &["spec.osImageURL", "write registry/"],
    );
}

#[test]
fn a_bad_path_is_refused() {
    assert_refused(
        text_file("etc/a", ""),
        &["files[0].path", "write \"/etc/a\""],
    );
    assert_refused(
        text_file("/etc/../a", ""),
        &["files[0].path", "write \"/a\""],
    );
    assert_refused(
        text_file("/a\u{1b}[2J", ""),
        &["files[0].path", r"/a\u{1b}[2J"],
    );
    assert_refused(text_file("/", ""), &["files[0].path", "replace the root"]);
    assert_refused(
        text_file("/run/machine-config-daemon-force", ""),
        &["force file"],
    );
}

#[test]
fn a_bad_mode_is_refused() {
    assert_refused(
        file_with_mode("3.5.0", json!(755)),
        &["files[0].mode (/a)", "write 0755, or 493"],
    );
    assert_refused(
        file_with_mode("3.5.0", json!("0644")),
        &["files[0].mode", "without quotes"],
    );
    assert_refused(
        file_with_mode("3.5.0", json!(-1)),
        &["files[0].mode", "0777"],
    );
    assert_refused(
        file_with_mode("3.5.0", json!(0o4755)),
        &["setuid", "write 0755"],
    );
    assert_refused(
        file_with_mode("3.6.0", json!(0o4755)),
        &["setuid", "Ignition 3.6"],
    );
}

#[test]
fn a_source_that_does_not_decode_is_refused() {
    assert_refused(
        file_with_source(&format!("https://me:{SECRET}@example.com/a")),
        &["contents.source (/a)", "base64 -w0"],
    );
    assert_refused(
        file_with_source(&format!("data:,{SECRET} ")),
        &["contents.source", "a space"],
    );
    assert_refused(
        file_with_source(&format!("data:;base64,{SECRET}")),
        &["contents.source", "padding"],
    );
}

#[test]
fn a_wrong_compression_or_hash_is_refused() {
    assert_refused(
        file(json!({"path": "/a", "contents": {"source": "data:,hi", "compression": "gzip"}})),
        &["not valid gzip"],
    );
    assert_refused(
        file(json!({"path": "/a", "contents": {"source": "data:,hi", "compression": "xz"}})),
        &["write gzip"],
    );
    assert_refused(
        file_with_hash(&SHA256_OF_HI.replace('8', "9")),
        &["verification", "does not match"],
    );
    assert_refused(file_with_hash("md5-00"), &["verification", "sha256-"]);
}

#[test]
fn a_file_that_a_node_could_not_write_is_refused() {
    assert_refused(
        file(json!({"path": "/a", "append": [{"source": "data:,"}]})),
        &["files[0].append", "drop-in"],
    );
    assert_refused(
        file(json!({"path": "/a", "overwrite": true})),
        &["files[0].overwrite", "contents.source"],
    );
    assert_refused(
        file(json!({"path": "/a", "mode": 0o600})),
        &["files[0] (/a)", "no MachineConfig of this pool gives"],
    );
    assert_refused(
        file(json!({"path": "/a", "user": {"id": 1, "name": "a"}})),
        &["files[0].user", "keep one"],
    );
}

#[test]
fn entries_that_cannot_exist_together_are_refused() {
    let file_a = json!({"path": "/a", "contents": {"source": "data:,"}});
    assert_refused(
        storage(json!({"files": [file_a], "links": [{"path": "/a", "target": "/b"}]})),
        &["links[0]", "under files"],
    );
    assert_refused(
        storage(json!({"files": [file_a], "directories": [{"path": "/a/b"}]})),
        &["directories[0]", "is a file"],
    );
}

#[test]
fn a_bad_link_is_refused() {
    assert_refused(
        storage(json!({"links": [{"path": "/a"}]})),
        &["links[0].target"],
    );

    let hard_link_to_directory = json!({
        "directories": [{"path": "/d"}],
        "links": [{"path": "/l", "target": "d", "hard": true}],
    });
    assert_refused(storage(hard_link_to_directory), &["hard link"]);
}

#[test]
fn a_bad_unit_is_refused() {
    assert_refused(
        unit(json!({"name": "a"})),
        &["units[0].name", "write a.service"],
    );
    assert_refused(
        unit(json!({"name": "../a.service"})),
        &["units[0].name", "no slash"],
    );
    assert_refused(
        unit(json!({"name": "a.service", "dropins": [{"name": "b"}]})),
        &["dropins[0].name", "write b.conf"],
    );
    assert_refused(
        unit(json!({"name": "a.service", "contents": format!("[Unit]\n{SECRET}")})),
        &["contents (a.service)", "line 2"],
    );
}

#[test]
fn a_bad_password_hash_or_a_private_key_is_refused() {
    assert_refused(
        user(json!({"name": "core", "passwordHash": format!("{SECRET}\n")})),
        &["passwordHash (core)", "one line"],
    );

    let private_key = format!("-----BEGIN PRIVATE KEY-----{SECRET}");
    assert_refused(
        user(json!({"name": "core", "sshAuthorizedKeys": [private_key]})),
        &[".pub"],
    );
}

fn disk_with(partitions: Value) -> Value {
    storage(json!({"disks": [{"device": "/dev/sda", "partitions": partitions}]}))
}

#[test]
fn a_bad_partition_is_refused() {
    let overlapping = json!([
        {"number": 1, "startMiB": 1, "sizeMiB": 9},
        {"number": 2, "startMiB": 9, "sizeMiB": 1},
    ]);
    assert_refused(disk_with(overlapping), &["start at 10"]);
    assert_refused(
        disk_with(json!([{"sizeMiB": 1}])),
        &["neither a label nor a number"],
    );
    assert_refused(
        disk_with(json!([{"number": 1, "guid": "1234"}])),
        &["not a GUID"],
    );
}

#[test]
fn an_incomplete_filesystem_raid_array_or_luks_volume_is_refused() {
    assert_refused(
        storage(json!({"filesystems": [{"device": "/dev/sda", "path": "/var"}]})),
        &["filesystems[0].format", "xfs"],
    );
    assert_refused(
        storage(json!({"raid": [{"name": "md", "level": "raid1"}]})),
        &["raid[0].devices"],
    );

    let clevis = json!({"tang": [{"url": "http://t"}]});
    assert_refused(
        storage(json!({"luks": [{"name": "l", "device": "/dev/sda", "clevis": clevis}]})),
        &["thumbprint"],
    );
}

#[test]
fn all_errors_of_all_configs_come_at_once() {
    let two_errors = file(json!({"path": "a", "mode": 644, "contents": {"source": "data:,"}}));
    let no_error = text_file("/fine", "");
    let one_error = json!({"kernelType": "rt"});

    let text = errors(&[two_errors, no_error, one_error]);

    let mut blamed = Vec::new();
    for line in text.lines() {
        let (config, _) = line.split_once(':').unwrap();
        blamed.push(config.strip_prefix("MachineConfig ").unwrap());
    }
    assert_eq!(blamed, ["00-c", "00-c", "02-c"]);
}

#[track_caller]
fn assert_later_is_blamed(earlier: Value, later: Value, phrase: &str) {
    let text = errors(&[earlier, later]);
    assert_says(&text, &["MachineConfig 01-c: spec.", phrase]);
}

fn file_owned_by(owner: Value) -> Value {
    file(json!({"path": "/a", "user": owner, "contents": {"source": "data:,"}}))
}

#[test]
fn what_goes_wrong_only_in_the_merge_is_blamed_on_the_later_config() {
    assert_later_is_blamed(
        file_with_hash(SHA256_OF_HI),
        text_file("/a", "changed"),
        "does not match the contents (also set by 00-c)",
    );
    assert_later_is_blamed(
        file_owned_by(json!({"id": 1})),
        file_owned_by(json!({"name": "a"})),
        "both an id and a name",
    );
    assert_later_is_blamed(
        text_file("/a", ""),
        text_file("/a/b", ""),
        "below /a, which is a file",
    );
    assert_later_is_blamed(
        unit(json!({"name": "a.service", "contents": "[Unit]"})),
        text_file("/etc/systemd/system/a.service", ""),
        "unit a.service is written to",
    );
    assert_later_is_blamed(
        json!({"kernelType": "realtime"}),
        json!({"extensions": ["kernel-devel"]}),
        "kernelType realtime",
    );
}

#[test]
fn a_pool_that_selects_nothing_is_an_error() {
    assert_says(&errors(&[]), &["no MachineConfigs found matching selector"]);
}

#[test]
fn an_empty_selector_is_an_error() {
    let empty_selector = Selector::default();
    let all = sources(&[json!({})]);

    let result = Inputs::select(&empty_selector, &all).render("p", &Settings::default(), None);

    assert_says(
        &lines(&result.unwrap_err()),
        &["machineConfigSelector is empty"],
    );
}
