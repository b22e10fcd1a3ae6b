//! What `kubectl mco plan` and `bootstrap` predict is what the controller then does.

use std::process::Output;
use std::{env, fs};

use mco_crds::names::{self, label};
use serde_json::{Value, json};

use crate::support::*;

/// The path of the project's sample MachineConfigs.
fn examples() -> String {
    let folder = mco_tests::repository_folder().join("examples/machine-configs");
    folder.display().to_string()
}

/// Lets the user `nobody`, who begins with no rights, list these resources.
async fn allow_listing(cluster: &Cluster, role: &str, resources: &[&str]) {
    let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["list"]});
    cluster.apply(cluster_role(role, rule)).await;
    let bind = format!("create clusterrolebinding {role} --clusterrole={role} --user=nobody");
    cluster.oc(&bind).await;

    let can_list = ["auth", "can-i", "list", resources[0], "--as=nobody"];
    cluster.wait_until_oc_succeeds(&can_list).await;
}

/// Runs `oc mco` as the user `nobody`. `oc` and the plugin find each other in `PATH`.
async fn oc_mco(cluster: &Cluster, arguments: &str) -> Output {
    let plane = &cluster.sandbox.plane;
    let plugin = mco_tests::binary("kubectl-mco").unwrap();

    let mut command = tokio::process::Command::new(plane.client_program());
    command.env_clear().current_dir(cluster.folder());
    let folders = [
        plugin.parent().unwrap(),
        plane.client_program().parent().unwrap(),
    ];
    command.env("PATH", env::join_paths(folders).unwrap());
    command.env("HOME", cluster.folder());
    command.env("KUBECONFIG", plane.kubeconfig("nobody"));
    command.arg("mco").args(arguments.split(' '));
    command.output().await.unwrap()
}

/// Plans a change with `plan_flags`, makes the change with `oc_command`, and checks that the
/// cluster does exactly what was planned. Returns the plan.
async fn plan_and_verify(cluster: &Cluster, plan_flags: &str, oc_command: &str) -> Value {
    let plan = plan_live_and_from_dump(cluster, plan_flags).await;
    cluster.oc(oc_command).await;

    let mut predicted = Vec::new();
    for pool in plan["pools"].as_array().unwrap() {
        let name = pool["name"].as_str().unwrap();
        let target = pool["to"].as_str().unwrap();
        cluster
            .wait_for_pool(name, |status| status.configuration.name == target)
            .await;
        for node in pool["nodes"].as_array().unwrap() {
            let node = node["name"].as_str().unwrap();
            cluster.wait_until_desired(node, target).await;
            predicted.push(update(node, target));
        }
        cluster.wait_for_condition(name, "Updated").await;

        let output = oc_mco(cluster, &format!("render -o json -p {name}")).await;
        let rendered: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(rendered["spec"], json!(cluster.config(target).await.spec));
    }

    // Pools roll out side by side, so only the order within each pool is predicted. A stable sort
    // by config keeps that order.
    let mut actual = cluster.take_fleet_history().await.updates;
    actual.sort_by_key(|update| update.config.clone());
    predicted.sort_by_key(|update| update.config.clone());
    assert_eq!(actual, predicted);
    plan
}

/// Plans a change that affects nodes, and checks that a dump of the cluster gives the same plan.
async fn plan_live_and_from_dump(cluster: &Cluster, flags: &str) -> Value {
    let live = oc_mco(cluster, &format!("plan -o json {flags}")).await;
    let live_text = printed_text(&live);
    assert_eq!(live.status.code(), Some(PLAN_NODES_CHANGE), "{live_text}");
    let plan = serde_json::from_slice(&live.stdout).unwrap();

    let get_all =
        "get mc,mcp,kubeletconfig,ctrcfg,controllerconfig,machineconfiguration,nodes -o yaml";
    let dump = cluster.write_file("dump.yaml", cluster.oc(get_all).await);
    let from_dump = oc_mco(cluster, &format!("plan -o json {flags} --dump {dump}")).await;
    assert_eq!(printed_text(&from_dump), live_text);
    plan
}

/// As [`plan_and_verify`], for the change that applying this file or folder makes.
async fn plan_and_verify_apply(cluster: &Cluster, path: &str) -> Value {
    plan_and_verify(cluster, &format!("-f {path}"), &format!("apply -f {path}")).await
}

/// As [`plan_and_verify`], for the deletion of this object.
async fn plan_and_verify_delete(cluster: &Cluster, object: &str) -> Value {
    let flags = format!("--delete {object}");
    plan_and_verify(cluster, &flags, &format!("delete {object}")).await
}

