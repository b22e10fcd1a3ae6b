//! `kubectl mco release-hosts` on a real API server. The tests write the status of its pods, as a
//! kubelet would. For the same command on real hosts, see [`crate::hosts`].

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use mco_crds::names::{NAMESPACE, UPDATE_TAINT, annotation, label};
use mco_tests::Process;
use serde_json::{Value, json};

use crate::support::*;

/// A cluster on which mco-rs has run with the image `image-1`, and has been uninstalled.
async fn start_uninstalled(masters: Masters, workers: Workers) -> Cluster {
    let cluster = start_stopped(masters, workers).await;
    cluster
        .oc(&format!("delete daemonsets --all -n {NAMESPACE}"))
        .await;
    cluster
}

/// The programs have stopped, but the DaemonSet is still there.
async fn start_stopped(masters: Masters, workers: Workers) -> Cluster {
    let cluster = Cluster::new(masters, workers).await;
    drop(cluster.start_programs().await);
    cluster.fleet.hold("");
    cluster
        .oc(&format!("create serviceaccount default -n {NAMESPACE}"))
        .await;
    cluster
}

async fn release_pods(cluster: &Cluster) -> Vec<Pod> {
    let ours = ListParams::default().labels(&format!("{}=machine-config-release", label::PROGRAM));
    let mut pods = cluster
        .api_in::<Pod>(NAMESPACE)
        .list(&ours)
        .await
        .unwrap()
        .items;
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    pods.sort_by_key(node_of);
    pods
}

fn node_of(pod: &Pod) -> String {
    pod.spec.clone().unwrap().node_name.unwrap()
}

