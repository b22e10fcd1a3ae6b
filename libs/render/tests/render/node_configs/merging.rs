//! Several NodeConfigs in one pool, and the names that they render to.

use mco_render::node_config::CARRIER_PATH;
use mco_render::{HostConfig, Inputs, Item, data_url};
use serde_json::{Value, json};

use super::{everything, generated, host_config};
use crate::support::{
    ANY_ROLE, assert_says, errors, file, ignition, lines, render, sources, text_file, unit,
};

/// The JSON behind a name is a stored format, so this must never change.
#[test]
fn the_items_have_a_fixed_canonical_form() {
    let expected = concat!(
        r#"{"files":{"/etc/a":{"contents":"ignition","onChange":{"restart":["a.service"]}},"#,
        r#""/etc/d":{"contents":"ignition"},"#,
        r##""/etc/hosts":{"contents":{"blocks":{"base":{"text":"10.0.0.5 registry\n","commentPrefix":"#"}}}},"##,
        r#""/etc/l":{"contents":"ignition"},"/etc/rack":{"contents":{"template":"{{ node.name }}"}},"#,
        r#""/etc/token":{"contents":{"secret":{"from":{"name":"agent","key":"v1"},"#,
        r#""value":{"version":"v1","ciphertext":"AAAA"}}}}},"#,
        r#""units":{"a.service":{"state":"started","parts":{"masked":null,"a.conf":null}}},"#,
        r#""sysctls":{"vm.max_map_count":"262144"},"kernelModules":["br_netfilter"],"#,
        r#""trustedCAs":{"corp":{"certificates":"#,
        r#"["-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n"]}},"#,
        r#""registryMirrors":{"docker.io":["https://m.example"]},"#,
        r#""users":{"ops":{"groups":["sudo"],"sshKeys":["ssh-ed25519 AAAA1"]}},"#,
        r#""checks":{"dns":{"command":["true"],"timeoutSeconds":30}}}"#,
    );
    let config = serde_json::to_string(&host_config(everything())).unwrap();
    assert!(
        config.ends_with(&format!(r#","nodeConfig":{expected}}}"#)),
        "{config}"
    );
}

#[test]
fn a_node_config_that_sets_nothing_changes_no_name() {
    let motd = text_file("/etc/motd", "hi");
    let with_empty = render(&[motd.clone(), generated("empty", json!({}))]);
    let without = render(&[motd]);
    assert_eq!(
        (with_empty.name, with_empty.spec),
        (without.name, without.spec)
    );
}

#[test]
fn neither_the_order_of_the_items_nor_their_split_over_node_configs_changes_the_name() {
    let whole = render(&[generated("base", everything())]).name;

    let mut reversed = everything();
    reversed["files"].as_array_mut().unwrap().reverse();
    assert_eq!(render(&[generated("base", reversed)]).name, whole);

    let mut parts = Vec::new();
    for (field, value) in everything().as_object().unwrap() {
        // A block stands in its file under the name of its NodeConfig.
        let name = if field == "files" {
            "base".to_owned()
        } else {
            field.to_lowercase()
        };
        parts.push(generated(&name, json!({field: value})));
    }
    assert_eq!(render(&parts).name, whole);
}

#[test]
fn a_pool_that_selects_a_node_config_twice_gets_it_once_and_two_may_agree() {
    let mut spec = everything();
    spec["kernelArguments"] = json!(["console=ttyS0", "nosmt"]);
    let once = render(&[generated("base", spec.clone())]);
    assert_eq!(
        render(&[
            generated("base", spec.clone()),
            generated("base", spec.clone())
        ])
        .name,
        once.name
    );

    let mut agreeing = everything();
    agreeing["files"]
        .as_array_mut()
        .unwrap()
        .retain(|file| file["block"].is_null());
    assert_eq!(
        render(&[generated("base", spec), generated("other", agreeing)]).name,
        once.name
    );
}

#[test]
fn two_node_configs_that_disagree_are_refused_with_both_names() {
    let files = |file: Value| json!({"files": [file]});
    let units = |unit: Value| json!({"units": [unit]});
    let cases = [
        (
            files(json!({"path": "/etc/a", "text": "b"})),
            "spec.files[0] (/etc/a)",
        ),
        (
            files(json!({"path": "/etc/a", "text": "a", "mode": "0640"})),
            "sets /etc/a differently",
        ),
        (
            files(json!({"path": "/etc/rack", "template": "x"})),
            "/etc/rack",
        ),
        (
            files(json!({"path": "/etc/hosts", "text": ""})),
            "has a block in /etc/hosts",
        ),
        (
            units(json!({"name": "a.service", "state": "stopped"})),
            "the state of unit a.service",
        ),
        (
            units(json!({"name": "a.service", "masked": true})),
            "masked of unit a.service",
        ),
        (
            units(json!({"name": "a.service", "dropins": [{"name": "a.conf", "text": "[Unit]"}]})),
            "drop-in",
        ),
        (
            json!({"sysctls": {"vm.max_map_count": "1"}}),
            "spec.sysctls.vm.max_map_count",
        ),
        (
            json!({"sysctls": {"vm/max_map_count": "1"}}),
            "max_map_count",
        ),
        (
            json!({"kernelArguments": ["nosmt=force"]}),
            "kernel argument nosmt",
        ),
        (
            json!({"registryMirrors": [{"registry": "docker.io", "mirrors": ["http://b"]}]}),
            "mirrors of",
        ),
        (json!({"users": [{"name": "ops"}]}), "user ops"),
        (
            json!({"checks": [{"name": "dns", "command": ["false"]}]}),
            "check dns",
        ),
    ];
    for (other, words) in cases {
        let refusal = errors(&[generated("base", everything()), generated("other", other)]);
        assert_says(
            &refusal,
            &["NodeConfig base: ", "NodeConfig other: ", words],
        );
    }
}

#[test]
fn a_path_that_a_machine_config_sets_too_is_refused_even_if_they_agree() {
    let dropin =
        unit(json!({"name": "a.service", "dropins": [{"name": "a.conf", "contents": ""}]}));
    for theirs in [
        text_file("/etc/a", "a"),
        text_file("/etc/hosts", ""),
        dropin,
    ] {
        let refusal = errors(&[theirs, generated("base", everything())]);
        assert_says(
            &refusal,
            &["MachineConfig 00-c: spec.config", "NodeConfig base: spec."],
        );
    }
}

#[test]
fn blocks_of_several_node_configs_share_a_file() {
    let block = |name| {
        generated(
            name,
            json!({"files": [{"path": "/etc/hosts", "block": name}]}),
        )
    };
    let rendered = render(&[block("b"), block("a")]);

    let description = rendered
        .host
        .describe(&Item::Block("/etc/hosts".into()))
        .unwrap();
    let expected = "# BEGIN mco-rs a\na\n# END mco-rs a\n# BEGIN mco-rs b\nb\n# END mco-rs b\n";
    assert_eq!(description.contents.unwrap(), expected.as_bytes());
}

#[test]
fn every_item_is_described_and_traced_to_its_field_of_the_node_config() {
    let all = sources(&[generated("base", everything())]);
    let provenance = Inputs::select(&ANY_ROLE, &all).provenance();
    let config = host_config(everything());

    let items = config.items();
    assert_eq!(items.len(), 15);
    assert_eq!(provenance.items().count(), items.len());
    for item in items {
        let [setter] = provenance.setters(&item) else {
            unreachable!("{item} has no single setter");
        };
        assert_eq!(setter.node_config.as_deref(), Some("base"));
        assert!(
            !setter.field.to_string().starts_with("spec.config"),
            "{item}"
        );
        assert!(config.describe(&item).is_some(), "{item}");
    }
}

#[test]
fn items_of_a_later_version_are_refused_and_not_ignored() {
    for json in [
        r#"{"format": 2, "items": {}}"#,
        r#"{"format": 1, "items": {"firewall": {}}}"#,
    ] {
        let spec =
            file(json!({"path": CARRIER_PATH, "contents": {"source": data_url(json.as_bytes())}}));
        assert_says(
            &lines(&HostConfig::read("c", &spec).unwrap_err()),
            &["upgrade the daemon"],
        );
        assert_says(&errors(&[spec, ignition(json!({}))]), &["cannot read"]);
    }
}
