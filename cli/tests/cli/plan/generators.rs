//! KubeletConfigs and ContainerRuntimeConfigs under our own controller. The end-to-end tests show
//! that the controller then does the same.

use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::{
    Folder, custom_pool, file_config, generator, kernel_argument_config, kubelet_config,
    machine_config, object,
};

const DROPIN: &str = "/etc/kubernetes/kubelet.conf.d/50-pods.conf";

/// A cluster in which the KubeletConfig `pods` is rolled out. The dump has only its MachineConfig.
pub(super) fn dump_with(settings: Value) -> Dump {
    let mut dropin = settings;
    dropin["apiVersion"] = json!("kubelet.config.k8s.io/v1beta1");
    dropin["kind"] = json!("KubeletConfiguration");
    let mut config = file_config(
        "99-worker-generated-kubelet",
        DROPIN,
        0o644,
        format!("{dropin:#}\n"),
    );
    config["spec"]["config"]["ignition"]["version"] = json!("3.5.0");
    config["metadata"]["ownerReferences"] = json!([{"kind": "KubeletConfig", "name": "pods"}]);
    Dump::new(&[config])
}

#[test]
fn a_kubelet_config_changes_nodes_only_if_its_dropin_does() {
    let dump = dump_with(json!({"maxPods": 300}));

    dump.plan(&[kubelet_config("pods", json!({"maxPods": 300}))])
        .assert_exit(0);
    let edited = dump.plan_with_flags(&[kubelet_config("pods", json!({"maxPods": 301}))], "--diff");
    edited
        .assert_exit(1)
        .assert_prints(&[DROPIN, "+  \"maxPods\": 301", "5 to reboot"]);
    dump.mco("diff -f new.json")
        .assert_exit(1)
        .assert_prints(&["+  \"maxPods\": 301"]);
    dump.mco("plan --delete kubeletconfig/pods")
        .assert_exit(1)
        .assert_omits("warning");
}

#[test]
fn a_fault_is_refused_unless_the_pool_has_it_already() {
    let dump = dump_with(json!({"maxPods": -1}));

    dump.plan(&[kubelet_config("pods", json!({"maxPods": -1}))])
        .assert_exit(0);
    let edited = dump.plan(&[kubelet_config("pods", json!({"maxPods": -2}))]);
    edited
        .assert_exit(2)
        .assert_prints(&["spec.kubeletConfig.maxPods", "write 0 or more"]);
}

#[test]
fn a_plan_that_moves_nodes_warns_of_a_fault_that_their_config_has_already() {
    let mut dump = dump_with(json!({"maxPods": -1}));
    dump.objects
        .push(kubelet_config("pods", json!({"maxPods": -1})));

    dump.plan(&[kernel_argument_config("a", "worker")])
        .assert_exit(1)
        .assert_prints(&["warning", "stops the kubelet"]);
    dump.plan(&[kernel_argument_config("a", "master")])
        .assert_omits("warning");
}

#[test]
fn a_failing_generator_holds_only_its_own_pool() {
    let mut dump = Dump::new(&[]);
    dump.objects
        .push(kubelet_config("bad", json!({"clusterDomain": "x"})));
    let kernel_argument = |role| [machine_config("a", role, json!({"kernelArguments": ["a"]}))];

    dump.plan(&kernel_argument("master")).assert_exit(1);
    dump.plan(&kernel_argument("worker"))
        .assert_exit(2)
        .assert_prints(&["KubeletConfig/bad"]);
}

#[test]
fn a_pools_labels_are_not_previewed_if_the_dump_lacks_generators() {
    let mut pool = custom_pool("infra");
    pool["metadata"]["labels"] = json!({"tuned": "yes"});
    let mut dump = dump_with(json!({"maxPods": 300}));

    dump.plan(std::slice::from_ref(&pool))
        .assert_exit(3)
        .assert_prints(&["MachineConfigPool/infra", "were not read"]);
    dump.objects
        .push(kubelet_config("pods", json!({"maxPods": 300})));
    dump.plan(&[pool]).assert_exit(1);
}

#[test]
fn a_label_may_be_for_a_waiting_generator_that_the_dump_lacks() {
    let mut pool = object("MachineConfigPool", "worker", json!({}));
    pool["metadata"]["labels"] = json!({"tuned": "yes"});
    let mut waiting = kubelet_config("pods", json!({"maxPods": 300}));
    waiting["spec"]["machineConfigPoolSelector"] = json!({"matchLabels": {"tuned": "yes"}});
    let mut dump = Dump::new(&[]);

    dump.plan(std::slice::from_ref(&pool))
        .assert_exit(3)
        .assert_prints(&["were not read"]);
    dump.plan(&[pool.clone(), waiting.clone()]).assert_exit(1);
    dump.objects.push(waiting);
    dump.plan(&[pool])
        .assert_exit(1)
        .assert_prints(&["KubeletConfig/pods"]);
}

#[test]
fn a_tolerated_fault_holds_only_the_pool_that_is_new_to_it() {
    let mut config = kubelet_config("pods", json!({"maxPods": -1}));
    let every_pool = json!([{"key": "none", "operator": "DoesNotExist"}]);
    config["spec"]["machineConfigPoolSelector"] = json!({"matchExpressions": every_pool});
    let mut dump = dump_with(json!({"maxPods": -1}));
    dump.objects.push(config);

    dump.plan(&[kernel_argument_config("a", "worker")])
        .assert_exit(1);
    dump.plan(&[kernel_argument_config("a", "master")])
        .assert_exit(2)
        .assert_prints(&["KubeletConfig/pods"]);
}

#[test]
fn runtime_configs_whose_winner_depends_on_timing_are_not_previewed() {
    let config = |name, settings| {
        generator(
            "ContainerRuntimeConfig",
            name,
            json!({"containerRuntimeConfig": settings}),
        )
    };
    let a = config("a", json!({"pidsLimit": 2048}));
    let z = config("z", json!({"pidsLimit": 4096}));
    let unrelated = config("z", json!({"logLevel": "debug"}));
    let dump = Dump::new(&[]);

    dump.plan(&[a.clone(), z.clone()]).assert_exit(1);
    dump.plan(&[unrelated, a.clone()]).assert_exit(1);
    dump.plan(&[z, a])
        .assert_exit(3)
        .assert_prints(&["depends on timing"]);
}

#[test]
fn render_and_explain_generate_from_files() {
    let folder = Folder::with_all_examples();
    let file = "examples/kubelet/max-pods.yaml";

    let render = folder.mco(&format!("render -f {file} --kubelet-config-dir /k"));
    render
        .assert_exit(0)
        .assert_prints(&["/k/50-", "01-ctrcfg-"]);
    let explain = folder.mco(&format!("explain -f {file} /etc/kubernetes"));
    explain
        .assert_exit(0)
        .assert_prints(&["99-worker-generated-kubelet", &format!("{file}:2")]);
}
