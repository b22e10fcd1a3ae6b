//! The ConfigMaps and the Secrets that NodeConfigs refer to.

use serde_json::{Value, json};

use super::{Dump, OLD_TEXT, dump_with, generated_configs, target_with};
use crate::support::{config_map, custom_pool, file_config, node_config, object_of, secret};

fn with_config_map() -> Value {
    let file = json!({"path": "/etc/a", "configMapKeyRef": {"name": "texts", "key": "a"}});
    node_config("base", json!({"files": [file]}))
}

fn with_secret() -> Value {
    let file = json!({
        "path": "/etc/token",
        "secretKeyRef": {"name": "agent", "key": "token"},
        "onChange": {"restart": ["agent.service"]},
    });
    node_config("base", json!({"files": [file]}))
}

fn with_sysctl(mut node_config: Value) -> Value {
    node_config["spec"]["sysctls"] = json!({"vm.swappiness": "1"});
    node_config
}

fn dump_with_kept_secret() -> Dump {
    let mut dump = dump_with(&[with_secret()]);
    dump.objects
        .push(secret("mco-rs-value-v1", "value", "hunter1"));
    dump
}

#[test]
fn a_config_map_alone_is_a_change() {
    let mut dump = dump_with(&[with_config_map()]);
    dump.objects.push(config_map("texts", "a", OLD_TEXT));

    dump.plan(&[config_map("texts", "a", OLD_TEXT)])
        .assert_exit(0)
        .assert_omits("warning");
    dump.plan_with_flags(&[config_map("texts", "a", "new text\n")], "--diff")
        .assert_exit(1)
        .assert_prints(&["+new text", "ConfigMap/texts (new.json:"]);
    dump.mco("diff -f new.json")
        .assert_exit(1)
        .assert_prints(&["-old text"]);
    dump.mco("plan --delete new.json")
        .assert_exit(2)
        .assert_prints(&["ConfigMap texts does not exist"]);
}

