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
