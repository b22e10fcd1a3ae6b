//! The kinds of object that this crate reads, and how a document states its kind.

use serde_json::Value;

/// A kind of object that is read. It prints as the `kind` field spells it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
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
    /// Any ConfigMap. One of them names the OS image.
    ConfigMap,
    /// The rollout policy of one pool.
    RolloutPolicy,
}

impl Kind {
    /// The kinds that our CRDs define, as opposed to those built into Kubernetes.
    pub(crate) const CUSTOM_RESOURCES: [Self; 5] = [
        Self::MachineConfig,
        Self::MachineConfigPool,
        Self::ControllerConfig,
        Self::MachineConfiguration,
        Self::RolloutPolicy,
    ];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// The only `apiVersion` under which this kind is read.
    pub(crate) fn api_version(self) -> &'static str {
        match self {
            Self::MachineConfig | Self::MachineConfigPool | Self::ControllerConfig => {
                "machineconfiguration.openshift.io/v1"
            }
            Self::MachineConfiguration => "operator.openshift.io/v1",
            Self::RolloutPolicy => "mco-rs.dev/v1alpha1",
            Self::Node | Self::ConfigMap => "v1",
        }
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

    /// The kind that we read under exactly this name and API version, if there is one.
    pub(crate) fn known_kind(&self) -> Option<Kind> {
        let kind: Kind = self.kind.parse().ok()?;
        if kind.api_version() != self.api_version {
            return None;
        }
        Some(kind)
    }

    /// The part of the API version before the slash. For the core group that is `v1`.
    pub(crate) fn group(&self) -> &str {
        self.api_version.split('/').next().unwrap_or_default()
    }
}
