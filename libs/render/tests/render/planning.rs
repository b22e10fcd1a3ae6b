//! What follows a change.

use mco_render::plan::{Disruption, Plan, Policy};
use serde_json::{Value, json};

use crate::support::*;

fn plan(old: &[Value], new: &[Value], rules: &Value) -> Plan {
    let [old, new] = [old, new].map(|specs| render(&[&[json!({})], specs].concat()).host);
    Plan::new(
        &old,
        &new,
        &Policy::new(&serde_json::from_value(rules.clone()).unwrap()),
    )
}

/// The actions that follow adding these configs.
fn actions(added: &[Value], rules: &Value) -> Vec<String> {
    plan(&[], added, rules)
        .actions()
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn restart(unit: &str) -> Value {
    json!({"type": "Restart", "restart": {"serviceName": unit}})
}

const NOTHING: [&str; 0] = [];

#[test]
fn the_longest_path_that_is_the_file_or_above_it_wins() {
    let rules = json!({"files": [
        {"path": "/etc/a/", "actions": [restart("outer")]},
        {"path": "/etc/a/b", "actions": [restart("inner")]},
        {"path": "", "actions": [{"type": "None"}]},
    ]});
    for (path, expected) in [
        ("/etc/a/x", "restart outer"),
        ("/etc/a/b/c/d", "restart inner"),
        ("/etc/a/bc", "restart outer"),
        ("/etc/ab", "reboot"),
    ] {
        assert_eq!(
            actions(&[text_file(path, "")], &rules),
            [expected],
            "{path}"
        );
    }
    assert_eq!(
        actions(
            &[text_file("/x", "")],
            &json!({"files": [{"path": "/", "actions": [{"type": "None"}]}]})
        ),
        NOTHING
    );
}

#[test]
fn actions_run_for_files_then_units_then_keys_and_a_reboot_replaces_them_all() {
    let rules = json!({
        "files": [{"path": "/f", "actions": [{"type": "Drain"}, {"type": "Reload", "reload": {"serviceName": "f"}}]}],
        "units": [{"name": "u.service", "actions": [{"type": "DaemonReload"}, restart("u")]}],
        "sshkey": {"actions": [restart("sshd")]},
    });
    let mut added = vec![
        user(json!({"name": "core", "sshAuthorizedKeys": ["k"]})),
        unit(json!({"name": "u.service", "dropins": [{"name": "d.conf", "contents": "[Unit]"}]})),
        text_file("/f", ""),
    ];
    assert_eq!(
        actions(&added, &rules),
        [
            "drain",
            "reload f",
            "daemon-reload",
            "restart u",
            "restart sshd"
        ]
    );
    let causes = |added: &[Value]| {
        plan(&[], added, &rules)
            .causes()
            .map(|change| change.item.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(causes(&added), ["/f"]);

    added.push(json!({"kernelArguments": ["nosmt"]}));
    assert_eq!(actions(&added, &rules), ["reboot"]);
    assert_eq!(causes(&added), ["kernel argument nosmt"]);
}

#[test]
fn the_built_in_rules_apply_until_the_cluster_replaces_them() {
    let policy = [text_file("/etc/containers/policy.json", "{}")];
    assert_eq!(actions(&policy, &json!({})), ["reload crio.service"]);
    assert_eq!(
        actions(
            &policy,
            &json!({"files": [{"path": "/etc/containers/policy.json", "actions": [restart("x")]}]})
        ),
        ["restart x"]
    );
    assert_eq!(
        actions(
            &policy,
            &json!({"files": [{"path": "/etc/containers/policy.json", "actions": [{"type": "Restart"}]}]})
        ),
        ["reboot"]
    );
    assert_eq!(
        actions(
            &[user(json!({"name": "core", "passwordHash": "$6$a"}))],
            &json!({})
        ),
        NOTHING
    );
}

#[test]
fn a_change_to_the_os_always_reboots_and_one_that_no_running_node_applies_never_does() {
    for spec in [
        json!({"osImageURL": "os"}),
        json!({"kernelType": "realtime"}),
        json!({"extensions": ["usbguard"]}),
        json!({"fips": true}),
    ] {
        assert_eq!(actions(&[spec], &json!({})), ["reboot"]);
    }
    for spec in [
        json!({"baseOSExtensionsContainerImage": "ext"}),
        ignition(json!({"storage": {"disks": [{"device": "/dev/sdb"}]}})),
    ] {
        let plan = plan(&[], &[spec], &json!({}));
        assert_eq!(
            (plan.changes().len(), plan.disruption()),
            (1, Disruption::None)
        );
    }
}

#[test]
fn kernel_arguments_that_only_move_or_repeat_have_changed() {
    let changes = |old: &str, new: &str| {
        let plan = plan(
            &[json!({"kernelArguments": [old]})],
            &[json!({"kernelArguments": [new]})],
            &json!({}),
        );
        plan.changes()
            .iter()
            .map(|change| format!("{} {}", change.kind, change.item.name()))
            .collect::<Vec<_>>()
    };
    assert_eq!(changes("a b c", "x a c"), ["removed b", "added x"]);
    assert_eq!(changes("a b c", "a c b"), ["changed b", "changed c"]);
    assert_eq!(changes("a", "a a"), ["changed a"]);
    assert_eq!(changes(r#"a="1  2" b"#, r#" a="1  2"   b"#), NOTHING);
}

#[test]
fn registries_drain_only_when_an_image_name_could_lead_somewhere_else() {
    const OLD: &str = "unqualified-search-registries = ['a']\n[[registry]]\nlocation = 'r'\n[[registry.mirror]]\nlocation = 'm'\n";
    let disruption = |new: &str, rules: &Value| {
        let [old, new] =
            [OLD, new].map(|text| [text_file("/etc/containers/registries.conf", text)]);
        plan(&old, &new, rules).disruption()
    };
    let mirror =
        |pull: &str| format!("[[registry.mirror]]\nlocation = 'n'\npull-from-mirror = '{pull}'\n");
    for (new, expected) in [
        (OLD.replace("['a']", "['a', 'b']"), Disruption::Reload),
        (
            format!("{OLD}{}", mirror("digest-only")),
            Disruption::Reload,
        ),
        (
            format!(
                "{OLD}[[registry]]\nlocation = 's'\n{}",
                mirror("digest-only")
            ),
            Disruption::Reload,
        ),
        (OLD.replace("['a']", "['b', 'a']"), Disruption::Drain),
        (format!("{OLD}{}", mirror("all")), Disruption::Drain),
        (
            format!("{OLD}[[registry]]\nlocation = 's'\nblocked = true\n"),
            Disruption::Drain,
        ),
        (
            OLD.replace("'r'", "'r'\ninsecure = true"),
            Disruption::Drain,
        ),
        (
            OLD.replace("'m'", "'other'\npull-from-mirror = 'digest-only'"),
            Disruption::Drain,
        ),
        ("not toml".into(), Disruption::Drain),
    ] {
        assert_eq!(disruption(&new, &json!({})), expected, "{new}");
    }
    let own_rule = json!({"files": [{"path": "/etc/containers/registries.conf", "actions": [{"type": "None"}]}]});
    assert_eq!(disruption("", &own_rule), Disruption::None);
}
