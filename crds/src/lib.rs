//! The API of mco-rs: resource types, well-known names and the CRDs generated from them.
//!
//! The doc comments on the types are what `oc explain` prints.
#![allow(
    clippy::duplicated_attributes,
    reason = "two printer columns of one type are no duplicate"
)]

mod cluster_operator;
mod cluster_version;
mod condition;
mod controller_config;
mod definitions;
pub mod diagnostic;
mod generators;
mod machine_config;
mod machine_config_node;
mod machine_configuration;
pub mod names;
pub mod parsed;
mod pool;
mod pool_records;
mod rollout_policy;
mod schema;
mod selector;
pub mod text;
mod turn;

pub use cluster_operator::{
    ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, OperandVersion, RelatedObject,
};
pub use cluster_version::{
    ClusterVersion, ClusterVersionSpec, ClusterVersionStatus, ConditionalUpdate, HistoryEntry,
    MatchingRule, Override, PromQuery, Release, Risk, Update,
};
pub use condition::{Condition, Conditions};
pub use controller_config::{
    ControllerConfig, ControllerConfigSpec, ControllerConfigStatus, Revision,
};
pub use definitions::{definitions, definitions_yaml};
pub use generators::{
    ContainerRuntimeConfig, ContainerRuntimeConfigSpec, CustomTls, GeneratorStatus, KubeletConfig,
    KubeletConfigSpec, RuntimeSettings, TlsProfile,
};
pub use machine_config::{MachineConfig, MachineConfigSpec};
pub use machine_config_node::{
    ConfigVersions, DesiredVersion, MachineConfigNode, MachineConfigNodeSpec,
    MachineConfigNodeStatus, NameReference,
};
pub use machine_configuration::{
    DisruptionAction, DisruptionPolicy, FileRule, MachineConfiguration, MachineConfigurationSpec,
    MachineConfigurationStatus, ServiceReference, SshKeyRule, UnitRule, ValidationOverrides,
};
pub use pool::{
    ConfigReference, MachineConfigPool, MachineConfigPoolSpec, MachineConfigPoolStatus,
    PoolConfiguration,
};
pub use pool_records::{PoolHistory, RenderedFrom, Rollback, RolledOut};
pub use rollout_policy::{
    AfterTimeout, Canary, Day, DrainLimit, Freeze, Gate, ObjectGate, OnFailure, Order, PodsGate,
    PrometheusGate, RolloutPolicy, RolloutPolicySpec, RolloutPolicyStatus, RolloutRecord, Window,
};
pub use selector::{InvalidSelector, LabelRequirement, LabelSelector, Selector};
pub use turn::{RetryStage, TurnMark};
