//! The manifests in `deploy/`, applied as a user applies them.
//!
//! No kubelet runs the workloads here. The tests start the programs themselves, with the tokens
//! of the installed ServiceAccounts.

use mco_crds::names::{self, annotation, label};
use mco_tests::{Sandbox, deploy_folder};
use serde_json::{Value, json};

use crate::support::*;

/// Starts a cluster of one master and two workers, and installs the manifests with one command,
/// which must print no warning.
async fn install() -> Cluster {
    let sandbox = Sandbox::empty().await.unwrap();
    apply_manifests(&sandbox).await;
    sandbox.take_accounts().await.unwrap();

    let cluster = Cluster::without_installing(sandbox);
    cluster.fleet.populate(1, 2).await.unwrap();
    cluster
}

async fn apply_manifests(sandbox: &Sandbox) {
    let manifests = deploy_folder();
    let apply = ["apply", "--server-side", "-k", manifests.to_str().unwrap()];
    let warnings = sandbox.oc_output(apply).await.unwrap().warnings;
    assert_eq!(warnings, "");
}

/// The manual's commands that follow the installation work at once, before the operator has
/// started. The cluster has GKE's rule for pods with a system priority class, and admits ours.
#[tokio::test]
async fn the_manuals_commands_work_just_after_an_install_under_gkes_quota_rule() {
    let sandbox = start_with_gkes_quota_rule().await;
    apply_manifests(&sandbox).await;

    let follow_the_manual = async {
        let mut output = String::new();
        for command in commands_after_the_install() {
            output = sandbox.oc(command.split(' ')).await.unwrap();
        }
        output
    };
    let start_programs = async {
        sandbox.take_accounts().await.unwrap();
        assert_pods_are_admitted_only_with_the_quota(&sandbox).await;
        ["operator", "controller"].map(|program| sandbox.start(program, "1", &[]).unwrap())
    };
    let (last_output, _programs) = tokio::join!(follow_the_manual, start_programs);

    assert_contains_all(&last_output, &["master", "worker"]);
}

/// The arguments of each `kubectl` command with which the manual checks an installation.
fn commands_after_the_install() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/tasks/install.md");
    let (_, rest) = manual
        .split_once("### Check the installation\n\n```sh\n")
        .unwrap();
    let lines = rest.lines();
    lines
        .map_while(|line| line.strip_prefix("kubectl "))
        .collect()
}

async fn start_with_gkes_quota_rule() -> Sandbox {
    let rule = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{
            "name": "ResourceQuota",
            "configuration": {
                "apiVersion": "apiserver.config.k8s.io/v1",
                "kind": "ResourceQuotaConfiguration",
                "limitedResources": [{
                    "resource": "pods",
                    "matchScopes": [{
                        "scopeName": "PriorityClass",
                        "operator": "In",
                        "values": ["system-node-critical", "system-cluster-critical"],
                    }],
                }],
            },
        }],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rule.to_string()).unwrap();
    let flag = format!("--admission-control-config-file={}", file.path().display());
    Sandbox::empty_with(&[&flag]).await.unwrap()
}

/// Has the API server judge a pod of each workload, first with our quota and then without it.
async fn assert_pods_are_admitted_only_with_the_quota(sandbox: &Sandbox) {
    let list = format!("get deployments,daemonsets -n {} -o json", names::NAMESPACE);
    let list: Value = serde_json::from_str(&sandbox.oc(list.split(' ')).await.unwrap()).unwrap();
    let workloads = list["items"].as_array().unwrap();
    assert_eq!(workloads.len(), 3);

    let mut create_commands = Vec::new();
    for workload in workloads {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "copy", "namespace": names::NAMESPACE},
            "spec": workload["spec"]["template"]["spec"],
        });
        let file = sandbox.file("pod.json", pod.to_string()).unwrap();
        let create = format!("create --dry-run=server -f {}", file.display());
        sandbox.oc(create.split(' ')).await.unwrap();
        create_commands.push(create);
    }

    let delete_quota = ["delete", "quota", "--all", "-n", names::NAMESPACE];
    sandbox.oc(delete_quota).await.unwrap();
    for create in create_commands {
        let refused = async || sandbox.oc(create.split(' ')).await.err();
        let refusal = wait_for_some("the pod to be refused", refused).await;
        assert_contains(&refusal.to_string(), "insufficient quota");
    }
}

/// The installed objects of these kinds, which are separated by commas.
async fn installed_objects(cluster: &Cluster, kinds: &str) -> Vec<Value> {
    let selection = format!("{kinds} -A -l app.kubernetes.io/part-of=mco-rs");
    let list = cluster.oc_get_json(&selection).await;
    list["items"].as_array().unwrap().clone()
}

