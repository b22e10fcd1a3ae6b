//! Installing, upgrading and removing the chart on a real API server.

use mco_crds::names::NAMESPACE;
use mco_tests::{Sandbox, deploy_folder};
use serde_json::json;

use super::values::unusual_values;
use crate::support::*;

const INSTALL: &str = "install mco-rs mco-rs.tgz -n machine-config-system --create-namespace";

const NODE_CONFIG_CRD: &str = "crd/nodeconfigs.mco-rs.dev";

#[tokio::test]
async fn uninstalling_keeps_all_that_users_stored_and_installing_again_moves_no_node() {
    let sandbox = Sandbox::empty().await.unwrap();
    let helm = Helm::of(&sandbox).await;
    // The release is in `default`, so the chart creates the programs' namespace.
    helm.run("install mco-rs mco-rs.tgz").await;
    sandbox.take_accounts().await.unwrap();
    let cluster = Cluster::without_installing(sandbox);
    cluster.fleet.populate(1, 2).await.unwrap();
    let mut programs = cluster.start_programs().await;

    let empty = cluster.target("worker").await;
    cluster.apply(token_secret("agent", "first")).await;
    let files = json!({"files": [token_file("/etc/token", "agent")]});
    cluster.apply(node_config("base", files)).await;
    let target = cluster.wait_for_rollout("worker", &empty).await;
    cluster.forget_updates().await;

    // The programs lose their rights while they still run, as their pods do.
    helm.run("uninstall mco-rs").await;
    programs.controller.terminate().await.unwrap();
    programs.operator.terminate().await.unwrap();
    let kinds = "deployments,daemonsets,clusterroles,validatingadmissionpolicies";
    let ours = format!("get {kinds} -A -l app.kubernetes.io/part-of=mco-rs -o name");
    assert_eq!(cluster.oc(&ours).await, "");
    let namespace = cluster.oc_get_json(&format!("namespace/{NAMESPACE}")).await;
    assert_eq!(namespace["status"]["phase"], "Active");

    helm.run("install mco-rs mco-rs.tgz").await;
    cluster.sandbox.take_accounts().await.unwrap();
    // The last leaders could not release their Leases, and the test need not wait for those.
    cluster
        .oc(&format!("delete leases --all -n {NAMESPACE}"))
        .await;
    let _operator = cluster.start_operator("1");
    let _controller = cluster.start_controller("1");
    // Once the new controller has rolled this out, it has had its chance to move a worker.
    cluster.roll_out_motd("master", "again").await;

    assert_eq!(cluster.target("worker").await, target);
    assert_eq!(cluster.take_updated_workers().await, NO_NODES);
}

#[tokio::test]
async fn the_chart_takes_over_from_kustomize_in_place_and_an_upgrade_updates_the_crds() {
    let sandbox = Sandbox::empty().await.unwrap();
    let helm = Helm::of(&sandbox).await;
    let manifests = deploy_folder();
    let apply = ["apply", "--server-side", "-k", manifests.to_str().unwrap()];
    sandbox.oc(apply).await.unwrap();
    let cluster = Cluster::without_installing(sandbox);
    let daemon_set = format!("daemonset/machine-config-daemon -n {NAMESPACE}");
    let before = cluster.oc_get_json(&daemon_set).await;

    // An earlier version had other CRDs.
    let present_crd = cluster.oc_get_json(NODE_CONFIG_CRD).await;
    let path = "/spec/versions/0/schema/openAPIV3Schema/description";
    let patch = json!([{"op": "add", "path": path, "value": "Earlier"}]);
    cluster
        .oc(&format!("patch {NODE_CONFIG_CRD} --type=json -p {patch}"))
        .await;

    assert_contains(&helm.fails(INSTALL).await, "cannot be imported");
    let takeover = helm.takeover_flags().await;
    let elsewhere = format!("install mco-rs mco-rs.tgz -n other --create-namespace {takeover}");
    assert_contains(&helm.fails(&elsewhere).await, "cannot move to other");

    helm.run(&format!("{INSTALL} {takeover} --set-string image.tag=2"))
        .await;
    let after = cluster.oc_get_json(&daemon_set).await;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_contains(&after["spec"].to_string(), "localhost/mco-rs:2");
    assert_eq!(
        cluster.oc_get_json(NODE_CONFIG_CRD).await["spec"],
        present_crd["spec"]
    );

    // The next version of the chart has another CRD. Its upgrade needs no flag of the takeover.
    let unpack = tokio::process::Command::new("tar")
        .args(["-xzf", "mco-rs.tgz"])
        .current_dir(helm.folder())
        .status();
    assert!(unpack.await.unwrap().success());
    let crds = helm.folder().join("mco-rs/files/crds.yaml");
    let text = std::fs::read_to_string(&crds).unwrap();
    std::fs::write(&crds, text.replace("description: The", "description: Next")).unwrap();
    let upgrade = format!("upgrade mco-rs ./mco-rs -n {NAMESPACE} --set daemon.maxUnavailable=2");
    helm.run(&upgrade).await;

    let crd = cluster.oc_get_json(NODE_CONFIG_CRD).await;
    assert_contains(&crd["spec"].to_string(), "\"description\":\"Next");
}

