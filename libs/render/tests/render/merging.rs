//! The merge order, the merge rules, and provenance.

use mco_crds::names::{annotation, label};
use mco_render::{Inputs, Item, Rendered, Settings, Source};
use serde_json::{Value, json};

use crate::support::*;

/// A spec with the file `/a`, which has the mode 0600.
fn private_file() -> Value {
    file(json!({"path": "/a", "mode": 0o600, "contents": {"source": "data:,one"}}))
}

#[test]
fn worker_configs_come_first_then_the_rest_each_in_byte_order() {
    let empty = json!({});
    let all = [
        source("00-infra", "infra", &empty),
        source("99-b", "worker", &empty),
        source("100-a", "worker", &empty),
        source("Z", "master", &empty),
        source("a", "infra", &empty),
    ];

    let inputs = Inputs::select(&ANY_ROLE, &all);

    let order: Vec<_> = inputs
        .sources()
        .iter()
        .map(|source| source.name())
        .collect();
    assert_eq!(order, ["100-a", "99-b", "00-infra", "Z", "a"]);
}

#[test]
fn a_later_file_inherits_what_it_does_not_set() {
    let earlier = file(json!({
        "path": "/a",
        "mode": 0o600,
        "user": {"name": "adm"},
        "contents": {"source": "data:,one"},
    }));

    let config = merged(&[earlier, text_file("/b", "other"), text_file("/a", "two")]);

    let expected = json!({
        "path": "/a",
        "mode": 0o600,
        "user": {"name": "adm"},
        "overwrite": true,
        "contents": {"source": "data:,two"},
    });
    assert_eq!(config["storage"]["files"][0], expected);
    assert_eq!(config["ignition"], json!({"version": "3.5.0"}));
}

/// The `contents` of `/a` when `later` is merged over a compressed file.
fn contents_over_compressed_file(later: Value) -> Value {
    let compressed = file(json!({"path": "/a", "contents": gzipped_contents(b"hi")}));
    merged(&[compressed, later])["storage"]["files"][0]["contents"].clone()
}

#[test]
fn a_new_source_drops_the_earlier_compression() {
    let contents = contents_over_compressed_file(text_file("/a", "plain"));
    assert_eq!(contents, json!({"source": "data:,plain"}));
}

#[test]
fn compression_stays_while_the_source_does() {
    let only_mode = json!({"path": "/a", "mode": 0o600});
    let empty_compression = json!({"path": "/a", "mode": 0o600, "contents": {"compression": ""}});

    for later in [only_mode, empty_compression] {
        let contents = contents_over_compressed_file(file(later));
        assert_eq!(contents, gzipped_contents(b"hi"));
    }
}

#[test]
fn an_entry_of_another_type_replaces_the_earlier_one_whole() {
    let link = storage(json!({"links": [{"path": "/a", "target": "/b"}]}));

    let replaced = merged(&[private_file(), link.clone()]);
    let replaced_twice = merged(&[private_file(), link.clone(), text_file("/a", "two")]);

    assert_eq!(replaced["storage"], link["config"]["storage"]);
    let last_file = json!({"path": "/a", "overwrite": true, "contents": {"source": "data:,two"}});
    assert_eq!(replaced_twice["storage"], json!({"files": [last_file]}));
}

#[test]
fn units_and_dropins_merge_field_by_field() {
    let earlier = unit(json!({
        "name": "a.service",
        "contents": "[Unit]",
        "enabled": true,
        "dropins": [dropin_item("1.conf", 1), dropin_item("2.conf", 2)],
    }));
    let later = unit(json!({
        "name": "a.service",
        "enabled": false,
        "dropins": [dropin_item("3.conf", 3), dropin_item("1.conf", 4)],
    }));

    let config = merged(&[earlier, later]);

    let expected = json!({
        "name": "a.service",
        "contents": "[Unit]",
        "enabled": false,
        "dropins": [dropin_item("1.conf", 4), dropin_item("2.conf", 2), dropin_item("3.conf", 3)],
    });
    assert_eq!(config["systemd"]["units"], json!([expected]));
}

