//! KubeletConfigs and ContainerRuntimeConfigs: their Ignition configs, their selectors, and the
//! checks and names that depend on the pool. The single settings are tested beside their code.

use mco_crds::names::label;
use mco_render::generators::GeneratorKind::{ContainerRuntimeConfig, KubeletConfig};
use mco_render::generators::{
    GeneratedConfig, GeneratorError, GeneratorKind, GeneratorSettings, SelectedPool, generate,
};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::support::*;

fn generate_from(kind: GeneratorKind, spec: Value) -> GeneratedConfig {
    let settings = GeneratorSettings::new("/etc/kubelet.d");
    generate(kind, "tuning", &to_raw_value(&spec).unwrap(), &settings)
}

/// A pool that selects every role.
fn pool<'a>(name: &'a str, config_name: &'a str) -> SelectedPool<'a> {
    SelectedPool {
        name,
        machine_config_selector: Some(&ANY_ROLE),
        config_name,
    }
}

fn worker_pool() -> SelectedPool<'static> {
    pool("worker", "99-worker-generated-kubelet")
}

#[track_caller]
fn error_for(generated: &GeneratedConfig, pools: &[SelectedPool]) -> String {
    generated.output_for(pools).unwrap_err().to_string()
}

#[test]
fn a_kubelet_config_is_a_dropin_named_after_the_object() {
    let generated = generate_from(KubeletConfig, json!({"autoSizingReserved": true}));

    let output = generated.output_for(&[worker_pool()]).unwrap();

    let host = render(&[json!({"config": output.ignition()})]).host;
    let paths: Vec<_> = host.entries().keys().collect();
    assert_eq!(
        paths,
        [
            "/etc/kubelet.d/50-tuning.conf",
            "/etc/node-sizing-enabled.env"
        ]
    );
    assert_says(&output.warnings().join("\n"), &["spec.autoSizingReserved"]);
}

/// The controller compares this JSON with the stored MachineConfig, to see whether to write it.
#[test]
fn the_ignition_config_has_exactly_this_form() {
    let spec = json!({"containerRuntimeConfig": {"pidsLimit": 20}});

    let generated = generate_from(ContainerRuntimeConfig, spec);

    let expected = json!({
        "ignition": {"version": "3.5.0"},
        "storage": {"files": [{
            "path": "/etc/crio/crio.conf.d/01-ctrcfg-pidsLimit",
            "mode": 420,
            "contents": {"source": "data:,%5Bcrio.runtime%5D%0Apids_limit%20%3D%2020%0A"},
        }]},
    });
    assert_eq!(generated.output().unwrap().ignition(), expected);
}

#[test]
fn the_selector_is_available_when_the_rest_is_faulty() {
    let pool_selector = json!({"matchLabels": {"a": "b"}});
    let spec = json!({"machineConfigPoolSelector": pool_selector, "logLevel": "loud"});

    let generated = generate_from(KubeletConfig, spec);

    assert_eq!(generated.pool_selector(), Ok(&selector(pool_selector)));
    assert_eq!(
        error_for(&generated, &[worker_pool()]),
        "spec.logLevel cannot be read (invalid type: string \"loud\", expected i32)"
    );
}

#[test]
fn an_invalid_selector_is_reported_before_other_mistakes() {
    let pool_selector = json!({"matchExpressions": [{"key": "a", "operator": "Near"}]});
    let spec = json!({"machineConfigPoolSelector": pool_selector, "logLevel": 11});

    let error = error_for(&generate_from(KubeletConfig, spec), &[]);

    assert_says(
        &error,
        &["spec.machineConfigPoolSelector.matchExpressions[0]"],
    );
}

#[test]
fn an_object_must_select_a_pool() {
    let error = error_for(&generate_from(KubeletConfig, Value::Null), &[]);
    assert_says(
        &error,
        &["could not find any MachineConfigPool set for KubeletConfig"],
    );
}

#[test]
fn a_pool_must_select_its_own_role() {
    let only_workers = selector(json!({"matchLabels": {label::ROLE: "worker"}}));
    let infra = SelectedPool {
        machine_config_selector: Some(&only_workers),
        ..pool("infra", "99-infra-generated-kubelet")
    };

    let error = error_for(&generate_from(KubeletConfig, json!({})), &[infra]);

    assert_says(&error, &["pool infra does not select the role infra"]);
}

