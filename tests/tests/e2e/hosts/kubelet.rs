//! Our image and our manifests under a real kubelet, containerd, scheduler and controller manager.
//!
//! By default the image is built with the Containerfile, from this build's programs and the
//! libraries that they need. Set `MCO_TEST_IMAGE` to test another local image.

use std::fs;
use std::path::Path;

use mco_crds::names::NAMESPACE;
use mco_tests::{ControlPlane, Sandbox, binary, deploy_folder};
use serde_json::json;

use super::container::{Container, HostFile, NODE, credential_files, run};
use crate::support::*;

const BOOT_SCRIPT: &str = include_str!("../../../fixtures/hosts/boot-kubelet.sh");
const SAVE_IMAGES: &str = include_str!("../../../fixtures/hosts/save-images.sh");
const CONTAINERD_SETTINGS: &str = include_str!("../../../fixtures/hosts/containerd.toml");

/// Where kubeadm puts the kubelet's kubeconfig.
const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

/// What containers within the container need. `/proc/sys` still stays read-only, so the kubelet
/// cannot set a sysctl.
const DOCKER_FLAGS: [&str; 6] = [
    "--cap-add=NET_ADMIN",
    "--cap-add=SYS_PTRACE",
    "--security-opt=seccomp=unconfined",
    "--device-cgroup-rule=a *:* rwm",
    "--sysctl=net.ipv4.ip_forward=1",
    "--volume=/var/lib/containerd",
];

/// The controllers of kube-controller-manager that running and removing our workloads needs.
const KUBE_CONTROLLERS: &str = "deployment,replicaset,daemonset,serviceaccount,\
                                root-ca-cert-publisher,garbagecollector,namespace,nodelifecycle";

/// The product's whole life on a cluster of one real node, by the manual's steps. Only the change
/// to the kubelet's settings reboots the node, and uninstalling leaves nothing on it.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn installing_upgrading_and_removing_reboot_no_node_and_a_change_in_between_reboots_it_once()
{
    let host = Container::create_network().await;
    let sandbox = Sandbox::empty_on(host.gateway).await.unwrap();
    let _controller_manager = sandbox.plane.start_controllers(KUBE_CONTROLLERS).unwrap();
    let _scheduler = sandbox.plane.start_scheduler().unwrap();
    boot_with_images(&host, &sandbox.plane).await;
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

    // A KubeletConfig reboots the node, after which the kubelet really uses the new value.
    cluster.apply(max_pods("pods", 42)).await;
    let has_rebooted = "test $(wc -l < /var/log/boots) = 2";
    host.wait_until_succeeds(has_rebooted).await;
    let changed = cluster.wait_for_rollout("worker", &empty).await;
    cluster
        .wait_for_node(NODE, |node| json!(node.status)["capacity"]["pods"] == "42")
        .await;
    cluster.forget_updates().await;

    // The next version's daemon finds a dead address in the kubeconfig, and takes the Service.
    host.sh(&format!(
        "sed -i 's|https://[0-9.:]*|https://127.0.0.1:1|' {KUBECONFIG}"
    ));
    host.sh("ip rule del pref 1");
    deploy(&cluster, "2").await;
    cluster.wait_until_done(NODE, &changed).await;

    uninstall(&cluster, &host).await;
    assert_eq!(host.boots(), 2);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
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

/// Boots the host, and loads our image into its containerd as `example.com/mco-rs:1` and `:2`.
async fn boot_with_images(host: &Container, plane: &ControlPlane) {
    let images = plane.folder().join("images");
    fs::create_dir(&images).unwrap();
    save_images(&images);

    let kubelet = plane.sibling("kubelet").unwrap();
    let mount_kubelet = format!("--volume={}:/usr/local/bin/kubelet:ro", kubelet.display());
    let mount_images = format!("--volume={}:/images:ro", images.display());
    let mut flags = DOCKER_FLAGS.to_vec();
    flags.extend([mount_kubelet.as_str(), mount_images.as_str()]);
    host.boot(&flags, BOOT_SCRIPT, &host_files(plane));

    host.wait_until_succeeds("ctr version").await;
    load_image(host, "pause", "localhost/pause:1");
    load_image(host, "ours", "example.com/mco-rs:1 example.com/mco-rs:2");
}

/// Writes the archives `pause.tar` and `ours.tar` to this folder.
fn save_images(folder: &Path) {
    let given_image = std::env::var("MCO_TEST_IMAGE").unwrap_or_default();
    let containerfile = deploy_folder().join("../Containerfile");
    let programs = binary("machine-config-daemon").unwrap().with_file_name("");
    let arguments = [
        "-c",
        SAVE_IMAGES,
        folder.to_str().unwrap(),
        &given_image,
        containerfile.to_str().unwrap(),
        programs.to_str().unwrap(),
    ];
    run("sh", &arguments).unwrap();
}

/// Imports an archive of [`save_images`] under these names, which are separated by spaces.
fn load_image(host: &Container, archive: &str, names: &str) {
    let images = "ctr -n k8s.io images";
    host.sh(&format!("{images} import /images/{archive}.tar"));
    host.sh(&format!("{images} tag $(cat /images/tag) {names}"));
}

fn host_files(plane: &ControlPlane) -> Vec<HostFile> {
    let kubeconfig = fs::read_to_string(plane.kubeconfig("admin")).unwrap();
    let mut files = credential_files(plane, KUBECONFIG, &kubeconfig);
    files.extend(containerd_files());
    files.extend(kubelet_files());
    files.extend(api_service_files(plane));
    files
}

fn containerd_files() -> Vec<HostFile> {
    let pod_network = json!({
        "cniVersion": "0.4.0",
        "name": "pods",
        "type": "ptp",
        "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
    });
    vec![
        HostFile::new("/etc/containerd/config.toml", CONTAINERD_SETTINGS),
        HostFile::new("/etc/cni/net.d/pods.conf", pod_network.to_string()),
        // The `sleep` in each pod's pause container ignores SIGTERM, and would delay a shutdown.
        HostFile::new(
            "/etc/systemd/system.conf.d/quick.conf",
            "[Manager]\nDefaultTimeoutStopSec=3s\n",
        ),
    ]
}

fn kubelet_files() -> Vec<HostFile> {
    let settings = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "failSwapOn": false,
        "featureGates": {"KubeletInUserNamespace": true},
        "localStorageCapacityIsolation": false,
        "makeIPTablesUtilChains": false,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "nodeStatusUpdateFrequency": "2s",
    });
    let service = format!(
        "[Unit]\n\
         Wants=api.socket containerd.service\n\
         After=containerd.service\n\
         [Service]\n\
         Restart=always\n\
         RestartSec=1\n\
         ExecStart=/usr/local/bin/kubelet --kubeconfig={KUBECONFIG} --config=/etc/kubelet.json \
         --config-dir=/etc/kubernetes/kubelet.conf.d --hostname-override={NODE}\n"
    );
    vec![
        HostFile::new("/etc/kubelet.json", settings.to_string()),
        HostFile::new("/etc/kubernetes/kubelet.conf.d/.keep", ""),
        HostFile::new("/usr/lib/systemd/system/kubelet.service", service),
        HostFile::new(
            "/usr/lib/systemd/system/multi-user.target.d/kubelet.conf",
            "[Unit]\nWants=kubelet.service\n",
        ),
    ]
}