/// With no more than the right to list, `plan` predicts each pool's target and the order of its
/// nodes, for new configs, deletions and edits.
#[tokio::test]
async fn what_plan_predicts_with_a_read_only_account_is_what_happens() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let zone = (label::ZONE, "a");
    cluster.add_node("worker-zoned", &[zone]).await;
    let infra_role = ("node-role.kubernetes.io/infra", "");
    cluster.add_node("worker-infra", &[infra_role]).await;
    cluster.apply(os_image("1", "os-1")).await;
    let templates = cluster.templates_flag("common/files/etc/release", "{{ release }}");
    // The settle time must cover one `oc apply` of all the examples.
    let flags = ["--settle=2s", &templates];
    let _programs = cluster.start_programs_with(&flags).await;
    let plan_examples = format!("plan -f {}", examples());

    // `plan` names a right that it needs, and says what it assumes for want of the others.
    let without_rights = printed_text(&oc_mco(&cluster, &plan_examples).await);
    assert_contains(&without_rights, "may not list machineconfigs");
    let needed = ["machineconfigs", "machineconfigpools", "nodes"];
    allow_listing(&cluster, "least", &needed).await;
    let with_least_rights = printed_text(&oc_mco(&cluster, &plan_examples).await);
    assert_contains_all(
        &with_least_rights,
        &["built-in disruption policy is assumed", "4 to reboot"],
    );
    let optional = ["controllerconfigs", "machineconfigurations"];
    allow_listing(&cluster, "rest", &optional).await;

    // The examples are applied, after which applying them again would change nothing.
    plan_and_verify_apply(&cluster, &examples()).await;
    let again = oc_mco(&cluster, &plan_examples).await;
    assert_eq!(printed_text(&again), "No node changes.\n");
    assert_eq!(again.status.code(), Some(PLAN_NO_CHANGE));

    // A config is deleted, and then a pool.
    let plan = plan_and_verify_delete(&cluster, "mc/50-worker-chrony").await;
    assert_eq!(
        plan["pools"][1]["actions"],
        json!([{"type": "restart", "unit": "chronyd.service"}]),
        "the cluster's own policy"
    );
    plan_and_verify_delete(&cluster, "mcp/infra").await;

    // `oc apply` keeps a field that it did not set itself, so the plan must keep it too.
    let before = cluster.target("worker").await;
    let edit = r#"patch mc/50-worker-sysctl --type=merge -p {"spec":{"kernelType":"realtime"}}"#;
    cluster.oc(edit).await;
    cluster.wait_for_rollout("worker", &before).await;
    cluster.forget_updates().await;
    let replacement = create_config_with_tricky_values(&cluster, "50-worker-sysctl").await;
    plan_and_verify_apply(&cluster, &replacement).await;
    let rendered = cluster.config(&cluster.target("worker").await).await;
    assert_eq!(rendered.spec.kernel_type, "realtime");
}

/// Has `oc mco create` write a MachineConfig, and returns the file's path. Its values are strings
/// that a YAML parser would misread if they were not quoted.
async fn create_config_with_tricky_values(cluster: &Cluster, name: &str) -> String {
    fs::write(cluster.folder().join("tricky"), "yes\n0644\n\t\"é\" \\ #\n").unwrap();
    let kernel_arguments = [
        "on",
        "1e3",
        "0x1f",
        "1_000",
        "12:30",
        "~",
        "2026-01-01",
        "0o17",
        "=",
        "<<",
    ];

    let mut create = format!("create {name} --file /etc/tricky=tricky");
    for argument in kernel_arguments {
        create += &format!(" --kernel-arg {argument}");
    }
    let created = oc_mco(cluster, &create).await;
    cluster.write_file("created.yaml", created.stdout)
}

/// `plan` and the controller both refuse a change to `storage.disks`, and both accept it once the
/// MachineConfiguration allows it.
#[tokio::test]
async fn an_override_lets_both_the_plan_and_the_controller_change_disks() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    allow_listing(&cluster, "all", &["*"]).await;
    let before = cluster.target("worker").await;

    let ignition = json!({
        "ignition": {"version": "3.2.0"},
        "storage": {"disks": [{"device": "/dev/sdb"}]},
    });
    let disks = machine_config("disks", "worker", json!({"config": ignition}));
    let disks_file = cluster.write_json("disks.json", &disks);
    let refused = oc_mco(&cluster, &format!("plan -f {disks_file}")).await;
    assert_eq!(refused.status.code(), Some(PLAN_REFUSED));
    cluster.apply(disks).await;
    let degraded = cluster.wait_for_condition("worker", "RenderDegraded").await;
    assert_contains(&printed_text(&refused), "storage.disks would change");
    assert_contains(&degraded.message, "storage.disks would change");

    let allow_disks = json!({
        "apiVersion": "operator.openshift.io/v1",
        "kind": "MachineConfiguration",
        "metadata": {"name": "cluster"},
        "spec": {"irreconcilableValidationOverrides": {"storage": ["Disks"]}},
    });
    let allow_file = cluster.write_json("allow.json", &allow_disks);
    let plan = plan_and_verify_apply(&cluster, &allow_file).await;
    assert_eq!(plan["pools"][0]["from"], before);
    assert_eq!(plan["pools"][0]["disruption"], "none");
}

