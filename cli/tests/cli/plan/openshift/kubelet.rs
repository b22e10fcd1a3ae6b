//! KubeletConfigs and ContainerRuntimeConfigs, as OpenShift has them.

use serde_json::{Value, json};

use super::{added_lines, generated_config};
use crate::plan::dump::Dump;
use crate::support::{custom_pool, generator, kubelet_config};

const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";
const BASE: &str = "kind: KubeletConfiguration\nmaxPods: 250\nsyncFrequency: 0s\n";

fn base() -> Value {
    generated_config(
        "98-worker-generated-kubelet",
        "FeatureGate/cluster",
        KUBELET_CONF,
        BASE,
    )
}

/// A cluster in which the KubeletConfig `first` is rolled out. The dump has only its MachineConfig.
fn dump_with_first() -> Dump {
    let text = "kind: KubeletConfiguration\nmaxPods: 500\nsyncFrequency: 5m0s\n";
    let first = generated_config(
        "99-worker-generated-kubelet",
        "KubeletConfig/first",
        KUBELET_CONF,
        text,
    );
    Dump::of_openshift("4.18", &[base(), first])
}

fn first() -> Value {
    kubelet_config("first", json!({"maxPods": 500, "syncFrequency": "5m"}))
}

#[test]
fn settings_are_merged_into_the_base_or_go_into_their_own_files() {
    let settings = json!({"maxpods": 300, "systemReserved": {"memory": "2Gi"}});
    let config = generator(
        "KubeletConfig",
        "a",
        json!({"kubeletConfig": settings, "logLevel": 4}),
    );

    let pool = Dump::of_openshift("4.18", &[base()]).plan_of_workers(&[config]);

    assert_eq!(pool["disruption"], "reboot");
    assert_eq!(added_lines(&pool, KUBELET_CONF), ["maxPods: 300"]);
    let sizing = added_lines(&pool, "/etc/node-sizing-enabled.env");
    assert_eq!(
        sizing[..2],
        ["NODE_SIZING_ENABLED=false", "SYSTEM_RESERVED_MEMORY=2Gi"]
    );
    let logging = added_lines(
        &pool,
        "/etc/systemd/system/kubelet.service.d/20-logging.conf",
    );
    assert_eq!(logging[1], "Environment=\"KUBELET_LOG_LEVEL=4\"");
}

#[test]
fn what_gives_the_stored_file_is_no_change() {
    dump_with_first().plan(&[first()]).assert_exit(0);

    let same_as_base = kubelet_config("a", json!({"maxPods": 250}));
    Dump::of_openshift("4.18", &[base()])
        .plan(&[same_as_base])
        .assert_exit(0);
}

#[test]
fn a_newer_one_hides_the_older_whether_or_not_the_dump_has_that() {
    let second = [kubelet_config("a-second", json!({"podsPerCore": 4}))];
    let warning = "KubeletConfig/a-second hides KubeletConfig/first, so these settings are lost: \
                   maxPods, syncFrequency";
    let mut dump = dump_with_first();

    let plan = dump.plan_with_flags(&second, "--diff").assert_exit(1);
    plan.assert_prints(&[warning, "-maxPods: 500", "+maxPods: 250"]);

    dump.objects.push(first());
    dump.plan(&second).assert_prints(&[warning]);
}

#[test]
fn of_two_new_ones_the_later_in_the_files_wins() {
    let configs = [
        kubelet_config("z", json!({"maxPods": 1})),
        kubelet_config("a", json!({"podsPerCore": 2})),
    ];

    let pool = Dump::of_openshift("4.18", &[base()]).plan_of_workers(&configs);

    assert_eq!(added_lines(&pool, KUBELET_CONF), ["podsPerCore: 2"]);
}

#[test]
fn deleting_one_brings_the_base_back() {
    let plan = dump_with_first().mco("plan --delete kubeletconfig/first --diff");

    plan.assert_exit(1)
        .assert_prints(&["+maxPods: 250", "from KubeletConfig/first"]);
}

#[test]
fn a_new_pool_gets_a_base_that_hides_the_workers_settings() {
    let plan = dump_with_first().plan(&[custom_pool("infra")]);

    plan.assert_prints(&["in pool infra", "hides KubeletConfig/first"]);
}

#[test]
fn without_a_base_the_reboot_is_known_but_not_the_contents() {
    let pool = Dump::of_openshift("4.18", &[]).plan_of_workers(&[first()]);

    assert_eq!(pool["disruption"], "reboot");
    assert_eq!(pool["changes"][0]["contents"], "unknown");
}

#[test]
fn swap_is_refused_from_4_21_on() {
    let swap = [kubelet_config("swap", json!({"failSwapOn": false}))];

    Dump::of_openshift("4.20", &[base()])
        .plan(&swap)
        .assert_exit(1);
    Dump::of_openshift("4.21", &[base()])
        .plan(&swap)
        .assert_exit(2);
}

