//! The kinds of object that this crate reads, and how a document states its kind.

use std::fmt;

use serde_json::Value;

use crate::resource::{self, Resource};

/// A kind of object that is read. It prints as the `kind` field spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[non_exhaustive]
pub enum Kind {
    /// Files, units and kernel arguments for nodes.
    MachineConfig,
    /// A set of nodes, and the MachineConfigs that apply to them.
    MachineConfigPool,
    /// The values from which the controller generates the base MachineConfigs.
    ControllerConfig,
    /// Settings for the whole cluster, such as the disruption policy.
    MachineConfiguration,
    /// A node of the cluster.
    Node,
    /// A ConfigMap outside the namespace `openshift-config`. One of them names the OS image.
    ConfigMap,
    /// The rollout policy of one pool.
    RolloutPolicy,
    /// Settings for the kubelet.
    KubeletConfig,
    /// Settings for CRI-O.
    ContainerRuntimeConfig,
    /// OpenShift's mirrors for images that are pulled by digest.
    ImageDigestMirrorSet,
    /// OpenShift's mirrors for images that are pulled by tag.
    ImageTagMirrorSet,
    /// The older form of an ImageDigestMirrorSet.
    ImageContentSourcePolicy,
    /// OpenShift's lists of allowed, blocked and insecure registries.
    Image,
    /// OpenShift's settings for all nodes. Its `kind` is `Node` too, so it prints with its group.
    #[strum(serialize = "Node.config.openshift.io")]
    OpenShiftNodeConfig,
    /// OpenShift's proxy settings.
    Proxy,
    /// OpenShift's tuning of a pool for low latency.
    PerformanceProfile,
    /// OpenShift's request to build a pool's config into an OS image.
    MachineOSConfig,
    /// The release that the cluster runs.
    ClusterVersion,
    /// Any other kind that can change nodes. Nothing is known about its fields.
    #[strum(disabled)]
    Other(&'static Resource),
    /// Node configuration that people write by hand.
    NodeConfig,
    /// A Secret outside the namespace `openshift-config`. A NodeConfig may refer to it.
    Secret,
}

impl Kind {
    /// The kinds that our CRDs define and that configure nodes.
    pub(crate) const CUSTOM_RESOURCES: [Self; 8] = [
        Self::MachineConfig,
        Self::MachineConfigPool,
        Self::ControllerConfig,
        Self::MachineConfiguration,
        Self::RolloutPolicy,
        Self::KubeletConfig,
        Self::ContainerRuntimeConfig,
        Self::NodeConfig,
    ];

    /// The kinds that only OpenShift acts on, and whose fields we know.
    pub const OF_OPENSHIFT: [Self; 9] = [
        Self::ImageDigestMirrorSet,
        Self::ImageTagMirrorSet,
        Self::ImageContentSourcePolicy,
        Self::Image,
        Self::OpenShiftNodeConfig,
        Self::Proxy,
        Self::PerformanceProfile,
        Self::MachineOSConfig,
        Self::ClusterVersion,
    ];

    /// Every kind that is read.
    pub fn all() -> impl Iterator<Item = Self> {
        // The ConfigMaps of `openshift-config` are among the other kinds, so those come first.
        let others = resource::OTHERS.iter().map(Self::Other);
        others
            .chain(Self::CUSTOM_RESOURCES)
            .chain(Self::OF_OPENSHIFT)
            .chain([Self::Node, Self::ConfigMap, Self::Secret])
    }