/// `plan` gives the name that the controller then renders, for both kinds of generator. It learns
/// the controller's `--kubelet-config-dir` from the cluster. `history` then names each generator.
#[tokio::test]
async fn what_plan_predicts_for_generated_configs_is_what_happens() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster
        .start_programs_with(&[NO_SETTLE, "--kubelet-config-dir=/etc/k"])
        .await;
    allow_listing(&cluster, "all", &["*"]).await;

    // The newer ContainerRuntimeConfig wins, although its name sorts first.
    for object in [
        max_pods("pods", 300),
        max_pods("pods", 400),
        max_pods("more", 500),
        pids_limit("z-older", 2048),
        pids_limit("a-newer", 4096),
    ] {
        plan_and_verify_apply(&cluster, &cluster.write_json("object.json", &object)).await;
    }
    plan_and_verify_delete(&cluster, "ctrcfg/a-newer").await;
    plan_and_verify_delete(&cluster, "kubeletconfig/pods").await;

    let history = oc_mco(&cluster, "history worker -o json").await;
    let history: Value = serde_json::from_slice(&history.stdout).unwrap();
    let expected = json!([{
        "item": {"type": "path", "name": "/etc/k/50-pods.conf"},
        "causedBy": [{"object": "KubeletConfig/pods", "file": null, "line": null}],
    }]);
    assert_eq!(history["configs"][0]["changes"], expected);
}

/// `-k` builds with the real `oc`, and names the file behind each change. A label then moves a node
/// into the pool that the kustomization made.
#[tokio::test]
async fn what_plan_predicts_for_a_kustomization_and_a_nodes_label_is_what_happens() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs_with(&["--settle=2s"]).await;
    allow_listing(&cluster, "all", &["*"]).await;
    let config = machine_config("tuning", "worker", json!({"kernelArguments": ["a"]}));
    let overlay = "resources: [../base]\nnameSuffix: -b\nbuildMetadata: [originAnnotations]";
    for (name, text) in [
        ("base/tuning.json", config.to_string().as_str()),
        ("base/kustomization.yaml", "resources: [tuning.json]"),
        ("overlay/kustomization.yaml", overlay),
    ] {
        let path = cluster.folder().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    let plan = plan_and_verify(&cluster, "-k overlay", "apply -k overlay").await;

    let cause =
        json!({"object": "MachineConfig/tuning-b", "file": "base/tuning.json", "line": null});
    assert_eq!(plan["pools"][0]["changes"][0]["causedBy"], json!([cause]));
    let history = printed_text(&oc_mco(&cluster, "history worker").await);
    assert_contains(&history, "MachineConfig/tuning-b (../base/tuning.json)");
    let component = json!({"kind": "Component", "apiVersion": "kustomize.config.k8s.io/v1alpha1", "resources": ["tuning.json"]});
    let kustomization = cluster.folder().join("base/kustomization.yaml");
    fs::write(kustomization, component.to_string()).unwrap();
    let checked = oc_mco(&cluster, "validate -k base").await;
    assert_contains(&printed_text(&checked), "Checked 1 MachineConfig");
    let not_built = oc_mco(&cluster, "validate -k .").await;
    assert_contains_all(
        &printed_text(&not_built),
        &["cannot build -k .", "kustomization"],
    );

    cluster
        .oc(&format!("apply -f {}/infra-pool.yaml", examples()))
        .await;
    cluster.wait_for_first_rollout("infra").await;
    // The second apply of a node must keep the annotations that its daemon has written.
    let metadata = json!({"name": "worker-1", "labels": {"rack": "7"}});
    cluster
        .apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}))
        .await;
    let metadata = json!({"name": "worker-1", "labels": {"node-role.kubernetes.io/infra": ""}});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
    let plan = plan_and_verify_apply(&cluster, &cluster.write_json("node.json", &node)).await;
    assert_eq!(plan["pools"][0]["nodes"][0]["joinsFrom"], "worker");
}

