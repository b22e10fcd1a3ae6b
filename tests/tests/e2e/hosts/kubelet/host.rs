//! A host with a real kubelet and containerd, laid out as kubeadm does it.

use std::fs;
use std::path::Path;

use mco_tests::{ControlPlane, binary, deploy_folder};
use serde_json::json;

use crate::hosts::container::{Container, HostFile, NODE, credential_files, run};
use crate::hosts::packages::Manager;
use crate::support::STARTUP_TAINT;

pub(super) const PAUSE_IMAGE: &str = "localhost/pause:1";

const BOOT_SCRIPT: &str = include_str!("../../../../fixtures/hosts/boot-kubelet.sh");
const SAVE_IMAGES: &str = include_str!("../../../../fixtures/hosts/save-images.sh");
const CONTAINERD_SETTINGS: &str = include_str!("../../../../fixtures/hosts/containerd.toml");

/// Where kubeadm puts the kubelet's kubeconfig.
pub(super) const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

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

/// Boots the host, which registers with a startup taint. Its containerd lacks our image so far.
pub(super) async fn boot_kubelet_host(host: &Container, plane: &ControlPlane) {
    let images = plane.folder().join("images");
    fs::create_dir(&images).unwrap();
    save_images(&images);

    let kubelet = plane.sibling("kubelet").unwrap();
    let mount_kubelet = format!("--volume={}:/usr/bin/kubelet:ro", kubelet.display());
    let mount_images = format!("--volume={}:/images:ro", images.display());
    let mut flags = DOCKER_FLAGS.to_vec();
    flags.extend([mount_kubelet.as_str(), mount_images.as_str()]);
    host.boot(&flags, BOOT_SCRIPT, &host_files(plane));

    host.wait_until_succeeds("ctr version").await;
    load_image(host, "pause", PAUSE_IMAGE);
}

/// Loads our image as `example.com/mco-rs:1` and `:2`.
pub(super) fn load_our_image(host: &Container) {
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
    files.extend(Manager::Apt.host().files);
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
        "registerWithTaints": [{"key": STARTUP_TAINT, "effect": "NoSchedule"}],
    });
    let service = "[Unit]\n\
                   Wants=api.socket containerd.service\n\
                   After=containerd.service\n\
                   StartLimitIntervalSec=0\n\
                   [Service]\n\
                   ExecStart=/usr/bin/kubelet\n\
                   Restart=always\n\
                   RestartSec=1\n";
    let dropin = format!(
        "[Service]\n\
         Environment=\"KUBELET_KUBECONFIG_ARGS=--kubeconfig={KUBECONFIG}\"\n\
         Environment=\"KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml\"\n\
         EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\n\
         EnvironmentFile=-/etc/default/kubelet\n\
         ExecStart=\n\
         ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS \
         $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n"
    );
    let flags = format!("KUBELET_KUBEADM_ARGS=\"--hostname-override={NODE}\"\n");
    vec![
        HostFile::new("/var/lib/kubelet/config.yaml", settings.to_string()),
        HostFile::new("/var/lib/kubelet/kubeadm-flags.env", flags),
        HostFile::new(
            "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
            dropin,
        ),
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