#[test]
fn static_pods_can_be_turned_off_except_on_the_control_plane() {
    let generated = generate_from(
        KubeletConfig,
        json!({"kubeletConfig": {"staticPodPath": ""}}),
    );
    let master = pool("master", "99-master-generated-kubelet");

    assert!(generated.output_for(&[worker_pool()]).is_ok());
    assert_eq!(
        generated.output_for(&[worker_pool(), master]),
        Err(GeneratorError::StaticPodsDisabledOnControlPlane)
    );
}

#[test]
fn only_runtime_configs_are_limited_to_ten() {
    let runtime = generate_from(ContainerRuntimeConfig, json!({}));
    let tenth = pool("worker", "99-worker-generated-containerruntime-9");
    let eleventh = pool("worker", "99-worker-generated-containerruntime-10");
    assert!(runtime.output_for(&[tenth]).is_ok());
    assert_says(
        &error_for(&runtime, &[eleventh]),
        &["(10) has been reached in pool worker"],
    );

    let kubelet = generate_from(KubeletConfig, json!({}));
    let eleventh = pool("worker", "99-worker-generated-kubelet-10");
    assert!(kubelet.output_for(&[eleventh]).is_ok());
}

#[test]
fn a_new_name_is_numbered_after_all_that_the_pool_has() {
    let generated = generate_from(KubeletConfig, json!({}));
    let first = "99-worker-generated-kubelet";
    let unrelated = [
        "99-master-generated-kubelet",
        "99-worker-generated-kubelet-mine",
    ];
    let with_gap = ["99-worker-generated-kubelet-4", first];

    assert_eq!(generated.next_config_name("worker", unrelated), first);
    assert_eq!(
        generated.next_config_name("worker", [first]),
        format!("{first}-1")
    );
    assert_eq!(
        generated.next_config_name("worker", with_gap),
        format!("{first}-5")
    );
}

#[test]
fn a_generated_name_belongs_to_one_kind_and_one_pool() {
    let name = "99-worker-generated-kubelet-2";

    assert!(KubeletConfig.is_config_name("worker", name));
    assert!(!KubeletConfig.is_config_name("master", name));
    assert!(!ContainerRuntimeConfig.is_config_name("worker", name));
}

/// The faults of a KubeletConfig with these settings, as the paths of their fields.
fn faulty_fields(settings: &Value) -> Vec<String> {
    let generated = generate_from(KubeletConfig, json!({"kubeletConfig": settings}));
    let faults = generated.output().unwrap().faults().iter();
    let fields = faults.map(|fault| fault.field().to_string());
    fields
        .map(|field| field.replace("spec.kubeletConfig.", ""))
        .collect()
}

