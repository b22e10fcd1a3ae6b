//! A host with a real kubelet and containerd, laid out as kubeadm does it.

use std::fs;

use mco_tests::ControlPlane;
use serde_json::json;

use super::images::{self, PAUSE_IMAGE};
use crate::hosts::container::{Container, HostFile, NODE, credential_files};
use crate::hosts::packages::Manager;
use crate::support::STARTUP_TAINT;

const PREPARE_KUBELET: &str = include_str!("../../../../fixtures/hosts/prepare-kubelet.sh");
const BOOT_KUBELET: &str = include_str!("../../../../fixtures/hosts/boot-kubelet.sh");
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

/// What differs between the hosts that have a kubelet.
pub(super) struct KubeletHost<'a> {
    pub(super) node_name: &'a str,
    pub(super) startup_taint: Option<&'a str>,
    /// The end of the boot script, which starts systemd.
    pub(super) rest_of_boot: &'a str,
    pub(super) files: Vec<HostFile>,
}

impl KubeletHost<'_> {
    /// Boots the host, whose containerd lacks our image so far. The images must have been saved.
    pub(super) async fn boot(self, host: &Container, plane: &ControlPlane) {
        let kubelet = plane.sibling("kubelet").unwrap();
        let mount_kubelet = format!("--volume={}:/usr/bin/kubelet:ro", kubelet.display());
        let mount_images = format!("--volume={}:/images:ro", images::folder(plane).display());
        let mut flags = DOCKER_FLAGS.to_vec();
        flags.extend([mount_kubelet.as_str(), mount_images.as_str()]);

        let kubeconfig = fs::read_to_string(plane.kubeconfig("admin")).unwrap();
        let mut files = credential_files(plane, KUBECONFIG, &kubeconfig);
        files.extend(containerd_files());
        files.extend(kubelet_files(self.node_name, self.startup_taint));
        files.extend(api_service_files(plane));
        files.extend(Manager::Apt.host().files);
        files.extend(self.files);
        let boot_script = format!("{PREPARE_KUBELET}{}", self.rest_of_boot);
        host.boot(&flags, &boot_script, &files);

        host.wait_until_succeeds("ctr version").await;
        images::load(host, "ours", "pause", PAUSE_IMAGE);
    }
}

/// Boots a cluster's only real host, which registers with a startup taint.
pub(super) async fn boot_kubelet_host(host: &Container, plane: &ControlPlane) {
    images::save_ours(plane);
    let only_host = KubeletHost {
        node_name: NODE,
        startup_taint: Some(STARTUP_TAINT),
        rest_of_boot: BOOT_KUBELET,
        files: Vec::new(),
    };
    only_host.boot(host, plane).await;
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

fn kubelet_files(node_name: &str, startup_taint: Option<&str>) -> Vec<HostFile> {
    let taint = startup_taint.map(|key| json!({"key": key, "effect": "NoSchedule"}));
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
        "registerWithTaints": Vec::from_iter(taint),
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
         EnvironmentFile=/run/node-ip.env\n\
         ExecStart=\n\
         ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS \
         $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS --node-ip=${{NODE_IP}}\n"
    );
    let flags = format!("KUBELET_KUBEADM_ARGS=\"--hostname-override={node_name}\"\n");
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

/// There is no kube-proxy, so a socket on the node stands in for the Service `kubernetes`.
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
