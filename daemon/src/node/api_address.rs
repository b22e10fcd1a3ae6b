//! Finds the address at which the host's kubelet reaches the API server.
//!
//! The Service `kubernetes` works only once kube-proxy or the network plugin runs, and those may
//! need a config that the daemon has yet to apply.

use mco_common::ServerAddress;

use crate::rootfs::Root;

const KUBELET_KUBECONFIGS: [&str; 5] = [
    // kubeadm, and the installers that build on it.
    "/etc/kubernetes/kubelet.conf",
    // EKS, GKE and AKS.
    "/var/lib/kubelet/kubeconfig",
    "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
    "/var/lib/k0s/kubelet.conf",
];

/// The address in the first of the known kubeconfigs that gives one.
pub(super) fn find_kubelets_address(root: &Root) -> Option<ServerAddress> {
    for path in KUBELET_KUBECONFIGS {
        match read_address(root, path) {
            Ok(Some(address)) => return Some(address),
            Ok(None) => {}
            Err(error) => tracing::warn!("cannot take the API server from {path}: {error:#}"),
        }
    }
    tracing::info!("found no kubeconfig of the kubelet's, so this daemon needs kube-proxy");
    None
}

fn read_address(root: &Root, path: &str) -> anyhow::Result<Option<ServerAddress>> {
    let Some(text) = root.read(path)? else {
        return Ok(None);
    };
    ServerAddress::from_kubeconfig(&text).map(Some)
}
