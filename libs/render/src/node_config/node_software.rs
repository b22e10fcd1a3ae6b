//! The packages that a node's pods depend on.

/// The packages of the kubelet and of container runtimes, and those whose version must match theirs.
/// A `*` at the end stands for any text.
const NODE_SOFTWARE: [&str; 20] = [
    "conmon*",
    "containerd*",
    "containernetworking-plugins",
    "cri-dockerd",
    "cri-o*",
    "cri-tools*",
    "crun*",
    "docker",
    "docker-ce*",
    "docker.io",
    "k3s*",
    "kubeadm",
    "kubectl",
    "kubelet",
    "kubernetes*",
    "moby-*",
    "openshift-hyperkube",
    "openshift-kubelet",
    "rke2*",
    "runc",
];

/// Whether a package belongs to the kubelet or to a container runtime. A config that changes one
/// drains the node, and a patch leaves it alone.
pub fn is_node_software(package: &str) -> bool {
    NODE_SOFTWARE
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => package.starts_with(start),
            None => package == *pattern,
        })
}