/// The manifests install three workloads, of which only the daemon is privileged, and grant no
/// sweeping right. Deleting the manifests under running programs updates no node.
#[tokio::test]
async fn one_command_installs_restricted_workloads_with_few_rights_and_removing_them_moves_no_node()
{
    let cluster = install().await;

    let kinds = "deployments,daemonsets,poddisruptionbudgets";
    let workloads = installed_objects(&cluster, kinds).await;
    assert_each_program_has_its_workload(&workloads);
    assert_only_the_daemon_is_privileged(&cluster, workloads).await;
    assert_no_role_is_sweeping(&cluster).await;

    // The programs run with their default flags, as they do in the manifests.
    let mut programs = cluster.start_programs_with(&[]).await;
    cluster.roll_out_motd("worker", "mine").await;
    cluster.forget_updates().await;

    // This is the worst way to uninstall: everything at once, while the programs still run.
    let uninstall = format!("delete --wait=false -k {}", deploy_folder().display());
    cluster.oc(&uninstall).await;
    wait_for_log(&programs.controller, "lost the lease").await;
    programs.controller.terminate().await.unwrap();
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    // Only the finalizers of the rendered configs keep the CRDs from going.
    cluster.remove_all_finalizers_with_oc().await;
    let wait_for_crds = "wait --for=delete crd --all --timeout=90s";
    cluster.oc(wait_for_crds).await;
}

fn assert_each_program_has_its_workload(workloads: &[Value]) {
    let expected = [
        ("Deployment", "machine-config-controller"),
        ("Deployment", "machine-config-operator"),
        ("DaemonSet", "machine-config-daemon"),
    ];
    assert_eq!(workloads.len(), expected.len(), "{workloads:?}");
    for (workload, (kind, program)) in workloads.iter().zip(expected) {
        let pod = &workload["spec"]["template"]["spec"];
        assert_eq!(workload["kind"], kind);
        assert_eq!(workload["metadata"]["name"], program);
        assert_eq!(pod["serviceAccountName"], program);
    }

    // The operator runs this version's image, and is told so in its environment.
    let image = concat!("localhost/mco-rs:", env!("CARGO_PKG_VERSION"));
    let operator = &workloads[1]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(operator["image"], image);
    assert_eq!(operator["env"][0]["value"], image);
}

/// Has the API server judge a copy of each workload by the Pod Security Standard `restricted`.
async fn assert_only_the_daemon_is_privileged(cluster: &Cluster, workloads: Vec<Value>) {
    let strict_namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/warn": "restricted"}},
    });
    cluster.apply(strict_namespace).await;

    for mut workload in workloads {
        workload["metadata"] = json!({"name": "copy", "namespace": "strict"});
        let copy = cluster.write_json("copy.json", &workload);
        let create = ["create", "--dry-run=server", "-f", &copy];
        let warnings = cluster.sandbox.oc_output(create).await.unwrap().warnings;

        let is_privileged = warnings.contains("would violate PodSecurity");
        assert_eq!(is_privileged, workload["kind"] == "DaemonSet", "{warnings}");
    }
}

async fn assert_no_role_is_sweeping(cluster: &Cluster) {
    let roles = installed_objects(cluster, "clusterroles,roles").await;
    assert_eq!(roles.len(), 8);

    let all_rules: String = roles.iter().map(|role| role["rules"].to_string()).collect();
    for sweeping in [
        "*",
        "rbac",
        "escalate",
        "\"bind\"",
        "impersonate",
        "serviceaccounts",
        "exec",
    ] {
        assert!(!all_rules.contains(sweeping), "{sweeping}");
    }

    // Only the controller reads Secrets, and only in our namespace.
    let mut with_secrets = Vec::new();
    for role in &roles {
        if role["rules"].to_string().contains("secrets") {
            let metadata = &role["metadata"];
            with_secrets.push(json!([
                role["kind"],
                metadata["namespace"],
                metadata["name"]
            ]));
        }
    }
    let controllers_role = json!(["Role", "machine-config-system", "machine-config-controller"]);
    assert_eq!(with_secrets, [controllers_role]);
}

/// The admission policies let a daemon write only its own annotations on its own node. They also
/// refuse edits to rendered configs, and custom pools that do not inherit from the workers.
#[tokio::test]
async fn admission_confines_a_daemon_to_its_own_node_and_guards_rendered_configs_and_selectors() {
    let cluster = install().await;
    assert_daemon_is_confined(&cluster).await;

    let _programs = cluster.start_programs().await;
    let rendered = cluster.target("worker").await;
    let edit = r#"{"spec":{"fips":true}}"#;
    let patch = ["patch", "mc", &rendered, "--type=merge", "-p", edit];
    assert_contains(
        &wait_for_refusal(&cluster, &patch).await,
        "cannot be edited",
    );

    assert_pools_must_select_worker_configs(&cluster).await;
}

