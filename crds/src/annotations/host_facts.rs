//! What a daemon has found out about its host. The JSON of these types is a stored format.
//!
//! The daemon plans each update with these facts, and publishes them on its Node so that a preview
//! can plan with the same ones.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::trust_store::TrustStore;

/// What a host runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostFacts {
    /// The name of the operating system, such as `Debian GNU/Linux 13 (trixie)`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub os: String,
    /// The `ID` in the host's `os-release`, such as `debian`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub os_id: String,
    /// The `VERSION_ID` in the host's `os-release`, such as `13`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub os_version: String,
    /// The processor's architecture as Kubernetes names it, such as `amd64`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub architecture: String,
    /// The distribution of Kubernetes.
    pub distribution: Distribution,
    /// Whether systemd runs. On a host that is only a folder it does not, and so nothing does.
    pub systemd: bool,
    /// The container runtime, if it is a service of its own. k3s and RKE2 have theirs built in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<ContainerRuntime>,
    /// The directory in which containerd looks for the settings of registries, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_directory: Option<String>,
    /// How the host keeps its certificate authorities, if it has a program for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust_store: Option<TrustStore>,
    /// The kubelet, if the host has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<KubeletFacts>,
    /// Why the host cannot be managed safely, and the remedy. The daemon changes nothing on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
}

impl HostFacts {
    /// Parses the value of the annotation. Returns `None` if that is empty or unreadable.
    pub fn read(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    /// The kubelet, unless the host has none or is only a folder.
    pub fn running_kubelet(&self) -> Option<&KubeletFacts> {
        self.kubelet.as_ref().filter(|_| self.systemd)
    }
}

/// A distribution of Kubernetes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Distribution {
    /// kubeadm, and the installers that build on it.
    #[strum(serialize = "kubeadm")]
    Kubeadm,
    /// k3s, in which the kubelet is part of the one program.
    #[strum(serialize = "k3s")]
    K3s,
    /// RKE2, whose service starts the kubelet.
    #[strum(serialize = "RKE2")]
    Rke2,
    /// k0s, whose service starts the kubelet.
    #[strum(serialize = "k0s")]
    K0s,
    /// MicroK8s, in which the kubelet is part of the one program.
    #[strum(serialize = "MicroK8s")]
    MicroK8s,
    /// Amazon's EKS.
    #[strum(serialize = "EKS")]
    Eks,
    /// Azure's AKS.
    #[strum(serialize = "AKS")]
    Aks,
    /// Google's GKE.
    #[strum(serialize = "GKE")]
    Gke,
    /// None of the above.
    #[default]
    #[serde(other)]
    #[strum(serialize = "unknown")]
    Unknown,
}

/// A container runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ContainerRuntime {
    /// containerd.
    #[strum(serialize = "containerd")]
    Containerd,
    /// CRI-O.
    #[strum(serialize = "CRI-O")]
    Crio,
}

impl ContainerRuntime {
    /// The runtime's systemd unit.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Containerd => "containerd.service",
            Self::Crio => "crio.service",
        }
    }
}

/// How a host runs its kubelet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeletFacts {
    /// The systemd unit whose restart restarts the kubelet.
    pub unit: String,
    /// The directory from which the kubelet reads drop-ins, if it has been given one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_dir: Option<String>,
    /// Why the daemon cannot make the kubelet read drop-ins, and the remedy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// The settings that the kubelet gets as flags, which win over any drop-in. Each key is a field
    /// of the kubelet's configuration, with dots, and its value is the flag's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flags: BTreeMap<String, String>,
    /// Whether the kubelet pins containers to CPUs or to memory, which it records in checkpoints.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pins_resources: bool,
    /// Whether the host's config has KubeletConfigs that the kubelet has never been made to read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dormant: bool,
}
