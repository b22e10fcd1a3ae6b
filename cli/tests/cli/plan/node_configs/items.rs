//! Adding, editing and deleting NodeConfigs.

use serde_json::{Value, json};

use super::{Dump, dump_with, generated_configs, set_runtime, target_with};
use crate::support::{file_config, node_config, object_of};

fn motd(text: &str) -> Value {
    node_config(
        "base",
        json!({"files": [{"path": "/etc/motd", "text": text}]}),
    )
}

#[test]
fn a_node_config_gives_the_name_that_the_controller_will() {
    let dump = dump_with(&[motd("a")]);

    dump.plan(&[motd("a")])
        .assert_exit(0)
        .assert_omits("warning");
    let pool = dump.plan_of_workers(&[motd("b")]);

    assert_eq!(
        pool["to"],
        target_with(&generated_configs(&motd("b"), "v1"))
    );
    assert_eq!(pool["toIsKnown"], true);
    let cause = &pool["changes"][0]["causedBy"][0];
    assert_eq!(cause["object"], "NodeConfig/base");
    let file = std::fs::read_to_string(dump.folder.path().join("new.json")).unwrap();
    let path_line = file
        .lines()
        .position(|line| line.contains("/etc/motd"))
        .unwrap();
    assert_eq!(cause["line"], path_line + 1);
}

#[test]
fn a_file_without_an_action_or_a_rule_is_said_to_be_only_written() {
    let dump = dump_with(&[]);
    dump.plan(&[motd("a")])
        .assert_exit(1)
        .assert_prints(&["/etc/motd is only written", "0 to reboot"]);

    let mut with_action = motd("a");
    with_action["spec"]["files"][0]["onChange"] = json!({});
    dump.plan(&[with_action])
        .assert_exit(1)
        .assert_omits("only written");

    let rule = json!({"path": "/etc/motd", "actions": [{"type": "None"}]});
    let spec = json!({"nodeDisruptionPolicy": {"files": [rule]}});
    let policy = object_of(
        "operator.openshift.io/v1",
        "MachineConfiguration",
        "cluster",
        spec,
    );
    dump.plan(&[motd("a"), policy])
        .assert_exit(1)
        .assert_omits("only written");
}

#[test]
fn the_actions_of_the_new_items_have_types_and_units_in_json() {
    let unit = json!({"name": "a.service", "state": "started"});
    let change = node_config(
        "base",
        json!({"units": [unit], "sysctls": {"vm.swappiness": 1}}),
    );

    let pool = dump_with(&[]).plan_of_workers(&[change]);

    let expected = json!([{"type": "start", "unit": "a.service"}, {"type": "apply-live"}]);
    assert_eq!(pool["actions"], expected);
}

#[test]
fn a_deleted_node_config_or_a_dropped_role_takes_its_items_back() {
    let mut for_both = motd("a");
    for_both["spec"]["pools"] = json!(["worker", "master"]);
    let mut dump = dump_with(&[for_both]);

    dump.plan(&[motd("a")])
        .assert_exit(1)
        .assert_prints(&["Pool master", "- /etc/motd"])
        .assert_omits("Pool worker");
    dump.objects.retain(|object| object["kind"] != "NodeConfig");
    dump.mco("plan --delete nodeconfig/base")
        .assert_exit(1)
        .assert_prints(&["2 pools", "NodeConfig/base"]);
}

#[test]
fn a_conflict_names_both_objects() {
    let other = file_config("50-motd", "/etc/motd", 0o644, "b");

    dump_with(&[motd("a")])
        .plan(&[other])
        .assert_exit(2)
        .assert_prints(&[
            "NodeConfig/base: spec.files[0]",
            "MachineConfig 50-motd sets /etc/motd too",
        ]);
}

#[test]
fn a_faulty_node_config_in_the_cluster_holds_the_pools_that_it_has_or_had() {
    let mut dump = dump_with(&[motd("a")]);
    dump.object_mut("base")["spec"] = json!({"pools": ["master"], "files": [{"path": "/etc/a"}]});

    dump.plan(&[file_config("50-b", "/etc/b", 0o644, "b")])
        .assert_exit(2)
        .assert_prints(&["NodeConfig/base", "does not say what is at the path"]);
}

#[test]
fn a_runtime_that_refuses_a_mirror_is_an_outcome_of_its_own() {
    let mut dump = dump_with(&[]);
    set_runtime(&mut dump, 4, "crio");
    let mirror = json!({"registry": "quay.io/team", "mirrors": ["https://mirror.example.com"]});

    dump.plan(&[node_config("base", json!({"registryMirrors": [mirror]}))])
        .assert_exit(1)
        .assert_prints(&[
            "4 nodes (worker-0",
            "refused: containerd mirrors only whole registries",
            "1 node (worker-4): reload crio.service",
        ]);
}

#[test]
fn a_role_without_a_pool_is_a_warning() {
    let mut change = motd("a");
    change["spec"]["pools"] = json!(["gpu"]);

    dump_with(&[])
        .plan(&[change])
        .assert_exit(0)
        .assert_prints(&["no pool selects the role gpu"]);
}

#[test]
fn what_this_version_lacks_is_never_passed_over() {
    let mut with_firewall = motd("a");
    with_firewall["spec"]["firewall"] = json!([{"port": 22}]);
    let mut dump = dump_with(&[motd("a")]);

    dump.plan(&[with_firewall.clone()])
        .assert_exit(2)
        .assert_prints(&["this key is unknown"]);
    dump.mco("diff -f new.json").assert_exit(2);
    *dump.object_mut("base") = with_firewall;
    dump.plan(&[motd("b")])
        .assert_exit(3)
        .assert_prints(&["update kubectl mco"]);
}

#[test]
fn openshift_has_no_node_config() {
    Dump::of_openshift("4.18", &[])
        .plan(&[motd("a")])
        .assert_exit(2)
        .assert_prints(&["OpenShift has no NodeConfig"]);
}
