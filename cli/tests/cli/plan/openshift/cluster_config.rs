//! The Node config, the Proxy and PerformanceProfiles, of which only the reboots are known.

use serde_json::{Value, json};

use super::cluster_config;
use crate::plan::dump::Dump;
use crate::support::{custom_pool, file_config, machine_config, object, object_of};

/// The names of the pools that reboot if this object is applied.
#[track_caller]
fn rebooting_pools(dump: &Dump, object: Value) -> Vec<String> {
    let plan = dump.plan_with_flags(&[object], "-o json").json();
    assert_eq!(plan["complete"], true, "{plan}");

    let mut names = Vec::new();
    for pool in plan["pools"].as_array().unwrap() {
        if pool["disruption"] == "reboot" {
            names.push(pool["name"].as_str().unwrap().to_owned());
        }
    }
    names
}

fn profile(spec: Value) -> Value {
    object_of(
        "performance.openshift.io/v2",
        "PerformanceProfile",
        "fast",
        spec,
    )
}

#[test]
fn a_cgroup_mode_reboots_the_pools_that_lack_it() {
    let arguments = json!({"kernelArguments": ["systemd.unified_cgroup_hierarchy=1"]});
    let dump = Dump::of_openshift("4.18", &[machine_config("97-a", "worker", arguments)]);
    let mode = |mode| cluster_config("Node", "cluster", json!({"cgroupMode": mode}));

    assert_eq!(rebooting_pools(&dump, mode("v2")), ["master"]);
    assert_eq!(rebooting_pools(&dump, mode("v1")), ["master", "worker"]);
    Dump::of_openshift("4.19", &[])
        .plan(&[mode("v1")])
        .assert_exit(2);
}

#[test]
fn a_latency_profile_reboots_only_the_workers() {
    let dump = Dump::of_openshift("4.18", &[]);
    let latency = |name| cluster_config("Node", "cluster", json!({"workerLatencyProfile": name}));

    assert_eq!(
        rebooting_pools(&dump, latency("LowUpdateSlowReaction")),
        ["worker"]
    );
    dump.plan(&[latency("Default")]).assert_exit(0);
}

#[test]
fn a_proxy_reboots_every_pool_and_its_certificates_do_not() {
    let mut dump = Dump::of_openshift("4.18", &[]);
    let proxy = |spec| cluster_config("Proxy", "cluster", spec);
    dump.objects.push(proxy(json!({"trustedCA": {"name": ""}})));

    let with_url = proxy(json!({"httpsProxy": "http://proxy.example:3128"}));
    assert_eq!(rebooting_pools(&dump, with_url), ["master", "worker"]);
    let with_certificates = proxy(json!({"trustedCA": {"name": "ours"}}));
    assert_eq!(
        dump.plan_of_workers(&[with_certificates])["disruption"],
        "restart"
    );
    dump.plan(&[proxy(json!({"noProxy": ""}))]).assert_exit(0);
}

#[test]
fn a_proxy_that_the_dump_lacks_is_not_guessed_at() {
    let mut dump = Dump::of_openshift("4.18", &[]);
    dump.object_mut("machine-config-controller")["spec"]["proxy"] = json!({"httpProxy": "x"});

    dump.plan(&[cluster_config("Proxy", "cluster", json!({}))])
        .assert_exit(3);
}

#[test]
fn a_profile_reboots_its_pool_unless_only_its_tuning_changes() {
    let mut dump = Dump::of_openshift("4.18", &[]);
    dump.objects.push(custom_pool("fast"));
    let spec = json!({"nodeSelector": {"fast": "", "node-role.kubernetes.io/control-plane": ""}});
    dump.object_mut("master")["spec"]["nodeSelector"] = json!({"matchLabels": {"other": ""}});

    assert_eq!(rebooting_pools(&dump, profile(spec.clone())), ["fast"]);

    dump.objects.push(profile(spec.clone()));
    dump.plan(&[profile(spec)]).assert_exit(0);
    assert_eq!(
        rebooting_pools(&dump, profile(json!({"cpu": {"reserved": "0"}}))),
        ["fast"]
    );
    dump.plan(&[profile(json!({"net": {"userLevelNetworking": true}}))])
        .assert_exit(3);
}

#[test]
fn a_pool_that_is_built_into_an_image_is_complete_only_if_it_reboots() {
    let mut dump = Dump::of_openshift("4.19", &[]);
    let spec = json!({"machineConfigPool": {"name": "worker"}});
    dump.objects
        .push(object("MachineOSConfig", "layered", spec));

    dump.plan(&[file_config("a", "/a", 0o644, "a")])
        .assert_exit(1);
    let reload = dump.plan(&[file_config("a", "/etc/containers/policy.json", 0o644, "{}")]);
    reload
        .assert_exit(3)
        .assert_prints(&["MachineOSConfig/layered"]);
}

#[test]
fn what_a_missing_object_may_have_set_is_not_guessed_at() {
    let arguments = json!({"kernelArguments": ["systemd.unified_cgroup_hierarchy=0"]});
    let bundle = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt";
    let mut dump = Dump::of_openshift("4.18", &[machine_config("97-a", "worker", arguments)]);
    dump.object_mut("00-worker")["spec"] = file_config("", bundle, 0o644, "pem")["spec"].take();

    for (kind, words) in [("Node", "cgroup mode"), ("Proxy", "its own certificates")] {
        dump.plan(&[cluster_config(kind, "cluster", json!({}))])
            .assert_exit(3)
            .assert_prints(&[words]);
    }
}
