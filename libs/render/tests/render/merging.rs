//! Order, merge rules and provenance.

use mco_crds::names::{annotation, label};
use mco_render::{Inputs, Item, Settings, Source};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn worker_configs_come_first_then_the_rest_each_in_byte_order() {
    let all = [
        ("00-infra", "infra"),
        ("99-b", "worker"),
        ("100-a", "worker"),
        ("Z", "master"),
        ("a", "infra"),
    ];
    let all = all.map(|(name, role)| source(name, role, &json!({})));
    let order: Vec<_> = Inputs::select(&ANY_ROLE, &all)
        .sources()
        .iter()
        .map(|source| source.name())
        .collect();
    assert_eq!(order, ["100-a", "99-b", "00-infra", "Z", "a"]);
}

#[test]
fn a_later_file_inherits_what_it_does_not_set() {
    let config = merged(&[
        file(
            json!({"path": "/a", "mode": 0o600, "user": {"name": "adm"}, "contents": {"source": "data:,one"}}),
        ),
        text_file("/b", "other"),
        text_file("/a", "two"),
    ]);
    let expected = json!({"path": "/a", "mode": 0o600, "user": {"name": "adm"}, "overwrite": true, "contents": {"source": "data:,two"}});
    assert_eq!(config["storage"]["files"][0], expected);
    assert_eq!(config["ignition"], json!({"version": "3.5.0"}));
}

#[test]
fn compression_goes_with_the_source() {
    let zipped = file(json!({"path": "/a", "contents": gzipped(b"hi")}));
    let contents =
        |later| merged(&[zipped.clone(), later])["storage"]["files"][0]["contents"].clone();
    assert_eq!(
        contents(text_file("/a", "plain")),
        json!({"source": "data:,plain"})
    );
    assert_eq!(
        contents(file(json!({"path": "/a", "mode": 0o600}))),
        gzipped(b"hi")
    );
    assert_eq!(
        contents(file(
            json!({"path": "/a", "mode": 0o600, "contents": {"compression": ""}})
        )),
        gzipped(b"hi")
    );
}

#[test]
fn an_entry_of_another_kind_replaces_the_earlier_one_whole() {
    let private = file(json!({"path": "/a", "mode": 0o600, "contents": {"source": "data:,one"}}));
    let link = ignition(json!({"storage": {"links": [{"path": "/a", "target": "/b"}]}}));
    assert_eq!(
        merged(&[private.clone(), link.clone()])["storage"],
        link["config"]["storage"]
    );
    let back = merged(&[private, link, text_file("/a", "two")]);
    assert_eq!(
        back["storage"],
        json!({"files": [{"path": "/a", "overwrite": true, "contents": {"source": "data:,two"}}]})
    );
}

#[test]
fn units_and_dropins_merge_field_by_field() {
    let dropin = |name, text| json!({"name": name, "contents": format!("[Unit]\nA={text}")});
    let config = merged(&[
        unit(
            json!({"name": "a.service", "contents": "[Unit]", "enabled": true, "dropins": [dropin("1.conf", 1), dropin("2.conf", 2)]}),
        ),
        unit(
            json!({"name": "a.service", "enabled": false, "dropins": [dropin("3.conf", 3), dropin("1.conf", 4)]}),
        ),
    ]);
    let dropins = [
        dropin("1.conf", 4),
        dropin("2.conf", 2),
        dropin("3.conf", 3),
    ];
    assert_eq!(
        config["systemd"]["units"],
        json!([{"name": "a.service", "contents": "[Unit]", "enabled": false, "dropins": dropins}])
    );
}

#[test]
fn ssh_keys_are_an_ordered_union() {
    let keys = |keys: &[&str]| user(json!({"name": "core", "sshAuthorizedKeys": keys}));
    assert_eq!(
        merged(&[keys(&["b", "a"]), keys(&["c", "b"])])["passwd"],
        keys(&["b", "a", "c"])["config"]["passwd"]
    );
}

#[test]
fn first_boot_sections_follow_their_own_keys() {
    let layer = |partition: Value, option: &str, arguments: Value| {
        ignition(json!({"kernelArguments": arguments, "storage": {
            "disks": [{"device": "/dev/sda", "partitions": [partition]}],
            "filesystems": [{"device": "/dev/sda5", "format": "xfs", "options": [option]}],
        }}))
    };
    let config = merged(&[
        layer(
            json!({"number": 5, "label": "var"}),
            "-f",
            json!({"shouldExist": ["a", "b"]}),
        ),
        layer(
            json!({"number": 5, "sizeMiB": 9}),
            "-f",
            json!({"shouldNotExist": ["a"]}),
        ),
    ]);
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
    let spec = render(&[
        json!({"kernelArguments": ["a", "b"], "extensions": ["usbguard"], "kernelType": "realtime", "fips": true, "osImageURL": "one"}),
        json!({"kernelArguments": ["a"], "extensions": ["usbguard"], "kernelType": "default", "fips": false, "osImageURL": "two"}),
        json!({"osImageURL": "", "kernelArguments": null}),
    ])
    .spec;
    assert_eq!(spec.kernel_arguments, ["a", "b", "a"]);
    assert_eq!(spec.extensions, ["usbguard", "usbguard"]);
    assert_eq!(
        (
            spec.kernel_type.as_str(),
            spec.fips,
            spec.os_image_url.as_str()
        ),
        ("realtime", true, "two")
    );
}

#[test]
fn only_a_users_config_overrides_the_clusters_os_image() {
    let metadata = json!({"name": "g", "labels": {label::ROLE: "worker"}, "annotations": {annotation::GENERATED_BY_CONTROLLER: "1"}});
    let generated = Source::read(
        &serde_json::from_value(metadata).unwrap(),
        &json!({"osImageURL": "stale"}),
    );
    let mine = source("a", "worker", &json!({"osImageURL": "mine"}));
    let mut settings = Settings::default();
    settings.os_image = "cluster".into();
    let image = |sources: &[&Source]| {
        let rendered = Inputs::select(&ANY_ROLE, sources.iter().copied())
            .render("worker", &settings, None)
            .unwrap();
        (rendered.spec.os_image_url, rendered.os_image_overridden)
    };
    assert_eq!(image(&[&generated]), ("cluster".into(), false));
    assert_eq!(image(&[&generated, &mine]), ("mine".into(), true));
}

#[test]
fn provenance_says_who_overrides_each_attribute() {
    let directory = ignition(json!({"storage": {"directories": [{"path": "/a", "mode": 0o700}]}}));
    let private = file(json!({"path": "/a", "mode": 0o600, "contents": {"source": "data:,one"}}));
    let sources = sources(&[directory, private, text_file("/a", "two")]);
    let provenance = Inputs::select(&ANY_ROLE, &sources).provenance();
    let setters = provenance.setters(&Item::Path("/a".into()));
    let found: Vec<_> = setters
        .iter()
        .map(|setter| json!({&setter.config: setter.attributes}))
        .collect();
    assert_eq!(
        json!(found),
        json!([{"00-c": {"mode": "01-c"}}, {"01-c": {"contents": "02-c", "mode": null}}, {"02-c": {"contents": null}}])
    );
}
