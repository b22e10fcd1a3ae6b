//! Where the API server keeps each kind of object that can change nodes.

const CORE_API: &str = "v1";
const MACHINE_CONFIG_API: &str = "machineconfiguration.openshift.io/v1";
const CONFIG_API: &str = "config.openshift.io/v1";
const OPERATOR_API: &str = "operator.openshift.io/v1";
const COMPLIANCE_API: &str = "compliance.openshift.io/v1alpha1";
const SRIOV_API: &str = "sriovnetwork.openshift.io/v1";

/// OpenShift reads its pull secret and its certificates from this namespace.
pub(crate) const OPENSHIFT_CONFIG: &str = "openshift-config";

/// The objects of that namespace that reach nodes under a fixed name.
pub(crate) const NAMES_IN_OPENSHIFT_CONFIG: [&str; 3] =
    ["cloud-provider-config", "pull-secret", "user-ca-bundle"];

/// The names of one kind in the API.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Resource {
    /// The usual `apiVersion`.
    pub api_version: &'static str,
    /// The `kind`.
    pub kind: &'static str,
    /// The kind's name in URLs.
    pub plural: &'static str,
    /// Whether objects of this kind belong to a namespace.
    pub is_namespaced: bool,
    /// The one namespace in which objects of this kind matter.
    pub(crate) only_in_namespace: Option<&'static str>,
}

impl Resource {
    const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            kind,
            plural,
            is_namespaced: false,
            only_in_namespace: None,
        }
    }

    const fn namespaced(mut self) -> Self {
        self.is_namespaced = true;
        self
    }

    const fn only_in(mut self, namespace: &'static str) -> Self {
        self.only_in_namespace = Some(namespace);
        self.namespaced()
    }
}

pub(crate) const MACHINE_CONFIG: Resource =
    Resource::new(MACHINE_CONFIG_API, "MachineConfig", "machineconfigs");
pub(crate) const MACHINE_CONFIG_POOL: Resource = Resource::new(
    MACHINE_CONFIG_API,
    "MachineConfigPool",
    "machineconfigpools",
);
pub(crate) const CONTROLLER_CONFIG: Resource =
    Resource::new(MACHINE_CONFIG_API, "ControllerConfig", "controllerconfigs");
pub(crate) const KUBELET_CONFIG: Resource =
    Resource::new(MACHINE_CONFIG_API, "KubeletConfig", "kubeletconfigs");
pub(crate) const CONTAINER_RUNTIME_CONFIG: Resource = Resource::new(
    MACHINE_CONFIG_API,
    "ContainerRuntimeConfig",
    "containerruntimeconfigs",
);
pub(crate) const MACHINE_OS_CONFIG: Resource =
    Resource::new(MACHINE_CONFIG_API, "MachineOSConfig", "machineosconfigs");
pub(crate) const MACHINE_CONFIGURATION: Resource = Resource::new(
    OPERATOR_API,
    "MachineConfiguration",
    "machineconfigurations",
);
pub(crate) const ROLLOUT_POLICY: Resource =
    Resource::new("mco-rs.dev/v1alpha1", "RolloutPolicy", "rolloutpolicies");
pub(crate) const NODE_CONFIG: Resource =
    Resource::new("mco-rs.dev/v1alpha1", "NodeConfig", "nodeconfigs");
pub(crate) const SECRET: Resource = Resource::new(CORE_API, "Secret", "secrets").namespaced();
pub(crate) const NODE: Resource = Resource::new(CORE_API, "Node", "nodes");
pub(crate) const CONFIG_MAP: Resource =
    Resource::new(CORE_API, "ConfigMap", "configmaps").namespaced();
pub(crate) const IMAGE_DIGEST_MIRROR_SET: Resource =
    Resource::new(CONFIG_API, "ImageDigestMirrorSet", "imagedigestmirrorsets");
pub(crate) const IMAGE_TAG_MIRROR_SET: Resource =
    Resource::new(CONFIG_API, "ImageTagMirrorSet", "imagetagmirrorsets");