#[tokio::test]
async fn in_another_namespace_the_programs_have_their_rights_and_a_daemon_is_confined() {
    let sandbox = Sandbox::empty().await.unwrap();
    let helm = Helm::of(&sandbox).await;
    helm.write_values(&unusual_values());

    helm.run("install mco-rs mco-rs.tgz -f values.yaml").await;

    let cluster = Cluster::without_installing(sandbox);
    cluster.add_node("worker-0", &[]).await;
    let as_account = |program| format!("--as=system:serviceaccount:nodes:machine-config-{program}");
    let controller = as_account("controller");
    let may_read_secrets = [
        "auth",
        "can-i",
        "list",
        "secrets",
        "-n",
        "nodes",
        &controller,
    ];
    cluster.wait_until_oc_succeeds(&may_read_secrets).await;

    // `oc patch` reads the object first, which the daemon itself has no need or right to do.
    cluster
        .oc("create clusterrole reader --verb=get --resource=nodes")
        .await;
    let bind = "--clusterrole=reader --serviceaccount=nodes:machine-config-daemon";
    cluster
        .oc(&format!("create clusterrolebinding reader {bind}"))
        .await;
    let daemon = as_account("daemon");
    let label = [
        "label",
        "node",
        "worker-0",
        "a=b",
        "--dry-run=server",
        &daemon,
    ];
    wait_until("the admission policy to refuse the daemon", async || {
        let refusal = cluster.sandbox.oc(label).await.err();
        refusal.is_some_and(|error| error.to_string().contains("a daemon may write only"))
    })
    .await;
}

#[tokio::test]
async fn an_upgrade_cannot_drop_by_oversight_a_flag_that_would_move_nodes() {
    let sandbox = Sandbox::empty().await.unwrap();
    let helm = Helm::of(&sandbox).await;
    let template = json!({"path": "worker/files/etc/motd", "text": "hello"});
    helm.write_values(
        &json!({"controller": {"templates": [template], "kubeletConfigDir": "/etc/k"}}),
    );
    helm.run(&format!("{INSTALL} -f values.yaml")).await;
    let upgrade = format!("upgrade mco-rs mco-rs.tgz -n {NAMESPACE} -f values.yaml");

    let no_lease = json!({"leaderElect": false, "replicas": 1});
    for (values, words) in [
        (
            json!({"controller": {"kubeletConfigDir": "/etc/k"}}),
            "the controller has templates",
        ),
        (
            json!({"controller": {"templates": [template]}}),
            "controller.kubeletConfigDir",
        ),
        (
            json!({"operator": no_lease}),
            "operator.leaderElect cannot change",
        ),
    ] {
        helm.write_values(&values);
        assert_contains(&helm.fails(&upgrade).await, words);
    }

    helm.write_values(&json!({"controller": {"templates": [], "kubeletConfigDir": "/etc/k"}}));
    helm.run(&upgrade).await;
    let deployment = [
        "get",
        "deployment/machine-config-controller",
        "-n",
        NAMESPACE,
        "-o=json",
    ];
    assert!(
        !sandbox
            .oc(deployment)
            .await
            .unwrap()
            .contains("--templates")
    );
}

#[tokio::test]
async fn not_even_a_takeover_overwrites_the_crds_of_openshift() {
    let sandbox = Sandbox::empty().await.unwrap();
    let helm = Helm::of(&sandbox).await;
    let cluster = Cluster::without_installing(sandbox);
    let mut crd = json!(mco_crds::definitions()[0]);
    crd["metadata"]["annotations"] = json!({"api-approved.openshift.io": "a link"});
    cluster.apply(crd).await;

    let take_over = format!("{INSTALL} {}", helm.takeover_flags().await);
    assert_contains(&helm.fails(&take_over).await, "is OpenShift's own");

    let upstream = "openshift-machine-config-operator";
    cluster.oc(&format!("create namespace {upstream}")).await;
    let create = format!("create deployment machine-config-operator --image=a -n {upstream}");
    cluster.oc(&create).await;
    let without_crds = format!("{take_over} --set crds.install=false");
    assert_contains(
        &helm.fails(&without_crds).await,
        "would fight over the nodes",
    );
    assert_eq!(cluster.oc("get daemonsets -A -o name").await, "");
}