/// There is no kube-proxy, so a socket on the node stands in for the Service `kubernetes`. The
/// operator and the controller need it, and the boot script hides it from the daemon.
fn api_service_files(plane: &ControlPlane) -> Vec<HostFile> {
    let socket = "[Socket]\nListenStream=10.0.0.1:443\n";
    let service = format!(
        "[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd {}\n",
        plane.address()
    );
    vec![
        HostFile::new("/usr/lib/systemd/system/api.socket", socket),
        HostFile::new("/usr/lib/systemd/system/api.service", service),
    ]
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
    let stop_workloads = format!(
        "delete --cascade=foreground --timeout=120s -n {NAMESPACE} deployments,daemonsets --all"
    );
    cluster.oc(&stop_workloads).await;

    start_release_pod(cluster).await;
    let is_released = "! test -e /var/lib/machine-config-daemon \
                       && test -z \"$(ls /etc/kubernetes/kubelet.conf.d)\"";
    host.wait_until_succeeds(is_released).await;

    cluster.remove_all_finalizers_with_oc().await;
    let delete_the_rest = "delete --ignore-not-found --timeout=120s -k .";
    cluster.oc(delete_the_rest).await;
}

/// Runs `machine-config-daemon release` on the node with `kubectl debug`, which must not complain.
async fn start_release_pod(cluster: &Cluster) {
    let plane = &cluster.sandbox.plane;
    let mut kubectl = tokio::process::Command::new(plane.sibling("kubectl").unwrap());
    kubectl.env_clear();
    kubectl.env("HOME", cluster.folder());
    kubectl.env("KUBECONFIG", plane.kubeconfig("admin"));

    kubectl.args(["debug", &format!("node/{NODE}"), "-n", NAMESPACE]);
    kubectl.args(["--image=example.com/mco-rs:2", "--profile=sysadmin"]);
    let as_root = deploy_folder().join("as-root.json");
    kubectl.arg("--custom").arg(as_root);
    kubectl.args(["--", "machine-config-daemon", "release", "--root", "/host"]);

    let output = kubectl.output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}
