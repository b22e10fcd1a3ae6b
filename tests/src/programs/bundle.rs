//! The sets of programs that are installed together.

use super::versions::{CONDA_ETCD_VERSION, CONDA_OC_VERSION, HELM_VERSION, KUBERNETES_VERSION};

#[derive(Clone, Copy)]
pub(super) enum Bundle {
    ControlPlane,
    /// Only the tests of the chart need it, so the demo does not install it.
    Helm,
}

impl Bundle {
    /// The bundle's folder in the cache.
    pub(super) fn folder_name(self) -> String {
        match self {
            Self::ControlPlane => format!("control-plane-{KUBERNETES_VERSION}"),
            Self::Helm => format!("helm-{HELM_VERSION}"),
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::ControlPlane => "etcd, kube-apiserver, kube-controller-manager and oc or kubectl",
            Self::Helm => "helm",
        }
    }

    pub(super) fn conda_packages(self) -> Vec<String> {
        match self {
            Self::ControlPlane => vec![
                format!("kubernetes-server={KUBERNETES_VERSION}"),
                format!("kubernetes-client={KUBERNETES_VERSION}"),
                format!("etcd={CONDA_ETCD_VERSION}"),
                format!("openshift-cli={CONDA_OC_VERSION}"),
            ],
            Self::Helm => vec![format!("kubernetes-helm={HELM_VERSION}")],
        }
    }
}