/// An object of unknown effect is compared with the cluster's own copy of it.
#[tokio::test]
async fn a_plan_is_incomplete_while_the_os_image_differs_from_the_clusters() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    cluster.apply(os_image("1", "os-1")).await;
    let _programs = cluster.start_programs().await;
    allow_listing(&cluster, "all", &["*"]).await;
    let same = cluster.write_json("same.json", &os_image("1", "os-1"));
    let other = cluster.write_json("other.json", &os_image("1", "os-2"));
    let status_of = async |flags: String| oc_mco(&cluster, &flags).await.status.code();

    // An account that may only list cannot see the copy.
    assert_eq!(
        status_of(format!("plan -f {same}")).await,
        Some(PLAN_INCOMPLETE)
    );

    let as_admin = format!(
        "--kubeconfig {}",
        cluster.sandbox.plane.kubeconfig("admin").display()
    );
    assert_eq!(
        status_of(format!("plan -f {same} {as_admin}")).await,
        Some(PLAN_NO_CHANGE)
    );
    assert_eq!(
        status_of(format!("plan -f {other} {as_admin}")).await,
        Some(PLAN_INCOMPLETE)
    );
}

/// Runs `bootstrap` of the `operator` or the `controller` in the cluster's folder.
fn bootstrap(cluster: &Cluster, program: &str, flags: &str) -> Output {
    let binary = format!("machine-config-{program}");
    let mut command = cluster.sandbox.command(&binary).unwrap();
    command.arg("bootstrap").args(flags.split(' '));
    command.output().unwrap()
}

/// `bootstrap` works from files alone, obeys the version gate, and writes nothing when it fails.
/// A real cluster that is given the same inputs arrives at the same rendered configs.
#[tokio::test]
async fn bootstrap_passes_the_gate_and_gives_the_names_that_a_cluster_gives() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let examples = examples();
    let generators = format!("{examples}/../kubelet");
    let templates = cluster.templates_flag(
        "common/files/etc/release",
        "{{ release }} {{ config.images.machineConfigOperator }}",
    );
    let data = json!({"baseOSContainerImage": "os-1"});
    let os_image = config_map(names::NAMESPACE, names::OS_IMAGE_CONFIG_MAP, data);
    let os_image = cluster.write_json("os.json", &os_image);

    // The operator writes the ControllerConfig and the pools to the folder `operator`.
    let flags = format!(
        "--build-version 1 --operator-image image-1 --manifest-dir {os_image} --dest-dir operator"
    );
    let output = bootstrap(&cluster, "operator", &flags);
    assert!(output.status.success(), "{}", printed_text(&output));

    // The controller refuses to render those if it is of another version, or if a config is bad.
    let inputs = format!(
        "--manifest-dir operator/bootstrap/manifests --manifest-dir {examples} \
         --manifest-dir {generators}"
    );
    let common_flags = format!("{templates} --dest-dir controller");
    let results = cluster.folder().join("controller");
    let bad_file = cluster.write_json("bad.json", &bad_config("worker"));
    for (flags, phrases) in [
        (
            format!("--build-version 2 {inputs} {common_flags}"),
            ["generated by version 1", "controller is version 2"],
        ),
        (
            format!("--build-version 1 {inputs} --manifest-dir {bad_file} {common_flags}"),
            ["bad.json:1", "MachineConfig/60-worker-bad"],
        ),
    ] {
        let output = bootstrap(&cluster, "controller", &flags);
        let error = printed_text(&output);
        assert_contains_all(&error, &phrases);
        assert_eq!(output.status.code(), Some(1), "{error}");
        assert_eq!(error.lines().count(), 1, "{error}");
        assert!(!results.exists(), "{error}");
    }

    // Otherwise it renders them, and the API server would accept all that the two have written.
    let flags = format!("--build-version 1 {inputs} {common_flags}");
    let output = bootstrap(&cluster, "controller", &flags);
    assert!(output.status.success(), "{}", printed_text(&output));
    cluster.oc("create --dry-run=server -R -f operator").await;
    let list_results = "create --dry-run=server -R -f controller -o name";
    let written_objects = cluster.oc(list_results).await;

    // The running programs get the same inputs.
    let apply_inputs = format!("apply -f {os_image} -f {examples} -f {generators}");
    cluster.oc(&apply_inputs).await;
    let _programs = cluster.start_programs_with(&[NO_SETTLE, &templates]).await;
    for pool in ["master", "worker", "infra"] {
        let target = cluster.wait_for_first_rollout(pool).await;
        assert_contains(&written_objects, &target);
        let written_pool = results.join(format!("machine-pools/{pool}.yaml"));
        assert_contains(&fs::read_to_string(written_pool).unwrap(), &target);
    }
}
