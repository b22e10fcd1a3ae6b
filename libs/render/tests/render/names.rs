//! Rendered names. They are a stored format: a change here renames the config of every pool.

use mco_render::{HostConfig, Target};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

/// A spec that sets something in every field of a `HostConfig`.
fn spec_with_everything() -> Value {
    json!({
        "config": {
            "ignition": {"version": "3.5.0"},
            "storage": {
                "files": [{
                    "path": "/etc/é",
                    "mode": 0o600,
                    "user": {"name": "adm"},
                    "group": {"id": 4},
                    "contents": {"source": "data:,hi"},
                }],
                "directories": [{"path": "/d"}],
                "links": [{"path": "/l", "target": "/d"}],
                "disks": [{"wipeTable": true, "device": "/dev/sdb"}],
            },
            "systemd": {"units": [{
                "name": "a.service",
                "enabled": true,
                "contents": "[Unit]\n",
                "dropins": [{"name": "b.conf"}],
            }]},
            "passwd": {"users": [{
                "name": "core",
                "uid": 1000,
                "passwordHash": "$6$a",
                "sshAuthorizedKeys": ["k2", "k1"],
            }]},
        },
        "kernelArguments": ["b a"],
        "kernelType": "realtime",
        "extensions": ["usbguard"],
        "fips": true,
        "osImageURL": "os",
        "baseOSExtensionsContainerImage": "ext",
    })
}

/// The name that a spec with faults renders to, in a pool that already has those faults.
fn name_with_tolerated_faults(spec: Value) -> String {
    let mut earlier = spec.clone();
    earlier["kernelArguments"] = json!([]);
    let name = format!("rendered-worker-{}", "0".repeat(32));
    let target = Target::new(&name, &HostConfig::read(&name, &earlier).unwrap());
    try_render(&[spec], Some(&target)).unwrap().name
}

#[test]
fn golden_names() {
    assert_eq!(
        render(&[json!({})]).name,
        "rendered-worker-1b25a0d260be96582cd1c8a6c5a9733e"
    );
    assert_eq!(
        name_with_tolerated_faults(spec_with_everything()),
        "rendered-worker-46dec0af8be8a1df1233828fdd458070"
    );
}

#[test]
fn the_name_is_the_hash_of_this_canonical_form() {
    let canonical = concat!(
        r#"{"entries":{"/d":{"kind":{"directory":{"mode":493}},"user":0,"group":0},"#,
        r#""/etc/é":{"kind":{"file":{"mode":384,"contents":"#,
        r#"{"sha256":"8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4"}}},"#,
        r#""user":"adm","group":4},"#,
        r#""/l":{"kind":{"link":{"target":"/d","hard":false}},"user":0,"group":0}},"#,
        r#""units":{"a.service":{"contents":"[Unit]\n","enabled":true,"mask":null,"#,
        r#""dropins":{"b.conf":""}}},"#,
        r#""users":{"core":{"sshKeys":["k1","k2"],"passwordHash":"$6$a","other":{"uid":1000}}},"#,
        r#""kernelArguments":["b","a"],"kernelType":"realtime","extensions":["usbguard"],"#,
        r#""fips":true,"osImage":"os","extensionsImage":"ext","#,
        r#""firstBoot":{"storage.disks":[{"device":"/dev/sdb","wipeTable":true}]}}"#,
    );
    let hash = hex::encode(&Sha256::digest(canonical)[..16]);

    let name = name_with_tolerated_faults(spec_with_everything());

    assert_eq!(name, format!("rendered-worker-{hash}"));
}

/// A target of `pool` as upstream would render and name it. It has the file `/a`, which holds `hi`.
fn upstream_target(pool: &str) -> Target {
    let spec = ignition(json!({
        "ignition": {"config": {"replace": {"verification": {}}}, "proxy": {}, "timeouts": {}},
        "storage": {"files": [{
            "path": "/a",
            "mode": 420,
            "group": {},
            "user": {"name": "root"},
            "contents": {"compression": "", "source": "data:;base64,aGk=", "verification": {}},
        }]},
    }));
    let name = format!("rendered-{pool}-{}", "0".repeat(32));
    Target::new(&name, &HostConfig::read("theirs", &spec).unwrap())
}

#[test]
fn a_target_that_means_the_same_keeps_its_name() {
    let target = upstream_target("worker");

    let rendered = try_render(&[text_file("/a", "hi")], Some(&target)).unwrap();

    assert_eq!(rendered.name, format!("rendered-worker-{}", "0".repeat(32)));
}

#[test]
fn a_target_that_means_something_else_does_not_keep_its_name() {
    let specs = [text_file("/a", "ho")];

    let rendered = try_render(&specs, Some(&upstream_target("worker"))).unwrap();

    assert_eq!(rendered.name, render(&specs).name);
}

#[test]
fn the_name_of_another_pools_config_is_never_kept() {
    let specs = [text_file("/a", "hi")];

    let rendered = try_render(&specs, Some(&upstream_target("master"))).unwrap();

    assert_eq!(rendered.name, render(&specs).name);
}
