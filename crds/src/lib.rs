//! The API of mco-rs: its resource types, its well-known names, and the CRDs generated from them.
//!
//! Start with [`MachineConfig`], which says what goes on a node, and [`MachineConfigPool`], which
//! says which nodes get it. Then read [`names::annotation`], because the controller and the daemons
//! talk to each other through annotations on Nodes.
//!
//! *Upstream* is OpenShift's machine-config-operator, which defines most of these kinds. The
//! controller merges the MachineConfigs of a pool into one, which is called a *rendered config*.
//!
//! | Module | What it holds |
//! |---|---|
//! | `resources` | One file for each kind of resource, as the API server stores it |
//! | `annotations` | Typed values of annotations, such as [`DaemonState`] and [`DrainRequest`] |
//! | `condition`, `selector` | Status conditions and label selectors, which several kinds share |
//! | [`names`] | Object names, label and annotation keys, and condition types |
//! | [`parsed`] | Nodes, pools and rollout policies after validation, ready for decisions |
//! | `definitions`, `schema` | Generation of the CRDs, which are checked in as `crds.yaml` |
//! | [`diagnostic`] | Errors and warnings that name the field at fault |
//! | [`duration`], [`text`] | The parser for lengths of time, and phrases for messages |
//!
//! The doc comments on the resource types become the descriptions that `oc explain` prints, so
//! they are written for administrators and use no Markdown.
#![allow(
    clippy::duplicated_attributes,
    reason = "two printer columns of one type are not duplicates"
)]

mod annotations;
mod condition;
mod definitions;
pub mod diagnostic;
pub mod duration;
pub mod names;
pub mod parsed;
mod resources;
mod schema;
mod selector;
pub mod text;

pub use annotations::daemon_state::DaemonState;
pub use annotations::drain_request::{DrainRequest, InvalidDrainRequest};
pub use annotations::host_facts::{ContainerRuntime, Distribution, HostFacts, KubeletFacts};
pub use annotations::maintenance::{LastPatch, MaintenanceReport, PendingUpdates, RequiredReboot};
pub use annotations::node_report::{Difference, DriftReport, PastUpdate};
pub use annotations::pool::{PoolHistory, RenderedFrom, Rollback, RolledOut};
pub use annotations::refresh::RefreshStage;
pub use annotations::retry::RetryStage;
pub use annotations::tasks::{PackageVersions, PatchOrder, PatchScope, ProvenPackages, TurnTasks};
pub use annotations::trust_store::TrustStore;
pub use annotations::turn::TurnMark;
pub use condition::{Condition, Conditions};
pub use definitions::{definitions, definitions_yaml};
pub use resources::cluster_operator::{
    ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, OperandVersion, RelatedObject,
};
pub use resources::cluster_version::{
    ClusterVersion, ClusterVersionSpec, ClusterVersionStatus, ConditionalUpdate, HistoryEntry,
    MatchingRule, Override, PromQuery, Release, Risk, Update,
};
pub use resources::container_runtime_config::{
    ContainerRuntimeConfig, ContainerRuntimeConfigSpec, RuntimeSettings,
};
pub use resources::controller_config::{
    ControllerConfig, ControllerConfigSpec, ControllerConfigStatus, Revision,
};
pub use resources::generator_status::GeneratorStatus;
pub use resources::kubelet_config::{CustomTls, KubeletConfig, KubeletConfigSpec, TlsProfile};
pub use resources::machine_config::{MachineConfig, MachineConfigSpec};
pub use resources::machine_config_node::{
    ConfigVersions, DesiredVersion, MachineConfigNode, MachineConfigNodeSpec,
    MachineConfigNodeStatus, NameReference,
};
pub use resources::machine_config_pool::{
    ConfigReference, MachineConfigPool, MachineConfigPoolSpec, MachineConfigPoolStatus,
    PoolConfiguration,
};
pub use resources::machine_configuration::{
    DisruptionAction, DisruptionPolicy, FileRule, MachineConfiguration, MachineConfigurationSpec,
    MachineConfigurationStatus, ServiceReference, SshKeyRule, UnitRule, ValidationOverrides,
};
pub use resources::node_config::{
    DataKeyReference, NodeCheck, NodeConfig, NodeConfigSpec, NodeConfigStatus, NodeDropin,
    NodeFile, NodeHook, NodeHooks, NodePackage, NodeUnit, NodeUser, NumberOrText, OnChange,
    RegistryMirror, TrustedCa, UnitState,
};
pub use resources::rollout_policy::{
    AfterTimeout, Canary, Day, DrainLimit, Freeze, Gate, KeyReference, ObjectGate, OnFailure,
    Order, Patching, PodsGate, PrometheusGate, Reboots, RolloutPolicy, RolloutPolicySpec,
    RolloutPolicyStatus, RolloutRecord, Updates, Window,
};
pub use selector::{InvalidSelector, LabelRequirement, LabelSelector, Selector};
