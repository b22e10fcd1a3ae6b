//! Each change costs the cheapest action that makes it true.

use std::collections::BTreeMap;

use mco_crds::HostFacts;
use mco_render::HostConfig;
use mco_render::node_config::NodeValues;
use mco_render::plan::{DisruptionPolicy, Plan};
use serde_json::{Value, json};

use super::{CERTIFICATE, everything, generated, host_config, host_with};
use crate::support::{render, text_file, unit};

fn containerd_host() -> HostFacts {
    host_with(json!({"runtime": "containerd", "registryDirectory": "/etc/containerd/certs.d"}))
}

/// The cluster has one rule, by which a change below `/etc/ruled` drains.
fn actions_on(host: &HostFacts, old: &HostConfig, new: &HostConfig) -> String {
    let rules = json!({"files": [{"path": "/etc/ruled", "actions": [{"type": "Drain"}]}]});
    let policy = DisruptionPolicy::new(&serde_json::from_value(rules).unwrap());
    let plan = Plan::new(old, new, &policy.on_host(host));
    assert!(!plan.changes().is_empty());
    Vec::from_iter(plan.actions().iter().map(ToString::to_string)).join(", ")
}

fn actions(old: &Value, new: &Value) -> String {
    actions_on(
        &containerd_host(),
        &host_config(old.clone()),
        &host_config(new.clone()),
    )
}

#[test]
fn adding_and_removing_each_kind_of_item() {
    let files = |file: Value| json!({"files": [file]});
    let units = |unit: Value| json!({"units": [unit]});
    let restart = json!({"restart": ["a.service"]});
    let cases = [
        (files(json!({"path": "/etc/a", "text": ""})), ""),
        (files(json!({"path": "/etc/ruled/a", "text": ""})), "drain"),
        (files(json!({"path": "/etc/ruled/a", "block": ""})), "drain"),
        (
            files(json!({"path": "/etc/ruled/a", "text": "", "onChange": {}})),
            "",
        ),
        (
            files(json!({"path": "/etc/ruled/a", "text": "", "onChange": restart})),
            "restart a.service",
        ),
        (
            files(json!({"path": "/etc/a", "block": "", "onChange": {"reboot": true}})),
            "reboot",
        ),
        (
            units(json!({"name": "a.service", "text": "[Unit]"})),
            "daemon-reload, try-restart a.service",
        ),
        (
            units(json!({"name": "a.target", "text": "[Unit]"})),
            "daemon-reload",
        ),
        (
            units(json!({"name": "a.service", "enabled": true})),
            "daemon-reload",
        ),
        (
            units(json!({"name": "a.service", "text": "[Unit]", "onChange": {"drain": true}})),
            "daemon-reload, drain",
        ),
        (json!({"sysctls": {"vm.a": 1}}), "apply live"),
        (json!({"kernelModules": ["a"]}), "apply live"),
        (json!({"kernelArguments": ["nosmt"]}), "reboot"),
        (
            json!({"trustedCAs": [{"name": "a", "text": CERTIFICATE}]}),
            "update trust, try-restart containerd.service",
        ),
        (
            json!({"registryMirrors": everything()["registryMirrors"]}),
            "",
        ),
        (json!({"users": everything()["users"]}), ""),
        (json!({"checks": everything()["checks"]}), ""),
    ];
    for (spec, expected) in cases {
        assert_eq!(actions(&json!({}), &spec), expected, "{spec}");
        assert_eq!(actions(&spec, &json!({})), expected, "{spec}");
    }
}

#[test]
fn a_units_state_alone_restarts_nothing() {
    let with_state = |state| json!({"units": [{"name": "a.service", "state": state}]});
    assert_eq!(
        actions(&json!({}), &with_state("started")),
        "start a.service"
    );
    assert_eq!(
        actions(&with_state("started"), &with_state("stopped")),
        "stop a.service"
    );
    assert_eq!(
        actions(&with_state("stopped"), &json!({})),
        "restore the state of a.service"
    );
}

#[test]
fn the_same_file_costs_nothing_whatever_its_actions_or_its_kind_of_config() {
    let with =
        |on_change: Value| json!({"files": [{"path": "/a", "text": "a", "onChange": on_change}]});
    let rebooting = with(json!({"reboot": true}));
    assert_eq!(actions(&with(json!({})), &rebooting), "");

    let from_machine_config = render(&[text_file("/a", "a")]).host;
    assert_eq!(
        actions_on(
            &containerd_host(),
            &from_machine_config,
            &host_config(rebooting.clone())
        ),
        ""
    );
    assert_eq!(
        actions_on(
            &containerd_host(),
            &host_config(rebooting),
            &from_machine_config
        ),
        ""
    );
}

#[test]
fn a_drop_in_does_not_make_a_machine_configs_unit_cheaper() {
    let dropin =
        json!({"units": [{"name": "a.service", "dropins": [{"name": "a.conf", "text": ""}]}]});
    let with_text = |text: &str| {
        let theirs = unit(json!({"name": "a.service", "contents": text}));
        render(&[theirs, generated("base", dropin.clone())]).host
    };
    assert_eq!(
        actions_on(
            &containerd_host(),
            &with_text("[Unit]"),
            &with_text("[Service]")
        ),
        "reboot"
    );
}

#[test]
fn a_rotated_secret_has_its_files_action_and_a_template_only_if_its_output_changes() {
    let file = |key: &str, value: Value| json!({"files": [{"path": "/etc/ruled/a", key: value}]});
    let secret = |version| file("secretKeyRef", json!({"name": "a", "key": version}));
    assert_eq!(actions(&secret("v1"), &secret("v2")), "drain");

    let host = containerd_host();
    let node = NodeValues::new("n", BTreeMap::new(), BTreeMap::new(), &Value::Null);
    let on_node = |template: &str| {
        host_config(file("template", json!(template)))
            .for_node(&node, &host)
            .unwrap()
    };
    assert_eq!(
        actions_on(&host, &on_node("{{ node.name }}"), &on_node("n")),
        ""
    );
    assert_eq!(
        actions_on(&host, &on_node("{{ node.name }}"), &on_node("m")),
        "drain"
    );
}

#[test]
fn a_mirror_costs_what_the_hosts_runtime_needs() {
    let mirror = host_config(json!({"registryMirrors": everything()["registryMirrors"]}));
    let cases = [
        (
            json!({"runtime": "containerd"}),
            "try-restart containerd.service",
        ),
        (json!({"runtime": "crio"}), "reload crio.service"),
        (
            json!({"distribution": "k3s", "kubelet": {"unit": "k3s.service"}}),
            "try-restart k3s.service",
        ),
    ];
    for (facts, expected) in cases {
        assert_eq!(
            actions_on(&host_with(facts), &HostConfig::default(), &mirror),
            expected
        );
    }
}