pub(crate) const IMAGE_CONTENT_SOURCE_POLICY: Resource = Resource::new(
    "operator.openshift.io/v1alpha1",
    "ImageContentSourcePolicy",
    "imagecontentsourcepolicies",
);
pub(crate) const IMAGE: Resource = Resource::new(CONFIG_API, "Image", "images");
pub(crate) const OPENSHIFT_NODE_CONFIG: Resource = Resource::new(CONFIG_API, "Node", "nodes");
pub(crate) const PROXY: Resource = Resource::new(CONFIG_API, "Proxy", "proxies");
pub(crate) const CLUSTER_VERSION: Resource =
    Resource::new(CONFIG_API, "ClusterVersion", "clusterversions");
pub(crate) const PERFORMANCE_PROFILE: Resource = Resource::new(
    "performance.openshift.io/v2",
    "PerformanceProfile",
    "performanceprofiles",
);

/// The kinds that can change nodes in ways that we do not work out. Most make an operator write
/// MachineConfigs, and the rest make one change or drain the hosts itself.
pub(crate) static OTHERS: [Resource; 27] = [
    Resource::new(CORE_API, "ConfigMap", "configmaps").only_in(OPENSHIFT_CONFIG),
    Resource::new(CORE_API, "Secret", "secrets").only_in(OPENSHIFT_CONFIG),
    Resource::new(CONFIG_API, "APIServer", "apiservers"),
    Resource::new(CONFIG_API, "ClusterImagePolicy", "clusterimagepolicies"),
    Resource::new(
        CONFIG_API,
        "CRIOCredentialProviderConfig",
        "criocredentialproviderconfigs",
    ),
    Resource::new(CONFIG_API, "DNS", "dnses"),
    Resource::new(CONFIG_API, "FeatureGate", "featuregates"),
    Resource::new(CONFIG_API, "ImagePolicy", "imagepolicies").namespaced(),
    Resource::new(CONFIG_API, "Infrastructure", "infrastructures"),
    Resource::new(CONFIG_API, "Network", "networks"),
    Resource::new(
        MACHINE_CONFIG_API,
        "InternalReleaseImage",
        "internalreleaseimages",
    ),
    Resource::new(MACHINE_CONFIG_API, "OSImageStream", "osimagestreams"),
    Resource::new(MACHINE_CONFIG_API, "PinnedImageSet", "pinnedimagesets"),
    Resource::new(OPERATOR_API, "Network", "networks"),
    Resource::new(
        COMPLIANCE_API,
        "ComplianceRemediation",
        "complianceremediations",
    )
    .namespaced(),
    Resource::new(COMPLIANCE_API, "ComplianceSuite", "compliancesuites").namespaced(),
    Resource::new(COMPLIANCE_API, "ScanSetting", "scansettings").namespaced(),
    Resource::new(COMPLIANCE_API, "ScanSettingBinding", "scansettingbindings").namespaced(),
    Resource::new(
        SRIOV_API,
        "SriovNetworkNodePolicy",
        "sriovnetworknodepolicies",
    )
    .namespaced(),
    Resource::new(
        SRIOV_API,
        "SriovNetworkPoolConfig",
        "sriovnetworkpoolconfigs",
    )
    .namespaced(),
    Resource::new(
        "kataconfiguration.openshift.io/v1",
        "KataConfig",
        "kataconfigs",
    ),
    Resource::new(
        "nmstate.io/v1",
        "NodeNetworkConfigurationPolicy",
        "nodenetworkconfigurationpolicies",
    ),
    Resource::new(
        "nodeobservability.olm.openshift.io/v1alpha2",
        "NodeObservabilityMachineConfig",
        "nodeobservabilitymachineconfigs",
    ),
    Resource::new(
        "nodetopology.openshift.io/v1",
        "NUMAResourcesOperator",
        "numaresourcesoperators",
    ),
    Resource::new("tuned.openshift.io/v1", "Tuned", "tuneds").namespaced(),
    Resource::new("bitnami.com/v1alpha1", "SealedSecret", "sealedsecrets").namespaced(),
    Resource::new(
        "external-secrets.io/v1",
        "ExternalSecret",
        "externalsecrets",
    )
    .namespaced(),
];
