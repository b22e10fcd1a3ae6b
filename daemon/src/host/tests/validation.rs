//! A config that validates applies to a plain host.
//!
//! The random configs put every kind of item at the same few paths, which include those that units,
//! SSH keys, passwords and the daemon itself write to.

use mco_crds::Selector;
use mco_render::{Inputs, Settings, Source};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::support::{TestHost, file_entry};

const CASES: u32 = 500;

/// The text of every file. Whichever file of accounts a config replaces, it keeps the user `core`,
/// because only a host can show whether it has that user elsewhere.
const TEXT: &str = "core:x:1000:1000::/home/core:/bin/sh\n";

const PATHS: [&str; 26] = [
    "/a",
    "/a/b",
    "/a/b/c",
    "/etc",
    "/etc/.mco-rs.tmp",
    "/etc/group",
    "/etc/passwd",
    "/etc/shadow",
    "/etc/systemd",
    "/etc/systemd/system/a.service",
    "/etc/systemd/system/a.service/x",
    "/etc/systemd/system/a.service.d",
    "/etc/systemd/system/a.service.d/x.conf",
    "/etc/systemd/system/alias.service",
    "/etc/systemd/system/machine-config-daemon-undo.timer",
    "/etc/systemd/system/x.target.wants",
    "/etc/systemd/system/x.target.wants/a.service",
    "/home/core",
    "/home/core/.ssh",
    "/home/core/.ssh/authorized_keys.d",
    "/home/core/.ssh/authorized_keys.d/ignition",
    "/run/machine-config-daemon-force/x",
    "/usr/lib",
    "/var",
    "/var/lib/machine-config-daemon",
    "/var/lib/machine-config-daemon/x",
];

const UNIT_TEXTS: [&str; 5] = [
    "",
    "[Unit]\n",
    "[Install]\nWantedBy=x.target\n",
    "[Install]\nAlias=alias.service\n",
    "[Install]\nAlias=a.service\nAlso=b.service\n",
];

/// A host with the user `core`, and with nothing at the other paths but directories.
fn plain_host() -> TestHost {
    let host = TestHost::new();
    host.create_file("/etc/passwd", TEXT);
    host.create_file("/etc/group", "core:x:1000:\n");
    host.create_file("/etc/shadow", "core:*:1::\n");
    for directory in [
        "/etc/systemd/system",
        "/home/core",
        "/usr/lib/systemd/system",
    ] {
        host.create_directory(directory);
    }
    host
}

/// One item, as the sections of an Ignition config. Each becomes a MachineConfig of its own.
fn any_item() -> impl Strategy<Value = Value> {
    prop_oneof![3 => any_entry(), 3 => any_unit(), 1 => any_user(), 1 => any_owned_file()]
}

fn any_entry() -> impl Strategy<Value = Value> {
    (select(&PATHS[..]), select(&PATHS[..]), 0..5).prop_map(|(path, target, kind)| {
        let storage = match kind {
            0 | 1 => json!({"files": [file_entry(path, TEXT)]}),
            2 => json!({"directories": [{"path": path}]}),
            3 => json!({"links": [{"path": path, "target": target, "hard": false}]}),
            // The config brings the target, because only a host can show whether it has one.
            _ => json!({
                "links": [{"path": path, "target": target, "hard": true}],
                "files": [file_entry(target, TEXT)],
            }),
        };
        json!({"storage": storage})
    })
}

fn any_owned_file() -> impl Strategy<Value = Value> {
    select(&PATHS[..]).prop_map(|path| {
        let mut file = file_entry(path, TEXT);
        file["user"] = json!({"name": "core"});
        json!({"storage": {"files": [file]}})
    })
}

fn any_unit() -> impl Strategy<Value = Value> {
    let name = select(&["a.service", "b.service", "alias.service"][..]);
    let dropin = prop::option::weighted(0.3, select(&UNIT_TEXTS[..]));
    let enabled = prop::option::weighted(0.7, prop::bool::weighted(0.8));
    let mask = prop::option::weighted(0.3, any::<bool>());

    let fields = (name, select(&UNIT_TEXTS[..]), dropin, enabled, mask);
    fields.prop_map(|(name, contents, dropin, enabled, mask)| {
        let mut unit =
            json!({"name": name, "contents": contents, "enabled": enabled, "mask": mask});
        if let Some(contents) = dropin {
            unit["dropins"] = json!([{"name": "x.conf", "contents": contents}]);
        }
        json!({"systemd": {"units": [unit]}})
    })
}

fn any_user() -> impl Strategy<Value = Value> {
    let users = vec![
        json!({"name": "core", "sshAuthorizedKeys": ["key"]}),
        json!({"name": "core", "passwordHash": "$6$a"}),
        json!({"name": "core", "sshAuthorizedKeys": ["key"], "uid": 5}),
        json!({"name": "ops", "sshAuthorizedKeys": ["key"]}),
    ];
    select(users).prop_map(|user| json!({"passwd": {"users": [user]}}))
}

/// The Ignition config that the items render to, or `None` if `validate` would refuse them.
fn render(items: &[Value]) -> Option<Value> {
    let mut sources = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let metadata = json!({"name": index.to_string(), "labels": {"role": "worker"}});
        let mut spec = json!({"config": item});
        spec["config"]["ignition"] = json!({"version": "3.5.0"});
        sources.push(Source::read(
            &serde_json::from_value(metadata).unwrap(),
            &spec,
        ));
    }

    let labels = serde_json::from_value(json!({"matchLabels": {"role": "worker"}})).unwrap();
    let selector = Selector::new(Some(&labels)).unwrap();
    let inputs = Inputs::select(&selector, &sources);
    let rendered = inputs.render("worker", &Settings::default(), None).ok()?;
    rendered.spec.config
}

#[test]
fn a_config_that_validates_applies_to_a_plain_host() {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: CASES,
        // A config that does not validate is rejected, so this many that do are applied.
        max_global_rejects: 20 * CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });

    let outcome = runner.run(&prop::collection::vec(any_item(), 1..5), |items| {
        let Some(config) = render(&items) else {
            return Err(TestCaseError::reject("it does not validate"));
        };
        let host = plain_host();

        if let Err(error) = host.write_unconfirmed(config.clone()) {
            return Err(TestCaseError::fail(format!("{error}, for {config}")));
        }
        host.host.confirm().unwrap();
        prop_assert_eq!(host.drift(), None, "for {}", config);
        Ok(())
    });

    assert_eq!(outcome, Ok(()));
}
