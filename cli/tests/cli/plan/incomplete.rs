//! A plan says "no change" only if it has understood every object that could change a node.

use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::{acm_policy, file_config, object, object_of};

fn tuned(namespace: &str, profile: &str) -> Value {
    let mut tuned = object_of(
        "tuned.openshift.io/v1",
        "Tuned",
        "a",
        json!({"profile": profile}),
    );
    tuned["metadata"]["namespace"] = json!(namespace);
    tuned
}

fn in_openshift_config(kind: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "openshift-config"});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"key": "hunter2"}})
}

#[test]
fn an_object_of_unknown_effect_is_named_and_gives_status_3() {
    let os_image = object_of("v1", "ConfigMap", "machine-config-osimageurl", Value::Null);
    for (object, label) in [
        (tuned("a", "x"), "Tuned/a"),
        (
            object("MachineOSConfig", "a", json!({})),
            "MachineOSConfig/a",
        ),
        (object("Invented", "a", json!({})), "\"Invented\""),
        (
            in_openshift_config("Secret", "pull-secret"),
            "Secret/pull-secret",
        ),
        (
            in_openshift_config("ConfigMap", "user-ca-bundle"),
            "ConfigMap/user-ca-bundle",
        ),
        (os_image, "ConfigMap/machine-config-osimageurl"),
        (
            object_of(
                "config.openshift.io/v1",
                "FeatureGate",
                "cluster",
                json!({}),
            ),
            "FeatureGate",
        ),
    ] {
        Dump::of_openshift("4.18", &[])
            .plan(&[object])
            .assert_exit(3)
            .assert_prints(&["Not previewed", label])
            .assert_omits("No node changes")
            .assert_omits("hunter2");
    }
}

#[test]
fn the_flag_gives_the_status_of_the_rest_and_the_json_still_tells() {
    let dump = Dump::new(&[]);
    let with_change = [tuned("a", "x"), file_config("a", "/a", 0o644, "a")];

    dump.plan(&with_change)
        .assert_exit(3)
        .assert_prints(&["5 to reboot"]);
    dump.plan_with_flags(&with_change, "--allow-incomplete")
        .assert_exit(1);
    let plan = dump.plan_with_flags(&with_change[..1], "--allow-incomplete -o json");

    let plan = plan.assert_exit(0).json();
    assert_eq!(plan["complete"], false);
    assert_eq!(plan["notPreviewed"][0]["object"], "Tuned/a");
    assert_eq!(plan["notPreviewed"][0]["file"], "new.json");
}

#[test]
fn an_object_that_the_cluster_has_as_it_is_does_no_harm() {
    let mut dump = Dump::of_openshift("4.18", &[]);
    dump.objects.push(tuned("a", "x"));

    dump.plan(&[tuned("a", "x")]).assert_exit(0);
    dump.mco("plan --delete new.json").assert_exit(3);
    dump.plan(&[tuned("a", "y")]).assert_exit(3);
    dump.plan(&[tuned("other", "x")]).assert_exit(3);
}

#[test]
fn what_does_not_reach_nodes_does_no_harm() {
    let api_server = |spec| object_of("config.openshift.io/v1", "APIServer", "cluster", spec);
    let mut dump = Dump::of_openshift("4.18", &[]);
    dump.objects.push(api_server(json!({})));

    let audit = api_server(json!({"audit": {"profile": "None"}}));
    dump.plan(&[audit, in_openshift_config("Secret", "htpasswd")])
        .assert_exit(0);
    dump.plan(&[api_server(json!({"tlsSecurityProfile": {"type": "Old"}}))])
        .assert_exit(3);
}

#[test]
fn a_kind_of_openshift_is_not_previewed_on_another_cluster() {
    let spec = json!({"httpProxy": "http://proxy.example"});

    Dump::new(&[])
        .plan(&[object_of(
            "config.openshift.io/v1",
            "Proxy",
            "cluster",
            spec,
        )])
        .assert_exit(3);
}

#[test]
fn a_kustomization_that_changes_its_files_must_be_built() {
    let config = file_config("a", "/a", 0o644, "a");
    let dump = Dump::new(std::slice::from_ref(&config));
    dump.folder.save_list("base/a.json", &[config]);

    dump.folder
        .write("base/kustomization.yaml", "resources: [a.json]");
    dump.mco("plan -f base").assert_exit(0);
    dump.folder.write(
        "base/kustomization.yaml",
        "resources: [a.json]\nnameSuffix: -b",
    );
    dump.mco("plan -f base")
        .assert_exit(3)
        .assert_prints(&["-k"]);
}

#[test]
fn a_policy_is_previewed_where_its_outcome_is_certain() {
    let existing = file_config("a", "/a", 0o644, "a");
    let dump = Dump::new(std::slice::from_ref(&existing));
    let mut templated = file_config("b", "/b", 0o644, "b");
    templated["spec"]["kernelArguments"] = json!(["{{hub .ManagedClusterName hub}}"]);

    for (compliance, definition, status) in [
        ("musthave", &existing, 0),
        ("mustnothave", &existing, 1),
        ("musthave", &file_config("b", "/b", 0o644, "b"), 1),
        ("musthave", &file_config("a", "/other", 0o644, "a"), 3),
        ("musthave", &templated, 3),
        ("musthave", &file_config("b", "/b", 644, "b"), 2),
    ] {
        dump.plan(&[acm_policy(compliance, definition)])
            .assert_exit(status);
    }
}