    /// Where the API server keeps objects of this kind.
    pub fn resource(self) -> &'static Resource {
        match self {
            Self::MachineConfig => &resource::MACHINE_CONFIG,
            Self::MachineConfigPool => &resource::MACHINE_CONFIG_POOL,
            Self::ControllerConfig => &resource::CONTROLLER_CONFIG,
            Self::MachineConfiguration => &resource::MACHINE_CONFIGURATION,
            Self::Node => &resource::NODE,
            Self::ConfigMap => &resource::CONFIG_MAP,
            Self::RolloutPolicy => &resource::ROLLOUT_POLICY,
            Self::KubeletConfig => &resource::KUBELET_CONFIG,
            Self::ContainerRuntimeConfig => &resource::CONTAINER_RUNTIME_CONFIG,
            Self::ImageDigestMirrorSet => &resource::IMAGE_DIGEST_MIRROR_SET,
            Self::ImageTagMirrorSet => &resource::IMAGE_TAG_MIRROR_SET,
            Self::ImageContentSourcePolicy => &resource::IMAGE_CONTENT_SOURCE_POLICY,
            Self::Image => &resource::IMAGE,
            Self::OpenShiftNodeConfig => &resource::OPENSHIFT_NODE_CONFIG,
            Self::Proxy => &resource::PROXY,
            Self::PerformanceProfile => &resource::PERFORMANCE_PROFILE,
            Self::MachineOSConfig => &resource::MACHINE_OS_CONFIG,
            Self::ClusterVersion => &resource::CLUSTER_VERSION,
            Self::Other(resource) => resource,
            Self::NodeConfig => &resource::NODE_CONFIG,
            Self::Secret => &resource::SECRET,
        }
    }

    /// Whether this is a kind that a NodeConfig can take values from.
    pub fn holds_data(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret)
    }

    /// Whether another operator makes a Secret of each object of this kind.
    pub fn stands_for_secret(self) -> bool {
        matches!(self.resource().kind, "SealedSecret" | "ExternalSecret")
    }

    /// Whether the objects of this kind concern nodes only if something refers to them.
    pub(crate) fn is_mostly_unrelated(self) -> bool {
        self.holds_data() || self.stands_for_secret()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OpenShiftNodeConfig => "Node.config.openshift.io",
            _ => self.resource().kind,
        }
    }

    /// Whether a document of this type and in this namespace is of this kind.
    fn describes(self, type_meta: &TypeMeta, namespace: &str) -> bool {
        let resource = self.resource();
        if resource.kind != type_meta.kind {
            return false;
        }
        if resource
            .only_in_namespace
            .is_some_and(|only| only != namespace)
        {
            return false;
        }

        // Our own kinds have one version each. OpenShift's have had several.
        if Self::CUSTOM_RESOURCES.contains(&self) {
            resource.api_version == type_meta.api_version
        } else {
            group_of(resource.api_version) == type_meta.group()
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl From<Kind> for &'static str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl From<&Kind> for &'static str {
    fn from(kind: &Kind) -> Self {
        kind.name()
    }
}

/// The `kind` and `apiVersion` as a document states them. A missing field is empty.
pub(crate) struct TypeMeta {
    pub(crate) kind: String,
    pub(crate) api_version: String,
}

impl TypeMeta {
    pub(crate) fn of(document: &Value) -> Self {
        let kind = document["kind"].as_str().unwrap_or_default();
        let api_version = document["apiVersion"].as_str().unwrap_or_default();
        Self {
            kind: kind.to_owned(),
            api_version: api_version.to_owned(),
        }
    }

    /// The part of the API version before the slash. For the core group that is `v1`.
    pub(crate) fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

/// The kind of a document, if it is one that we read.
pub(crate) fn known_kind(document: &Value) -> Option<Kind> {
    let type_meta = TypeMeta::of(document);
    let metadata = &document["metadata"];
    let name = metadata["name"].as_str().unwrap_or_default();
    let namespace = match metadata["namespace"].as_str() {
        Some(namespace) => namespace,
        // The namespace may come from a flag of kubectl, or from a GitOps tool.
        None if resource::NAMES_IN_OPENSHIFT_CONFIG.contains(&name) => resource::OPENSHIFT_CONFIG,
        None => "",
    };
    Kind::all().find(|kind| kind.describes(&type_meta, namespace))
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split('/').next().unwrap_or_default()
}
