//! Rendered names. They are a stored format: a change here renames the config of every pool.

use mco_render::{HostConfig, Target};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

fn everything() -> Value {
    let mut spec = ignition(json!({
        "storage": {
            "files": [{"path": "/etc/é", "mode": 0o600, "user": {"name": "adm"}, "group": {"id": 4}, "contents": {"source": "data:,hi"}}],
            "directories": [{"path": "/d"}],
            "links": [{"path": "/l", "target": "/d"}],
            "disks": [{"wipeTable": true, "device": "/dev/sdb"}],
        },
        "systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Unit]\n", "dropins": [{"name": "b.conf"}]}]},
        "passwd": {"users": [{"name": "core", "uid": 1000, "passwordHash": "$6$a", "sshAuthorizedKeys": ["k2", "k1"]}]},
    }));
    let os = json!({"kernelArguments": ["b a"], "kernelType": "realtime", "extensions": ["usbguard"], "fips": true,
                    "osImageURL": "os", "baseOSExtensionsContainerImage": "ext"});
    spec.as_object_mut()
        .unwrap()
        .extend(os.as_object().unwrap().clone());
    spec
}

#[test]
fn golden_names() {
    assert_eq!(
        render(&[json!({})]).name,
        "rendered-worker-1b25a0d260be96582cd1c8a6c5a9733e"
    );
    assert_eq!(
        render(&[everything()]).name,
        "rendered-worker-46dec0af8be8a1df1233828fdd458070"
    );
}

#[test]
fn the_name_is_the_hash_of_this_canonical_form() {
    let canonical = concat!(
        r#"{"entries":{"/d":{"kind":{"directory":{"mode":493}},"user":0,"group":0},"#,
        r#""/etc/é":{"kind":{"file":{"mode":384,"contents":"#,
        r#"{"sha256":"8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4"}}},"user":"adm","group":4},"#,
        r#""/l":{"kind":{"link":{"target":"/d","hard":false}},"user":0,"group":0}},"#,
        r#""units":{"a.service":{"contents":"[Unit]\n","enabled":true,"mask":null,"dropins":{"b.conf":""}}},"#,
        r#""users":{"core":{"sshKeys":["k1","k2"],"passwordHash":"$6$a","other":{"uid":1000}}},"#,
        r#""kernelArguments":["b","a"],"kernelType":"realtime","extensions":["usbguard"],"fips":true,"#,
        r#""osImage":"os","extensionsImage":"ext","#,
        r#""firstBoot":{"storage.disks":[{"device":"/dev/sdb","wipeTable":true}]}}"#,
    );
    assert_eq!(
        render(&[everything()]).name,
        format!(
            "rendered-worker-{}",
            hex::encode(&Sha256::digest(canonical)[..16])
        )
    );
}

#[test]
fn a_target_that_means_the_same_keeps_its_name() {
    let upstreams = ignition(json!({
        "ignition": {"config": {"replace": {"verification": {}}}, "proxy": {}, "timeouts": {}},
        "storage": {"files": [{"path": "/a", "mode": 420, "group": {}, "user": {"name": "root"},
                               "contents": {"compression": "", "source": "data:;base64,aGk=", "verification": {}}}]},
    }));
    let host = HostConfig::read("theirs", &upstreams).unwrap();
    let theirs = |pool| format!("rendered-{pool}-{}", "0".repeat(32));
    let name = |text, pool| {
        try_render(
            &[text_file("/a", text)],
            Some(&Target::new(&theirs(pool), &host)),
        )
        .unwrap()
        .name
    };
    assert_eq!(name("hi", "worker"), theirs("worker"));
    assert_eq!(name("ho", "worker"), render(&[text_file("/a", "ho")]).name);
    assert_eq!(name("hi", "master"), render(&[text_file("/a", "hi")]).name);
}