#[test]
fn ssh_keys_are_an_ordered_union() {
    let earlier = user(json!({"name": "core", "sshAuthorizedKeys": ["b", "a"]}));
    let later = user(json!({"name": "core", "sshAuthorizedKeys": ["c", "b"]}));

    let config = merged(&[earlier, later]);

    let expected = json!({"name": "core", "sshAuthorizedKeys": ["b", "a", "c"]});
    assert_eq!(config["passwd"], json!({"users": [expected]}));
}

#[test]
fn first_boot_sections_follow_their_own_keys() {
    let filesystem = json!({"device": "/dev/sda5", "format": "xfs", "options": ["-f"]});
    let earlier = ignition(json!({
        "kernelArguments": {"shouldExist": ["a", "b"]},
        "storage": {
            "disks": [{"device": "/dev/sda", "partitions": [{"number": 5, "label": "var"}]}],
            "filesystems": [filesystem],
        },
    }));
    let later = ignition(json!({
        "kernelArguments": {"shouldNotExist": ["a"]},
        "storage": {
            "disks": [{"device": "/dev/sda", "partitions": [{"number": 5, "sizeMiB": 9}]}],
            "filesystems": [filesystem],
        },
    }));

    let config = merged(&[earlier, later]);

    assert_eq!(
        config["storage"]["disks"][0]["partitions"],
        json!([{"number": 5, "label": "var", "sizeMiB": 9}])
    );
    assert_eq!(
        config["storage"]["filesystems"][0]["options"],
        json!(["-f", "-f"])
    );
    assert_eq!(
        config["kernelArguments"],
        json!({"shouldExist": ["b"], "shouldNotExist": ["a"]})
    );
}

#[test]
fn the_other_spec_fields_each_have_their_rule() {
    let first = json!({
        "kernelArguments": ["a", "b"],
        "extensions": ["usbguard"],
        "kernelType": "realtime",
        "fips": true,
        "osImageURL": "one",
    });
    let second = json!({
        "kernelArguments": ["a"],
        "extensions": ["usbguard"],
        "kernelType": "default",
        "fips": false,
        "osImageURL": "two",
    });
    let third = json!({"osImageURL": "", "kernelArguments": null});

    let spec = render(&[first, second, third]).spec;

    assert_eq!(spec.kernel_arguments, ["a", "b", "a"]);
    assert_eq!(spec.extensions, ["usbguard", "usbguard"]);
    assert_eq!(spec.kernel_type, "realtime");
    assert!(spec.fips);
    assert_eq!(spec.os_image_url, "two");
}

fn render_with_cluster_image(sources: &[&Source]) -> Rendered {
    let mut settings = Settings::default();
    settings.os_image = "cluster".into();
    let inputs = Inputs::select(&ANY_ROLE, sources.iter().copied());
    inputs.render("worker", &settings, None).unwrap()
}

#[test]
fn only_a_users_config_overrides_the_clusters_os_image() {
    let generated_metadata = json!({
        "name": "g",
        "labels": {label::ROLE: "worker"},
        "annotations": {annotation::GENERATED_BY_CONTROLLER: "1"},
    });
    let generated = Source::read(
        &serde_json::from_value(generated_metadata).unwrap(),
        &json!({"osImageURL": "stale"}),
    );
    let from_user = source("a", "worker", &json!({"osImageURL": "mine"}));

    let without_user = render_with_cluster_image(&[&generated]);
    let with_user = render_with_cluster_image(&[&generated, &from_user]);

    assert_eq!(without_user.spec.os_image_url, "cluster");
    assert!(!without_user.os_image_overridden);
    assert_eq!(with_user.spec.os_image_url, "mine");
    assert!(with_user.os_image_overridden);
}

#[test]
fn provenance_says_who_overrides_each_attribute() {
    let directory = storage(json!({"directories": [{"path": "/a", "mode": 0o700}]}));
    let sources = sources(&[directory, private_file(), text_file("/a", "two")]);

    let provenance = Inputs::select(&ANY_ROLE, &sources).provenance();

    let mut found = Vec::new();
    for setter in provenance.setters(&Item::Path("/a".into())) {
        found.push(json!({&setter.config: setter.attributes}));
    }
    let expected = [
        json!({"00-c": {"mode": "01-c"}}),
        json!({"01-c": {"contents": "02-c", "mode": null}}),
        json!({"02-c": {"contents": null}}),
    ];
    assert_eq!(found, expected);
}