#[test]
fn only_the_controllers_namespace_counts() {
    let dump = dump_with(&[with_config_map()]);
    let mut elsewhere = config_map("texts", "a", "new text\n");
    elsewhere["metadata"]["namespace"] = json!("ops");
    let mut nowhere = elsewhere.clone();
    nowhere["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("namespace");

    dump.plan(&[config_map("texts", "a", OLD_TEXT), elsewhere.clone()])
        .assert_exit(0);
    dump.plan_with_flags(&[elsewhere], "--namespace ops")
        .assert_exit(1);
    dump.plan(&[nowhere])
        .assert_exit(1)
        .assert_prints(&["it names no namespace"]);
}

#[test]
fn what_a_dump_lacks_makes_the_plan_incomplete() {
    let mut dump = dump_with(&[with_config_map()]);
    dump.plan(&[with_config_map()]).assert_exit(0);
    dump.plan(&[with_sysctl(with_config_map())])
        .assert_exit(3)
        .assert_prints(&["ConfigMap texts is not known"]);

    dump.objects.retain(|object| object["kind"] != "NodeConfig");
    dump.plan(&[config_map("texts", "a", "new")])
        .assert_exit(3)
        .assert_prints(&["add nodeconfigs to the dump"]);
}

#[test]
fn a_secret_that_is_not_in_the_files_keeps_its_version() {
    let edited = with_sysctl(with_secret());

    let pool = dump_with(&[with_secret()]).plan_of_workers(std::slice::from_ref(&edited));

    assert_eq!(pool["to"], target_with(&generated_configs(&edited, "v1")));
    assert_eq!(pool["changes"].as_array().unwrap().len(), 1);
}

#[test]
fn the_version_in_a_refused_node_config_is_not_trusted() {
    let mut dump = dump_with(&[with_secret()]);
    let refusal =
        json!({"type": "Accepted", "status": "False", "message": "Secret agent does not exist"});
    dump.object_mut("base")["status"] = json!({"conditions": [refusal]});

    dump.plan(&[with_sysctl(with_secret())])
        .assert_exit(3)
        .assert_prints(&["rendered-worker-<unknown>"]);
    dump.plan(&[with_sysctl(node_config("other", json!({})))])
        .assert_exit(2)
        .assert_prints(&["Secret agent does not exist"]);
}

#[test]
fn a_secret_is_compared_with_the_kept_value_or_the_live_one() {
    let mut with_live_secret = dump_with(&[with_secret()]);
    let mut live = secret("agent", "token", "");
    live["stringData"].take();
    live["data"] = json!({"token": "aHVudGVyMQ=="});
    with_live_secret.objects.push(live);

    for dump in [dump_with_kept_secret(), with_live_secret] {
        dump.plan(&[secret("agent", "token", "hunter1")])
            .assert_exit(0);
        let pool = dump.plan_of_workers(&[secret("agent", "token", "hunter2")]);
        assert_eq!(pool["to"], "rendered-worker-<unknown>");
        assert_eq!(pool["toIsKnown"], false);
        assert_eq!(pool["changes"][0]["contents"], "secret");
        assert_eq!(
            pool["actions"],
            json!([{"type": "restart", "unit": "agent.service"}])
        );
    }
}

#[test]
fn an_earlier_value_gets_its_earlier_name_back() {
    let mut earlier = Dump::new(&generated_configs(&with_secret(), "v0"));
    let name = earlier.object_mut("worker")["spec"]["configuration"]["name"].clone();
    let mut dump = dump_with_kept_secret();
    dump.objects
        .push(earlier.object_mut(name.as_str().unwrap()).clone());
    dump.objects
        .push(secret("mco-rs-value-v0", "value", "hunter0"));

    assert_eq!(
        dump.plan_of_workers(&[secret("agent", "token", "hunter0")])["to"],
        name
    );
}

#[test]
fn a_secret_that_cannot_be_compared_is_never_guessed() {
    dump_with(&[with_secret()])
        .plan(&[secret("agent", "token", "hunter1")])
        .assert_exit(3)
        .assert_prints(&["cannot be compared"]);

    let dump = dump_with_kept_secret();
    let mut encrypted = secret("agent", "token", "ENC[AES256_GCM,data:x]");
    encrypted["sops"] = json!({"version": "3.9.0"});
    dump.plan(&[encrypted]).assert_exit(3);
    let sealed = |name| {
        object_of(
            "bitnami.com/v1alpha1",
            "SealedSecret",
            name,
            json!({"encryptedData": {}}),
        )
    };
    dump.plan(&[sealed("agent")]).assert_exit(3);
    dump.plan(&[sealed("other"), secret("other", "a", "b")])
        .assert_exit(0);
}

#[test]
fn no_flag_shows_a_secret() {
    let dump = dump_with_kept_secret();
    dump.folder
        .save_list("new.json", &[secret("agent", "token", "hunter2")]);

    for (command, status) in [
        ("plan --diff", 1),
        ("plan --diff -o markdown", 1),
        ("plan -o json", 1),
        ("diff", 1),
        ("diff -o yaml", 1),
        ("render --node worker-0", 0),
        ("render --node worker-0 -o json", 0),
    ] {
        dump.mco(&format!("{command} -f new.json --show-secrets"))
            .assert_exit(status)
            .assert_prints(&["/etc/token"])
            .assert_omits("hunter")
            .assert_omits("aHVudGVy");
    }
}

#[test]
fn a_value_that_the_controller_refuses_is_an_error() {
    let too_large = secret("agent", "token", &"x".repeat((256 << 10) + 1));

    dump_with_kept_secret()
        .plan(&[too_large])
        .assert_exit(2)
        .assert_prints(&["larger than 256 KiB"]);
}

#[test]
fn ending_a_conflict_needs_no_secret() {
    let mut dump = dump_with(&[with_secret()]);
    dump.objects
        .push(file_config("50-token", "/etc/token", 0o600, "a"));
    let refusal = json!({"type": "Accepted", "status": "False", "message": "a conflict"});
    dump.object_mut("base")["status"] = json!({"conditions": [refusal]});

    dump.mco("plan --delete mc/50-token").assert_exit(0);
}

#[test]
fn a_dump_without_pools_cannot_tell_where_a_config_map_goes() {
    let mut for_gpus = with_config_map();
    for_gpus["spec"]["pools"] = json!(["gpu"]);
    let mut dump = dump_with(&[for_gpus]);
    dump.objects
        .retain(|object| object["kind"] != "MachineConfigPool");

    dump.plan(&[config_map("texts", "a", "new")])
        .assert_exit(3)
        .assert_prints(&["depends on the pools"]);
}

#[test]
fn a_new_pool_that_inherits_secrets_and_that_any_node_could_join_gets_a_warning() {
    let file = json!({"path": "/etc/a", "secretKeyRef": {"name": "data", "key": "a"}});
    let dump = dump_with(&[node_config("base", json!({"files": [file]}))]);

    dump.plan(&[custom_pool("vault")])
        .assert_exit(1)
        .assert_prints(&["pool vault has secrets and selects its nodes by the label vault"]);
}