#[test]
fn a_runtime_config_is_compared_with_the_stored_dropin_by_what_it_says() {
    let path = "/etc/crio/crio.conf.d/01-ctrcfg-pidsLimit";
    let name = "99-worker-generated-containerruntime";
    let stored = generated_config(
        name,
        "ContainerRuntimeConfig/a",
        path,
        "crio.runtime.pids_limit=99",
    );
    let dump = Dump::of_openshift("4.18", &[stored]);
    let config = |settings| {
        [generator(
            "ContainerRuntimeConfig",
            "a",
            json!({"containerRuntimeConfig": settings}),
        )]
    };

    dump.plan(&config(json!({"pidsLimit": 99}))).assert_exit(0);

    let pool = dump.plan_of_workers(&config(json!({"pidsLimit": 100, "overlaySize": "8G"})));
    assert_eq!(added_lines(&pool, path)[2], "pids_limit = 100");
    assert_eq!(
        pool["changes"][1]["item"]["name"],
        "/etc/containers/storage.conf"
    );
}

#[test]
fn a_setting_that_only_a_newer_release_may_write_is_not_guessed_at() {
    for (version, settings, status) in [
        ("4.18", json!({"invented": 1}), 0),
        ("4.22", json!({"invented": 1}), 3),
        ("4.23", json!({"staticPodPath": ""}), 3),
        (
            "4.18",
            json!({"evictionSoftGracePeriod": {"memory.available": "0s"}}),
            1,
        ),
    ] {
        Dump::of_openshift(version, &[base()])
            .plan(&[kubelet_config("a", settings)])
            .assert_exit(status);
    }
}

#[test]
fn a_tls_profile_has_the_ciphers_of_tls_13_from_4_18_on() {
    let ciphers = ["ECDHE-RSA-AES128-GCM-SHA256", "TLS_AES_128_GCM_SHA256"];
    let custom = json!({"ciphers": ciphers, "minTLSVersion": "VersionTLS12"});
    let spec = json!({"tlsSecurityProfile": {"type": "Custom", "custom": custom}});
    let config = [generator("KubeletConfig", "a", spec)];

    for (version, expected) in [("4.17", 1), ("4.18", 2)] {
        let pool = Dump::of_openshift(version, &[base()]).plan_of_workers(&config);
        let lines = added_lines(&pool, KUBELET_CONF);
        let listed = lines.iter().filter(|line| line.starts_with("- TLS_"));
        assert_eq!(listed.count(), expected, "{lines:?}");
    }
}

#[test]
fn values_that_look_empty_or_mistyped_count_as_they_do_for_openshift() {
    let no_limit = json!({"containerRuntimeConfig": {"pidsLimit": 0}});
    for (object, words) in [
        (
            generator("ContainerRuntimeConfig", "a", no_limit),
            "pids_limit = 0",
        ),
        (
            kubelet_config("a", json!({"tracing": {"endpoint": ""}})),
            "endpoint",
        ),
        (
            kubelet_config("a", json!({"systemReserved": {"cpu": 1}})),
            "SYSTEM_RESERVED_CPU=1",
        ),
    ] {
        Dump::of_openshift("4.18", &[base()])
            .plan_with_flags(&[object], "--diff")
            .assert_exit(1)
            .assert_prints(&[words]);
    }
}

#[test]
fn an_overlays_size_is_the_same_in_any_unit_of_its_notation() {
    let stored = generated_config(
        "99-worker-generated-containerruntime",
        "ContainerRuntimeConfig/a",
        "/etc/containers/storage.conf",
        "[storage.options]\nsize = \"1536Mi\"",
    );
    let dump = Dump::of_openshift("4.18", &[stored]);

    for (size, status) in [("1.5Gi", 0), ("1610612736", 1), ("2Gi", 1)] {
        let spec = json!({"containerRuntimeConfig": {"overlaySize": size}});
        dump.plan(&[generator("ContainerRuntimeConfig", "a", spec)])
            .assert_exit(status);
    }
}

#[test]
fn the_systems_two_cgroups_must_agree_after_the_merge() {
    let text = format!("{BASE}systemCgroups: /system.slice\n");
    let base = generated_config(
        "98-worker-generated-kubelet",
        "FeatureGate/cluster",
        KUBELET_CONF,
        &text,
    );
    let config = [kubelet_config(
        "a",
        json!({"systemReservedCgroup": "/other"}),
    )];

    for (version, status) in [("4.21", 1), ("4.22", 2)] {
        Dump::of_openshift(version, std::slice::from_ref(&base))
            .plan(&config)
            .assert_exit(status);
    }
}