/// Waits until exactly these nodes have a pod, and gives each pod's container this state.
async fn play_kubelets(cluster: &Cluster, nodes: &[&str], phase: &str, state: Value) {
    let pods = wait_for_some("the next wave of pods", async || {
        let pods = release_pods(cluster).await;
        (Vec::from_iter(pods.iter().map(node_of)) == nodes).then_some(pods)
    })
    .await;

    for pod in pods {
        let container = &pod.spec.as_ref().unwrap().containers[0];
        assert_eq!(container.image.as_deref(), Some("image-1"));
        let container = json!({"name": container.name, "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let patch =
            Patch::Merge(json!({"status": {"phase": phase, "containerStatuses": [container]}}));
        let api = cluster.api_in::<Pod>(NAMESPACE);
        api.patch_status(&pod.name_any(), &PatchParams::default(), &patch)
            .await
            .unwrap();
    }
}

async fn let_pods_succeed(cluster: &Cluster, nodes: &[&str]) {
    play_kubelets(
        cluster,
        nodes,
        "Succeeded",
        json!({"terminated": {"exitCode": 0}}),
    )
    .await;
}

async fn output_of(mut command: Process, exit_status: i32) -> String {
    let status = command.exited().await.unwrap();
    assert_eq!(status.code(), Some(exit_status), "{}", command.log());
    command.log()
}

#[tokio::test]
async fn hosts_go_in_waves_with_the_control_plane_last_and_a_second_run_goes_on_after_a_failure() {
    let cluster = start_uninstalled(Masters(2), Workers(5)).await;
    cluster.set_ready("worker-3", "False").await;
    cluster.label("worker-4", json!({label::HOLD: ""})).await;

    let dry_run = cluster.mco_fails("release-hosts --all --dry-run").await;
    assert_contains_all(
        &dry_run,
        &[
            "5 hosts would be",
            "not Ready (worker-3)",
            "hold (worker-4)",
        ],
    );
    assert_eq!(release_pods(&cluster).await, []);

    let first_run = cluster.start_mco("release-hosts --all --parallel=2");
    let_pods_succeed(&cluster, &["worker-0", "worker-1"]).await;
    let disk_is_full = json!({"terminated": {"exitCode": 1, "message": "error: the disk is full"}});
    play_kubelets(&cluster, &["worker-2"], "Failed", disk_is_full).await;
    let report = output_of(first_run, 1).await;
    assert_contains_all(
        &report,
        &["the disk is full", "2 of 5 hosts", "so reboot those"],
    );
    assert_eq!(
        annotation_of(&cluster.node("worker-2").await, annotation::STATE),
        "Done"
    );

    let second_run = cluster.start_mco("release-hosts --all --parallel=2");
    for node in ["worker-2", "master-0", "master-1"] {
        let_pods_succeed(&cluster, &[node]).await;
    }
    assert_contains_all(
        &output_of(second_run, 1).await,
        &["Released 3 hosts", "worker-4"],
    );
    assert_eq!(release_pods(&cluster).await, []);
}

#[tokio::test]
async fn a_node_loses_only_our_marks_and_keeps_its_cordon() {
    let cluster = start_uninstalled(Masters(0), Workers(1)).await;
    let command = cluster.start_mco("release-hosts node/worker-0");
    wait_until("the pod", async || !release_pods(&cluster).await.is_empty()).await;

    let refusal = cluster.mco_fails("release-hosts --all").await;
    assert_contains(&refusal, "an earlier run has left the pod");

    // The marks of a drain come only now, after the command has first read the node.
    let karpenter = "karpenter.sh/do-not-disrupt";
    let protection = json!({"reason": "drain", "replaced": {karpenter: null}}).to_string();
    let their_taint = json!({"key": "theirs", "effect": "NoSchedule"});
    let marks = json!({
        "metadata": {
            "annotations": {annotation::PROTECTION: protection, karpenter: "true", "theirs": "a"},
            "labels": {label::EXCLUDE_FROM_LOAD_BALANCERS: "mco-rs"},
        },
        "spec": {
            "unschedulable": true,
            "taints": [{"key": UPDATE_TAINT, "effect": "PreferNoSchedule"}, their_taint],
        },
    });
    cluster
        .patch::<k8s_openapi::api::core::v1::Node>("worker-0", marks)
        .await;
    let_pods_succeed(&cluster, &["worker-0"]).await;
    output_of(command, 0).await;

    let node = cluster.node("worker-0").await;
    assert_eq!(json!(node.annotations()), json!({"theirs": "a"}));
    assert!(
        !node
            .labels()
            .contains_key(label::EXCLUDE_FROM_LOAD_BALANCERS)
    );
    assert_eq!(taint_keys(&node), ["theirs"]);
    assert!(is_cordoned(&node));

    // A Node that has registered anew has no marks either, so a node that is named is not skipped.
    assert_contains(
        &cluster.mco("release-hosts worker").await,
        "nothing to release",
    );
    let again = cluster.start_mco("release-hosts node/worker-0");
    let_pods_succeed(&cluster, &["worker-0"]).await;
    assert_contains(&output_of(again, 0).await, "stays cordoned");
}

#[tokio::test]
async fn after_a_timeout_no_pod_is_left_that_could_still_start() {
    let cluster = start_uninstalled(Masters(0), Workers(1)).await;

    let report = cluster.mco_fails("release-hosts --all --timeout=1s").await;

    assert_contains(&report, "has not ended in time");
    assert_eq!(release_pods(&cluster).await, []);
}

#[tokio::test]
async fn a_pod_that_cannot_be_created_or_cannot_start_is_explained() {
    let cluster = start_uninstalled(Masters(0), Workers(1)).await;

    let report = cluster
        .mco_fails("release-hosts --all --namespace=gone")
        .await;
    assert_contains(&report, "the namespace gone, which does not exist");
    let report = output_of(cluster.start_mco("release-hosts --all --image="), 2).await;
    assert_contains(&report, "a value is required for '--image");

    let command = cluster.start_mco("release-hosts --all");
    let no_image = json!({"waiting": {"reason": "ImagePullBackOff", "message": "not found"}});
    play_kubelets(&cluster, &["worker-0"], "Pending", no_image).await;
    let report = output_of(command, 1).await;
    assert_contains_all(&report, &["not found", "last state was ImagePullBackOff"]);
    assert_eq!(release_pods(&cluster).await, []);
}

#[tokio::test]
async fn a_host_is_released_beside_a_daemon_set_only_if_that_has_all_its_pods_elsewhere() {
    let cluster = start_stopped(Masters(0), Workers(2)).await;
    let daemon = TestPod::new("daemon")
        .on("worker-0")
        .label(label::PROGRAM, "machine-config-daemon");
    cluster.add_pod(daemon).await;
    let let_it_want = async |pods: usize| {
        let status = json!({"status": {"observedGeneration": 1, "desiredNumberScheduled": pods}});
        let patch = format!("patch ds/machine-config-daemon -n {NAMESPACE} --subresource=status");
        cluster
            .oc(&format!("{patch} --type=merge -p {status}"))
            .await;
    };

    let_it_want(2).await;
    let refusal = cluster.mco_fails("release-hosts --all").await;
    assert_contains(&refusal, "still runs on node worker-0");
    let refusal = cluster.mco_fails("release-hosts node/worker-1").await;
    assert_contains(&refusal, "a daemon may be about to run");
    let dry_run = cluster.mco("release-hosts --all --dry-run").await;
    assert_contains_all(&dry_run, &["warning", "still runs on node worker-0"]);

    let_it_want(1).await;
    let command = cluster.start_mco("release-hosts node/worker-1");
    let_pods_succeed(&cluster, &["worker-1"]).await;
    output_of(command, 0).await;
}