/// Waits until a dry run of this `oc` command is refused, and returns the error.
async fn wait_for_refusal(cluster: &Cluster, arguments: &[impl AsRef<str>]) -> String {
    let mut dry_run: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
    dry_run.push("--dry-run=server");
    cluster.wait_until_oc_fails(&dry_run).await
}

/// The arguments of `oc` that patch a node as the user whom `kubeconfig_flag` names.
fn patch_node(kubeconfig_flag: &str, node: &str, patch: &Value) -> Vec<String> {
    let patch = patch.to_string();
    let arguments = [
        "patch",
        "--type=merge",
        "node",
        node,
        kubeconfig_flag,
        "-p",
        &patch,
    ];
    arguments.map(String::from).to_vec()
}

/// Tries writes with the token of the daemon on `worker-0`.
async fn assert_daemon_is_confined(cluster: &Cluster) {
    let kubeconfig = cluster.sandbox.daemon_kubeconfig("worker-0").await.unwrap();
    let as_daemon = format!("--kubeconfig={}", kubeconfig.display());

    // `oc patch` reads the object first, which the daemon itself has no need or right to do.
    let create_role = "create clusterrole reader --verb=get --resource=nodes";
    cluster.oc(create_role).await;
    let bind_role = format!(
        "create clusterrolebinding reader --clusterrole=reader \
         --serviceaccount={}:machine-config-daemon",
        names::NAMESPACE
    );
    cluster.oc(&bind_role).await;

    // The daemon may report on its own node, and on no other.
    let report = json!({"metadata": {"annotations": {annotation::REASON: "mine"}}});
    let on_own_node = patch_node(&as_daemon, "worker-0", &report);
    cluster.wait_until_oc_succeeds(&on_own_node).await;
    let on_other_node = patch_node(&as_daemon, "worker-1", &report);
    let refusal = wait_for_refusal(cluster, &on_other_node).await;
    assert_contains(&refusal, "only to the node that its token was issued for");

    // On its own node, it may change nothing else.
    cluster.annotate("worker-0", json!({"theirs": "a"})).await;
    for change in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"labels": {label::CONTROL_PLANE: ""}}}),
        json!({"metadata": {"finalizers": ["example.com/a"]}}),
        json!({"metadata": {"annotations": {"theirs": "b"}}}),
        json!({"metadata": {"annotations": {"theirs": null}}}),
        json!({"metadata": {"annotations": {annotation::CORDON: "ours"}}}),
    ] {
        let patch = patch_node(&as_daemon, "worker-0", &change);
        let refusal = wait_for_refusal(cluster, &patch).await;
        assert_contains(&refusal, "only its own annotations");
    }

    // Nor may it create the MachineConfigNode of another node.
    let of_other_node = json!({
        "apiVersion": API_VERSION,
        "kind": "MachineConfigNode",
        "metadata": {"name": "worker-1"},
    });
    let manifest = cluster.write_json("object.json", &of_other_node);
    let refusal = wait_for_refusal(cluster, &["create", &as_daemon, "-f", &manifest]).await;
    assert_contains(&refusal, "only to the node");
}

/// What admission must do with a pool.
enum Admission {
    Allowed,
    Refused,
}

async fn assert_pools_must_select_worker_configs(cluster: &Cluster) {
    let cases = [
        (role_label("infra"), Admission::Refused),
        (role_label("worker"), Admission::Allowed),
        (role_expression("In", "infra"), Admission::Refused),
        (role_expression("In", "worker"), Admission::Allowed),
        (role_expression("NotIn", "worker"), Admission::Refused),
        (role_expression("NotIn", "master"), Admission::Allowed),
        (Value::Null, Admission::Refused),
    ];
    for (selector, expected) in cases {
        let mut pool = custom_pool("infra");
        pool["spec"]["machineConfigSelector"] = selector;
        let manifest = cluster.write_json("object.json", &pool);
        let create = ["create", "--dry-run=server", "-f", &manifest];
        let outcome = cluster.sandbox.oc(create).await;

        match expected {
            Admission::Allowed => assert!(outcome.is_ok(), "{pool}: {outcome:?}"),
            Admission::Refused => {
                let refusal = outcome.unwrap_err().to_string();
                assert_contains(&refusal, "must take the worker role");
            }
        }
    }
}

fn role_label(role: &str) -> Value {
    json!({"matchLabels": {label::ROLE: role}})
}

fn role_expression(operator: &str, role: &str) -> Value {
    json!({"matchExpressions": [{"key": label::ROLE, "operator": operator, "values": [role]}]})
}
