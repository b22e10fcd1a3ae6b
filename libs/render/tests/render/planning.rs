//! Which changes a plan lists, and which actions follow them.

use mco_render::HostConfig;
use mco_render::plan::{Disruption, DisruptionPolicy, Plan};
use serde_json::{Value, json};

use crate::support::*;

const NOTHING: [&str; 0] = [];

/// The meaning of any number of specs, even of none.
fn host(specs: &[Value]) -> HostConfig {
    let mut all = vec![json!({})];
    all.extend_from_slice(specs);
    render(&all).host
}

/// `rules` is the cluster's `nodeDisruptionPolicy`.
fn plan(old: &[Value], new: &[Value], rules: &Value) -> Plan {
    let policy = DisruptionPolicy::new(&serde_json::from_value(rules.clone()).unwrap());
    Plan::new(&host(old), &host(new), &policy)
}

fn no_rules() -> Value {
    json!({})
}

/// A policy with one rule, which has one action.
fn file_rule(path: &str, action: Value) -> Value {
    json!({"files": [{"path": path, "actions": [action]}]})
}

fn restart(unit: &str) -> Value {
    json!({"type": "Restart", "restart": {"serviceName": unit}})
}

/// The actions that follow when these specs are added to an empty pool.
fn actions(added: &[Value], rules: &Value) -> Vec<String> {
    let actions = plan(&[], added, rules).actions();
    actions.iter().map(ToString::to_string).collect()
}

/// The items that cause the greatest disruption when these specs are added to an empty pool.
fn causes(added: &[Value], rules: &Value) -> Vec<String> {
    let plan = plan(&[], added, rules);
    plan.causes()
        .map(|change| change.item.to_string())
        .collect()
}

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
}

#[test]
fn a_rule_for_the_root_covers_every_file() {
    let rules = file_rule("/", json!({"type": "None"}));
    assert_eq!(actions(&[text_file("/x", "")], &rules), NOTHING);
}

#[test]
fn actions_run_for_files_then_units_then_keys_and_a_reboot_replaces_them_all() {
    let reload = json!({"type": "Reload", "reload": {"serviceName": "f"}});
    let rules = json!({
        "files": [{"path": "/f", "actions": [{"type": "Drain"}, reload]}],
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
    assert_eq!(causes(&added, &rules), ["/f"]);

    added.push(json!({"kernelArguments": ["nosmt"]}));
    assert_eq!(actions(&added, &rules), ["reboot"]);
    assert_eq!(causes(&added, &rules), ["kernel argument nosmt"]);
}

#[test]
fn a_built_in_rule_applies_until_the_cluster_replaces_it() {
    let path = "/etc/containers/policy.json";
    let added = [text_file(path, "{}")];
    let restart_x = file_rule(path, restart("x"));
    let restart_without_service = file_rule(path, json!({"type": "Restart"}));

    assert_eq!(actions(&added, &no_rules()), ["reload crio.service"]);
    assert_eq!(actions(&added, &restart_x), ["restart x"]);
    assert_eq!(actions(&added, &restart_without_service), ["reboot"]);
}

#[test]
fn a_password_needs_no_action_by_default() {
    let added = [user(json!({"name": "core", "passwordHash": "$6$a"}))];
    assert_eq!(actions(&added, &no_rules()), NOTHING);
}

#[test]
fn a_change_to_the_os_always_reboots() {
    for spec in [
        json!({"osImageURL": "os"}),
        json!({"kernelType": "realtime"}),
        json!({"extensions": ["usbguard"]}),
        json!({"fips": true}),
    ] {
        assert_eq!(actions(&[spec], &no_rules()), ["reboot"]);
    }
}

#[test]
fn a_change_that_no_running_node_applies_disrupts_nothing() {
    for spec in [
        json!({"baseOSExtensionsContainerImage": "ext"}),
        storage(json!({"disks": [{"device": "/dev/sdb"}]})),
    ] {
        let plan = plan(&[], &[spec], &no_rules());
        assert_eq!(plan.changes().len(), 1);
        assert_eq!(plan.disruption(), Disruption::None);
    }
}

fn argument_changes(old: &str, new: &str) -> Vec<String> {
    let old = [json!({"kernelArguments": [old]})];
    let new = [json!({"kernelArguments": [new]})];

    let mut changes = Vec::new();
    for change in plan(&old, &new, &no_rules()).changes() {
        changes.push(format!("{} {}", change.kind, change.item.name()));
    }
    changes
}

#[test]
fn kernel_arguments_that_only_move_or_repeat_have_changed() {
    assert_eq!(argument_changes("a b c", "x a c"), ["removed b", "added x"]);
    assert_eq!(
        argument_changes("a b c", "a c b"),
        ["changed b", "changed c"]
    );
    assert_eq!(argument_changes("a", "a a"), ["changed a"]);
    assert_eq!(
        argument_changes(r#"a="1  2" b"#, r#" a="1  2"   b"#),
        NOTHING
    );
}

const REGISTRIES_CONF: &str = "/etc/containers/registries.conf";

const OLD_REGISTRIES: &str = "unqualified-search-registries = ['a']\n\
                              [[registry]]\nlocation = 'r'\n\
                              [[registry.mirror]]\nlocation = 'm'\n";

/// The disruption of changing `registries.conf` from [`OLD_REGISTRIES`] to `new`.
fn registries_disruption(new: &str, rules: &Value) -> Disruption {
    let old = [text_file(REGISTRIES_CONF, OLD_REGISTRIES)];
    plan(&old, &[text_file(REGISTRIES_CONF, new)], rules).disruption()
}

fn mirror(pull_from_mirror: &str) -> String {
    format!("[[registry.mirror]]\nlocation = 'n'\npull-from-mirror = '{pull_from_mirror}'\n")
}

#[test]
fn registries_only_reload_while_every_image_name_leads_to_the_same_image() {
    let digest_mirror = mirror("digest-only");
    let appended_search_registry = OLD_REGISTRIES.replace("['a']", "['a', 'b']");
    let added_mirror = format!("{OLD_REGISTRIES}{digest_mirror}");
    let added_registry = format!("{OLD_REGISTRIES}[[registry]]\nlocation = 's'\n{digest_mirror}");

    for new in [appended_search_registry, added_mirror, added_registry] {
        let disruption = registries_disruption(&new, &no_rules());
        assert_eq!(disruption, Disruption::Reload, "{new}");
    }
}

#[test]
fn registries_drain_when_an_image_name_could_lead_somewhere_else() {
    for new in [
        OLD_REGISTRIES.replace("['a']", "['b', 'a']"),
        format!("{OLD_REGISTRIES}{}", mirror("all")),
        format!("{OLD_REGISTRIES}[[registry]]\nlocation = 's'\nblocked = true\n"),
        OLD_REGISTRIES.replace("'r'", "'r'\ninsecure = true"),
        OLD_REGISTRIES.replace("'m'", "'other'\npull-from-mirror = 'digest-only'"),
        "not toml".into(),
    ] {
        let disruption = registries_disruption(&new, &no_rules());
        assert_eq!(disruption, Disruption::Drain, "{new}");
    }
}

#[test]
fn the_clusters_rule_for_registries_is_followed_without_a_drain() {
    let rules = file_rule(REGISTRIES_CONF, json!({"type": "None"}));
    assert_eq!(registries_disruption("", &rules), Disruption::None);
}
