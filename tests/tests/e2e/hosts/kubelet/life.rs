//! The product's whole life on one node: installing, upgrading and removing it.

use std::fs;
use std::path::Path;

use mco_crds::names::NAMESPACE;
use mco_tests::{Sandbox, deploy_folder};
use serde_json::json;

use super::host::{KUBECONFIG, boot_kubelet_host};
use super::images;
use crate::hosts::container::{Container, NODE};
use crate::support::*;

/// The controllers of kube-controller-manager that running and removing our workloads needs.
const KUBE_CONTROLLERS: &str = "deployment,replicaset,daemonset,serviceaccount,\
                                root-ca-cert-publisher,garbagecollector,namespace,nodelifecycle";

/// The product's whole life on a cluster of one real node, by the manual's steps. The node
/// registers with a startup taint. Only a change to its config reboots it, and uninstalling leaves
/// nothing on it.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn installing_upgrading_and_removing_reboot_no_node_and_a_change_in_between_reboots_it_once()
{
    let host = Container::create_network().await;
    let sandbox = Sandbox::empty_on(host.gateway).await.unwrap();
    let _controller_manager = sandbox.plane.start_controllers(KUBE_CONTROLLERS).unwrap();
    let _scheduler = sandbox.plane.start_scheduler().unwrap();
    boot_kubelet_host(&host, &sandbox.plane).await;
    images::load_ours(&host);
    let cluster = Cluster::without_installing(sandbox);
    // The node gets a real daemon, so the simulated one must leave it alone.
    cluster.fleet.hold(NODE);

    deploy(&cluster, "1").await;
    let empty = cluster.wait_for_first_rollout("worker").await;
    cluster.wait_until_done(NODE, &empty).await;
    assert_eq!(host.boots(), 1);

    // The daemon got this far without the Service, and it can drive the host's systemd.
    let error = host
        .try_sh("bash -c ': < /dev/tcp/10.0.0.1/443'")
        .unwrap_err();
    assert_contains(&error.to_string(), "Permission denied");
    let state = run_as_daemon(&host, "systemctl is-active kubelet");
    assert_eq!(state, "active");

    // A file without a disruption rule reboots the node.
    cluster.apply(motd("worker", "hello")).await;
    let has_rebooted = "test $(wc -l < /var/log/boots) = 2";
    host.wait_until_succeeds(has_rebooted).await;
    let rebooted = cluster.wait_for_rollout("worker", &empty).await;
    cluster.apply(max_pods("pods", 42)).await;
    let tuned = cluster.wait_for_rollout("worker", &rebooted).await;

    // A package's script runs outside the daemon's pod, and so survives that pod's end.
    let script = "script=pid=$(pidof machine-config-daemon); kill -KILL $pid; \
                  systemctl restart containerd && touch /var/log/survived";
    host.publish("main", "tool 1-1", &[script]);
    let packages = json!({"packages": [{"name": "tool"}]});
    cluster.apply(node_config("base", packages)).await;
    let changed = cluster.wait_for_rollout("worker", &tuned).await;
    assert_eq!(host.version_of("tool"), "1-1");
    host.sh("test -e /var/log/survived");
    cluster.forget_updates().await;

    // The next version's daemon finds a dead address in the kubeconfig, and takes the Service.
    host.sh(&format!(
        "sed -i 's|https://[0-9.:]*|https://127.0.0.1:1|' {KUBECONFIG}"
    ));
    host.sh("ip rule del pref 1");
    deploy(&cluster, "2").await;
    cluster.wait_until_done(NODE, &changed).await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    uninstall(&cluster, &host).await;
    assert_eq!(host.boots(), 2);
    assert_eq!(host.version_of("tool"), "");
    assert_eq!(cluster.oc_get_json("crds").await["items"], json!([]));
}

/// Runs one of the host's programs from the daemon's container, in the way that the daemon does.
fn run_as_daemon(host: &Container, command_line: &str) -> String {
    let is_daemon = r#"'labels."io.kubernetes.container.name"==machine-config-daemon'"#;
    let container = host.sh(&format!("ctr -n k8s.io containers ls --quiet {is_daemon}"));
    host.sh(&format!(
        "ctr -n k8s.io tasks exec --exec-id test {container} \
         machine-config-daemon enter /host -- {command_line}"
    ))
}

/// Applies `deploy/` as this version, and waits until its workloads run and it is reported.
async fn deploy(cluster: &Cluster, version: &str) {
    write_overlay(cluster.folder(), version);
    cluster.oc("apply --server-side -k .").await;

    for workload in [
        "deployment/machine-config-operator",
        "deployment/machine-config-controller",
        "daemonset/machine-config-daemon",
    ] {
        let wait = format!("rollout status --timeout=120s -n {NAMESPACE} {workload}");
        cluster.oc(&wait).await;
    }

    let image = format!("example.com/mco-rs:{version}");
    let report = cluster.wait_for_reported_version(&image).await;
    assert_eq!(report.versions[0].version, version);
}

/// Writes a kustomization of `deploy/` that names this version's image, and has the programs play
/// this version.
fn write_overlay(folder: &Path, version: &str) {
    // kustomize accepts only a relative path.
    let up_to_root = "../".repeat(folder.iter().count() - 1);
    let manifests = deploy_folder();
    let down_from_root = manifests.strip_prefix("/").unwrap().display();

    let add_version_flag = json!([{
        "op": "add",
        "path": "/spec/template/spec/containers/0/args/-",
        "value": format!("--build-version={version}"),
    }]);
    let image = json!({
        "name": "localhost/mco-rs",
        "newName": "example.com/mco-rs",
        "newTag": version,
    });
    let overlay = json!({
        "resources": [format!("{up_to_root}{down_from_root}")],
        "images": [image],
        "patches": [{"target": {"kind": "Deployment"}, "patch": add_version_flag.to_string()}],
    });
    fs::write(folder.join("kustomization.yaml"), overlay.to_string()).unwrap();
}

/// Follows the manual's steps: stop the workloads, release the host, and delete the rest.
async fn uninstall(cluster: &Cluster, host: &Container) {
    let stop_workloads = format!("delete -n {NAMESPACE} deployments,daemonsets --all");
    let refusal = cluster.mco_fails("release-hosts --all").await;
    assert_contains(&refusal, "the daemon still runs on node host");
    cluster.oc(&stop_workloads).await;

    let failure = cluster
        .mco_fails("release-hosts --all --image=localhost/pause:1")
        .await;
    assert_contains_all(&failure, &["Node host is not released", "0 of 1 host"]);
    assert_contains(
        &cluster.mco("release-hosts worker").await,
        "Node host is released",
    );
    assert_contains(
        &cluster.mco("release-hosts --all").await,
        "nothing to release",
    );
    host.sh("! test -e /var/lib/machine-config-daemon");
    host.sh("test -z \"$(ls /etc/kubernetes/kubelet.conf.d)\"");
    host.sh("! test -e /etc/systemd/system/kubelet.service.d");

    cluster.remove_all_finalizers_with_oc().await;
    let delete_the_rest = "delete --ignore-not-found --timeout=120s -k .";
    cluster.oc(delete_the_rest).await;
}