#[test]
fn what_stops_the_kubelet_is_a_fault() {
    let soft = json!({"memory.available": "1Gi"});
    for (settings, field) in [
        (json!({"maxpods": "x"}), "maxpods"),
        (json!({"MAXPODS": -1}), "maxPods"),
        (json!({"maxpods": 1, "maxPods": 2}), "maxpods"),
        (json!({"cgroupdriver": "cgroupfs"}), "cgroupdriver"),
        (json!({"clu\u{17f}terDomain": "a"}), "clu\u{17f}terDomain"),
        (
            json!({"memorySwap": {"SwapBehavior": "a"}}),
            "memorySwap.SwapBehavior",
        ),
        (json!({"maxPods": -1}), "maxPods"),
        (
            json!({"authorization": {"Mode": "x"}}),
            "authorization.mode",
        ),
        (json!({"logging": {"verbosity": -1}}), "logging.verbosity"),
        (
            json!({"logging": {"flushFrequency": "soon"}}),
            "logging.flushFrequency",
        ),
        (
            json!({"reservedMemory": [{"limits": "1Gi"}]}),
            "reservedMemory.limits",
        ),
        (
            json!({"shutdownGracePeriodByPodPriority": ["x"]}),
            "shutdownGracePeriodByPodPriority",
        ),
        (
            json!({"systemCgroups": "/a", "systemreservedcgroup": "/b"}),
            "systemReservedCgroup",
        ),
        (json!({"tlsCipherSuites": ["TLS_X"]}), "tlsCipherSuites"),
        (json!({"port": 65536}), "port"),
        (json!({"logging": {"format": "xml"}}), "logging.format"),
        (
            json!({"authentication": {"webhook": {"cacheTTL": "5"}}}),
            "authentication.webhook.cacheTTL",
        ),
        (
            json!({"tlsCipherSuites": ["AES128-SHA"]}),
            "tlsCipherSuites",
        ),
        (
            json!({"registerWithTaints": [{"key": "a b"}]}),
            "registerWithTaints",
        ),
        (json!({"cgroupsPerQOS": false}), "cgroupsPerQOS"),
        (json!({"containerLogMaxFiles": 1}), "containerLogMaxFiles"),
        (
            json!({"containerLogMaxSize": "50MB"}),
            "containerLogMaxSize",
        ),
        (
            json!({"topologyManagerPolicy": "single"}),
            "topologyManagerPolicy",
        ),
        (json!({"cpuCFSQuotaPeriod": "2s"}), "cpuCFSQuotaPeriod"),
        (json!({"reservedSystemCPUs": "3-1"}), "reservedSystemCPUs"),
        (
            json!({"systemReserved": {"memory": "2GB"}}),
            "systemReserved.memory",
        ),
        (
            json!({"kubeReserved": {"disk": "1Gi"}}),
            "kubeReserved.disk",
        ),
        (
            json!({"evictionHard": {"nodefs.available": "101%"}}),
            "evictionHard.nodefs.available",
        ),
        (
            json!({"evictionSoft": soft}),
            "evictionSoft.memory.available",
        ),
        (
            json!({"reservedMemory": [{"numaNode": 0, "limits": {"cpu": "1"}}]}),
            "reservedMemory",
        ),
        (
            json!({"imageGCHighThresholdPercent": 75}),
            "imageGCHighThresholdPercent",
        ),
        (json!({"imageMaximumGCAge": "1m"}), "imageMaximumGCAge"),
        (
            json!({"shutdownGracePeriodCriticalPods": "10s"}),
            "shutdownGracePeriodCriticalPods",
        ),
        (
            json!({"maxParallelImagePulls": 2, "serializeImagePulls": true}),
            "maxParallelImagePulls",
        ),
        (
            json!({"enforceNodeAllocatable": ["pods", "none"]}),
            "enforceNodeAllocatable",
        ),
    ] {
        assert_eq!(faulty_fields(&settings), [field], "{settings}");
    }
}

#[test]
fn what_the_kubelet_takes_is_no_fault() {
    let settings = json!({
        "MaxPods": 0,
        "podPidsLimit": -1,
        "systemReserved": {"cpu": "500m", "memory": "1.5Gi", "pid": "1000"},
        "evictionHard": {"memory.available": "5%", "nodefs.available": "0%"},
        "evictionSoft": {"memory.available": "7.5%", "imagefs.available": "100%"},
        "evictionSoftGracePeriod": {"memory.available": "1m30s"},
        "evictionMinimumReclaim": {"memory.available": "0Mi"},
        "imageGCHighThresholdPercent": 75,
        "imageGCLowThresholdPercent": 70,
        "reservedSystemCPUs": "0-1,4",
        "shutdownGracePeriod": "30s",
        "shutdownGracePeriodCriticalPods": "30s",
        "enforceNodeAllocatable": ["pods"],
    });

    assert_eq!(faulty_fields(&settings), Vec::<String>::new());
}

#[test]
fn a_fault_refuses_the_object_unless_its_output_is_in_use() {
    let generated = generate_from(KubeletConfig, json!({"kubeletConfig": {"maxPods": -1}}));

    let error = error_for(&generated, &[worker_pool()]);

    assert_says(&error, &["spec.kubeletConfig.maxPods", "write 0 or more"]);
    assert!(generated.output_despite_faults(&[worker_pool()]).is_ok());
}
