//! A plan says "no change" only if it has understood every object that could change a node.

use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::{
    Folder, acm_policy, file_config, kernel_argument_config, machine_config, object, object_of,
};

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
        (
            object_of("v1", "Secret", "pull-secret", Value::Null),
            "Secret/pull-secret",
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
    for (name, line) in [
        ("a/kustomization.yaml", "nameSuffix: -b"),
        ("b/kustomization.yml", "namespace: openshift-config"),
        ("c/Kustomization", "nameSuffix: -b"),
    ] {
        dump.folder.write(name, line);
        dump.mco(&format!("plan -f {}", &name[..1]))
            .assert_exit(3)
            .assert_prints(&[name, "-k"]);
    }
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

#[test]
fn an_object_inside_a_wrapper_is_named() {
    let config = file_config("a", "/a", 0o644, "a");
    let sync_set = |spec| object_of("hive.openshift.io/v1", "SyncSet", "a", spec);
    let patch = json!({"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "patch": "{}"});
    let template = json!({"kind": "Template", "objects": [acm_policy("musthave", &config)]});
    let acm = |kind, spec| object_of("policy.open-cluster-management.io/v1", kind, "a", spec);
    let raw = |text| acm("ConfigurationPolicy", json!({"object-templates-raw": text}));
    let dump = Dump::of_openshift("4.18", &[]);

    for (wrapper, words) in [
        (
            sync_set(json!({"resources": [config]})),
            "the MachineConfig inside this \"SyncSet\"",
        ),
        (sync_set(json!({"patches": [patch]})), "the Proxy inside"),
        (
            sync_set(json!({"resources": [tuned("a", "x")]})),
            "the Tuned inside",
        ),
        (template, "oc process"),
        (acm("PolicyGenerator", json!({})), "PolicyGenerator"),
        (
            raw("apiVersion: config.openshift.io/v1\nkind: Proxy"),
            "this template",
        ),
        (
            raw("apiVersion: tuned.openshift.io/v1\nkind: Tuned"),
            "this template",
        ),
    ] {
        dump.plan(&[wrapper]).assert_exit(3).assert_prints(&[words]);
    }

    let reference = json!({"apiVersion": "v1", "kind": "Node", "name": "a"});
    let harmless = [
        sync_set(json!({"target": reference})),
        raw("apiVersion: v1\nkind: Secret"),
    ];
    dump.plan(&harmless).assert_exit(0);
}

#[test]
fn a_policy_that_labels_a_node_is_no_mere_observer() {
    let metadata = json!({"name": "worker-1", "labels": {"infra": ""}});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {}});

    Dump::new(&[])
        .plan(&[acm_policy("musthave", &node)])
        .assert_exit(3)
        .assert_prints(&["Node/worker-1"]);
}

#[test]
fn any_config_map_may_hold_trusted_certificates_until_the_dump_shows_otherwise() {
    let mut dump = Dump::of_openshift("4.18", &[]);
    let config_map = |name| [in_openshift_config("ConfigMap", name)];
    dump.plan(&config_map("logo"))
        .assert_exit(3)
        .assert_prints(&["ConfigMap/logo"]);

    let config = |kind, spec| object_of("config.openshift.io/v1", kind, "cluster", spec);
    dump.objects
        .push(config("Proxy", json!({"trustedCA": {"name": "ours"}})));
    dump.objects.push(config("Image", json!({})));
    dump.plan(&config_map("logo")).assert_exit(0);
    dump.plan(&config_map("ours")).assert_exit(3);
}

#[test]
fn an_empty_mapping_counts_in_a_kind_whose_fields_are_not_known() {
    let network = |settings| {
        let spec = json!({"defaultNetwork": {"ovnKubernetesConfig": settings}});
        object_of("operator.openshift.io/v1", "Network", "cluster", spec)
    };
    let mut dump = Dump::of_openshift("4.14", &[]);
    dump.objects.push(network(json!({})));

    dump.plan(&[network(json!({"ipsecConfig": {}}))])
        .assert_exit(3)
        .assert_prints(&["Network/cluster"]);
}

#[test]
fn a_pools_os_image_stream_is_not_previewed() {
    let spec = json!({"osImageStream": {"name": "rhel-10"}});

    Dump::of_openshift("4.23", &[])
        .plan(&[object("MachineConfigPool", "worker", spec)])
        .assert_exit(3)
        .assert_prints(&["OS image stream"]);
}

#[test]
fn a_misspelled_kind_of_openshift_is_an_error() {
    for (api_version, kind) in [
        ("config.openshift.io/v1", "ImageDigestMirrorset"),
        ("operator.openshift.io/v1alpha1", "ImageDigestMirrorSet"),
    ] {
        Dump::of_openshift("4.18", &[])
            .plan(&[object_of(api_version, kind, "a", json!({}))])
            .assert_exit(2)
            .assert_prints(&["config.openshift.io/v1 and kind: ImageDigestMirrorSet"]);
    }
}

#[test]
fn the_old_state_of_a_repository_deletes_only_what_the_new_one_lacks() {
    let arguments = json!({"kernelArguments": ["a"]});
    let old = [machine_config("a", "worker", arguments), tuned("a", "x")];
    let mut dump = Dump::of_openshift("4.18", &old[..1]);
    dump.objects.push(tuned("a", "x"));
    dump.folder.save_list("old.json", &old);
    let plan = |new: &[Value]| dump.plan_with_flags(new, "--delete old.json");

    plan(&old).assert_exit(0);
    plan(&old[1..]).assert_exit(1);
    plan(&old[..1]).assert_exit(3);
    plan(&[machine_config("a", "worker", json!({})), tuned("a", "x")]).assert_exit(1);
}

#[test]
fn diff_does_not_call_the_same_what_it_cannot_show() {
    let dump = Dump::of_openshift("4.18", &[]);
    let spec = json!({"httpProxy": "http://proxy.example"});
    let proxy = object_of("config.openshift.io/v1", "Proxy", "cluster", spec);
    let config = file_config("a", "/a", 0o644, "a");
    dump.folder.save_list("proxy.json", &[proxy]);
    dump.folder
        .save_list("x.json", &[config.clone(), tuned("a", "x")]);
    dump.folder.save_list("y.json", &[config, tuned("a", "y")]);
    dump.folder.save_list("tuned.json", &[tuned("a", "x")]);

    dump.mco("diff -f proxy.json").assert_exit(1);
    dump.mco("diff -f tuned.json").assert_exit(3);
    dump.mco("diff x.json y.json").assert_exit(3);
    dump.mco("diff x.json x.json").assert_exit(0);
}

#[test]
fn the_empty_output_of_a_failed_build_is_an_error() {
    let folder = Folder::new();
    folder.save_list("dump.json", &[file_config("a", "/a", 0o644, "a")]);

    folder
        .mco_with_stdin("plan -f - --dump dump.json", b"")
        .assert_exit(2)
        .assert_prints(&["<stdin>", "it is empty"]);
}

#[test]
fn what_depends_on_the_pools_or_nodes_that_a_dump_lacks_is_not_previewed() {
    let selector = json!({"nodeSelector": {"matchLabels": {"a": ""}}});
    for (kind, object, words) in [
        (
            "MachineConfigPool",
            kernel_argument_config("a", "gpu"),
            "depends on the pools",
        ),
        (
            "Node",
            object("MachineConfigPool", "worker", selector),
            "depends on the nodes",
        ),
    ] {
        let mut dump = Dump::new(&[]);
        dump.objects.retain(|object| object["kind"] != kind);

        dump.plan(&[object]).assert_exit(3).assert_prints(&[words]);
    }
}
