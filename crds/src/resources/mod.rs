//! The kinds of resource that mco-rs uses, as the API server stores them.
//!
//! Every kind except RolloutPolicy is upstream's, and these types cover only the fields that we
//! use. Values that upstream's CRDs accept as free text are strings here too, so that an invalid
//! value can be stored and then reported in a status.
//!
//! After changing a type or one of its doc comments, regenerate `crds.yaml` with
//! `cargo run --bin machine-config-operator crds > crds/crds.yaml`.

pub(crate) mod cluster_operator;
pub(crate) mod cluster_version;
pub(crate) mod container_runtime_config;
pub(crate) mod controller_config;
pub(crate) mod generator_status;
pub(crate) mod kubelet_config;
pub(crate) mod machine_config;
pub(crate) mod machine_config_node;
pub(crate) mod machine_config_pool;
pub(crate) mod machine_configuration;
pub(crate) mod node_config;
pub(crate) mod rollout_policy;
